"""What `make install` leaves works on its own, from C, C++, CMake and the shell."""

import os
import re
import shutil
import subprocess

import numpy as np
import pytest

import karat
from support import BUILD, ROOT, karat_command, make_model, node

STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]


def call(*command, **variables):
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, env=os.environ | variables
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def make(*arguments):
    call("make", "-C", ROOT, f"BUILD={os.path.relpath(BUILD, ROOT)}", "LDCONFIG=true", *arguments)


def files(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir())


def assert_the_example_runs(program, **variables):
    model = make_model([node("Sigmoid", "input", "y")], {"input": (np.float32, (1, 3, 224, 224))})
    (path := program.with_name("model.onnx")).write_bytes(model.SerializeToString())
    assert call(program, path, **variables) == "y: 150528 values, the first 0.5\n"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory, plain_build):
    folder = tmp_path_factory.mktemp("prefix")
    make("install", f"PREFIX={folder}")
    return folder


@pytest.mark.parametrize(
    ("compiler", "static"),
    [(["cc", "-std=c99"], False), (["cc"], True), (["c++", "-std=c++11", "-xc++"], False)],
    ids=["C", "static", "C++"],
)
def test_the_example_builds_against_the_installed_copy(prefix, tmp_path, compiler, static):
    query = ["pkg-config", "--cflags", "--libs", "karat", *["--static"] * static]
    flags = call(*query, PKG_CONFIG_PATH=str(prefix / "lib/pkgconfig"))
    flags = flags.replace("-lkarat", "-l:libkarat.a") if static else flags
    call(*compiler, *STRICT, ROOT / "examples/run.c", *flags.split(), "-o", tmp_path / "run")
    assert ("libkarat.so.0" in call("readelf", "-d", tmp_path / "run")) != static
    assert_the_example_runs(tmp_path / "run", LD_LIBRARY_PATH=str(prefix / "lib"))


@pytest.mark.parametrize("target", ["karat", "karat_static"])
def test_cmake_finds_an_installed_copy_that_has_moved(prefix, tmp_path, target):
    moved = shutil.copytree(prefix, tmp_path / "a new place", symlinks=True)
    project = shutil.copytree(ROOT / "examples", tmp_path / "project")
    lists = project / "CMakeLists.txt"
    lists.write_text(lists.read_text().replace("Karat::karat", f"Karat::{target}"))
    call("cmake", "-S", project, "-B", tmp_path / "out", f"-DCMAKE_PREFIX_PATH={moved}")
    assert str(prefix) not in call("cmake", "--build", tmp_path / "out", "--verbose")
    assert (str(moved) in call("ldd", tmp_path / "out/run")) == (target == "karat")
    assert_the_example_runs(tmp_path / "out/run")


def test_cmake_takes_this_release_for_any_earlier_one(prefix, tmp_path):
    wanted = {"": 1, "0.1": 1, f"{karat.__version__} EXACT": 1, "0.1...99": 1, "99": 0}
    wanted |= {"0.1 EXACT": 0, f"0.1...<{karat.__version__}": 0}
    lines = ["cmake_minimum_required(VERSION 3.19)", "project(versions NONE)"]
    for version in wanted:
        lines += [f"find_package(Karat {version} QUIET)", 'message(STATUS "found ${Karat_FOUND}")']
    (tmp_path / "CMakeLists.txt").write_text("\n".join(lines))
    printed = call("cmake", "-S", tmp_path, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    assert re.findall(r"found (\d)", printed) == list(map(str, wanted.values()))


def test_nothing_is_installed_under_onnx_runtimes_name(prefix):
    assert (BUILD / "onnxruntime/libonnxruntime.so").exists()
    assert not [name for name in files(prefix) if "onnxruntime" in name]


@pytest.mark.parametrize(("library", "table"), [("libkarat.so", "-D"), ("libkarat.a", "-g")])
def test_the_libraries_export_what_the_headers_declare_and_no_more(prefix, library, table):
    listing = call("nm", table, "--defined-only", prefix / "lib" / library)
    headers = "".join(path.read_text() for path in (prefix / "include").rglob("*.h"))
    declared = re.findall(r"^KARAT_API [^(]*\b(karat_\w+)\(", headers, re.MULTILINE)
    assert set(re.findall(r"^\w+ \w (\S+)$", listing, re.MULTILINE)) == set(declared)


def test_the_manual_has_every_command_and_option(prefix):
    manual = (prefix / "share/man/man1/karat.1").read_text().replace("\\-", "-")
    sections = dict(part.split("\n", 1) for part in manual.split("\n.SS ")[1:])
    assert list(sections) == re.findall(r"^  ([a-z]+) ", karat_command("--help").stdout, re.M)
    for command, section in sections.items():
        usage = karat_command(command, "--help").stdout.split("\noptions:")[1]
        options = re.findall(r"^  (?:-\w, |    )(--[\w-]+)", usage, re.M)
        assert re.findall(r"^\.TP\n\\fB(?:-\w, )?(--[\w-]+)", section, re.M) == options


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        (["co"], ["compile"]),
        (["run", "model.onnx", "--thr"], ["--threads"]),
        (["run", "--mode", ""], ["fast", "exact"]),
        (["run", "mod"], []),
    ],
)
def test_the_shell_completes_commands_options_and_choices(prefix, typed, offered):
    script = (
        'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _karat; echo "${COMPREPLY[@]}"'
    )
    completion = prefix / "share/bash-completion/completions/karat"
    assert call("bash", "-c", script, completion, prefix / "bin/karat", *typed).split() == offered


def test_a_staged_install_stays_in_its_folder_and_uninstalls(prefix, tmp_path):
    stage = tmp_path / "a stage"
    make("install", f"DESTDIR={stage}", "PREFIX=/opt/karat")
    assert files(stage) == [f"opt/karat/{name}" for name in files(prefix)]
    assert "libdir=/opt/karat/lib\n" in (stage / "opt/karat/lib/pkgconfig/karat.pc").read_text()
    make("uninstall", f"DESTDIR={stage}", "PREFIX=/opt/karat")
    assert files(stage) == []
