"""A file that changes under an open model gives the old values or an error, and nothing else."""

import os

import numpy as np
import onnx
import pytest

import karat
from support import assert_close, make_model, node

SMALL, LARGE = 8, 600  # sides of a matrix that is read at once, and of one that is mapped


def save(path, side, weight, external=False):
    constants = {"w": np.full((side, side), weight, np.float32)}
    nodes = [node("MatMul", "x w", "y"), node("Identity", "w", "copy")]
    model = make_model(nodes, {"x": (np.float32, ["n", side])}, "y copy", constants)
    onnx.save(model, path, save_as_external_data=external, location="data", size_threshold=0)


def sums(session, side, rows):
    return session.run(None, {"x": np.ones((rows, side), np.float32)})


def test_a_small_model_keeps_its_weights(tmp_path, mode):
    save(tmp_path / "m.onnx", SMALL, 1)
    session = karat.InferenceSession(tmp_path / "m.onnx", mode=mode)
    save(tmp_path / "m.onnx", SMALL, 2)
    assert_close(sums(session, SMALL, 2)[0], np.full((2, SMALL), float(SMALL)))


@pytest.mark.parametrize("size", [0, None], ids=["emptied", "same size"])
@pytest.mark.parametrize("external", [False, True])
def test_writing_over_a_large_model_is_an_error(tmp_path, mode, external, size):
    path = tmp_path / "m.onnx"
    save(path, LARGE, 1, external)
    session = karat.InferenceSession(path, mode=mode)
    _, copy = sums(session, LARGE, 1)
    weights = tmp_path / "data" if external else path
    weights.write_bytes(bytes(weights.stat().st_size)[:size])
    with pytest.raises(karat.FileError, match=f"{weights.name} was written over"):
        sums(session, LARGE, 2)
    assert (copy == 1).all()


def test_renaming_over_a_large_model_does_no_harm(tmp_path, mode):
    save(tmp_path / "m.onnx", LARGE, 1)
    session = karat.InferenceSession(tmp_path / "m.onnx", mode=mode)
    save(tmp_path / "new.onnx", LARGE, 2)
    os.replace(tmp_path / "new.onnx", tmp_path / "m.onnx")
    assert_close(sums(session, LARGE, 2)[0], np.full((2, LARGE), float(LARGE)))


@pytest.mark.parametrize("when", ["before the first set", "after the last"])
def test_a_bundle_is_not_made_from_a_file_that_was_written_over(tmp_path, when):
    path = tmp_path / "m.onnx"
    save(path, LARGE, 1)
    model = karat.Model(path)

    def sets():
        if when == "before the first set":
            path.write_bytes(b"")
        yield {"x": np.ones((1, LARGE), np.float32)}
        path.write_bytes(b"")

    with pytest.raises(karat.FileError, match=r"m\.onnx was written over"):
        karat.golden(model, sets(), tmp_path / "bundle")
    assert list(tmp_path.iterdir()) == [path]
