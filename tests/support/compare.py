"""Comparisons of results. Shapes and types must agree, and an unexpected NaN fails."""

import numpy as np


def _is_float(array):
    return "float" in array.dtype.name  # ml_dtypes' types too


def _pairs(actual, expected):
    """The arrays of two values, which may be sequences or empty optionals."""
    if expected is None:
        assert actual is None
    elif isinstance(expected, list) and isinstance(actual, list):
        for pair in zip(actual, expected, strict=True):
            yield from _pairs(*pair)
    else:
        actual, expected = np.asarray(actual), np.asarray(expected)
        assert actual.shape == expected.shape, f"shape {actual.shape}, expected {expected.shape}"
        yield actual, expected


def assert_close(actual, expected, rtol=1e-5, atol=1e-6, name=""):
    """|actual - expected| <= atol + rtol * |expected|; integers are equal. NaN and infinity match
    only themselves. A float64 `expected` stands for any float type; other types must be equal."""
    for ours, wanted in _pairs(actual, expected):
        if not (_is_float(ours) and wanted.dtype == np.float64):
            assert ours.dtype == wanted.dtype, f"{name} type {ours.dtype}, expected {wanted.dtype}"
        if _is_float(wanted):
            with np.errstate(invalid="ignore"):  # widening a signalling NaN
                ours, wanted = ours.astype(np.float64), wanted.astype(np.float64)
            np.testing.assert_allclose(ours, wanted, rtol, atol, equal_nan=True, err_msg=name)
        else:
            np.testing.assert_array_equal(ours, wanted, err_msg=name)


def assert_near_peak(actual, expected, share=1e-4, name=""):
    """Each error is at most `share` of the largest finite magnitude in its expected tensor."""
    for ours, wanted in _pairs(actual, expected):
        magnitudes = np.abs(wanted.astype(np.float64))
        peak = magnitudes.max(initial=0, where=np.isfinite(magnitudes))
        assert_close(ours, wanted, rtol=0, atol=share * peak, name=name)


def assert_same_bits(actual, expected, name=""):
    for ours, wanted in _pairs(actual, expected):
        assert ours.dtype == wanted.dtype, f"{name} type {ours.dtype}, expected {wanted.dtype}"
        bits = f"u{wanted.itemsize}"
        np.testing.assert_array_equal(ours.view(bits), wanted.view(bits), err_msg=name)
