"""The pages about photos describe the commands that are built."""

import re
import shlex

import pytest

from demo import scenes
from support import ROOT, karat_command, karat_json

PAGES = ["vision.md", "detection.md", "evaluation.md", "vision-agreement.md"]


def text_of(page):
    return (ROOT / "docs" / page).read_text("utf-8")


@pytest.mark.parametrize("page", PAGES)
def test_a_page_names_only_files_and_flags_that_exist(page):
    for target in re.findall(r"\]\(([^)#]+)", text_of(page)):
        assert (ROOT / "docs" / target).exists()
    helps = "".join(
        karat_command(name, "--help").stdout for name in ("detect", "pose", "depth", "eval")
    )
    flag = r"--[a-z][a-z-]*"
    assert set(re.findall(flag, text_of(page))) <= set(re.findall(flag, helps))


def test_the_examples_of_eval_run_and_their_json_keys_are_described(tmp_path):
    page = text_of("evaluation.md")
    scenes.write_data_set(tmp_path / "build/scenes", count=3)
    (tmp_path / "demo").symlink_to(ROOT / "demo")
    examples = re.findall(r"^build/karat (.*)", page, re.M)
    assert examples
    for example in examples:
        scores = karat_json(*shlex.split(example), cwd=tmp_path)
        assert scores["map50"] > 0.9
        assert not [key for key in [*scores, *scores["classes"][0]] if f"`{key}`" not in page]
