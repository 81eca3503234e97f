"""Weights that 16 bits hold exactly are stored so, and no bit of a result changes."""

import numpy as np
import pytest
from plans import kernels

import karat
from support import make_model, node, random, run

SHORT = "gemm short weights"
NARROWINGS = {
    "float16": lambda w: w.astype(np.float16).astype(np.float32),
    "bfloat16": lambda w: (w.view(np.uint32) & 0xFFFF0000).view(np.float32) / 2**20,
}


def product(x, weights, transposed, **settings):
    """The name of the kernel, and the result."""
    stored = {"w": np.ascontiguousarray(weights.T) if transposed else weights}
    model = make_model([node("Gemm", "x w", "y", transB=transposed)], {"x": x}, None, stored)
    session = karat.InferenceSession(model, **settings)
    return session.profile({"x": x})[-1].kernel, session.run(None, {"x": x})[0]


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("short_type", NARROWINGS)
def test_the_bits_are_those_of_float32_weights(short_type, seed, isa):
    numbers = np.random.default_rng(seed)
    rows, depth = [1, 1, 3, 50][seed % 4], int(numbers.integers(130, 1200))
    columns = 2**16 // depth + int(numbers.integers(1, 400))
    x, weights = random(rows, depth), NARROWINGS[short_type](random(depth, columns, seed=1))
    spoilt = weights.copy()
    spoilt[-1, -1] = np.nextafter(spoilt[-1, -1], np.float32(9))

    kernel, y = product(x, weights, seed % 3 == 0, isa=isa, threads=1 + seed % 5)
    plain_kernel, plain = product(x, spoilt, seed % 3 == 0, isa=isa, threads=1)
    assert (kernel, plain_kernel) == ("gemm" if isa == "portable" else SHORT, "gemm")
    np.testing.assert_array_equal(y[:, :-1], plain[:, :-1])
    expected = x.astype(np.float64) @ weights
    assert np.abs(y - expected).max() <= 1e-5 * np.abs(expected).max()


@pytest.mark.parametrize("rows", [1, 7])
def test_each_matrix_of_a_batch_is_short(rows, isa):
    weights = {"w": NARROWINGS["float16"](random(3, 250, 270, seed=1))}
    names = kernels([node("MatMul", "x w", "y")], {"x": random(3, rows, 250)}, weights, isa=isa)
    assert names == ["gemm" if isa == "portable" else SHORT]


@pytest.mark.parametrize("rows", [1, 2])
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_the_extremes_of_float16_come_through(dtype, rows, isa):
    weights = np.zeros((256, 256), dtype)
    weights[0, :5] = [65504, -(2.0**-24), 2.0**-14 - 2.0**-24, np.inf, np.nan]
    feeds = {"x": np.ones((rows, 256), dtype)}
    model = make_model([node("MatMul", "x w", "y")], feeds, None, {"w": weights})
    np.testing.assert_array_equal(run(model, feeds, mode="fast", isa=isa)[0][-1], weights[0])
