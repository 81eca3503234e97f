"""Tensor files as people have them are read right, and those that we write are read by NumPy."""

import io
import zipfile

import ml_dtypes
import numpy as np
import pytest
from command_helpers import X, error_of, identity_model, load_pb, save_model, save_pb
from PIL import Image

from support import assert_close, assert_same_bits, karat_command, node, random

TYPES = ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "b1"]


def npy_bytes(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def read_back(folder, path, dtype, *more, shape=None):
    """What a model sees of the file, and what the command said about it."""
    model = identity_model(folder, dtype, shape)
    done = karat_command("run", model, "-i", path, "-o", folder / "y.npy", *more)
    return np.load(folder / "y.npy"), done.stderr


@pytest.mark.parametrize("code", TYPES)
def test_each_type_is_read_in_either_byte_order_and_either_axis_order(tmp_path, code):
    array = random(2, 3, 4) > 0 if code == "b1" else random(2, 3, 4, dtype=np.dtype(code))
    forms = {
        f"{byte_order}{order}": np.array(array, byte_order + code, order=order)
        for byte_order in "<>"
        for order in "CF"
    }
    nodes = [node("Identity", [name], [f"{name} out"]) for name in forms]
    model = save_model(tmp_path, nodes, dict.fromkeys(forms, array), [n.output[0] for n in nodes])
    np.savez(tmp_path / "x.npz", **forms)
    karat_command("run", model, "-i", tmp_path / "x.npz", "-o", tmp_path / "y.npz")
    with np.load(tmp_path / "y.npz") as results:
        for name in forms:
            assert_same_bits(results[f"{name} out"], array)


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize("shape", [(), (0,), (2, 0, 3), (5,)], ids=str)
def test_scalars_and_empty_arrays_are_read_in_each_version(tmp_path, version, shape):
    (tmp_path / "x.npy").write_bytes(npy_bytes(random(*shape), (version, 0)))
    assert_same_bits(read_back(tmp_path, tmp_path / "x.npy", np.float32)[0], random(*shape))


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize("zip64", [False, True])
def test_archives_may_be_compressed_and_zip64(tmp_path, monkeypatch, method, zip64):
    if zip64:  # as if it were past 4 GB: in the directory and its end too
        monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 1)
    with zipfile.ZipFile(tmp_path / "x.npz", "w", method) as archive:
        archive.writestr("x.npy", npy_bytes(X))
    assert (b"PK\x06\x06" in (tmp_path / "x.npz").read_bytes()) == zip64
    assert_same_bits(read_back(tmp_path, tmp_path / "x.npz", np.float32)[0], X)


@pytest.mark.parametrize(("given", "wanted"), [(np.float64, np.float32), (np.int32, np.int64)])
def test_numpys_default_types_are_converted_with_a_notice(tmp_path, given, wanted):
    np.save(tmp_path / "x.npy", X.astype(given))
    result, said = read_back(tmp_path, tmp_path / "x.npy", wanted)
    assert_same_bits(result, X.astype(wanted))
    assert f"converted {given.__name__} to {wanted.__name__}" in said


def test_protobuf_and_raw_files_and_pipes_are_read(tmp_path):
    save_pb(tmp_path / "x.pb", X)
    X.tofile(tmp_path / "x.bin")
    assert_same_bits(read_back(tmp_path, tmp_path / "x.pb", np.float32)[0], X)
    assert_same_bits(read_back(tmp_path, tmp_path / "x.bin", np.float32, shape=["n", 3])[0], X)
    assert_same_bits(read_back(tmp_path, tmp_path / "x.bin", np.float32, "--shape", "2x3")[0], X)
    karat_command("run", tmp_path / "model.onnx", "-i", "/dev/stdin", "-o", tmp_path / "y.pb",
                  input=npy_bytes(X), text=False, errors=None)  # fmt: skip
    assert_same_bits(load_pb(tmp_path / "y.pb"), X)


def test_an_image_is_an_input_with_the_preprocessing_flags(tmp_path):
    pixels = random(6, 8, 3, dtype=np.uint8)
    Image.fromarray(pixels).save(tmp_path / "photo.png")
    flags = ["--channels", "bgr", "--mean", "0.5", "--std", "0.25"]
    result, _ = read_back(tmp_path, tmp_path / "photo.png", np.float32, *flags, shape=[1, 3, 6, 8])
    expected = (pixels[None, :, :, ::-1].transpose(0, 3, 1, 2) / 255 - 0.5) / 0.25
    assert_close(result, expected.astype(np.float32), atol=1e-6)


