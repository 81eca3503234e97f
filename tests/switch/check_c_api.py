"""The shim against ONNX Runtime's own header and library, which lie under $ONNXRUNTIME_PREFIX.

`make check-shim` installs them, and runs this.
"""

import os
import shutil
import subprocess
from pathlib import Path

import onnx
import pytest

from support import BUILD, ROOT

HERE = Path(__file__).parent
PREFIX = Path(os.environ["ONNXRUNTIME_PREFIX"])
SHIM = BUILD / "onnxruntime/libonnxruntime.so"

HEADER = """<ir_version: 10, opset_import: ["": 18], producer_name: "tests", domain: "org.example",
             model_version: 7, doc_string: "A model.", metadata_props: ["a": "1", "names": "{}"]>"""
MODELS = {
    "affine": """affine (float[batch, 3] x, float[3] bias = {10, 20, 30})
        => (float[batch, exporters_name] y, int64 count) {
        twice = Add (x, x)
        y = Add (twice, bias)
        count = Size (x)
    }""",
    "sequences": """sequences (seq(float[n]) list, optional(float[2]) maybe)
        => (seq(float[n]) longer, bool has) {
        joined = ConcatFromSequence <axis = 0> (list)
        longer = SequenceInsert (list, joined)
        has = OptionalHasElement (maybe)
    }""",
    "random": """random () => (float[100000] y) {
        y = RandomNormal <shape = [100000], seed = 3.0> ()
    }""",
}


def call(*command, cwd=None, **variables):
    variables = os.environ | {name: str(value) for name, value in variables.items()}
    done = subprocess.run(command, cwd=cwd, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def compile_cpp(*arguments):
    (header,) = PREFIX.glob("include/**/onnxruntime_cxx_api.h")
    call("c++", "-std=c++17", "-Wall", "-Werror", "-isystem", header.parent, *arguments)


def test_each_slot_has_the_place_and_the_type_of_the_real_header():
    compile_cpp("-fsyntax-only", "-Wno-ignored-attributes", f"-I{ROOT}", HERE / "table.cpp")


def test_the_library_exports_onnx_runtimes_functions_and_no_others():
    listing = call("nm", "-D", "--defined-only", SHIM).stdout.splitlines()
    names = {line.split()[2] for line in listing if line.split()[1] != "A"}
    assert {name.partition("_")[0] for name in names} == {
        "OrtGetApiBase",
        "OrtSessionOptionsAppendExecutionProvider",
    }


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    """Linked against the real library, and beside its models."""
    folder = tmp_path_factory.mktemp("program")
    for name, text in MODELS.items():
        onnx.save(onnx.parser.parse_model(HEADER + text), folder / f"{name}.onnx")
    link = [f"-L{PREFIX}/lib", "-lonnxruntime", "-pthread", "-Wl,--allow-shlib-undefined"]
    compile_cpp(HERE / "program.cpp", *link, "-o", folder / "program")
    assert "OrtGetApiBase@VERS_1." in call("nm", "-D", folder / "program").stdout
    return folder / "program"


@pytest.mark.parametrize("way", ["search path", "preload", "a copy"])
def test_a_cpp_program_prints_the_same_on_both_libraries(program, way, tmp_path):
    shutil.copy(SHIM, tmp_path / "libonnxruntime.so.1")
    real = {"LD_LIBRARY_PATH": PREFIX / "lib"}
    switched = {
        "search path": {"LD_LIBRARY_PATH": SHIM.parent},
        "preload": real | {"LD_PRELOAD": SHIM},
        "a copy": {"LD_LIBRARY_PATH": tmp_path},
    }
    ours, theirs = (call(program, cwd=program.parent, **each) for each in (switched[way], real))
    assert "Karat" in ours.stderr
    assert "Karat" not in theirs.stderr
    assert ours.stdout.splitlines() == theirs.stdout.splitlines()
    assert ours.stdout.endswith("the end \n")
