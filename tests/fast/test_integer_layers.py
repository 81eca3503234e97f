"""Quantised patterns run on integers where their scales allow it, and are right where not."""

import numpy as np
import pytest
from plans import floats, kernels, microsoft, steps

from support import node, random

FEEDS = {"x": random(1, 8, 5, 8, dtype=np.uint8)}
CONSTANTS = floats(x_scale=0.013, y_scale=0.047, bias_scale=0.37, other_scale=0.031) | {
    "zero": np.uint8(120),
    "w": random(8, 8, 1, 1, dtype=np.int8),
    "m": random(8, 8, dtype=np.int8),
    "w_scales": (1 + random(8) ** 2) / 300,
    "w_zeros": np.zeros(8, np.int8),
    "bias": np.arange(-4, 4, dtype=np.int32),
    "row": random(8),
    "column": np.array([8, 1, 1]),
}
INPUT = node("DequantizeLinear", "x x_scale zero", "real")


def conv(axis=0, *bias):
    return [
        INPUT,
        node("DequantizeLinear", "w w_scales w_zeros", "weights", axis=axis),
        node("Conv", ["real", "weights", *bias], "y"),
    ]


def is_integer(names):
    return ["int8" in name for name in names]


def test_a_convolution_and_its_rounding_are_one_integer_step(isa):
    nodes = [*conv(), node("Relu", "y", "z"), node("QuantizeLinear", "z y_scale zero", "q")]
    assert is_integer(kernels(nodes, FEEDS, CONSTANTS, isa=isa)) == [True]


def test_a_bias_keeps_a_scale_of_its_own(isa):
    nodes = [node("DequantizeLinear", "bias bias_scale", "b"), *conv(0, "b")]
    assert is_integer(kernels(nodes, FEEDS, CONSTANTS, isa=isa)) == [True]


def test_weights_scaled_by_input_channel_are_multiplied_as_floats():
    assert not any(is_integer(kernels(conv(axis=1), FEEDS, CONSTANTS)))


def test_an_input_scaled_by_channel_is_multiplied_as_floats():
    nodes = [node("DequantizeLinear", "x w_scales", "real"), *conv()[1:]]
    assert not any(is_integer(kernels(nodes, FEEDS, CONSTANTS)))


def test_an_output_before_the_rounding_keeps_its_floats():
    nodes = [*conv(), node("QuantizeLinear", "y y_scale zero", "q")]
    assert is_integer(kernels(nodes, FEEDS, CONSTANTS, "y q")) == [True, False]


@pytest.mark.parametrize("scale", ["y_scale", "other_scale"])
def test_a_round_trip_before_a_residual_is_fused(scale):
    nodes = [
        *conv(),
        node("QuantizeLinear", "y y_scale zero", "q"),
        node("DequantizeLinear", ["q", scale, "zero"], "rounded"),
        node("Add", "rounded real", "z"),
    ]
    assert len(steps(nodes, FEEDS, CONSTANTS)) == 1


@pytest.mark.parametrize(("scale", "integer"), [("x_scale", True), ("other_scale", False)])
def test_max_pool_takes_integers_if_the_rounding_undoes_the_scaling(scale, integer):
    nodes = [
        INPUT,
        node("MaxPool", "real", "y", kernel_shape=[2, 2]),
        node("QuantizeLinear", ["y", scale, "zero"], "q"),
    ]
    assert (kernels(nodes, FEEDS, CONSTANTS) == ["pool int8"]) == integer


def dynamically_quantised(op_type, weights, scales):
    return [
        node("DynamicQuantizeLinear", "x", "q scale q_zero"),
        node("Reshape", "w_scales column", "by_channel"),
        node("Mul", ["scale", scales], "scales"),
        node(op_type, ["q", weights, "q_zero", "w_zeros"], "sums"),
        node("Cast", "sums", "cast", to=1),
        node("Mul", "cast scales", "scaled"),
        node("Relu", "scaled", "y"),
    ]


DYNAMIC_FEEDS = {"x": random(1, 8, 5, 8)}


@pytest.mark.parametrize(
    "nodes",
    [
        dynamically_quantised("MatMulInteger", "m", "w_scales"),
        dynamically_quantised("ConvInteger", "w", "by_channel"),
        [microsoft("DynamicQuantizeMatMul", "x m w_scales w_zeros row", "y")],
    ],
)
def test_dynamic_quantisation_takes_two_steps(nodes, isa):
    first, second = kernels(nodes, DYNAMIC_FEEDS, CONSTANTS, isa=isa)
    assert first == "dynamic quantize"
    assert "int8" in second


def test_sums_scaled_along_another_axis_are_scaled_afterwards():
    nodes = dynamically_quantised("MatMulInteger", "m", "by_channel")
    assert kernels(nodes, DYNAMIC_FEEDS, CONSTANTS)[-1] == "elementwise"


@pytest.mark.parametrize("inside", ["q", "scale", "scales", "sums", "cast", "scaled"])
def test_the_insides_of_dynamic_quantisation_can_be_outputs(inside):
    nodes = dynamically_quantised("MatMulInteger", "m", "w_scales")
    assert not any(step.reference for step in steps(nodes, DYNAMIC_FEEDS, CONSTANTS, ["y", inside]))
