"""Attention: spelled out as exporters do, as the operator, and as ONNX Runtime's two."""

import numpy as np

from random_graphs import quantised
from random_graphs.graph import MICROSOFT, layer


def project(g, x, width):
    y = g.op("MatMul", x, g.weights((x.shape[2], width), x.shape[2]), shape=(*x.shape[:2], width))
    return g.op("Add", y, g.parameter((width,))) if g.chance(0.5) else y


def split_heads(g, x, heads, *order):
    return g.transpose(g.reshape(x, (*x.shape[:2], heads, x.shape[2] // heads)), *order)


def choose_heads(g, x):
    """Their number and size, and what the keys and values are made from."""
    if x.rank != 3:
        return None
    heads, size = g.choice(1, 2, 3, 4), g.choice(1, 3, 8, 12, 16, 17, 32, 64, 80)
    memory = x if g.chance(0.7) else g.input((x.shape[0], g.choice(1, 5, 16, 33, 70, 530), 6))
    tokens = max(x.shape[1], memory.shape[1])
    scores, projected = (x.shape[0], heads, x.shape[1], tokens), (x.shape[0], tokens, heads * size)
    suits = g.fits(scores, size) and g.fits(projected, 3 * x.shape[2])
    return (heads, size, memory) if suits else None


def float_mask(g, scores, hides_rows):
    """It may hide keys outright, but every key of a query only if `hides_rows`."""
    shape = (*(g.choice(size, 1) for size in scores[g.between(0, 2) : 3]), scores[3])
    if g.chance(0.4):
        return g.input(shape)
    hidden = g.uniform(shape) > 0
    hidden[..., 0] &= hides_rows
    lowest = -np.inf if hides_rows else g.choice(-np.inf, -1e4, np.finfo(g.dtype).min)
    return g.constant(np.where(hidden, lowest, 0))


def queries_keys_and_values(g, x, heads, size, memory):
    """Each as (batch, heads, tokens, size), but for the keys, whose last two axes are swapped."""
    if memory != x or g.chance(0.5):
        return (
            split_heads(g, project(g, x, heads * size), heads, 0, 2, 1, 3),
            split_heads(g, project(g, memory, heads * size), heads, 0, 2, 3, 1),
            split_heads(g, project(g, memory, heads * g.choice(size, 5)), heads, 0, 2, 1, 3),
        )
    joined = g.reshape(project(g, x, 3 * heads * size), (*x.shape[:2], 3, heads, size))
    joined = g.transpose(joined, 2, 0, 3, 1, 4)
    q, k, v = (
        g.op("Gather", joined, g.constant(i, "int64"), shape=joined.shape[1:]) for i in range(3)
    )
    return q, g.transpose(k, 0, 1, 3, 2), v


@layer(8)
def spelled_out(g, x):
    if not (chosen := choose_heads(g, x)):
        return None
    q, k, v = queries_keys_and_values(g, x, *chosen)
    where, scale = g.choice("both", "queries", "Mul", "Div"), q.shape[3] ** -0.5
    if where == "both":
        q, k = g.op("Mul", q, scale**0.5), g.op("Mul", k, scale**0.5)
    elif where == "queries":
        q = g.either_way("Mul", q, scale)
    y = g.op("MatMul", q, k, shape=(*q.shape[:3], k.shape[3]), hidden=g.chance(0.7))
    if where in ("Mul", "Div"):
        y = g.op(where, y, scale if where == "Mul" else 1 / scale, hidden=True)
    guarded = g.chance(0.2)
    if g.chance(0.4):
        y = g.op("Add", y, float_mask(g, y.shape, guarded), hidden=True)
    if g.chance(0.3):  # a second mask, or that of shifted windows
        scores, windows = y.shape, g.divisor(y.shape[0])
        y = g.reshape(y, (scores[0] // windows, windows, *scores[1:])) if g.chance(0.7) else y
        y = g.op("Add", y, g.operand((y.shape[-4], 1, *scores[2:])), hidden=True)
        y = g.reshape(y, scores) if y.rank == 5 else y
    y = g.op("Softmax", y, axis=-1, hidden=guarded)
    if guarded:
        y = g.op("Where", g.op("IsNaN", y, dtype=bool), 0.0, y)
    y = g.transpose(g.op("MatMul", y, v, shape=(*q.shape[:3], v.shape[3])), 0, 2, 1, 3)
    return g.reshape(y, (*x.shape[:2], y.shape[2] * y.shape[3]))


@layer(4)
def standard_operator(g, x):
    if g.opset < 23 or not (chosen := choose_heads(g, x)):
        return None
    heads, size, memory = chosen
    counts = (heads, *[g.divisor(heads)] * 2)
    inputs = [
        project(g, source, n * size) for source, n in zip((x, memory, memory), counts, strict=True)
    ]
    attributes = {"is_causal": g.choice(0, 0, 1), "scale": g.choice(None, 0.2)}
    if g.chance(0.5):
        attributes |= {"q_num_heads": heads, "kv_num_heads": counts[1]}
    else:
        inputs = [split_heads(g, v, n, 0, 2, 1, 3) for v, n in zip(inputs, counts, strict=True)]
    past = g.choice(0, 0, 1, 9)
    scores = (x.shape[0], heads, x.shape[1], memory.shape[1] + past)
    if g.chance(0.5):
        inputs.append(g.input(scores[2:], bool) if g.chance(0.4) else float_mask(g, scores, True))
    if not past:
        return g.op("Attention", *inputs, **attributes)
    pasts = [g.input((x.shape[0], counts[1], past, size)) for _ in range(2)]
    present = ((x.shape[0], counts[1], scores[3], size), g.dtype)
    results = [(inputs[0].shape, g.dtype), present, present]
    outputs = g.node("Attention", [*inputs, None][:4] + pasts, results, **attributes)
    g.outputs += outputs[1:]
    return outputs[0]


def key_mask(g, batch, queries, keys):
    """In one of the forms that ONNX Runtime takes. Each query sees its first key."""
    shape = g.choice(None, (batch,), (batch, keys), (batch, keys), (batch, queries, keys))
    if shape == (batch,):
        return g.constant(g.numbers.integers(1, keys + 1, shape), "int32")
    if not shape:
        return None
    first = g.constant(np.arange(keys) == 0, "int32")
    return g.op("Max", g.input(shape, "int32"), first, dtype="int32")


@layer(4)
def microsoft_operator(g, x):
    if not (chosen := choose_heads(g, x)):
        return None
    heads, size, memory = chosen
    (batch, tokens, depth), width = x.shape, heads * size
    attributes = {"num_heads": heads, "domain": MICROSOFT, "shape": (batch, tokens, width)}
    attributes |= {"unidirectional": g.choice(0, 0, 1)} if memory == x else {}
    bias, keys = g.parameter((3 * width,)), memory.shape[1]
    mask, scores = (
        key_mask(g, batch, tokens, keys),
        (g.choice(batch, 1), g.choice(heads, 1), tokens, keys),
    )
    score_bias = g.operand(scores) if g.chance(0.25) else None
    if memory != x or g.chance(0.4):
        inputs = [project(g, source, width) for source in (x, memory, memory)]
        return g.op(
            "MultiHeadAttention", *inputs, g.choice(None, bias), mask, score_bias, **attributes
        )
    if not quantised.is_possible(g) or g.chance(0.7):
        weights = g.weights((depth, 3 * width), depth)
        return g.op("Attention", x, weights, bias, mask, None, score_bias, **attributes)
    q, w = (
        quantised.quantize_dynamically(g, x),
        quantised.integer_weights(g, (depth, 3 * width), 1, depth),
    )
    inputs = (q.values, w.values, bias, q.scale, w.scale, mask, q.zero_point, w.zero_point)
    return g.op("QAttention", *inputs, **attributes)
