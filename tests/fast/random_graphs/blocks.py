"""The blocks of image networks, for the kernels and the chains that only such layers reach."""

import math

from random_graphs import quantised
from random_graphs.elementwise import epilogue
from random_graphs.graph import layer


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


@layer(4)
def inverted_residual(g, x):
    x = x if x.rank == 4 else image(g, g.channels())
    wide = square_conv(g, x, g.choice(16, 24, 33, 72), 1)
    channels = wide.shape[1]
    mixed = square_conv(g, wide, channels, g.choice(3, 3, 5), g.choice(1, 1, 2), channels)
    y = square_conv(g, mixed, x.shape[1], 1)
    return g.either_way("Add", y, x) if y.shape == x.shape else y
