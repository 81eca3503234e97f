"""What the tests of the command share."""

import numpy as np
import onnx
from onnx import numpy_helper

from support import karat_command, make_model, node

X = np.array([[1, -2, 3], [-4, 5, -6]], np.float32)


def save_model(folder, nodes, inputs, outputs=None, constants=None):
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(make_model(nodes, inputs, outputs, constants), folder / "model.onnx")
    return folder / "model.onnx"


def identity_model(folder, dtype=np.float32, shape=None):
    return save_model(folder, [node("Identity", "x", "y")], {"x": (dtype, shape)})


def chain_model(folder):
    """With X beside it in x.npy."""
    nodes = [
        node("Neg", "x", "negated", name="first"),
        node("Relu", "negated", "clipped", name="second"),
        node("Add", "clipped x", "y", name="third"),
    ]
    model = save_model(folder, nodes, {"x": X})
    np.save(folder / "x.npy", X)
    return model


def save_pb(path, array, name=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(numpy_helper.from_array(np.asarray(array), name).SerializeToString())


def load_pb(path):
    return numpy_helper.to_array(onnx.load_tensor(path))


def error_of(*arguments, **options):
    """The one line of a command that must end with status 2 and print nothing else."""
    done = karat_command(*arguments, status=2, **options)
    assert done.stdout == ""
    assert done.stderr.startswith("karat: ")
    assert done.stderr.count("\n") == 1, done.stderr
    return done.stderr


def files_in(folder):
    """Hidden ones too."""
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))
