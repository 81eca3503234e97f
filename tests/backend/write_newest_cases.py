"""Writes the node tests of the onnx on PYTHONPATH, less those that the pinned onnx has unchanged.

    python write_newest_cases.py FOLDER

They go to FOLDER/newest, in ONNX's test-data layout.
"""

import importlib
import json
import pkgutil
import sys
import sysconfig
import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case import node
from onnx.reference import ReferenceEvaluator
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS

PINNED = Path(sysconfig.get_path("purelib"), "onnx/backend/test/data/node")
# These take most of the time, and their code is the same in both versions.
SLOW_GENERATORS = ("lppool", "maxpool")
BFLOAT16_RTOL = 2**-6  # two units in the last place, which the suite's own runner allows
GGUF_BLOCKS = 64
ENCODERS = {
    "tensor_type": numpy_helper.from_array,
    "sequence_type": numpy_helper.from_list,
    "optional_type": numpy_helper.from_optional,
    "map_type": numpy_helper.from_dict,
}


def encode(value, declared):
    if not isinstance(value, onnx.TensorProto):
        value = ENCODERS[declared.type.WhichOneof("value")](value, declared.name)
    return value.SerializeToString()


def files_of(case):
    graph = case.model.graph
    files = {"model.onnx": case.model.SerializeToString()}
    for number, (inputs, outputs) in enumerate(case.data_sets):
        for side, values in (("input", inputs), ("output", outputs)):
            for index, value in enumerate(values):
                declared = getattr(graph, side)[index]
                files[f"test_data_set_{number}/{side}_{index}.pb"] = encode(value, declared)
    return files


def differ_by_rounding(*encoded):
    """Whether two float32 outputs are the same but for how NumPy rounded on their two machines."""
    new, old = (numpy_helper.to_array(onnx.TensorProto.FromString(data)) for data in encoded)
    return new.shape == old.shape and np.allclose(new, old, rtol=1e-5, atol=1e-6, equal_nan=True)


def is_pinned(case, files):
    outputs = case.model.graph.output
    floats = all(each.type.tensor_type.elem_type == onnx.TensorProto.FLOAT for each in outputs)
    for file, data in files.items():
        path = PINNED / case.name / file
        if not path.exists():
            return False
        pinned = path.read_bytes()
        if data != pinned and not (
            floats and "output" in file and differ_by_rounding(data, pinned)
        ):
            return False
    return True


def add_gguf_cases():
    """The suite tries few of DequantizePacked's formats. These are random bytes in each."""
    generator = np.random.default_rng(0)
    for name, number in GGUF_FORMATS.items():
        elements, size = GGUF_BLOCK_SIZES[number]
        x = generator.integers(0, 256, GGUF_BLOCKS * size, np.uint8)
        decode = onnx.helper.make_node(
            "DequantizePacked", ["x"], ["y"], format=name, shape=[GGUF_BLOCKS, elements]
        )
        outputs = ReferenceEvaluator(decode).run(None, {"x": x})
        node.expect(decode, [x], outputs, f"test_{name.replace(':', '_')}", rtol=0, atol=0)


def tolerances_of(case):
    types = {output.type.tensor_type.elem_type for output in case.model.graph.output}
    least = BFLOAT16_RTOL if types == {onnx.TensorProto.BFLOAT16} else 0
    return {"rtol": max(case.rtol, least), "atol": case.atol}


def generate_cases():
    warnings.simplefilter("ignore")  # the cases overflow and divide by zero on purpose
    for module in pkgutil.walk_packages(node.__path__, f"{node.__name__}."):
        if module.name.rpartition(".")[2] not in SLOW_GENERATORS:
            importlib.import_module(module.name)  # which adds its cases to the list
    add_gguf_cases()
    return node._NodeTestCases


def main(folder):
    for case in generate_cases():
        files = files_of(case)
        if is_pinned(case, files):
            continue
        files["data.json"] = json.dumps(tolerances_of(case)).encode()
        for file, data in files.items():
            path = folder / "newest" / case.name / file
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
