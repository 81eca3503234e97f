"""What is particular to the Windows build in $KARAT_PORT, under Wine. See remote.py."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import onnx
import pytest

import karat
from ports.remote import RemoteSession
from support import BUILD, CASES, ROOT, assert_close, data_sets

PORT = Path(os.environ["KARAT_PORT"])
EXTERNAL = CASES / "external_data_offsets"


def output_of(*command):
    return subprocess.check_output(command, text=True, cwd=ROOT)


def as_windows(path):
    return "Z:" + str(path).replace("/", "\\")


def assert_runs(path):
    feeds, expected = data_sets(EXTERNAL)[0]
    assert_close(RemoteSession(path).run(None, feeds), expected, rtol=1e-4, atol=1e-5)


def model_with_data_at(location, folder):
    """The real data is both in the model's folder and in the one above."""
    shutil.copy(EXTERNAL / "weights.bin", folder)
    shutil.copytree(EXTERNAL, folder / "inside")
    model = onnx.load(EXTERNAL / "model.onnx", load_external_data=False)
    for tensor in model.graph.initializer:
        for entry in tensor.external_data:
            if entry.key == "location":
                entry.value = location.format(above=as_windows(folder))
    (path := folder / "inside/model.onnx").write_bytes(model.SerializeToString())
    return as_windows(path)


def test_the_dll_exports_what_the_linux_library_does_and_needs_only_windows():
    headers = output_of("x86_64-w64-mingw32-objdump", "-p", PORT / "karat.dll")
    linux = output_of("nm", "-D", "--defined-only", BUILD / "libkarat.so.0")
    exported = re.findall(r"^\t\[ *\d+\] (\w+)$", headers, re.M)
    assert sorted(exported) == sorted(re.findall(r" T (\w+)", linux))
    needed = {name.lower() for name in re.findall(r"DLL Name: (.*)", headers)}
    assert needed == {"kernel32.dll", "msvcrt.dll", "api-ms-win-core-synch-l1-2-0.dll"}


def test_no_avx_move_needs_more_alignment_than_the_stack_has():
    kernels = sorted(PORT.glob("objects/avx*/float_winograd.o"))
    code = output_of("x86_64-w64-mingw32-objdump", "-d", *kernels)
    assert re.search(r"vmovup[sd] .*%[yz]mm", code)
    assert not re.search(r"vmov(ap[sd]|dqa\d*) (?=.*\().*%[yz]mm", code)


@pytest.mark.parametrize("language", ["c", "c++"])
def test_the_header_and_the_import_library_serve_microsofts_dialect(language, tmp_path):
    """As MSVC does, this refuses GCC's attributes."""
    flags = "--target=x86_64-pc-windows-msvc -ffreestanding -nostdlib -fuse-ld=lld -Wall -Werror"
    flags += " -pedantic -Wno-keyword-macro -Wno-language-extension-token -Iapi -Wl,-entry:start"
    flags += " -Wl,-subsystem:console -include stdint.h -include stddef.h -D__attribute__=refused"
    program = [ROOT / "tests/ports/windows/from_msvc.c", "-x", "none", PORT / "karat.lib"]
    output_of("clang", *flags.split(), "-x", language, *program, "-o", tmp_path / "program.exe")
    shutil.copy(PORT / "karat.dll", tmp_path)
    assert subprocess.run(["wine", tmp_path / "program.exe"], check=False).returncode == 42


def test_threads_mappings_bundles_and_the_c_library(tmp_path):
    done = subprocess.run(
        ["wine", PORT / "system.exe", tmp_path], cwd=ROOT, capture_output=True, check=False
    )
    assert done.stdout.decode().strip() == "all is well"


@pytest.mark.parametrize("spelled", [as_windows, str], ids=["backslashes", "slashes"])
def test_a_model_and_its_data_open_under_any_name(spelled, tmp_path):
    folder = shutil.copytree(EXTERNAL, tmp_path / "модели 形 🙂")
    assert_runs(spelled(folder / "model.onnx"))


def test_a_path_may_be_longer_than_260_characters(tmp_path):
    """With no external data, since Wine 8 cannot give the final path of such a file."""
    (folder := tmp_path.joinpath(*["a" * 100] * 4)).mkdir(parents=True)
    onnx.save(onnx.load(EXTERNAL / "model.onnx"), folder / "model.onnx")
    assert_runs(as_windows(folder / "model.onnx"))


@pytest.mark.parametrize("location", ["WEIGHTS.bin", ".\\weights.bin", "a\\..\\weights.bin"])
def test_external_data_may_be_spelled_as_windows_allows(location, tmp_path):
    assert_runs(model_with_data_at(location, tmp_path))


@pytest.mark.parametrize(
    "location",
    [
        "../weights.bin",
        "..\\weights.bin",
        "a/..\\..\\weights.bin",
        "{above}\\weights.bin",
        "Z:weights.bin",
        "\\weights.bin",
        "\\\\?\\{above}\\weights.bin",
        "weights.bin:stream",
    ],
)
def test_external_data_stays_in_the_models_folder(location, tmp_path):
    with pytest.raises(karat.InvalidModelError, match="outside the model's folder"):
        assert_runs(model_with_data_at(location, tmp_path))


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("absent.onnx", "No such file"),
        ("tests", "it is a folder"),
        ("NUL", "not a regular file"),
        (b"caf\xe9.onnx", "not in UTF-8"),
    ],
)
def test_a_path_that_is_no_model_says_why(path, reason):
    with pytest.raises(karat.FileError, match=reason):
        RemoteSession(path).run(None, {})


def test_the_shim_takes_wide_paths(tmp_path):
    model = shutil.copy(ROOT / "tests/data/api/state.onnx", tmp_path / "модель.onnx")
    client = ["wine", PORT / "onnxruntime/client.exe"]
    assert subprocess.check_output(client, cwd=tmp_path).split() == [b"4", b"8", b"12", b"16"]
    assert (tmp_path / "形.onnx").read_bytes() == model.read_bytes()

    headers = output_of("x86_64-w64-mingw32-objdump", "-p", PORT / "onnxruntime/onnxruntime.dll")
    exported = {
        name.partition("_")[0] for name in re.findall(r"^\t\[ *\d+\] (\w+)$", headers, re.M)
    }
    assert exported == {"OrtGetApiBase", "OrtSessionOptionsAppendExecutionProvider"}
