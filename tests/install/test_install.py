"""What `make install` leaves works on its own, from C, C++ and the shell."""

import os
import re
import subprocess

import numpy as np
import pytest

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

    image = {"input": (np.float32, (1, 3, 224, 224))}
    model = make_model([node("Sigmoid", "input", "y")], image)
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    printed = call(tmp_path / "run", tmp_path / "model.onnx", LD_LIBRARY_PATH=str(prefix / "lib"))
    assert printed == "y: 150528 values, the first 0.5\n"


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
