"""Quantisation: the two styles of QDQ, the QLinear operators, and dynamic quantisation."""

import math
from typing import NamedTuple

import numpy as np

from random_graphs.graph import MICROSOFT, Value, layer


class Integers(NamedTuple):
    values: Value
    scale: Value
    zero_point: Value


def is_possible(g):
    return g.dtype == np.float32


def parameters(g, dtype=None):
    """A scale and a zero point that cover most of an activation."""
    dtype = np.dtype(dtype or ("int8" if g.style == "tensorrt" else g.choice("int8", "uint8")))
    shift = 0 if g.style == "tensorrt" else g.choice(0, -128, g.between(-60, 60))
    zero_point = shift + (128 if dtype == np.uint8 else 0)
    return g.parameter((), 0.01, 0.04), g.constant(zero_point, dtype)


def quantize(g, x, given=None):
    scale, zero_point = given or parameters(g)
    g.rounded.append(g.op("QuantizeLinear", x, scale, zero_point, dtype=zero_point.dtype))
    return Integers(g.rounded[-1], scale, zero_point)


def dequantize(g, integers):
    y = g.op("DequantizeLinear", *integers)
    g.integers[y.name] = integers
    return y


def integers_of(g, x):
    return g.integers.get(x.name) or quantize(g, x)


def between_layers(g, x):
    if g.style == "onnxruntime" and x.name not in g.integers and g.chance(0.85):
        return dequantize(g, quantize(g, x))
    return x


def integer_weights(g, shape, axis, depth, scale_shape=None):
    """Over the whole range of their type; now and then all at its ends, where sums saturate."""
    lines = g.choice((), (shape[axis],)) if scale_shape is None else scale_shape
    dtype = g.choice("int8", "int8", "int8", "uint8")
    middle = 128 if dtype == "uint8" else 0
    values = g.numbers.integers(-128, 128, shape)
    if g.chance(0.1):
        values = np.where(values < 0, -128, 127)
    zero_point = g.numbers.integers(-20, 20, lines) * g.choice(0, 0, 0, 1)
    return Integers(
        g.constant(values + middle, dtype),
        g.constant(g.uniform(lines, 0.7, 1.3) / (74 * math.sqrt(depth))),
        g.constant(zero_point + middle, dtype),
    )


def product_inputs(g, x, shape, axis, depth, bias_shape=None):
    """The input, the weights and perhaps the bias of a product, in the style of the graph."""
    has_bias = bias_shape is not None and g.chance(0.7)
    if not g.style or g.chance(0.1):
        return x, g.weights(shape, depth), g.operand(bias_shape) if has_bias else None
    x = x if x.name in g.integers else dequantize(g, quantize(g, x))
    axis = axis if g.chance(0.9) else g.between(0, len(shape) - 1)
    if g.style == "tensorrt":
        lines, limit = g.choice((), (shape[axis],)), math.sqrt(3 / depth)
        given = (
            g.constant(g.uniform(lines, 0.9, 1.3) * limit / 127),
            g.constant(np.zeros(lines), "int8"),
        )
        floats = g.constant(g.uniform(shape) * limit)
        w = (g.op("QuantizeLinear", floats, *given, axis=axis, dtype="int8"), *given)
    else:
        w = integer_weights(g, shape, axis, depth)
    bias = g.parameter(bias_shape) if has_bias else None
    if has_bias and g.style == "onnxruntime":
        whole = g.constant(g.uniform(bias_shape, -3000, 3000), "int32")
        bias = g.op("DequantizeLinear", whole, g.parameter((), 1e-4, 3e-4), hidden=True)
    return x, g.op("DequantizeLinear", *w, axis=axis, hidden=True), bias


def qlinear(g, op_type, inputs, last_inputs=(), **attributes):
    """An operator that takes its output's parameters after `inputs`."""
    given = parameters(g, inputs[0].dtype)
    y = g.op(op_type, *inputs, *given, *last_inputs, dtype=inputs[0].dtype, **attributes)
    g.rounded.append(y)
    return dequantize(g, Integers(y, *given))


