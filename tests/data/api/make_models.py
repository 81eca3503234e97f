"""Writes the models in this folder, which the C tests of karat.h run."""

from pathlib import Path

import numpy as np
from onnx import numpy_helper, parser

HEADER = '<ir_version: 10, opset_import: ["": 18, "acme": 1]>'
MODELS = {
    "custom": """g (float[n] x) => (float[m] y) {
        twice = acme.Repeat <times = 2, scales = [1.0, 10.0], label = "hi", shift = float {5}> (x)
        y = Neg (twice)
    }""",
    "state": """g (float[2,2] x, float[2,2] state) => (float[2,2] y, float[2,2] next, float same)
    <float gain = {2}> {
        sum = Add (x, state)
        y = Mul (sum, gain)
        next = Transpose (state)
        same = Identity (x)
    }""",
    "endless": """g (float[1] x) => (float[1] y) <bool yes = {1}> {
        y = Loop (, yes, x) <body = b (int64 i, bool go, float[1] a) => (bool go, float[1] b) {
            b = Neg (a)
        }>
    }""",
    "nested": """g (float[n] x, seq(float[n]) list) => (float y, seq(float) longer, int64 found)
    <bool yes = {1}, int64 turns = {2}> {
        y = Loop (turns, yes, x) <body = b (int64 i, bool go, float[n] a) => (bool go, float b) {
            b = If (yes) <then_branch = t () => (float c) { c = acme.Leaky <slope = 0.5> (a, x) },
                          else_branch = e () => (float a) {}>
        }>
        longer = SequenceInsert (list, y)
        found = NonZero (y)
    }
    <domain: "acme", opset_import: ["": 18]> Leaky <slope> (p, q) => (r) {
        sum = Add (p, q)
        r = LeakyRelu <alpha: float = @slope> (sum)
    }""",
    "image": """g (float[1,3,h,w] x) => (float[1,10] y) {
        a = Conv <pads = [1, 1, 1, 1]> (x, stem)
        b = Relu (a)
        c = Conv <pads = [1, 1, 1, 1]> (b, block)
        d = Add (b, c)
        e = GlobalAveragePool (d)
        f = Flatten (e)
        y = MatMul (f, head)
    }""",
}
IMAGE_WEIGHTS = {"stem": (24, 3, 3, 3), "block": (24, 24, 3, 3), "head": (24, 10)}


def main():
    generator = np.random.default_rng(0)
    for name, text in MODELS.items():
        model = parser.parse_model(HEADER + text)
        for weights, shape in IMAGE_WEIGHTS.items() if name == "image" else ():
            values = generator.normal(0, 0.2, shape).astype(np.float32)
            model.graph.initializer.append(numpy_helper.from_array(values, weights))
        Path(__file__).with_name(f"{name}.onnx").write_bytes(model.SerializeToString())


if __name__ == "__main__":
    main()