@pytest.mark.parametrize(
    "inputs",
    ["a.npy b.npy", "b=b.npy a=a.npy", "b.npy a=a.npy", "named.npz", "numbered.npz",
     "a=named.npz -i b=named.npz", "a.npy k=v/b.npy"],
)  # fmt: skip
def test_files_find_their_inputs_by_name_or_else_in_order(tmp_path, inputs):
    a, b = X, X * X
    nodes = [node("Sub", "a b", "t"), node("Mul", "t w", "y")]
    model = save_model(tmp_path, nodes, {"w": X, "a": a, "b": b}, constants={"w": X})
    (tmp_path / "k=v").mkdir()
    for name, array in (("a", a), ("b", b), ("k=v/b", b)):
        np.save(tmp_path / f"{name}.npy", array)
    np.savez(tmp_path / "named.npz", b=b, a=a)
    np.savez(tmp_path / "numbered.npz", a, b)
    karat_command("run", model, "-i", *inputs.split(), "-o", "y.npy", cwd=tmp_path)
    assert_same_bits(np.load(tmp_path / "y.npy"), (a - b) * X)


def test_a_type_that_numpy_lacks_is_written_as_float32(tmp_path):
    save_pb(tmp_path / "x.pb", X.astype(ml_dtypes.bfloat16))
    assert_same_bits(read_back(tmp_path, tmp_path / "x.pb", ml_dtypes.bfloat16)[0], X)


@pytest.mark.parametrize("array", [X, X[0] > 0, np.uint8(7)], ids=["matrix", "bools", "scalar"])
def test_a_written_file_has_the_bytes_that_numpy_gives_it(tmp_path, array):
    np.save(tmp_path / "x.npy", array)
    read_back(tmp_path, tmp_path / "x.npy", array.dtype.type)
    assert (tmp_path / "y.npy").read_bytes() == (tmp_path / "x.npy").read_bytes()


def test_keys_with_control_characters_are_read_and_written_as_they_are(tmp_path):
    names = [f"a{chr(code)}b" for code in (1, 9, 10, 27, 31, 127)] + ["größe"]
    nodes = [node("Neg", [name], [f"-{name}"]) for name in names]
    model = save_model(tmp_path, nodes, dict.fromkeys(names, X), [n.output[0] for n in nodes])
    np.savez(tmp_path / "x.npz", **{name: X + k for k, name in reversed([*enumerate(names)])})
    karat_command("run", model, "-i", tmp_path / "x.npz", "-o", tmp_path / "y.npz")
    with np.load(tmp_path / "y.npz") as results:
        for k, name in enumerate(names):
            assert_same_bits(results[f"-{name}"], -(X + k))


def test_a_key_that_numpy_would_misread_is_not_written(tmp_path):
    model = save_model(tmp_path, [node("Neg", "x", ["ü\x1b"])], {"x": X}, ["ü\x1b"])
    assert "control character" in error_of("run", model, "--random", 0, "-o", tmp_path / "y.npz")


def zipped(name, content):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(name, content)
    return file.getvalue()


GOOD = npy_bytes(X)
PICKLED = npy_bytes(np.array([{"a": 1}], object))
BAD_FILES = {
    "objects.npy": (PICKLED, "pickled"),
    "objects.npz": (zipped("x.npy", PICKLED), "pickled"),
    "checkpoint.npz": (zipped("archive/data.pkl", b"\x80\x02"), "PyTorch"),
    "strings.npy": (npy_bytes(np.array(["a"])), "strings"),
    "complex.npy": (npy_bytes(np.array([1j])), "complex"),
    "records.npy": (npy_bytes(np.zeros(1, "i4,f4")), "records"),
    "nothing.npy": (b"", "it is empty"),
    "text.npy": (b"1.0, 2.0, 3.0\n", "not a .npy file"),
    "header.npy": (GOOD[:40], "cut short"),
    "elements.npy": (GOOD[:-1], "cut short"),
    "two.npy": (GOOD + GOOD, "more than one array"),
    "huge.npy": (GOOD.replace(b"(2, 3), }" + b" " * 20, b"(99999999999, 99999999999), }"), "cut"),
    "negative.npy": (GOOD.replace(b"(2, 3)", b"(2,-3)"), "malformed"),
    "comma.npy": (GOOD.replace(b"(2, 3)", b"(2  3)"), "malformed"),
    "padding.npy": (GOOD.replace(b"  \n", b" x\n"), "malformed"),
    "zero.npy": (GOOD.replace(b"  \n", b"\0 \n"), "malformed"),
    "minor.npy": (GOOD.replace(b"NUMPY\x01\x00", b"NUMPY\x01\x01"), "version 1.1"),
    "later.npy": (GOOD.replace(b"NUMPY\x01", b"NUMPY\x04"), "version 4"),
    "half.npz": (zipped("x.npy", GOOD)[:-30], "cut short"),
    "flipped.npz": (zipped("x.npy", GOOD).replace(X.tobytes(), (-X).tobytes()), "damaged"),
    "short.bin": (X.tobytes()[:-4], "it has 20 bytes"),
    "page.pb": (b"<html>Not found</html>", "HTML page"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(tmp_path, name):
    content, words = BAD_FILES[name]
    (tmp_path / name).write_bytes(content)
    message = error_of("run", identity_model(tmp_path, shape=X.shape), "-i", name, cwd=tmp_path)
    assert message.startswith(f"karat: {name}: ")
    assert words in message
