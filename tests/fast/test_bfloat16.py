"""The kernels that multiply in bfloat16, which run only when asked for."""

import ml_dtypes
import numpy as np
import pytest

import karat
from support import assert_near_peak, make_model, node, run


def rounded(x):
    return x.astype(ml_dtypes.bfloat16).astype(np.float32)


def layer(seed):
    rng = np.random.default_rng(seed)
    depth, channels = 2 * rng.integers(16, 600), rng.integers(32, 150)
    if seed % 2:
        shapes, first = (
            [(rng.integers(1, 30), depth), (depth, channels)],
            node("MatMul", "x w", "y"),
        )
    else:
        shapes = [(1, depth, 5, rng.integers(3, 9)), (channels, depth, 3, 1)]
        first = node("Conv", "x w", "y")
    return [first, node("Relu", "y", "z")], *(rng.standard_normal(s, np.float32) for s in shapes)


@pytest.mark.parametrize("seed", range(12))
def test_a_layer_is_the_exact_product_of_its_rounded_operands(seed):
    nodes, x, w = layer(seed)
    session = karat.InferenceSession(make_model(nodes, {"x": x}, None, {"w": w}), isa="avx512-bf16")
    if session.isa != "avx512-bf16":
        pytest.skip("this CPU has no bfloat16 products")
    twin = make_model(nodes, {"x": x}, None, {"w": rounded(w)})
    assert_near_peak(session.run(None, {"x": x}), run(twin, {"x": rounded(x)}, mode="exact"), 1e-5)


@pytest.mark.parametrize("isa", ["auto", "avx512", "avx512-vnni"])
def test_no_other_name_rounds(isa):
    nodes, x, w = layer(1)
    model = make_model(nodes, {"x": x}, None, {"w": w})
    ours = karat.InferenceSession(model, isa=isa).run(None, {"x": x})
    assert_near_peak(ours, run(model, {"x": x}, mode="exact"), 1e-5)
