"""The ONNX backend tests, from the data in the onnx package, at that suite's tolerances."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from backend_exclusions import EXCLUSIONS

import karat
from support import assert_close, data_sets, run
from support.testdata import assert_passes

DATA = Path(onnx.__file__).parent / "backend/test/data"
SUITES = ("node", "simple", "pytorch-converted", "pytorch-operator")
TESTS = sorted(str(path.relative_to(DATA)) for suite in SUITES for path in (DATA / suite).iterdir())
NODE_TESTS, NODE_TARGET = 1765, 1685


def exclusion_of(test, mode):
    matches = (each for each in EXCLUSIONS if test in each.tests and mode in each.modes)
    return next(matches, None)


@pytest.mark.parametrize("test", TESTS)
def test_backend(test, mode):
    exclusion = exclusion_of(test, mode)
    if exclusion is None:
        assert_passes(DATA / test, rtol=1e-3, atol=1e-7, mode=mode)
    elif exclusion.refusal:
        with pytest.raises(karat.UnsupportedError, match=exclusion.refusal):
            assert_passes(DATA / test, rtol=1e-3, atol=1e-7, mode=mode)
    else:
        with pytest.raises(AssertionError, match="Mismatched elements"):
            assert_passes(DATA / test, rtol=1e-3, atol=1e-7, mode=mode)


@pytest.mark.parametrize("test", ["node/test_dft_inverse", "node/test_dft_inverse_opset19"])
def test_the_inverse_dft_is_more_accurate_than_its_expected_values(test, mode):
    ((feeds, (stored,)),) = data_sets(DATA / test)
    signal = np.fft.ifft(feeds["x"].astype(np.float64) @ [1, 1j], axis=1)
    truth = np.stack([signal.real, signal.imag], axis=-1)
    (ours,) = run(DATA / test / "model.onnx", feeds, mode=mode)
    assert_close(ours, truth, rtol=1e-7, atol=1e-12)
    assert not np.allclose(stored, truth, rtol=1e-3, atol=1e-7)


def test_each_excluded_test_exists():
    assert {test for exclusion in EXCLUSIONS for test in exclusion.tests} <= set(TESTS)


def test_enough_node_tests_are_held_to_their_expected_values(mode):
    node_tests = [test for test in TESTS if test.startswith("node/")]
    assert len(node_tests) == NODE_TESTS
    assert sum(exclusion_of(test, mode) is None for test in node_tests) >= NODE_TARGET
