"""Integers and truth values, operators that index, and the functions that few models use."""

import numpy as np
from onnx import helper

from random_graphs.graph import layer


def cast(g, x, dtype):
    to = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return g.op("Cast", x, to=to, dtype=dtype)


def operand(g, x, dtype):
    shape = [g.choice(size, size, 1) for size in x.shape[g.between(0, x.rank) :]]
    return g.input(shape, dtype) if g.chance(0.5) else g.constant(g.uniform(shape, -4, 4), dtype)


@layer(3)
def integers_and_truths(g, x):
    dtype = g.choice("int32", "int64")
    y = cast(g, g.pin(g.op("Mul", x, 3.0)), dtype)
    for _ in range(g.between(1, 3)):
        pair = g.choice(lambda a, b: (a, b), lambda a, b: (b, a))(y, operand(g, x, dtype))
        y = g.op(g.choice("Add", "Sub", "Mul", "Max", "Min"), *pair, shape=x.shape, dtype=dtype)
    if g.chance(0.6):
        comparison = g.choice("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual")
        y = g.op(comparison, y, operand(g, x, dtype), dtype=bool)
        y = g.op(g.choice("And", "Or", "Xor"), y, operand(g, x, bool), dtype=bool)
        y = g.op("Not", y, dtype=bool) if g.chance(0.5) else y
    return g.op("Tanh", cast(g, cast(g, y, g.choice("int32", "int64", bool, "float32")), g.dtype))


@layer(2)
def rare_function(g, x):
    kind = g.choice("Tan", "Atan", "Asin", "Acos", "Sinh", "Cosh", "Asinh", "Acosh", "Atanh")
    if kind in ("Atan", "Asinh"):
        return g.op(kind, x)
    x = g.op("Clip", x, -0.9, 0.9)
    return g.op(kind, g.op("Add", x, 2.5) if kind == "Acosh" else x)


@layer(2)
def step_function(g, x):
    if g.dtype == np.float16:  # which `fast` holds as float32, so pinning it does not help
        return None
    kind = g.choice("Ceil", "Round", "Sign", "ThresholdedRelu", "Hardmax")
    axis = {"axis": g.between(0, x.rank - 1)} if kind == "Hardmax" else {}
    return g.op(kind, g.pin(x), **axis)


@layer(2)
def along_an_axis(g, x):
    axis, kind = g.between(0, x.rank - 1), g.choice("CumSum", "LpNormalization", "Tile")
    if kind == "CumSum":
        return g.op("Tanh", g.op(kind, x, g.constant(axis, "int64"), reverse=g.choice(0, 1)))
    if kind == "LpNormalization":
        return g.op(kind, g.pin(x), axis=axis, p=g.choice(1, 2))
    repeats = [g.choice(1, 1, 2, 3) for _ in x.shape]
    shape = np.multiply(x.shape, repeats)
    return g.op(kind, x, g.ints(*repeats), shape=shape) if g.fits(shape) else None


@layer(2)
def repeated_indices(g, x):
    axis, count = g.choice(0, g.between(0, x.rank - 1)), g.between(1, 5)
    if x.shape[axis] < 2:
        return None
    shape = (*x.shape[:axis], count, *x.shape[axis + 1 :])
    varying = axis if g.chance(0.8) else g.between(0, x.rank - 1)
    line = g.input([size if a == varying else 1 for a, size in enumerate(shape)], "int64")
    op_type, sizes = g.choice(("Expand", shape), ("Tile", np.floor_divide(shape, line.shape)))
    indices = g.op(op_type, line, g.ints(*sizes), shape=shape, dtype="int64")
    if g.chance(0.5):
        return g.op("GatherElements", x, indices, axis=axis, shape=shape)
    return g.op("ScatterElements", x, indices, g.input(shape), axis=axis)


@layer(2)
def roi_align(g, x):
    count, bins = g.between(1, 6), (g.between(1, 4), g.between(1, 4))
    if x.rank != 4:
        return None
    corners = g.uniform((count, 2), -3, max(x.shape[2:]))
    regions = g.constant(np.hstack([corners, corners + g.uniform((count, 2), 0, 25)]))
    images = g.constant(g.numbers.integers(0, x.shape[0], count), "int64")
    return g.op(
        "RoiAlign", x, regions, images, shape=(count, x.shape[1], *bins),
        output_height=bins[0], output_width=bins[1], sampling_ratio=g.choice(0, 2, 5),
    )  # fmt: skip
