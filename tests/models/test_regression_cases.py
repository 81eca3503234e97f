"""The kinds of fault that users report in other engines: see tests/data/cases/README.md."""

import pytest

from support import CASES
from support.testdata import assert_passes

pytestmark = pytest.mark.parametrize(
    "case", sorted(p.parent.name for p in CASES.glob("*/model.onnx"))
)


def test_exact_gives_the_expected_values(case):
    assert_passes(CASES / case, rtol=1e-4, atol=1e-5, mode="exact")


def test_fast_gives_the_expected_values(case, isa):
    assert_passes(CASES / case, rtol=1e-4, atol=1e-5, mode="fast", isa=isa)
