"""Whatever a release offered is still there. To record the interface of a new release:

PYTHONPATH=api/python:tests python tests/install/test_compatibility.py
"""

import re

import pytest

import karat
from support import ROOT, karat_command

RELEASES = ROOT / "tests/data/interface"


def c_interface():
    """A line for each declaration, and for each member with its place. Appending a member to a
    structure or an enumeration therefore only adds a line."""
    headers = [ROOT / "api/karat.h", *sorted(ROOT.glob("api/karat/*.h"))]
    text = re.sub(r"/\*.*?\*/", "", "".join(path.read_text() for path in headers), flags=re.S)
    yield from re.findall(r"^#define KARAT_\w+ \d+", text, re.M)
    text = " ".join(re.sub(r'^(#.*|extern "C" \{|\})$', "", text, flags=re.M).split())
    for declaration in re.findall(r"\w(?:[^;{]|\{.*?\})*", text):
        compound = re.fullmatch(r"(?:typedef )?(struct|enum) ?\w* ?\{(.*)\} ?(\w*)", declaration)
        if not compound:
            yield declaration.removeprefix("KARAT_API ")
            continue
        kind, body, name = compound.groups()
        members = body.strip(" ;,").split(";" if kind == "struct" else ",")
        for place, member in enumerate(members):
            yield f"{kind} {name} [{place}] {member.strip()}"


def command_interface():
    for command in re.findall(r"^  ([a-z]+) ", karat_command("--help").stdout, re.M):
        usage = karat_command(command, "--help").stdout.split("\noptions:")[1]
        for spellings in re.findall(r"^  (?:    )?((?:-\w, )?--[\w-]+)", usage, re.M):
            yield from (f"karat {command} {flag}" for flag in spellings.split(", "))


def interface():
    return [*c_interface(), *command_interface(), *(f"karat.{name}" for name in karat.__all__)]


@pytest.mark.parametrize("record", sorted(RELEASES.glob("*.txt")), ids=lambda path: path.stem)
def test_nothing_released_has_changed(record):
    assert sorted(set(record.read_text().splitlines()) - set(interface())) == []


def test_this_release_is_recorded():
    assert (RELEASES / f"{karat.__version__}.txt").exists()


if __name__ == "__main__":
    (RELEASES / f"{karat.__version__}.txt").write_text("\n".join(interface()) + "\n")
