"""Reads folders in ONNX test-data layout, with the onnx package and not with Karat's reader."""

import json

import onnx
from onnx import numpy_helper

import karat
from support.compare import assert_close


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


def assert_passes(folder, rtol, atol, **settings):
    """Runs each data set of a folder. A data.json beside the model overrides the tolerances."""
    stated = folder / "data.json"
    tolerances = json.loads(stated.read_text()) if stated.exists() else {}
    rtol, atol = tolerances.get("rtol", rtol), tolerances.get("atol", atol)
    session = karat.InferenceSession(folder / "model.onnx", threads=1, **settings)
    for feeds, expected in data_sets(folder):
        results = session.run(None, feeds)
        for output, ours, wanted in zip(session.get_outputs(), results, expected, strict=True):
            assert getattr(ours, "dtype", None) == getattr(wanted, "dtype", None), output.name
            assert_close(ours, wanted, rtol, atol, output.name)
