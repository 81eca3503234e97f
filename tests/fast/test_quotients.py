"""A quotient or a power that float32 can hold comes out exactly, so Floor and Cast can follow it.
The divisors include 41, 47, 55 and 61, the first whose reciprocal times themselves is not 1."""

import numpy as np
import pytest

from support import assert_close, assert_same_bits, make_model, node, random, run, run_node

DIVISORS = [3, 41, 47, 55, 61, 82, 97]


def ones(*shape):
    return np.ones(shape, np.float32)


@pytest.mark.parametrize("count", DIVISORS)
def test_a_mean_of_equal_numbers_is_that_number(count, isa):
    x = 2 * ones(2, 19, count, 1)
    for name, inputs, attributes in [
        ("ReduceMean", [x, np.array([2])], {"constants": [1]}),
        ("ReduceMean", [x.transpose(0, 2, 1, 3).copy(), np.array([1])], {"constants": [1]}),
        ("GlobalAveragePool", [x], {}),
        ("AveragePool", [x], {"kernel_shape": [count, 1]}),
        ("Attention", [0 * x, x, x], {}),
        ("Attention", [0 * x[:, :, :1], x, x], {}),
    ]:
        y = run_node(name, inputs, mode="fast", isa=isa, **attributes)
        assert (y == 2).all(), name


@pytest.mark.parametrize("divisor", [*DIVISORS, 4])
def test_a_division_after_a_product_is_exact(divisor, isa):
    x = np.arange(1, 41, dtype=np.float32).reshape(-1, 1) * ones(1, divisor)
    constants = {"w": ones(divisor, 20), "k": np.float32(divisor)}
    model = make_model(
        [node("MatMul", "x w", "s"), node("Div", "s k", "y")], {"x": x}, None, constants
    )
    assert_same_bits(run(model, {"x": x}, isa=isa), [x[:, :1] * ones(1, 20)])


@pytest.mark.parametrize("scale", DIVISORS)
def test_a_tie_in_a_fused_quantize_rounds_to_even(scale, isa):
    steps = np.arange(-130, 130, dtype=np.float32).reshape(-1, 1) + 0.5
    constants = {"w": ones(1, 20), "k": np.float32(scale), "zero": np.int8(0)}
    nodes = [node("MatMul", "x w", "s"), node("QuantizeLinear", "s k zero", "y")]
    feeds = {"x": steps * scale}
    expected = (np.rint(steps).clip(-128, 127) * ones(1, 20)).astype(np.int8)
    assert_same_bits(run(make_model(nodes, feeds, None, constants), feeds, isa=isa), [expected])


@pytest.mark.parametrize("size", DIVISORS)
def test_a_layer_norm_of_two_opposites_is_one(size, isa):
    signs = np.tile(np.float32([1, -1]), (3, 20))
    y = run_node("LayerNormalization", [size * signs, ones(40)], epsilon=0.0, mode="fast", isa=isa)
    assert_same_bits(y, signs)


@pytest.mark.parametrize("size", DIVISORS)
def test_a_mask_of_ones_stays_one_under_a_linear_resize(size, isa):
    inputs = [ones(1, 2, 13, 17), None, None, np.array([1, 2, size, 2 * size + 1])]
    assert (
        run_node("Resize", inputs, constants=[3], mode_="linear", mode="fast", isa=isa) == 1
    ).all()


def test_a_count_that_meets_a_threshold_is_whole(isa):
    x = (random(1, 32, 32, 32) > 0).astype(np.float32)
    nodes = [node("Conv", "x w", "s"), node("Relu", "s", "r"), node("Floor", "r", "y")]
    model = make_model(nodes, {"x": x}, constants={"w": ones(32, 32, 3, 3)})
    counts = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (2, 3)).sum((1, 4, 5))
    assert_same_bits(run(model, {"x": x}, isa=isa), [counts[:, None] * ones(1, 32, 1, 1)])


def test_whole_powers_and_roots_are_exact(isa):
    base, exponent = np.float32([[2, 3, 10, -7], [16, 81, 10000, 2401]]), np.float32(range(9))
    powers = run_node("Pow", [base[0, :, None], exponent], mode="fast", isa=isa)
    assert_same_bits(powers, np.float32(base[0, :, None].astype(np.int64) ** np.arange(9)))
    roots = run_node("Pow", [base[1], np.float32(0.25)], constants=[1], mode="fast", isa=isa)
    assert_same_bits(roots, abs(base[0]))


def test_pow_is_accurate_everywhere(isa):
    special = [0, -0.0, 1, -1, 2, -2, 3, -3, 0.5, -0.5, np.inf, -np.inf, np.nan, 3e38, -3e38, 2e-38]
    x = np.float32([*special, *np.exp(8 * random(200)), *(1 + random(50) / 1e4), *random(50)])
    y = np.float32([*special, *(4 * random(100)), *(1e4 * random(20)), *range(-9, 9)])
    with np.errstate(all="ignore"):
        expected = np.power(x[:, None].astype(np.float64), y).astype(np.float32)
    ours = run_node("Pow", [x[:, None], y], mode="fast", isa=isa)
    assert_close(ours, expected, rtol=1.2e-7, atol=1.2e-38)


def test_a_remainder_is_exact(isa):
    numbers = np.random.default_rng(0)
    y = np.float32(numbers.normal(size=20_000) * 2.0 ** numbers.integers(-20, 20, 20_000))
    x = np.float32(y * np.round(2.0 ** numbers.uniform(-2, 34, y.size)) * numbers.choice([-1, 1]))
    x = np.concatenate([x, np.nextafter(x, np.float32(0)), np.float32([-0.0, 3, 3, np.inf, -6])])
    y = np.concatenate([y, y, np.float32([2, np.inf, 0, 2, 3])])
    with np.errstate(invalid="ignore"):
        expected = np.fmod(x, y)
    result = run_node("Mod", [x, y], fmod=1, mode="fast", isa=isa)
    np.testing.assert_array_equal(result, expected)
    assert np.signbit(result[-5]) and np.signbit(result[-1])
