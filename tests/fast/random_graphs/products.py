"""Matrix products, and the operators that are built on them."""

import numpy as np

from random_graphs import quantised
from random_graphs.elementwise import epilogue
from random_graphs.graph import MICROSOFT, layer


def choose_columns(g, x):
    """The depth, the number of columns and the shape of the output."""
    depth, columns = x.shape[-1], g.choice(x.shape[-1], g.channels(), g.channels())
    shape = (*x.shape[:-1], columns)
    suits = g.fits(shape, depth) and depth * columns <= 10 * g.most_elements
    return (depth, columns, shape) if suits else None


@layer(7)
def linear(g, x):
    if not (chosen := choose_columns(g, x)):
        return None
    depth, columns, shape = chosen
    x, weights, _ = quantised.product_inputs(g, x, (depth, columns), 1, depth)
    y = g.op("MatMul", x, weights, shape=shape)
    return epilogue(g, g.either_way("Add", y, g.parameter((columns,))) if g.chance(0.6) else y, -1)


@layer(3)
def batched_product(g, x):
    if x.rank < 2 or not (chosen := choose_columns(g, x)):
        return None
    depth, columns, shape = chosen
    batch = tuple(g.choice(size, size, 1) for size in x.shape[g.between(0, x.rank - 2) : -2])
    form = g.choice("right", "left", "itself", "vector", "fused")
    if not g.fits((*batch, depth, columns)):
        return None
    if form == "vector" and x.rank > 1:
        return g.op("MatMul", x, g.weights((depth,), depth), shape=x.shape[:-1])
    if form == "right":
        return epilogue(
            g, g.op("MatMul", x, g.weights((*batch, depth, columns), depth), shape=shape), -1
        )
    if form == "fused":
        w = g.weights((*batch, columns, depth), depth)
        return g.op("FusedMatMul", x, w, transB=1, alpha=0.7, shape=shape, domain=MICROSOFT)
    rows = x.shape[-2]
    if form == "left" and g.fits(shape := (*x.shape[:-2], columns, depth), rows):
        return g.op("MatMul", g.weights((*batch, columns, rows), rows), x, shape=shape)
    if not g.fits(shape := (*x.shape[:-1], rows), depth):
        return None
    other = g.transpose(g.like(x), *range(x.rank - 2), x.rank - 1, x.rank - 2)
    return g.op("Tanh", g.op("Div", g.op("MatMul", x, other, shape=shape), float(depth)))


@layer(3)
def gemm(g, x):
    transpose_a, transpose_b = g.choice(0, 0, 1), g.between(0, 1)
    axis = g.between(1, x.rank)
    flat = (int(np.prod(x.shape[:axis])), int(np.prod(x.shape[axis:])))
    (rows, depth), columns = flat[::-1] if transpose_a else flat, g.channels()
    if not g.fits((rows, columns), depth) or depth * columns > 10 * g.most_elements:
        return None
    x = g.op("Flatten", x, axis=axis, shape=flat)
    weights = (columns, depth) if transpose_b else (depth, columns)
    addend = g.choice((columns,), (columns,), (1, columns), (rows, columns), (rows, 1), ())
    inputs = quantised.product_inputs(g, x, weights, 1 - transpose_b, depth, addend)
    attributes = {"transA": transpose_a, "transB": transpose_b, "shape": (rows, columns)}
    attributes |= {"alpha": g.choice(1.0, 1.0, -0.6), "beta": g.choice(1.0, 1.0, 0.0, 0.4)}
    if g.chance(0.15):
        return g.op("FusedGemm", *inputs, activation="Relu", domain=MICROSOFT, **attributes)
    return epilogue(g, g.op("Gemm", *inputs, **attributes), 1)


@layer(4)
def integer_product(g, x):
    if not quantised.is_possible(g) or not (chosen := choose_columns(g, x)):
        return None
    depth, columns, shape = chosen
    w = quantised.integer_weights(g, (depth, columns), 1, depth)
    bias = [g.parameter((columns,))] * g.between(0, 1)
    form = g.choice("sums", "sums", "dynamic", "to float", "qlinear", "gemm")
    if form == "sums":
        return epilogue(g, quantised.integer_sums(g, "MatMulInteger", x, w, -1, shape=shape), -1)
    if form == "dynamic":
        y = g.op("DynamicQuantizeMatMul", g.pin(x), *w, *bias, shape=shape, domain=MICROSOFT)
        return epilogue(g, y, -1)
    if form == "to float":
        q = g.choice(quantised.quantize_dynamically, quantised.integers_of)(g, x)
        inputs = [value for pair in zip(q, w, strict=True) for value in pair]
        return epilogue(
            g, g.op("MatMulIntegerToFloat", *inputs, *bias, shape=shape, domain=MICROSOFT), -1
        )
    inputs = [*quantised.integers_of(g, x), *w]
    if form == "qlinear" or x.rank != 2:
        return quantised.qlinear(g, "QLinearMatMul", inputs, shape=shape)
    inputs.append(g.constant(g.uniform((columns,), -2000, 2000), "int32"))
    return quantised.qlinear(g, "QGemm", inputs, shape=shape, alpha=0.8, domain=MICROSOFT)


