"""Activations in each of their spellings, and arithmetic with broadcasting."""

import math

import numpy as np
from onnx import TensorProto, helper

from random_graphs.graph import MICROSOFT, layer

COMPARISONS = ("Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Equal")


def single_activation(g, x):
    options = [
        *[("Relu", {})] * 3,
        ("LeakyRelu", {"alpha": g.choice(0.01, 0.1, 1.5, -0.3)}),
        ("HardSigmoid", {"alpha": g.choice(0.2, 1 / 6), "beta": 0.5}),
        ("QuickGelu", {"domain": MICROSOFT, "alpha": g.choice(1.0, 1.702)}),
        *((name, {"domain": MICROSOFT}) for name in ("Gelu", "FastGelu")),
        *((name, {}) for name in ("Sigmoid", "Tanh", "Softplus", "Erf", "Neg", "Abs")),
        *((name, {}) for name in ("Elu", "Selu", "Softsign", "Sin", "Cos", "Identity")),
    ]
    if g.opset >= 21:
        options += [
            ("HardSwish", {}),
            ("Mish", {}),
            ("Gelu", {}),
            ("Gelu", {"approximate": "tanh"}),
        ]
    if g.opset >= 24:
        options.append(("Swish", {"alpha": g.choice(1.0, 0.6)}))
    op_type, attributes = g.choice(*options)
    return g.op(op_type, x, **attributes)


def clip(g, x):
    return g.op("Clip", x, *g.choice((0.0, 6.0), (-0.5, 0.7), (None, 0.4), (-0.2,), (1.0, 0.5)))


def silu(g, x):
    argument = g.either_way("Mul", x, 1.702) if g.chance(0.2) else x
    return g.either_way("Mul", x, g.op("Sigmoid", argument))


def gelu(g, x):
    half = g.choice(0.5, 0.5, 0.5, 0.5, 0.51)  # the last only looks like it
    if g.chance(0.6):
        gate = g.op("Erf", g.op(*g.choice(("Div", x, math.sqrt(2)), ("Mul", x, math.sqrt(0.5)))))
    else:
        cube = g.op("Pow", x, 3.0) if g.chance(0.5) else g.op("Mul", x, g.op("Mul", x, x))
        inner = g.either_way("Add", x, g.either_way("Mul", cube, 0.044715))
        gate = g.op("Tanh", g.either_way("Mul", inner, math.sqrt(2 / math.pi)))
    gate = g.either_way("Add", gate, 1.0)
    first, second, third = g.choice((x, gate, half), (x, half, gate), (gate, half, x))
    return g.either_way("Mul", g.either_way("Mul", first, second), third)


def hard_swish(g, x):
    if g.chance(0.4):
        return g.either_way("Mul", x, g.op("HardSigmoid", x, alpha=1 / 6))
    gate = g.op("Clip", g.either_way("Add", x, 3.0), 0.0, g.choice(6.0, 6.0, 6.0, 3.5))
    if g.chance(0.5):
        return g.op("Div", g.either_way("Mul", x, gate), 6.0)
    return g.either_way("Mul", x, g.op("Div", gate, 6.0))


def mish(g, x):
    return g.either_way("Mul", x, g.op("Tanh", g.op("Softplus", x)))


@layer(8)
def activation(g, x):
    return g.choice(*[single_activation] * 6, clip, silu, silu, gelu, gelu, hard_swish, mish)(g, x)


def along(x, axis):
    return (x.shape[axis], *[1] * (x.rank - 1 - axis % x.rank))


@layer(2)
def batch_norm(g, x):
    if x.rank < 2:
        return None
    shape = x.shape[1:2]
    factors = [g.parameter(shape, -1.5, 1.5), g.operand(shape), g.parameter(shape)]
    return g.op("BatchNormalization", x, *factors, g.parameter(shape, 0.5, 2), epsilon=1e-3)


