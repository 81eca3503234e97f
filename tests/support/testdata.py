"""Reads folders in ONNX test-data layout, with the onnx package and not with Karat's reader."""

import onnx
from onnx import numpy_helper


def _read(path, declared):
    kind = declared.type.WhichOneof("value")
    if kind == "sequence_type":
        return numpy_helper.to_list(onnx.SequenceProto.FromString(path.read_bytes()))
    if kind == "optional_type":
        return numpy_helper.to_optional(onnx.OptionalProto.FromString(path.read_bytes()))
    return numpy_helper.to_array(onnx.load_tensor(path))


def data_sets(folder):
    """For each test_data_set_K: the feeds by name, and the list of expected outputs."""
    graph = onnx.load(folder / "model.onnx", load_external_data=False).graph
    weights = {tensor.name for tensor in graph.initializer}
    inputs = [value for value in graph.input if value.name not in weights]
    sets = [
        (
            {v.name: _read(data / f"input_{index}.pb", v) for index, v in enumerate(inputs)},
            [_read(data / f"output_{index}.pb", v) for index, v in enumerate(graph.output)],
        )
        for data in sorted(folder.glob("test_data_set_*"))
    ]
    assert sets, f"{folder} has no test data"
    return sets
