"""Writes the fixture of a new format version, with every kind of section. Never rewrite an old one.

python make_fixture.py build/karat tests/data/compiled/version_2.karat
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import external_data_helper, numpy_helper, parser

TEXT = """<ir_version: 10, opset_import: ["": 18]> g (float[3,64] x) => (float[3,8] y) {
    a = MatMul (x, inside)
    b = Relu (a)
    y = MatMul (b, outside)
}"""


def main(command, fixture):
    generator = np.random.default_rng(0)
    x, inside, outside = (
        generator.normal(size=shape).astype(np.float32) for shape in [(3, 64), (64, 72), (72, 8)]
    )
    model = parser.parse_model(TEXT)
    model.graph.initializer.append(numpy_helper.from_array(inside, "inside"))
    model.graph.initializer.append(numpy_helper.from_array(outside, "outside"))
    external_data_helper.set_external_data(model.graph.initializer[1], "weights.bin")
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, f"{folder}/model.onnx")
        subprocess.run([command, "compile", f"{folder}/model.onnx", "-o", fixture], check=True)
    y = np.maximum(x.astype(np.float64) @ inside, 0) @ outside
    np.savez(fixture.with_suffix(".npz"), x=x, y=y.astype(np.float32))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
