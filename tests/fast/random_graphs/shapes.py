"""Operators that only move data, most of which are views in `fast`."""

import itertools

import numpy as np

from random_graphs import quantised, windows
from random_graphs.elementwise import activation, arithmetic
from random_graphs.graph import layer


def resized(shape, axis, size):
    return (*shape[:axis], size, *shape[axis + 1 :])


def any_axis(g, x):
    return g.choice(min(1, x.rank - 1), min(1, x.rank - 1), x.rank - 1, g.between(0, x.rank - 1))


def join(g, parts, axis):
    shape = resized(parts[0].shape, axis, sum(part.shape[axis] for part in parts))
    return g.op("Concat", *parts, axis=axis, shape=shape) if g.fits(shape) else parts[0]


def joins_with(x, other, axis):
    return other.rank == x.rank and resized(other.shape, axis, 0) == resized(x.shape, axis, 0)


def branch(g, x, axis):
    """Something to concatenate with `x`, often from a layer that can write it in place."""
    for _ in range(4):
        y = g.choice(windows.conv, windows.conv, windows.pool, activation, arithmetic)(g, x)
        if y and joins_with(x, y, axis):
            return y
        if y:
            break
    return g.operand(resized(x.shape, axis, g.between(1, 9)))


@layer(5)
def concat(g, x):
    axis = any_axis(g, x)
    earlier = [v for v in g.floats if joins_with(x, v, axis)] or [x]
    parts = [x] + [
        g.choice(*earlier) if g.chance(0.6) else branch(g, x, axis)
        for _ in range(g.choice(1, 1, 2, 3))
    ]
    g.random.shuffle(parts)
    return join(g, parts, axis)


@layer(3)
def split(g, x):
    axis = any_axis(g, x)
    if x.shape[axis] < 2:
        return None
    cuts = sorted(g.random.sample(range(1, x.shape[axis]), min(x.shape[axis] - 1, g.between(1, 2))))
    sizes = [end - start for start, end in itertools.pairwise([0, *cuts, x.shape[axis]])]
    results = [(resized(x.shape, axis, size), g.dtype) for size in sizes]
    parts = g.node("Split", [x, g.ints(*sizes)], results, axis=axis)
    if g.chance(0.4):
        return g.choice(*parts)
    return join(g, [*parts, branch(g, parts[-1], axis)][:: g.choice(1, -1)], axis)


def take_slice(g, x, axes, starts, ends, steps):
    shape = list(x.shape)
    for axis, *bounds in zip(axes, starts, ends, steps, strict=True):
        shape[axis] = len(range(shape[axis])[slice(*bounds)])
    lists = (g.ints(*each) for each in (starts, ends, axes, steps))
    return g.op("Slice", x, *lists, shape=shape)