def scale_or_shift(g, x, axis):
    shape = g.choice(along(x, axis), along(x, axis), along(x, -1), (), (1,))
    op_type = g.choice("Add", "Add", "Mul", "Mul", "Sub", "Div")
    if op_type == "Div":
        return g.op(op_type, x, g.parameter(shape, 0.5, 2))
    return g.either_way(op_type, x, g.operand(shape))


@layer(3)
def residual(g, x):
    return g.either_way(g.choice("Add", "Add", "Add", "Sum"), x, g.like(x))


def epilogue(g, x, axis):
    """What tends to follow a product whose channels lie along `axis`."""
    if axis == 1 and g.chance(0.3):
        x = batch_norm(g, x)
    while g.chance(0.25):
        x = scale_or_shift(g, x, axis)
    for add_layer, probability in ((residual, 0.25), (activation, 0.6), (residual, 0.2)):
        x = add_layer(g, x) if g.chance(probability) else x
    return x


def broadcast_operand(g, x):
    if g.chance(0.4):
        return g.like(x)
    shape = tuple(g.choice(size, 1) for size in x.shape[g.between(0, x.rank) :])
    return g.operand(shape)


@layer(5)
def arithmetic(g, x):
    for _ in range(g.choice(1, 1, 2, 3, 14)):
        op_type = g.choice("Add", "Sub", "Mul", "Div", "Max", "Min", "PRelu", "Sum", "Mean", "Pow")
        other = broadcast_operand(g, x)
        if op_type in ("Div", "Pow"):
            positive = g.op("Add", g.op("Abs", other), 0.8)
        if op_type == "Div":
            root = g.op("Sqrt", positive) if g.chance(0.3) else positive
            x = g.op(*g.choice(("Div", x, root), ("Mul", x, g.op("Reciprocal", root))))
        elif op_type == "Pow":
            power = g.op("Pow", positive, g.choice(2.0, 3.0, 0.5, 1.0, -1.0, -0.5, 1.3))
            x = g.either_way("Add", x, g.op("Tanh", g.op(g.choice("Log", "Identity"), power)))
        elif op_type == "PRelu":
            x = g.op(op_type, x, other)
        elif op_type in ("Sum", "Mean", "Max"):
            more = [broadcast_operand(g, x) for _ in range(g.choice(0, 1, 2, 9))]
            x = g.op(op_type, x, other, *more)
        else:
            x = g.either_way(op_type, x, other)
    return g.op("Exp", g.op("Tanh", x)) if g.chance(0.2) else x


@layer(1)
def select(g, x):
    shape = tuple(g.choice(size, 1) for size in x.shape)
    condition = g.choice(
        lambda: g.input(shape, bool),
        lambda: g.constant(g.uniform(shape) > 0, bool),
        lambda: g.op(
            g.choice(*COMPARISONS), g.op("Floor", g.input(shape), hidden=True), 0.0, dtype=bool
        ),
    )()
    other = g.choice(broadcast_operand(g, x), -1.0)
    return g.op("Where", condition, *g.choice((x, other), (other, x)), shape=x.shape)


@layer(1)
def cast(g, x):
    own = helper.np_dtype_to_tensor_dtype(g.dtype)
    if g.chance(0.5):
        dtype = g.choice(np.uint8, np.int8, np.int32, np.int64, bool)
        return g.op("Add", x, g.op("Mul", g.op("Cast", g.input(x.shape, dtype), to=own), 0.01))
    other = g.choice(TensorProto.FLOAT16, TensorProto.FLOAT, TensorProto.DOUBLE)
    there = g.op("Cast", g.pin(x), to=other, dtype=helper.tensor_dtype_to_np_dtype(other))
    return g.op("Cast", there, to=own)


@layer(1)
def bias_gelu(g, x):
    return g.op(g.choice("BiasGelu", "FastGelu"), x, g.operand(x.shape[-1:]), domain=MICROSOFT)
