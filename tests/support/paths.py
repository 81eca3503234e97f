"""Where the build and the test data are."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("KARAT_BUILD", "build")
CASES = ROOT / "tests/data/cases"
SHARED = Path(os.environ.get("KARAT_SHARED", ROOT.parent / "shared"))
SYNTHETIC = ROOT / "tests/data/synthetic"


def shared(relative=""):
    """A path in ../shared (or $KARAT_SHARED), with the pretrained models. Skips if absent."""
    path = SHARED / relative
    if not path.exists():
        pytest.skip(f"{path} is absent")
    return path
