"""This build gives the recorded bits. `make cross` and `make compilers` ask the same of others."""

import os
import re
import subprocess

import pytest

from support import BUILD, ROOT

RECORDED = (ROOT / "tests/cross/hashes.txt").read_text().splitlines()


def test_each_instruction_set_and_thread_count_gives_the_recorded_hashes():
    program = BUILD / "tests/same_bits"
    if not program.exists():
        pytest.skip("make test builds it")
    environment = os.environ | {"OMP_WAIT_POLICY": "passive"}
    done = subprocess.run([program], cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines() == RECORDED


def test_the_record_has_every_elementary_function_and_no_failed_run():
    hashes, names = zip(*(line.split(" ", 1) for line in RECORDED), strict=True)
    declared = re.findall(r"exact_(\w+)\(", (ROOT / "ops/math/elementary.h").read_text())
    assert declared
    assert set(declared) <= set(names)
    assert len({*hashes, "0" * 16}) == len(hashes) + 1