@layer(1)
def few_bits_product(g, x):
    if not (chosen := choose_columns(g, x)):
        return None
    depth, columns, shape = chosen
    bits, block = g.choice(4, 4, 8, 2), g.choice(16, 32, 128)
    blocks = -(-depth // block)
    packed = g.constant(g.numbers.integers(0, 256, (columns, blocks, block * bits // 8)), "uint8")
    scales = g.constant(g.uniform((columns * blocks,), 1, 3) / (2**bits * depth**0.5))
    zero_points = g.constant(g.numbers.integers(0, 256, columns * -(-blocks * bits // 8)), "uint8")
    inputs = (
        x,
        packed,
        scales,
        g.choice(None, zero_points),
        None,
        g.choice(None, g.operand((columns,))),
    )
    attributes = {"K": depth, "N": columns, "bits": bits, "block_size": block}
    return epilogue(
        g, g.op("MatMulNBits", *inputs, shape=shape, domain=MICROSOFT, **attributes), -1
    )


@layer(2)
def einsum(g, x):
    """Each axis of `x` is kept, summed against the other operand, or shared with it."""
    if x.rank > 5:
        return None
    sizes = dict(zip("abcde", x.shape, strict=False))
    roles = {letter: g.choice("kept", "kept", "summed", "shared") for letter in sizes}
    own = "".join(sizes)
    new = {letter: g.between(1, 17) for letter in "yz"[: g.choice(0, 1, 1, 1, 2)]}
    other = [letter for letter in own if roles[letter] != "kept"] + list(new)
    result = [letter for letter in own if roles[letter] != "summed"] + list(new)
    g.random.shuffle(other)
    g.random.shuffle(result)
    sizes |= new
    depth = int(np.prod([sizes[letter] for letter in own if roles[letter] == "summed"]))
    shape, other_shape = (tuple(sizes[letter] for letter in each) for each in (result, other))
    if not 1 <= len(shape) <= 6 or not g.fits(shape, depth) or not g.fits(other_shape):
        return None
    terms = [(own, x), ("".join(other), g.weights(other_shape, depth))][:: g.choice(1, -1)]
    equation = f"{terms[0][0]},{terms[1][0]}->{''.join(result)}"
    return g.op("Einsum", terms[0][1], terms[1][1], equation=equation, shape=shape)


@layer(2)
def recurrent(g, x):
    if x.rank != 3 or x.shape[0] > 30:
        return None
    op_type, gates = g.choice(("LSTM", 4), ("LSTM", 4), ("GRU", 3), ("GRU", 3), ("RNN", 1))
    direction, hidden = g.choice("forward", "reverse", "bidirectional"), g.channels()
    ways, batch_first = 1 + (direction == "bidirectional"), g.opset >= 14 and g.chance(0.2)
    steps, batch = x.shape[1::-1] if batch_first else x.shape[:2]
    state = (batch, ways, hidden) if batch_first else (ways, batch, hidden)
    shape = (batch, steps, ways, hidden) if batch_first else (steps, ways, batch, hidden)
    if not g.fits(shape, 4 * gates * (hidden + x.shape[2])) or hidden > 130:
        return None
    inputs = [
        x,
        g.weights((ways, gates * hidden, x.shape[2]), x.shape[2]),
        g.weights((ways, gates * hidden, hidden), 4 * hidden),
        g.choice(None, g.operand((ways, 2 * gates * hidden))),
        g.constant(g.numbers.integers(1, steps + 1, batch), "int32") if g.chance(0.15) else None,
        *(g.choice(None, g.operand(state)) for _ in range(1 + (op_type == "LSTM"))),
    ]
    attributes = {
        "direction": direction,
        "hidden_size": hidden,
        "layout": 1 if batch_first else None,
    }
    attributes |= {"clip": 0.9} if g.chance(0.1) else {}
    attributes |= {"linear_before_reset": g.between(0, 1)} if op_type == "GRU" else {}
    results = [(shape, g.dtype)] + [(state, g.dtype)] * (1 + (op_type == "LSTM"))
    outputs = g.node(op_type, inputs, results[: g.between(1, len(results))], **attributes)
    g.outputs += outputs[1:]
    return outputs[0]
