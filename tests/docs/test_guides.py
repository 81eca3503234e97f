"""The guides for readers of the source stay true: their examples run, and their links lead on."""

import doctest
import os
import re
import shlex
import subprocess

import pytest

from support import ROOT

READING, ADDING = ROOT / "docs/reading.md", ROOT / "docs/adding-an-operator.md"


def test_the_worked_examples_print_what_the_guide_shows(mode):
    text, count = re.subn('mode = "exact"', f'mode = "{mode}"', READING.read_text("utf-8"))
    assert count == 1
    examples = doctest.DocTestParser().get_doctest(text, {}, READING.name, str(READING), 0)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(examples)
    assert attempted > 0
    assert failed == 0


@pytest.mark.parametrize("page", [READING, ADDING], ids=lambda page: page.stem)
def test_links_lead_to_files_that_have_the_functions_named(page):
    links = re.findall(r"\[([^\[\]]+)\]\((\.\./[^)]+)\)", page.read_text("utf-8"))
    assert links
    for label, target in links:
        source = (page.parent / target).read_text("utf-8")
        if label.startswith("`"):
            assert f"{label.strip('`')}(" in source, f"{target} has no {label}"


def test_the_example_operator_compiles():
    (source,) = re.findall(r"```c\n(.*?)```", ADDING.read_text("utf-8"), re.DOTALL)
    compiler = shlex.split(os.environ.get("CC", "cc"))
    flags = ["-std=c11", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", f"-I{ROOT}", "-xc", "-"]
    subprocess.run([*compiler, *flags], input=source, text=True, check=True)
