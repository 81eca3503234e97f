"""Quantised tensors in NumPy: the independent side of the tests of int8."""

from typing import NamedTuple

import numpy as np

from support.graphs import random


class Quantized(NamedTuple):
    """The scale and the zero point are scalars, or vectors along `axis`."""

    values: np.ndarray
    scale: np.ndarray
    zero_point: np.ndarray
    axis: int = 0

    @property
    def inputs(self):
        return [self.values, self.scale, self.zero_point]

    def _spread(self, parameter):
        trailing = self.values.ndim - 1 - self.axis % self.values.ndim
        return parameter.reshape(-1, *[1] * trailing).astype(np.float64)

    @property
    def centered(self):
        return self.values - self._spread(self.zero_point)

    @property
    def real(self):
        return self.centered * self._spread(self.scale)


def random_quantized(generator, shape, dtype, axis=None, symmetric=False):
    """Values over the whole range of `dtype`."""
    size = () if axis is None else (shape[axis],)
    middle = 128 if dtype == np.uint8 else 0
    zero_point = middle + generator.integers(-100, 100, size) * (not symmetric)
    values = random(*shape, dtype=dtype, seed=int(generator.integers(1000)))
    scale = np.asarray(generator.uniform(0.005, 0.02, size), np.float32)
    return Quantized(values, scale, np.asarray(zero_point, dtype), axis or 0)


def quantize(x, scale, zero_point):
    """The division is in the wider type of `x` and `scale`."""
    limits = np.iinfo(zero_point.dtype)
    return (np.rint(x / scale) + zero_point).clip(limits.min, limits.max).astype(zero_point.dtype)


def output_parameters(y, dtype):
    """A scale and a zero point under which the extremes of `y` saturate."""
    scale = np.asarray(np.abs(y).max(initial=1e-3) / 141.3, np.float32)
    return [scale, np.asarray(125 if dtype == np.uint8 else -3, dtype)]


def assert_rounds_from(actual, real, scale, zero_point):
    """Each value is the quantised `real`, or its neighbour where that is all but a tie."""
    assert (actual.dtype, actual.shape) == (zero_point.dtype, real.shape)
    margin = 1e-3 * np.float64(scale)
    lowest, highest = (quantize(real + shift, scale, zero_point) for shift in (-margin, margin))
    np.testing.assert_array_equal(actual, actual.clip(lowest, highest))
