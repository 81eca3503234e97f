"""Reductions, normalisations and Softmax."""

from random_graphs import quantised
from random_graphs.elementwise import along
from random_graphs.graph import MICROSOFT, layer

# The mean of fewer values leaves a normalisation little but rounding errors to work on.
SHORTEST_ROW = 3


def reduce(g, op_type, x, axes, keep=1):
    taken = {axis % x.rank for axis in axes}
    shape = [1 if a in taken else size for a, size in enumerate(x.shape) if keep or a not in taken]
    if g.opset >= 18 or op_type == "ReduceSum":
        return g.op(op_type, x, g.ints(*axes), keepdims=keep, shape=shape)
    return g.op(op_type, x, axes=axes, keepdims=keep, shape=shape)


@layer(3)
def reduction(g, x):
    axes = g.random.sample(range(x.rank), g.between(1, min(x.rank, 3)))
    op_type = g.choice(
        "ReduceMean", "ReduceMean", "ReduceSum", "ReduceMax", "ReduceMin", "ReduceL2"
    )
    keep = len(axes) == x.rank or g.chance(0.7)
    y = reduce(g, op_type, x, axes, int(keep))
    if op_type in ("ReduceSum", "ReduceL2"):
        y = g.op(
            "Div", y, (x.size / y.size) ** g.choice(1.0, 0.5 if op_type == "ReduceL2" else 1.0)
        )
    return g.op("Sub", x, y) if keep and x.size > y.size and g.chance(0.7) else y


@layer(0.7)
def place_of_extreme(g, x):
    """It ends a branch, whose input has many equal values."""
    if g.dtype == "float16":  # `fast` would not go on from the rounded value
        return None
    attributes = {"axis": g.between(0, x.rank - 1), "select_last_index": g.between(0, 1)}
    whole = g.op("Floor", g.pin(x), hidden=True)
    g.op(g.choice("ArgMax", "ArgMin"), whole, dtype="int64", keepdims=g.between(0, 1), **attributes)
    return x


@layer(2)
def softmax(g, x):
    op_type, axis = (
        g.choice("Softmax", "Softmax", "LogSoftmax"),
        g.choice(-1, g.between(0, x.rank - 1)),
    )
    if op_type == "Softmax":
        return quantised.float_or_qlinear(g, op_type, x, axis=axis)
    return g.op(op_type, x, axis=axis)


@layer(2)
def layer_norm(g, x):
    axis = g.choice(x.rank - 1, x.rank - 1, g.between(0, x.rank - 1))
    if g.opset < 17 or x.shape[-1] < SHORTEST_ROW:
        return None
    shape = g.choice(x.shape[axis:], x.shape[axis:], x.shape[-1:])
    if g.opset >= 23 and g.chance(0.3):
        return g.op("RMSNormalization", x, g.operand(shape), axis=axis, epsilon=1e-2)
    bias = [g.operand(shape)] * g.between(0, 1)
    return g.op("LayerNormalization", x, g.operand(shape), *bias, axis=axis, epsilon=1e-2)


@layer(2)
def spelled_out_norm(g, x):
    axis = g.choice(-1, -1, g.between(0, x.rank - 1))
    if x.shape[axis] < SHORTEST_ROW:
        return None
    centred = g.op("Sub", x, reduce(g, "ReduceMean", x, [axis])) if g.chance(0.8) else x
    square = g.op(*g.choice(("Pow", centred, 2.0), ("Mul", centred, centred)))
    deviation = g.op("Sqrt", g.either_way("Add", reduce(g, "ReduceMean", square, [axis]), 1e-2))
    y = g.op("Div", centred, deviation)
    for op_type in ("Mul", "Add"):
        y = g.either_way(op_type, y, g.operand(along(x, axis))) if g.chance(0.8) else y
    return y


@layer(2)
def group_norm(g, x):
    if x.rank < 3 or x.size < SHORTEST_ROW * x.shape[0] * x.shape[1]:
        return None
    groups, form = g.divisor(x.shape[1]), g.choice("instance", "group", "exported")
    if form == "exported":
        rows = g.reshape(x, (x.shape[0], groups, x.size // x.shape[0] // groups))
        factors = g.constant([1] * groups), g.constant([0] * groups)
        y = g.reshape(g.op("InstanceNormalization", rows, *factors, epsilon=1e-2), x.shape)
        return g.op("Add", g.op("Mul", y, g.operand(along(x, 1))), g.operand(along(x, 1)))
    factors = g.operand(x.shape[1:2]), g.operand(x.shape[1:2])
    if form == "group" and g.opset >= 21:
        return g.op("GroupNormalization", x, *factors, num_groups=groups, epsilon=1e-2)
    return g.op("InstanceNormalization", x, *factors, epsilon=1e-2)


@layer(0.5)
def local_response(g, x):
    return g.op("LRN", x, size=g.choice(1, 3, 4, 5, 9), alpha=0.7) if x.rank > 2 else None


@layer(2)
def skip_norm(g, x):
    if x.rank != 3 or x.shape[2] < SHORTEST_ROW:
        return None
    op_type = g.choice("SkipLayerNormalization", "SkipSimplifiedLayerNormalization")
    vectors = [
        g.operand(x.shape[2:]) for _ in range(g.between(1, 2 if "Simplified" in op_type else 3))
    ]
    skip = g.like(x) if g.chance(0.8) else g.operand(g.choice(x.shape[1:], (1, *x.shape[1:])))
    results = [(x.shape, g.dtype)] * g.choice(1, 4)
    outputs = g.node(
        op_type, [x, skip, *vectors], results, hidden=True, epsilon=1e-2, domain=MICROSOFT
    )
    if len(outputs) > 1:
        g.nodes[-1].output[1:3] = "", ""
        g.outputs.append(outputs[3])
    return outputs[0]
