"""Graphs as ONNX Runtime's quantiser leaves them: a round trip after every operator."""

from random_graphs import attention, blocks
from random_graphs.graph import layer
from random_graphs.quantised import dequantize, is_possible, parameters, product_inputs, quantize


def trip(g, x, given=None):
    return dequantize(g, quantize(g, x, given))


def op(g, op_type, *inputs, **attributes):
    return trip(g, g.op(op_type, *inputs, hidden=True, **attributes))


def function_of(g, x):
    """Of a value that has been through a round trip."""
    kind = g.choice("silu", "gelu", "Relu", "Tanh", "again", None)
    if kind == "silu":
        return op(g, "Mul", x, op(g, "Sigmoid", x))
    if kind == "gelu":
        gate = op(g, "Add", op(g, "Erf", op(g, "Div", x, 1.4142135)), 1.0)
        return op(g, "Mul", op(g, "Mul", x, gate), 0.5)
    return x if not kind else trip(g, x) if kind == "again" else op(g, kind, x)


def linear(g, x, width):
    x, w, _ = product_inputs(g, x, (x.shape[-1], width), 1, x.shape[-1])
    y = op(g, "MatMul", x, w, shape=(*x.shape[:-1], width))
    return op(g, "Add", y, g.parameter((width,))) if g.chance(0.7) else y


@layer(5)
def layer_and_function(g, x):
    if not is_possible(g) or x.rank < 2 or not g.fits(x.shape, 9 * max(x.shape[1], x.shape[-1])):
        return None
    x = trip(g, x)
    if x.rank == 4 and g.chance(0.8):
        groups = g.choice(1, 1, x.shape[1])
        y = trip(g, blocks.square_conv(g, x, x.shape[1], g.choice(1, 3), groups=groups))
    else:
        y = linear(g, x, x.shape[-1])
    y = function_of(g, y)
    return function_of(g, op(g, "Add", x, y)) if y.shape == x.shape and g.chance(0.5) else y


@layer(3)
def function_alone(g, x):
    return function_of(g, trip(g, x)) if is_possible(g) else None


@layer(3)
def moved_bytes(g, x):
    """Split, Transpose and Concat, between roundings that agree or do not."""
    if not is_possible(g) or x.rank < 2 or x.shape[1] < 2 or not g.fits((2, *x.shape)):
        return None
    given, first = parameters(g), g.between(1, x.shape[1] - 1)
    sizes = (first, x.shape[1] - first)
    results = [((x.shape[0], size, *x.shape[2:]), g.dtype) for size in sizes]
    parts = g.node("Split", [trip(g, x, given), g.ints(*sizes)], results, axis=1)
    parts = [trip(g, part, given) for part in parts]
    parts.append(function_of(g, parts[-1]))
    shape = (x.shape[0], x.shape[1] + sizes[1], *x.shape[2:])
    y = g.op("Concat", *parts, axis=1, shape=shape)
    y = g.transpose(y, *reversed(range(x.rank))) if g.chance(0.3) else y
    return trip(g, y, g.choice(given, None))


@layer(2)
def rows_of_bytes(g, x):
    if not is_possible(g) or x.shape[-1] < 4:
        return None
    if g.opset < 17 or g.chance(0.4):
        return function_of(g, op(g, "Softmax", trip(g, x), axis=g.between(0, x.rank - 1)))
    return function_of(g, op(g, "LayerNormalization", trip(g, x), g.parameter(x.shape[-1:])))


@layer(4)
def rounded_attention(g, x):
    if not is_possible(g) or not (chosen := attention.choose_heads(g, x)):
        return None
    heads, size, memory = chosen
    # With a few queries, the step adds up in another order than a MatMul alone would.
    if x.shape[1] <= 4:
        return None
    q, k, v = (
        trip(g, attention.split_heads(g, linear(g, source, heads * size), heads, 0, 2, *order))
        for source, order in ((x, (1, 3)), (memory, (3, 1)), (memory, (1, 3)))
    )
    y = op(g, "MatMul", q, k, shape=(*q.shape[:3], k.shape[3]))
    y = op(g, "Mul", y, size**-0.5) if g.chance(0.7) else y
    y = op(g, "Add", y, g.input(y.shape[2:])) if g.chance(0.4) else y
    y = g.op("Softmax", y, axis=-1, hidden=True)
    y = trip(g, y, (g.constant(1 / 255), g.constant(0, "uint8"))) if g.chance(0.8) else y
    return g.op("MatMul", y, v, shape=q.shape)
