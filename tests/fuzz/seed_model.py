"""Writes the small models that fuzz_model.c starts from: python seed_model.py FOLDER"""

import sys
from pathlib import Path

import onnx

LARGEST_SEED = 8192
LARGEST_CONSTANT = 16
ROOT = Path(__file__).resolve().parents[2]
SOURCES = (ROOT / "tests/data/cases", Path(onnx.__file__).parent / "backend/test/data")


def with_parameters_inside(folder):
    """Small inputs are mostly shapes, axes and scales, for which generated values would not do.
    As initializers they are valid at first, and the fuzzer can change them."""
    model = onnx.load(folder / "model.onnx")
    constants = {tensor.name for tensor in model.graph.initializer}
    inputs = [value for value in model.graph.input if value.name not in constants]
    for index, value in enumerate(inputs):
        path = folder / f"test_data_set_0/input_{index}.pb"
        if index > 0 and value.type.HasField("tensor_type") and path.exists():
            tensor = onnx.load_tensor(path)
            if onnx.numpy_helper.to_array(tensor).size <= LARGEST_CONSTANT:
                tensor.name = value.name
                model.graph.initializer.append(tensor)
                model.graph.input.remove(value)
    return model.SerializeToString()


def main(destination):
    for source in SOURCES:
        for path in source.rglob("model.onnx"):
            seed = with_parameters_inside(path.parent)
            if len(seed) <= LARGEST_SEED:
                (destination / path.parent.name).write_bytes(seed)
    for path in SOURCES[0].rglob("input_0.pb"):
        if path.stat().st_size <= LARGEST_SEED:
            (destination / f"{path.parents[1].name}.pb").write_bytes(path.read_bytes())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
