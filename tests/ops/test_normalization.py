"""The forms of the normalisations that the backend tests leave out."""

import numpy as np
import pytest

import karat
from support import assert_close, random, run_node


def standardized(x, axes, epsilon=1e-5):
    x = x.astype(np.float64)
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


@pytest.mark.parametrize(
    ("shape", "parameters", "attributes"),
    [
        ((5,), (1,), {}),
        ((4, 3), (3,), {}),
        ((2, 3, 4, 5), (3, 1, 1), {"opset": 6, "is_test": 1}),
        ((2, 3, 4, 5), (3, 4, 5), {"opset": 7, "spatial": 0}),
    ],
)
def test_batch_norm_uses_the_stored_statistics(shape, parameters, attributes, mode):
    x = random(*shape)
    scale, bias, mean, variance = random(4, *parameters) ** 2
    stored = [p if "spatial" in attributes else p.ravel() for p in (scale, bias, mean, variance)]
    y = run_node(
        "BatchNormalization", [x, *stored], constants=(1, 2, 3, 4), mode=mode, **attributes
    )
    assert_close(y, (x - mean) / np.sqrt(variance + np.float64(1e-5)) * scale + bias, atol=1e-5)


@pytest.mark.parametrize("parameters", [(4, 5), (5,), (4, 1), (), (1, 4, 5), (3, 1, 5), (3, 4, 5)])
def test_layer_norm_broadcasts_its_scale_and_bias(parameters, mode):
    x, scale, bias = random(3, 4, 5), random(*parameters), random(*parameters, seed=1)
    y = run_node("LayerNormalization", [x, scale, bias], constants=(1, 2), axis=1, mode=mode)
    assert_close(y, standardized(x, (1, 2)) * scale + bias)


@pytest.mark.parametrize(("opset", "parameters"), [(18, 2), (18, 6), (21, 6)])
def test_group_norm_had_a_scale_for_each_group_at_opset_18(opset, parameters, mode):
    x, (scale, bias) = random(2, 6, 5), random(2, parameters, 1)
    y = run_node(
        "GroupNormalization", [x, scale.ravel(), bias.ravel()], num_groups=2, opset=opset, mode=mode
    )
    expected = standardized(x.reshape(2, 2, -1), 2).reshape(2, parameters, -1) * scale + bias
    assert_close(y, expected.reshape(x.shape))


def test_a_large_mean_does_not_swallow_the_variance():
    x = random(1, 2, 50, dtype=np.float64) + 1e9
    y = run_node("InstanceNormalization", [x, np.ones(2), np.zeros(2)])
    assert_close(y, standardized(x, 2))


@pytest.mark.parametrize("axes", [[0], [-1, 0], [1, 2]])
def test_mean_variance_normalization_takes_any_axes(axes):
    x = random(3, 4, 5)
    assert_close(
        run_node("MeanVarianceNormalization", [x], axes=axes), standardized(x, tuple(axes), 0)
    )


def test_the_1_norm_sums_magnitudes_and_leaves_zeros_alone():
    y = run_node("LpNormalization", [np.float32([[3, 0], [-1, 0]])], p=1, axis=0)
    assert_close(y, np.array([[0.75, 0], [-0.25, 0]]))


def test_lrn_of_even_size_reaches_further_after_than_before():
    y = run_node("LRN", [np.float32([[1, 2, 3]])], size=2, alpha=2.0, beta=1.0, bias=0.0)
    assert_close(y, np.array([[1 / 5, 2 / 13, 3 / 9]]))


@pytest.mark.parametrize(
    ("op_type", "sizes", "attributes", "message"),
    [
        ("BatchNormalization", [6, 6, 5, 6], {}, "mean must have 6 elements"),
        ("BatchNormalization", [6, 6, 6, 6], {"outputs": 3}, "only training_mode"),
        ("LayerNormalization", [6], {}, "does not broadcast"),
        ("LayerNormalization", [5], {"axis": 3}, "axis 3"),
        ("InstanceNormalization", [6, 3], {}, "bias must have 6 elements"),
        ("GroupNormalization", [6, 6], {"num_groups": 4}, "4 groups"),
        ("GroupNormalization", [2, 2], {"num_groups": 2}, "scale must have 6 elements"),
        ("LpNormalization", [], {"p": 3}, "p is 3"),
        ("LRN", [], {}, "size is 0"),
    ],
)
def test_bad_normalisations_are_named(op_type, sizes, attributes, message, mode):
    with pytest.raises(karat.KaratError, match=message):
        run_node(op_type, [random(2, 6, 5), *map(random, sizes)], mode=mode, **attributes)


def test_mxnet_writes_spatial_0_with_one_parameter_for_each_channel(mode):
    x, stored = random(2, 4, 5, 6), random(4, 4) ** 2
    y = run_node(
        "BatchNormalization", [x, *stored], constants=(1, 2, 3, 4), spatial=0, opset=8, mode=mode
    )
    scale, bias, mean, variance = stored.astype(np.float64).reshape(4, 4, 1, 1)
    assert_close(y, (x - mean) / np.sqrt(variance + 1e-5) * scale + bias, atol=1e-5)


@pytest.mark.parametrize("size", [41, 47, 55])
def test_two_opposites_are_normalised_to_exactly_one(size, isa):
    signs = np.tile(np.float32([1, -1]), (1, 16, 8, 4))
    ones, zeros = np.ones(16, np.float32), np.zeros(16, np.float32)
    for op, parameters, attributes in [
        ("InstanceNormalization", [ones, zeros], {}),
        ("GroupNormalization", [ones, zeros], {"num_groups": 4}),
        ("BatchNormalization", [ones, zeros, zeros, size * size * ones], {}),
    ]:
        y = run_node(
            op, [size * signs, *parameters], epsilon=0.0, mode="fast", isa=isa, **attributes
        )
        assert (y == signs).all(), op
