"""Installs the package as users do, into new environments. Slow: `make check-packaging` runs it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from support import ROOT, SYNTHETIC, assert_near_peak, data_sets

HERE = Path(__file__).parent

# Nothing may lead an installed package back to the checkout, or pass make's state to the build.
LEADS = ("KARAT_", "PYTHON", "MAKE", "MFLAGS", "BUILD", "LD_")
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith(LEADS)}

RUN_A_MODEL = """
import sys, numpy, karat
results = karat.InferenceSession(sys.argv[1], isa="portable").run(None, dict(numpy.load("in.npz")))
numpy.save("out.npy", results[0])
print(open("/proc/self/maps").read())
"""

# As onnxruntime-genai finds it.
LOAD_THE_SHIM = """
import ctypes, importlib.metadata, importlib.util, onnxruntime.capi
folder = importlib.util.find_spec("onnxruntime").submodule_search_locations[0]
library = ctypes.CDLL(f"{folder}/capi/libonnxruntime.so")
library.OrtGetApiBase.restype = ctypes.POINTER(ctypes.CFUNCTYPE(ctypes.c_char_p))
print(library.OrtGetApiBase()[1]().decode(), importlib.metadata.version("onnxruntime"))
"""


def call(*command, **options):
    options = {"env": ENVIRONMENT, "stdout": subprocess.PIPE, "text": True} | options
    return subprocess.run([str(part) for part in command], check=True, **options).stdout


def new_environment(folder, *requirements):
    python = folder / "venv/bin/python"
    call(sys.executable, "-m", "venv", "--without-pip", folder / "venv")
    call(sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", *requirements)
    return python


def assert_works(python, folder):
    ((feeds, expected),) = data_sets(SYNTHETIC / "yolox_s")
    np.savez(folder / "in.npz", **feeds)
    maps = call(python, "-c", RUN_A_MODEL, SYNTHETIC / "yolox_s/model.onnx", cwd=folder)
    assert_near_peak(np.load(folder / "out.npy"), expected[0])

    mapped = {line.split(maxsplit=5)[-1] for line in maps.splitlines() if line}
    for library in ("libkarat", "libprotobuf-c", "libgomp", "libopenblas"):
        copies = [path for path in mapped if Path(path).name.startswith(library)]
        assert copies, library
        assert all(Path(path).is_relative_to(folder) for path in copies)

    (packages,) = folder.glob("venv/lib/*/site-packages")
    assert {info.name.split("-")[0] for info in packages.glob("*.dist-info")} == {"karat", "numpy"}
    assert (packages / "karat/py.typed").exists()
    assert call(python, "-m", "karat", "-c", LOAD_THE_SHIM, cwd=folder) == "1.32.0 1.32.0\n"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    call(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
    (built,) = folder.glob("karat-*-py3-none-manylinux*.whl")
    return built


def test_a_wheel_installs(wheel, tmp_path):
    assert_works(new_environment(tmp_path, wheel), tmp_path)


def test_the_checkout_installs(tmp_path):
    assert_works(new_environment(tmp_path, ROOT), tmp_path)


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this copy is not a git repository")
def test_a_git_url_installs(tmp_path):
    assert_works(new_environment(tmp_path, f"git+{ROOT.as_uri()}"), tmp_path)


def test_a_source_build_names_the_missing_system_package(tmp_path):
    hidden = ENVIRONMENT | {"PKG_CONFIG_LIBDIR": str(tmp_path), "PKG_CONFIG_PATH": "", "BLAS": "1"}
    with pytest.raises(subprocess.CalledProcessError) as failure:
        call(sys.executable, "-m", "pip", "wheel", "--no-deps", ROOT, cwd=tmp_path, env=hidden,
             stderr=subprocess.STDOUT)  # fmt: skip
    assert "apt-get install libopenblas-openmp-dev\n" in failure.value.stdout


def test_rapidocr_reads_the_same_on_karat_as_on_onnxruntime(wheel, tmp_path):
    lines = ["Karat runs ONNX models", "Invoice 20417, total 93.50"]
    page = Image.new("RGB", (480, 160), "white")
    font = ImageFont.load_default(30)
    ImageDraw.Draw(page).multiline_text((20, 20), "\n".join(lines), "black", font, spacing=40)
    page.save(tmp_path / "page.png")

    python = new_environment(tmp_path, wheel, "rapidocr==3.10.0", "onnxruntime")
    ours, theirs = (
        json.loads(call(python, HERE / "read_page.py", engine, "page.png", cwd=tmp_path))
        for engine in ("karat", "onnxruntime")
    )
    assert (ours["engine"], theirs["engine"]) == ("karat", "onnxruntime")
    assert ours["lines"] == theirs["lines"] == lines
    assert ours["boxes"] == theirs["boxes"]
    assert ours["scores"] == pytest.approx(theirs["scores"], abs=1e-4)
