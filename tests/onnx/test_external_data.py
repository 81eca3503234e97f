"""External data is found beside the model, and nowhere else."""

import os

import numpy as np
import pytest
from onnx import TensorProto

import karat
from support import make_model, node, run

VALUES = np.arange(8, dtype=np.float32)


def add_external(model, dims, **entries):
    tensor = model.graph.initializer.add(name="w", data_type=TensorProto.FLOAT, dims=dims)
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=str(value))


def write_model(path, **entries):
    model = make_model([], {}, "w")
    add_external(model, VALUES.shape, **entries)
    write(path, model.SerializeToString())
    return path


def write(path, data=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(VALUES.tobytes() if data is None else data)
    return path


def assert_loads(model):
    assert run(model, {})[0].tolist() == VALUES.tolist()


@pytest.mark.parametrize("location", ["w.bin", "./w.bin", "sub/w.bin", "sub/../é ..w.bin"])
def test_data_inside_the_folder_is_read(tmp_path, location):
    write(tmp_path / location, b"abc" + VALUES.tobytes() + b"rest")
    assert_loads(write_model(tmp_path / "m.onnx", location=location, offset=3))


def test_a_tensor_over_4_gb_past_the_4_gb_mark_is_read_in_place(tmp_path, mode):
    """The file is sparse: only its last row is ever written."""
    rows, offset = 2**27 + 1, 2**32 + 64
    with open(tmp_path / "w.bin", "wb") as file:
        file.seek(offset + (rows - 1) * VALUES.nbytes)
        file.write(VALUES.tobytes())
    feeds = {"rows": np.int64([rows - 1, 0])}
    model = make_model([node("Gather", "w rows", "y")], feeds)
    add_external(model, [rows, VALUES.size], location="w.bin", offset=offset)
    write(tmp_path / "m.onnx", model.SerializeToString())
    assert run(tmp_path / "m.onnx", feeds, mode=mode)[0].tolist() == [VALUES.tolist(), [0] * 8]


def test_a_bare_file_name_means_the_current_folder(tmp_path, monkeypatch):
    write(tmp_path / "w.bin")
    write_model(tmp_path / "m.onnx", location="w.bin")
    monkeypatch.chdir(tmp_path)
    assert_loads("m.onnx")


def test_paths_that_leave_the_folder_are_refused(tmp_path):
    outside = write(tmp_path / "outside.bin")
    (tmp_path / "model/sub").mkdir(parents=True)
    for location in (outside, "../outside.bin", "sub/../../outside.bin", ".//../outside.bin"):
        with pytest.raises(karat.InvalidModelError, match="outside the model's folder"):
            run(write_model(tmp_path / "model/m.onnx", location=location), {})


@pytest.mark.parametrize("outside", ["elsewhere", "model-twin", "blobs"])
def test_links_that_leave_the_folder_are_refused(tmp_path, outside):
    target = write(tmp_path / outside / "w.bin")
    (tmp_path / "model").mkdir()
    (tmp_path / "model/file").symlink_to(target)
    (tmp_path / "model/folder").symlink_to(target.parent)
    for location in ("file", "folder/w.bin"):
        with pytest.raises(karat.InvalidModelError, match="link to a file outside"):
            run(write_model(tmp_path / "model/m.onnx", location=location), {})


def test_the_links_of_a_hugging_face_cache_work(tmp_path):
    snapshot = tmp_path / "snapshots/1a2b/onnx"
    snapshot.mkdir(parents=True)
    write(tmp_path / "blobs/d4t4")
    write_model(tmp_path / "blobs/m0d3l", location="model.onnx_data")
    (snapshot / "model.onnx").symlink_to("../../../blobs/m0d3l")
    (snapshot / "model.onnx_data").symlink_to("../../../blobs/d4t4")
    assert_loads(snapshot / "model.onnx")
    assert_loads(karat.Model((snapshot / "model.onnx").read_bytes(), snapshot))


def cache_with_shared_blobs(cache, data, location="model.onnx_data"):
    """A snapshot whose model is in the cache's shared store, and whose data leads to `data`."""
    repository = cache / "models--org--name"
    snapshot = repository / "snapshots/1a2b/onnx"
    snapshot.mkdir(parents=True)
    (repository / "blobs").mkdir()
    model = write_model(cache / "blobs/ab/ab01", location=location)
    for name, blob, target in (("model.onnx", "m0d3l", model), ("model.onnx_data", "d4t4", data)):
        (repository / "blobs" / blob).symlink_to(os.path.relpath(target, repository / "blobs"))
        (snapshot / name).symlink_to(f"../../../blobs/{blob}")
    return snapshot


def test_the_shared_blobs_of_a_hugging_face_cache_work(tmp_path):
    snapshot = cache_with_shared_blobs(tmp_path, write(tmp_path / "blobs/cd/cd02"))
    assert_loads(snapshot / "model.onnx")
    assert_loads(karat.Model((snapshot / "model.onnx").read_bytes(), snapshot))


@pytest.mark.parametrize(
    "target",
    [
        *("token", "blobs/cd/cd02", "hub2/blobs/cd/cd02", "hub/blobs/cd02", "hub/blobs/cde/cd02"),
        *("hub/blobs/cd/ef/cd02", "hub/other/cd/cd02", "hub/models--org--other/blobs/d4t4"),
    ],
)
def test_a_blob_that_leads_anywhere_else_is_refused(tmp_path, target):
    snapshot = cache_with_shared_blobs(tmp_path / "hub", write(tmp_path / target))
    with pytest.raises(karat.InvalidModelError, match="link to a file outside"):
        run(snapshot / "model.onnx", {})


def test_a_model_cannot_name_its_neighbours_in_the_shared_blobs(tmp_path):
    snapshot = cache_with_shared_blobs(tmp_path, write(tmp_path / "blobs/ab/ab02"), "ab02")
    with pytest.raises(karat.FileError, match="No such file"):
        run(snapshot / "model.onnx", {})


def test_a_link_to_a_model_finds_the_data_beside_the_real_file(tmp_path):
    write(tmp_path / "real/w.bin")
    (tmp_path / "here").mkdir()
    (tmp_path / "here/m.onnx").symlink_to(write_model(tmp_path / "real/m.onnx", location="w.bin"))
    assert_loads(tmp_path / "here/m.onnx")


def test_a_model_from_memory_reads_no_file_without_a_folder(tmp_path, monkeypatch):
    write(tmp_path / "w.bin")
    model = write_model(tmp_path / "m.onnx", location="w.bin").read_bytes()
    monkeypatch.chdir(tmp_path)
    with pytest.raises(karat.FileError, match="no folder"):
        run(model, {})


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": "absent.bin"}, 'external data "absent.bin": No such file'),
        ({"location": "pipe"}, "not a regular file"),
        ({"location": "pointer"}, "Git LFS pointer"),
        ({"location": ""}, "names no file"),
        ({"offset": 4}, "cut short"),
        ({"offset": 2**64 - 8}, "cut short"),
        ({"offset": 2**64}, "not a number"),
        ({"offset": -4}, "not a number"),
        ({"offset": "4x"}, "not a number"),
        ({"length": 28}, "length is 28 bytes, and the shape needs 32"),
    ],
)
def test_bad_references_are_named(tmp_path, entries, message):
    write(tmp_path / "w.bin")
    write(tmp_path / "pointer", b"version https://git-lfs.github.com/spec/v1\nsize 32\n")
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(karat.KaratError, match=message):
        run(write_model(tmp_path / "m.onnx", **({"location": "w.bin"} | entries)), {})
