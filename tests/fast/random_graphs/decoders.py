"""The parts of a language model: RMS norms, shared heads, and a cache of keys and values."""

import numpy as np

from random_graphs.attention import choose_heads, float_mask, project, split_heads
from random_graphs.graph import MICROSOFT, layer
from random_graphs.rows import reduce


@layer(2)
def spelled_out_rms_norm(g, x):
    square = g.op("Pow", x, 2.0) if g.chance(0.7) else g.op("Mul", x, x)
    root = g.op("Sqrt", g.op("Add", reduce(g, "ReduceMean", square, [x.rank - 1]), 1e-2))
    if g.chance(0.3):
        y = g.op("Div", x, root)
    else:
        inverse = g.op("Div", 1.0, root, shape=root.shape) if g.chance(0.5) else None
        y = g.either_way("Mul", x, inverse or g.op("Reciprocal", root))
    y = g.op("Cast", y, to=1) if g.dtype == np.float32 and g.chance(0.5) else y
    return g.either_way("Mul", y, g.parameter(x.shape[-1:]))


def few_tokens(g, x):
    return x if x.rank == 3 and g.chance(0.4) else g.input((g.choice(1, 2), g.between(1, 5), 8))


def repeat_heads(g, x, sharing):
    batch, heads, *rest = x.shape
    wide = (batch, heads, sharing, *rest)
    x = g.op("Unsqueeze", x, g.ints(2), shape=(batch, heads, 1, *rest), hidden=True)
    x = g.op("Expand", x, g.ints(1, 1, sharing, 1, 1), shape=wide, hidden=True)
    return g.reshape(x, (batch, heads * sharing, *rest))


@layer(4)
def cached_attention(g, x):
    """With a Where before the Softmax, it stays two MatMuls."""
    x = few_tokens(g, x)
    if not (chosen := choose_heads(g, x)):
        return None
    (heads, size, _), past = chosen, g.choice(1, 7, 70, 600)
    shared = g.divisor(heads)
    present = (x.shape[0], shared, past + x.shape[1], size)
    if not g.fits((x.shape[0], heads, present[2], max(size, x.shape[1])), size):
        return None
    q, k, v = (
        split_heads(g, project(g, x, n * size), n, 0, 2, 1, 3) for n in (heads, shared, shared)
    )
    k, v = (
        g.op("Concat", g.input((*present[:2], past, size)), new, axis=2, shape=present)
        for new in (k, v)
    )
    g.outputs += [k, v]
    k, v = (repeat_heads(g, each, heads // shared) for each in (k, v))
    k = g.op("Mul", g.transpose(k, 0, 1, 3, 2), size**-0.5, hidden=True)
    y = g.op("MatMul", q, k, shape=(*q.shape[:3], present[2]), hidden=True)
    if g.chance(0.3):
        y = g.op("Where", g.input(y.shape[2:], bool), y, -20.0, shape=y.shape, hidden=True)
    y = g.op("Add", y, float_mask(g, y.shape, False), hidden=True) if g.chance(0.5) else y
    return g.op("MatMul", g.op("Softmax", y, axis=-1, hidden=True), v, shape=q.shape)


@layer(4)
def group_query(g, x):
    x = few_tokens(g, x)
    if g.dtype == np.float64 or not (chosen := choose_heads(g, x)):
        return None
    (batch, tokens, _), heads, size = x.shape, chosen[0], g.choice(8, 16, 24, 64)
    shared, past, room = g.divisor(heads), g.choice(0, 0, 5, 80), g.choice(0, 0, 0, 100)
    total, rows = past + tokens, past + (room and room + tokens)
    if not g.fits((batch, heads, max(total, rows), max(size, tokens)), size):
        return None
    if g.chance(0.5):
        inputs = [project(g, x, n * size) for n in (heads, shared, shared)]
    else:
        inputs = [project(g, x, (heads + 2 * shared) * size), None, None]
    inputs += [g.input((batch, shared, rows, size)) if rows else None for _ in range(2)]
    lengths = [total] + [g.between(tokens if past else 1, total) for _ in range(batch - 1)]
    inputs += [g.constant(np.subtract(lengths, 1), "int32"), g.constant(total, "int32")]
    rotary = g.choice(0, size // 2, size // 4)
    angles = g.uniform((total, rotary), 0, 6)
    inputs += [g.constant(turn(angles)) if rotary else None for turn in (np.cos, np.sin)]
    inputs += [None, g.operand((1, heads, tokens, total))] if g.chance(0.3) else []
    present = ((batch, shared, max(total, rows), size), g.dtype)
    y, *presents = g.node(
        "GroupQueryAttention", inputs, [((batch, tokens, heads * size), g.dtype), present, present],
        domain=MICROSOFT, num_heads=heads, kv_num_heads=shared, do_rotary=int(rotary > 0),
        rotary_interleaved=g.choice(0, 1), local_window_size=g.choice(-1, -1, 3),
    )  # fmt: skip
    g.outputs += presents
    return y