def quantize_dynamically(g, x):
    """Pinned, since a range that is symmetric puts the zero point, and all values, on a tie."""
    results = [(x.shape, "uint8"), ((), "float32"), ((), "uint8")]
    outputs = g.node("DynamicQuantizeLinear", [g.pin(x)], results, hidden=True)
    g.rounded += outputs
    return Integers(*outputs)


def integer_sums(g, op_type, x, w, axis, **attributes):
    """MatMulInteger or ConvInteger, and the nodes that turn their sums into floats."""
    q = quantize_dynamically(g, x) if g.chance(0.6) else integers_of(g, x)
    sums = g.op(
        op_type, q.values, w.values, q.zero_point, w.zero_point, dtype="int32", **attributes
    )
    if g.chance(0.3):
        g.outputs.append(sums)
    scale = w.scale
    if scale.shape and axis == 1:
        shape = (*scale.shape, *[1] * (sums.rank - 2))
        scale = g.op("Reshape", scale, g.ints(*shape), shape=shape, hidden=True)
    scales = g.op(
        "Mul", *g.choice((q.scale, scale), (scale, q.scale)), shape=scale.shape, hidden=True
    )
    floats = g.op("Cast", sums, to=1, hidden=True)
    if g.chance(0.1):
        g.outputs.append(g.choice(floats, scales))
    return g.either_way("Mul", floats, scales)


def float_or_qlinear(g, op_type, x, *others, **attributes):
    """The operator on floats, or between a Q and a DQ that undo each other, or on integers."""
    if x.name not in g.integers or g.chance(0.3):
        return g.op(op_type, x, *others, **attributes)
    q = g.integers[x.name]
    if op_type in ("AveragePool", "GlobalAveragePool", "Softmax"):
        if "dilations" in attributes or g.chance(0.4):
            return g.op(op_type, x, *others, **attributes)
        attributes |= {"opset": 13} if op_type == "Softmax" else {}
        return qlinear(g, "QLinear" + op_type, q, domain=MICROSOFT, **attributes)
    if attributes.get("mode", "nearest") != "nearest":  # it would meet ties all the time
        return g.op(op_type, x, *others, **attributes)
    if op_type == "GlobalMaxPool" or g.chance(0.6):
        return dequantize(g, quantize(g, g.op(op_type, x, *others, **attributes), q[1:]))
    moved = g.op(op_type, q.values, *others, dtype=q.values.dtype, **attributes)
    return dequantize(g, Integers(moved, *q[1:]))


@layer(1.5)
def fake_quantize(g, x):
    if not is_possible(g):
        return None
    if g.chance(0.8):
        return dequantize(g, quantize(g, x))
    axis, dtype = g.between(0, x.rank - 1), g.choice("int8", "uint8")
    lines = (x.shape[axis],)
    given = g.parameter(lines, 0.02, 0.04), g.constant(g.uniform(lines, 0, 100), dtype)
    g.rounded.append(g.op("QuantizeLinear", x, *given, axis=axis, dtype=dtype))
    return g.op("DequantizeLinear", g.rounded[-1], *given, axis=axis)


@layer(2)
def qlinear_elementwise(g, x):
    if not is_possible(g):
        return None
    q, op_type = integers_of(g, x), g.choice("Add", "Add", "Mul", "Sigmoid", "LeakyRelu", "Concat")
    if op_type in ("Sigmoid", "LeakyRelu"):
        return qlinear(g, "QLinear" + op_type, q, domain=MICROSOFT)
    other = quantize(g, g.like(x), parameters(g, q.values.dtype))
    if op_type != "Concat":
        return qlinear(g, "QLinear" + op_type, [*q, *other], domain=MICROSOFT)
    axis, given = g.between(0, x.rank - 1), g.choice(q[1:], parameters(g, q.values.dtype))
    shape = [size * (1 + (index == axis)) for index, size in enumerate(x.shape)]
    inputs = (*given, *q, *other)
    y = g.op(
        "QLinearConcat", *inputs, axis=axis, shape=shape, dtype=q.values.dtype, domain=MICROSOFT
    )
    g.rounded.append(y)
    return dequantize(g, Integers(y, *given))
