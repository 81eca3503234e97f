"""What make prints, and what it does with an assembler that lacks an instruction."""

import os
import platform
import re
import shutil
import subprocess

import pytest

from support import ROOT


def make(build, *arguments):
    """What it prints. The make that runs the tests passes on none of its own settings."""
    command = ["make", "--no-print-directory", f"BUILD={build}", "CFLAGS=-O0", *arguments]
    environment = {"PATH": os.environ["PATH"]}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def test_a_file_gets_a_short_line_and_its_command_on_request(tmp_path):
    goal = ["-B", tmp_path / "objects/core/error.o"]
    assert make(tmp_path, *goal) == "CC    core/error.c\n"
    assert make(tmp_path, "-s", *goal) == ""
    assert re.fullmatch(r"cc -std=c11 .* -c core/error.c -o \S+\n", make(tmp_path, "V=1", *goal))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the instructions are those of x86")
@pytest.mark.parametrize(("unknown", "kept"), [("{vex}", ["avx512"]), ("vpdpbusd", [])])
def test_an_old_assembler_loses_only_the_kernels_that_it_cannot_make(tmp_path, unknown, kept):
    assembler = tmp_path / "as"
    assembler.write_text(
        f'#!/bin/sh\nfor source; do :; done\ngrep -qF "{unknown}" "$source" && exit 1\n'
        f'exec {shutil.which("as")} "$@"\n'
    )
    assembler.chmod(0o755)
    compiler = f"CC=gcc -B{tmp_path}"
    planned = make(tmp_path, compiler, "-n", tmp_path / "libkarat.a")
    assert re.findall(r"-o \S+/(\w+)/dot/quad_gemm\.o", planned) == kept

    chooser, machine = (
        tmp_path / f"objects/{n}.o" for n in ("ops/fast/kernels", "core/system/machine")
    )
    assert "too old for the int8 dot product of avx2" in make(tmp_path, compiler, chooser, machine)
    symbols = subprocess.check_output(["nm", chooser], text=True)
    assert re.findall(r"add_quad_kernels_(\w+)", symbols) == kept

    # With a newer assembler, the same folder gains them.
    assert "CC    core/system/machine.c" in make(tmp_path, "CC=gcc", machine)
