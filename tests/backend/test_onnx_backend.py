"""The ONNX backend tests, at that suite's tolerances: all that the pinned onnx package ships, and
those that the newest adds or changes, which `make test` generates."""

import contextlib
import functools
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from backend_exclusions import EXCLUSIONS, SMALL_INTEGER_CASTS

import karat
from support import assert_close, data_sets, run
from support.testdata import assert_passes

DATA = Path(onnx.__file__).parent / "backend/test/data"
GENERATED = Path(sys.prefix, "newest-onnx")
SUITES = [DATA / name for name in ("node", "simple", "pytorch-converted", "pytorch-operator")]
FOLDERS = {
    f"{suite.name}/{folder.name}": folder
    for suite in (*SUITES, GENERATED / "newest")
    for folder in sorted(suite.glob("*"))
}
NODE_TESTS, NODE_TARGET = 1765, 1685
ADDED_TESTS = 464 + 27  # under names that the pinned package lacks, and one for each GGUF format

needs_newest = pytest.mark.skipif(
    not (GENERATED / "written").exists(), reason="`make test` has not generated the newest tests"
)


@functools.cache
def excluded_in(mode):
    exclusions = [each for each in EXCLUSIONS if mode in each.modes]
    lasting = [each for each in exclusions if not each.outdated]
    inherited = {test.replace("node/", "newest/"): each for each in lasting for test in each.tests}
    return inherited | {test: each for each in exclusions for test in each.tests}


@pytest.mark.parametrize("test", FOLDERS)
def test_backend(test, mode):
    exclusion = excluded_in(mode).get(test)
    if exclusion is None:
        outcome = contextlib.nullcontext()
    elif exclusion.refusal:
        outcome = pytest.raises(karat.UnsupportedError, match=exclusion.refusal)
    else:
        outcome = pytest.raises(AssertionError, match="Mismatched elements")
    with outcome:
        assert_passes(FOLDERS[test], rtol=1e-3, atol=1e-7, mode=mode)
        if exclusion and exclusion.may_pass:
            pytest.skip("it is excluded, and passes on this machine")


@needs_newest
@pytest.mark.parametrize("test", SMALL_INTEGER_CASTS.split())
def test_casts_to_small_integers_are_right_within_the_range(test, mode):
    ((feeds, (expected,)),) = data_sets(FOLDERS[test])
    (ours,) = run(FOLDERS[test] / "model.onnx", feeds, mode=mode)
    limits = ml_dtypes.iinfo(expected.dtype)
    inside = (feeds["input"] >= limits.min) & (feeds["input"] <= limits.max)
    assert inside.any()
    assert_close(ours[inside], expected[inside])


@pytest.mark.parametrize("test", ["node/test_dft_inverse", "node/test_dft_inverse_opset19"])
def test_the_inverse_dft_is_more_accurate_than_its_expected_values(test, mode):
    ((feeds, (stored,)),) = data_sets(DATA / test)
    signal = np.fft.ifft(feeds["x"].astype(np.float64) @ [1, 1j], axis=1)
    truth = np.stack([signal.real, signal.imag], axis=-1)
    (ours,) = run(DATA / test / "model.onnx", feeds, mode=mode)
    assert_close(ours, truth, rtol=1e-7, atol=1e-12)
    assert not np.allclose(stored, truth, rtol=1e-3, atol=1e-7)


@needs_newest
def test_each_excluded_test_exists():
    assert {test for exclusion in EXCLUSIONS for test in exclusion.tests} <= set(FOLDERS)


@needs_newest
def test_all_the_added_tests_were_generated():
    newest = [test for test in FOLDERS if test.startswith("newest/")]
    assert sum(test.replace("newest/", "node/") not in FOLDERS for test in newest) == ADDED_TESTS


def test_enough_node_tests_are_held_to_their_expected_values(mode):
    """One that is outdated counts, since its corrected version is held to them."""
    node_tests = [test for test in FOLDERS if test.startswith("node/")]
    exclusions = [excluded_in(mode).get(test) for test in node_tests]
    assert len(node_tests) == NODE_TESTS
    assert sum(each is None or each.outdated for each in exclusions) >= NODE_TARGET
