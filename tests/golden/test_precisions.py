"""--precision, against the same roundings done by NumPy."""

import ml_dtypes
import numpy as np
import pytest

from support import assert_close, assert_same_bits, make_model, node, random, run

X, W, BIAS = random(5, 16), random(16, 7), random(7)
NODES = [node("MatMul", "x w", "product"), node("Add", "product bias", "y")]
MODEL = make_model(NODES, {"x": X}, constants={"w": W, "bias": BIAS})


def held_in(dtype):
    return lambda x: x.astype(dtype).astype(np.float64)


def in_tf32(x):
    fraction, exponent = np.frexp(x.astype(np.float64))
    return np.ldexp(np.rint(fraction * 2**11), exponent - 11)


@pytest.mark.parametrize(
    ("precision", "operand", "tensor"),
    [
        ("f32", held_in(np.float32), held_in(np.float32)),
        ("tf32", in_tf32, held_in(np.float32)),
        ("f16", held_in(np.float16), held_in(np.float16)),
        ("bf16", held_in(ml_dtypes.bfloat16), held_in(ml_dtypes.bfloat16)),
    ],
)
def test_each_node_is_rounded_once(precision, operand, tensor):
    expected = tensor(tensor(operand(X) @ operand(W)) + tensor(BIAS))
    assert_same_bits(run(MODEL, {"x": X}, precision=precision)[0], expected.astype(np.float32))


def test_f64_never_rounds():
    (y,) = run(MODEL, {"x": X}, precision="f64")
    assert y.dtype == np.float64
    assert_close(y, X.astype(np.float64) @ W + BIAS, rtol=0, atol=1e-14)


def test_sizes_worked_out_in_floats_keep_their_digits():
    nodes = [
        node("Shape", "x", "size"),
        node("Cast", "size", "real", to=1),
        node("Mul", "real one", "scaled"),
        node("Cast", "scaled", "whole", to=7),
        node("Reshape", "x whole", "y"),
    ]
    x = random(2049)
    model = make_model(nodes, {"x": x}, constants={"one": np.float32(1)})
    assert run(model, {"x": x}, precision="bf16")[0].shape == x.shape
