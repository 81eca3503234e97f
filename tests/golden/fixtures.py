"""The small network in tests/data/golden, with tensors from ONNX Runtime."""

import functools

import numpy as np
import onnx
from dumping import onnxruntime_dump, tensor_names

from support import ROOT, make_model, random

DATA = ROOT / "tests/data/golden"
NET = DATA / "net.onnx"
IMAGE = random(1, 3, 6, 8)
STEM, GATE, ACTIVATION = (f"/stem/{op}_output_0" for op in ("Conv", "Sigmoid", "Mul"))
HEAD = "onnx::Relu_7"


@functools.cache
def _healthy():
    model = onnx.load(NET)
    return onnxruntime_dump(model, {"images": IMAGE}, tensor_names(model))


def healthy():
    return {name: value.copy() for name, value in _healthy().items()}


def faulty():
    """The last column of the head's Conv is half what it should be."""
    tensors = healthy()
    tensors[HEAD][..., -1] /= 2
    tensors["scores"] = np.maximum(tensors[HEAD], 0)
    return tensors


def saved(path, value):
    """Writes an array, a mapping of arrays or a model, and returns the path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(value, dict):
        np.savez(path, **value)
    elif isinstance(value, onnx.ModelProto):
        onnx.save(value, path)
    else:
        np.save(path, value)
    return path


def saved_model(folder, *arguments, **options):
    return saved(folder / "model.onnx", make_model(*arguments, **options))
