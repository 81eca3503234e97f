"""The blocks of image networks, for the kernels and the chains that only such layers reach."""

import math

from random_graphs import quantised
from random_graphs.elementwise import activation, batch_norm, epilogue
from random_graphs.graph import layer
from random_graphs.quantised import product_inputs


def square_conv(g, x, channels, side, stride=1, groups=1):
    """With about the padding that keeps the size. Returns `x` if the result would not fit."""
    pads = [g.choice(side // 2, (side - 1) // 2) for _ in range(4)]
    sides = [(x.shape[2 + a] + sum(pads[a::2]) - side) // stride + 1 for a in range(2)]
    shape, weights = (x.shape[0], channels, *sides), (channels, x.shape[1] // groups, side, side)
    depth = math.prod(weights[1:])
    if not g.fits(shape, depth / 4):
        return x
    inputs = quantised.product_inputs(g, x, weights, 0, depth, shape[1:2])
    y = g.op("Conv", *inputs, shape=shape, strides=[stride] * 2, pads=pads, group=groups)
    return quantised.between_layers(g, epilogue(g, y, 1))


def image(g, channels):
    return g.input((g.choice(1, 1, 2), channels, g.between(8, 40), g.between(8, 40)))


@layer(2)
def stem(g, _):
    x = image(g, g.between(1, 4))
    return square_conv(g, x, g.choice(16, 24, 33, 64), g.choice(3, 4, 6, 6, 7), 2)


@layer(1)
def focus(g, _):
    x = g.input((g.between(1, 2), g.between(1, 4), 2 * g.between(1, 15), 2 * g.between(1, 15)))
    shape = (*x.shape[:2], x.shape[2] // 2, x.shape[3] // 2)
    rest = g.ints(99, 99), g.ints(2, 3), g.ints(2, 2)
    corners = (0, 0), (1, 0), (0, 1), (1, 1)
    parts = [g.op("Slice", x, g.ints(*corner), *rest, shape=shape) for corner in corners]
    joined = g.op("Concat", *parts, axis=1, shape=(shape[0], 4 * shape[1], *shape[2:]))
    return square_conv(g, joined, g.channels(), 3)


@layer(4)
def winograd_sized(g, _):
    x = g.input((g.choice(1, 1, 2), g.choice(18, 32, 40, 66), g.between(5, 24), g.between(5, 24)))
    side, stride = g.choice((3, 1), (3, 1), (3, 2), (3, 2), (2, 1))
    return square_conv(g, x, g.choice(31, 48, 64, 72), side, stride)


@layer(2)
def neck(g, _):
    """Enlarged images and others, side by side, under a 1 x 1 Conv."""
    batch, sides, parts = g.between(1, 2), [4 * g.between(1, 5) for _ in range(2)], []
    for factor in [2, *(g.choice(1, 1, 2, 4) for _ in range(g.between(0, 2)))]:
        x = g.input((batch, g.choice(33, 64, 70), *(side // factor for side in sides)))
        shape = (*x.shape[:2], *sides)
        scales = [g.constant([1, 1, factor, factor], "float32")]
        target, mode = g.choice(scales, [None, g.ints(*shape)]), g.choice("nearest", "linear")
        large = g.op("Resize", x, None, *target, shape=shape, mode=mode) if factor > 1 else x
        parts.insert(g.between(0, len(parts)), large)
    shape = (batch, sum(part.shape[1] for part in parts), *sides)
    return square_conv(g, g.op("Concat", *parts, axis=1, shape=shape), g.choice(5, 16, 32), 1)


@layer(3)
def atrous(g, _):
    x = g.input((g.between(1, 2), g.choice(16, 18, 32), g.between(9, 44), g.between(9, 44)))
    dilations = g.choice([2, 2], [2, 2], [1, 3], [4, 2], [7, 7], [12, 25])
    pads = [g.choice(dilation, dilation, dilation + 1) for dilation in dilations * 2]
    sides = [x.shape[2 + a] + sum(pads[a::2]) - 2 * dilations[a] for a in range(2)]
    weights = (g.choice(16, 31, 48), x.shape[1], 3, 3)
    inputs = product_inputs(g, x, weights, 0, 9 * x.shape[1], weights[:1])
    shape = (x.shape[0], weights[0], *sides)
    return epilogue(g, g.op("Conv", *inputs, shape=shape, dilations=dilations, pads=pads), 1)


@layer(3)
def small_groups(g, _):
    outputs, groups = g.choice(2, 4, 8, 16), g.between(2, 11)
    x = image(g, groups * g.choice(outputs, outputs, g.between(1, outputs)))
    return square_conv(g, x, groups * outputs, g.choice(1, 3, 3, 3, 5, 7), g.choice(1, 2), groups)


@layer(4)
def inverted_residual(g, x):
    x = x if x.rank == 4 else image(g, g.channels())
    wide = square_conv(g, x, g.choice(16, 24, 33, 72), 1)
    channels = wide.shape[1]
    mixed = square_conv(g, wide, channels, g.choice(3, 3, 5), g.choice(1, 1, 2), channels)
    y = square_conv(g, mixed, x.shape[1], 1)
    return g.either_way("Add", y, x) if y.shape == x.shape else y


def side_by_side(g, parts):
    shape = (parts[0].shape[0], sum(part.shape[1] for part in parts), *parts[0].shape[2:])
    return g.op("Concat", *parts, axis=1, shape=shape)


@layer(3)
def dense_block(g, x):
    """Each layer reads all the earlier ones, through a BatchNorm and an activation."""
    if x.rank != 4 or not g.fits((x.shape[0], 100, *x.shape[2:]), 50 + x.shape[1]):
        return None
    parts = [square_conv(g, x, g.choice(5, 16, 32), 1)]
    for _ in range(g.between(1, 3)):
        y = g.op("Relu", batch_norm(g, side_by_side(g, parts)))
        parts.append(square_conv(g, y, g.choice(3, 16), g.choice(1, 3)))
    return side_by_side(g, parts)


@layer(3)
def split_and_joined(g, x):
    """As in YOLOv8, where both halves go on to a Concat; or in another order."""
    if x.rank != 4 or not g.fits((x.shape[0], 64, *x.shape[2:]), 50 + x.shape[1]):
        return None
    half = g.choice(3, 8, 16)
    shape = (x.shape[0], half, *x.shape[2:])
    whole = square_conv(g, x, 2 * half, 1)
    parts = g.node("Split", [whole, g.ints(half, half)], [(shape, g.dtype)] * 2, axis=1)
    parts.append(square_conv(g, parts[1], half, 3))
    return side_by_side(g, parts if g.chance(0.7) else g.random.choices(parts, k=3))


@layer(2)
def squeeze_and_excite(g, x):
    if x.rank != 4 or not g.fits(x.shape, x.shape[1]):
        return None
    means = g.op("GlobalAveragePool", x, shape=(*x.shape[:2], 1, 1))
    gate = g.op("Sigmoid", square_conv(g, means, x.shape[1], 1))
    return square_conv(g, g.either_way("Mul", x, gate), x.shape[1], 1)


@layer(2)
def exported_group_norm(g, x):
    if x.rank < 3 or x.size // x.shape[0] // x.shape[1] < 4:
        return None
    groups = g.divisor(x.shape[1])
    y = g.reshape(x, (x.shape[0], groups, x.size // x.shape[0] // groups))
    y = g.op("InstanceNormalization", y, g.parameter((groups,)), g.parameter((groups,)))
    return activation(g, g.reshape(y, x.shape))


@layer(2)
def volume(g, _):
    """Large enough for Winograd's convolution to pay."""
    groups, depth = g.choice(1, 1, 3), g.choice(8, 14, 16, 24, 40)
    x = g.input((1, groups * depth, g.between(1, 4), g.between(8, 16), g.between(8, 16)))
    planes, channels = g.choice(1, 2, 3, 3), groups * g.choice(8, 16, 20)
    shape = (channels, depth, planes, 3, 3)
    inputs = product_inputs(g, x, shape, 0, depth * planes * 9, (channels,))
    pads = (planes // 2, 1, 1, (planes - 1) // 2, 1, 1)
    return g.op("Conv", *inputs, pads=pads, group=groups, shape=(1, channels, *x.shape[2:]))
