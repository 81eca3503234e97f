"""The pages about the command describe the one that is built."""

import re
import shlex

import pytest

from support import ROOT, karat_command, karat_json

PAGE = (ROOT / "docs/command-line.md").read_text("utf-8")
EXAMPLES = re.findall(r"^build/karat (.*)", PAGE, re.M)


def commands():
    return re.findall(r"^  (\w+)  ", karat_command("--help").stdout, re.M)


def test_the_page_of_operators_is_current():
    page = (ROOT / "docs/operators.md").read_text("utf-8")
    assert page == karat_command("ops", "--markdown").stdout, "run `make docs/operators.md`"


def test_each_operator_names_a_source_file_that_defines_it():
    for operator in karat_json("ops"):
        assert operator["name"] in (ROOT / operator["source"]).read_text("utf-8"), operator
    assert "ops/nn/conv.c" in karat_command("ops", "conv").stdout


def test_the_page_names_each_command_and_only_flags_that_exist():
    helps = {command: karat_command(command, "--help").stdout for command in commands()}
    assert len(helps) > 10
    assert not [command for command in helps if f"`{command}" not in PAGE]
    flags = set(re.findall(r"--[a-z][a-z-]*", "".join(helps.values())))
    assert set(re.findall(r"--[a-z][a-z-]*", PAGE)) <= flags


def keys_in(document):
    if isinstance(document, list):
        return {key for item in document for key in keys_in(item)}
    if not isinstance(document, dict):
        return set()
    described_here = [value for key, value in document.items() if key != "metadata"]
    return set(document) | keys_in(described_here)


@pytest.mark.parametrize("example", EXAMPLES)
def test_an_example_runs_and_its_json_keys_are_described(tmp_path, example):
    (tmp_path / "build").mkdir()
    for name in ("demo", "tests"):
        (tmp_path / name).symlink_to(ROOT / name)
    words = shlex.split(example)
    assert karat_command(*words, cwd=tmp_path).stdout
    keys = PAGE.split(f"\n## {words[0]}\n")[1].split("\nJSON: ")[1].split("\n## ")[0]
    assert not [key for key in keys_in(karat_json(*words, cwd=tmp_path)) if f"`{key}`" not in keys]