@layer(3)
def slices(g, x):
    axes = g.random.sample(range(x.rank), g.between(1, min(2, x.rank)))
    steps = [g.choice(1, 1, 1, 2, 3, -1, -2) for _ in axes]
    bounds = []
    for axis, step in zip(axes, steps, strict=True):
        skipped = g.between(0, x.shape[axis] // 3)
        end = g.choice(1 << 62, g.between(skipped + 1, x.shape[axis]))
        bounds.append((skipped, end) if step > 0 else (-1 - skipped, -1 - end))
    return take_slice(g, x, axes, *zip(*bounds, strict=True), steps)


@layer(1)
def focus(g, x):
    if x.rank != 4 or x.shape[2] % 2 or x.shape[3] % 2:
        return None
    if g.chance(0.3):
        shape = (x.shape[0], 4 * x.shape[1], x.shape[2] // 2, x.shape[3] // 2)
        return g.op("SpaceToDepth", x, blocksize=2, shape=shape)
    corners = ((0, 0), (1, 0), (0, 1), (1, 1))
    y = join(g, [take_slice(g, x, (2, 3), c, (1 << 62,) * 2, (2, 2)) for c in corners], 1)
    return windows.conv(g, y) or y


@layer(1)
def depth_to_space(g, x):
    if x.rank != 4 or x.shape[1] % 4:
        return None
    shape = (x.shape[0], x.shape[1] // 4, 2 * x.shape[2], 2 * x.shape[3])
    return g.op("DepthToSpace", x, blocksize=2, mode=g.choice("DCR", "CRD"), shape=shape)


@layer(4)
def transpose(g, x):
    order = g.random.sample(range(x.rank), x.rank)
    if x.rank > 2:
        last = x.rank - 1
        order = g.choice(order, [0, *range(2, x.rank), 1], [0, last, *range(1, last)])
    return quantised.float_or_qlinear(
        g, "Transpose", x, perm=order, shape=[x.shape[a] for a in order]
    )


@layer(4)
def reshape(g, x):
    axis = g.between(0, x.rank - 1)
    before, size, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    form = g.choice("join", "join", "divide", "tokens", "unsqueeze", "computed")
    if form == "tokens" and x.rank > 3:
        return g.transpose(g.reshape(x, (*x.shape[:2], int(np.prod(x.shape[2:])))), 0, 2, 1)
    if form == "computed" and x.rank > 1:
        batch = take_slice(g, g.op("Shape", x, shape=(x.rank,), dtype="int64"), [0], [0], [1], [1])
        g.floats.pop()
        target = g.op("Concat", batch, g.ints(x.shape[1], -1), axis=0, shape=(3,), dtype="int64")
        return g.op("Reshape", x, target, shape=(*x.shape[:2], int(np.prod(x.shape[2:]))))
    if after and (form == "join" or x.rank >= 5):
        return g.reshape(x, (*before, size * after[0], *after[1:]))
    if x.rank >= 6:
        return None
    if form == "unsqueeze":
        return g.op("Unsqueeze", x, g.ints(axis), shape=(*before, 1, size, *after))
    factor = g.divisor(size)
    return g.reshape(x, (*before, factor, size // factor, *after))


@layer(1)
def shuffle_channels(g, x):
    if not 2 <= x.rank <= 5:
        return None
    groups = g.divisor(x.shape[1])
    y = g.reshape(x, (x.shape[0], groups, x.shape[1] // groups, *x.shape[2:]))
    return g.reshape(g.transpose(y, 0, 2, 1, *range(3, y.rank)), x.shape)


@layer(2)
def pad(g, x):
    mode = g.choice(
        "constant", "constant", "constant", "reflect", "edge", "wrap" if g.opset > 18 else "edge"
    )
    spatial = g.chance(0.7)
    pads = [
        0 if spatial and axis % x.rank < 2 else min(g.between(0, 3), size - (mode == "reflect"))
        for axis, size in enumerate(x.shape * 2)
    ]
    if x.shape[-1] > 4 and mode == "constant" and g.chance(0.15):
        pads[-1] = -1
    shape = [size + sum(pads[axis :: x.rank]) for axis, size in enumerate(x.shape)]
    if not g.fits(shape):
        return None
    y = g.op("Pad", x, g.ints(*pads), *g.choice((), (0.0,), (-0.7,)), mode=mode, shape=shape)
    return g.choice(windows.conv, windows.pool, activation)(g, y) or y


@layer(2)
def gather(g, x):
    axis = g.between(0, x.rank - 1)
    taken = g.choice(() if x.rank > 1 else (1,), (1,), (g.between(2, 9),), (2, 3))
    shape = (*x.shape[:axis], *taken, *x.shape[axis + 1 :])
    if not g.fits(shape) or len(shape) > 6:
        return None
    dtype, size = g.choice("int64", "int32"), x.shape[axis]
    if size > 1 and g.chance(0.3):
        indices = g.input(taken, dtype)
    else:
        indices = g.constant(g.numbers.integers(-size, size, taken), dtype)
    return g.op("Gather", x, indices, axis=axis, shape=shape)


@layer(1.5)
def repeat(g, x):
    if g.chance(0.5):
        counts = [g.choice(1, 1, 2) for _ in x.shape]
        shape = [size * count for size, count in zip(x.shape, counts, strict=True)]
        return g.op("Tile", x, g.ints(*counts), shape=shape) if g.fits(shape) else None
    shape = [size if size > 1 else g.between(1, 5) for size in x.shape]
    return g.op("Expand", x, g.ints(*shape), shape=shape) if g.fits(shape) else None


@layer(0.7)
def shape_from_data(g, x):
    """A node that cannot be planned ahead, so that the run goes in two stages."""
    flags = g.op("Or", g.input(x.shape[:1], bool), g.constant(True, bool), dtype=bool)
    return g.op("Compress", x, flags, axis=0)
