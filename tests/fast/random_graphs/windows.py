"""Convolutions, pools and resizing."""

import math

from random_graphs import quantised
from random_graphs.elementwise import epilogue
from random_graphs.graph import MICROSOFT, layer


def choose_window(g, rank):
    """Attributes: half the time those of a common layer, and otherwise anything."""
    if g.chance(0.55):
        side, stride = g.choice(1, 1, 3, 3, 3, 3, 2, 4, 5, 7), g.choice(1, 1, 1, 2)
        kernel, strides, dilations = [side] * rank, [stride] * rank, [1] * rank
        pads = [g.choice(side // 2, (side - 1) // 2, 0)] * 2 * rank
    else:
        kernel = [g.choice(1, 2, 3, 3, 4, 5, 7) for _ in range(rank)]
        strides = [g.choice(1, 1, 2, 3) for _ in range(rank)]
        dilations = [g.choice(1, 1, 1, 2, 3) for _ in range(rank)]
        pads = [g.between(0, side) for side in kernel * 2]
    return {"kernel_shape": kernel, "strides": strides, "dilations": dilations, "pads": pads}


def axes_of(x, window):
    """For each spatial axis: its size, the reach of the kernel, the stride and both pads."""
    rank = x.rank - 2
    for axis, size in enumerate(x.shape[2:]):
        reach = (window["kernel_shape"][axis] - 1) * window["dilations"][axis] + 1
        yield size, reach, window["strides"][axis], sum(window["pads"][axis::rank])


def output_sides(x, window):
    return [(size + pads - reach) // stride + 1 for size, reach, stride, pads in axes_of(x, window)]


def choose_groups(g, channels):
    """The number of groups, and of output channels."""
    groups = g.choice(1, 1, 1, 1, channels, channels, g.divisor(channels))
    if groups == 1:
        return 1, g.choice(channels, g.channels(), g.channels())
    return groups, groups * g.choice(1, 1, 1, 1, 2, 3, 9 if groups < channels else 1)


def choose_convolution(g, x):
    """The attributes, the shapes of the weights and the output, and the depth of a sum."""
    if not 3 <= x.rank <= 5:
        return None
    window, (groups, channels) = choose_window(g, x.rank - 2), choose_groups(g, x.shape[1])
    shape = (x.shape[0], channels, *output_sides(x, window))
    if g.chance(0.08):
        shape = (*shape[:2], *(-(-size // stride) for size, _, stride, _ in axes_of(x, window)))
        window |= {"pads": None, "auto_pad": g.choice("SAME_UPPER", "SAME_LOWER")}
    weights = (channels, x.shape[1] // groups, *window["kernel_shape"])
    depth = math.prod(weights[1:])
    if not g.fits(shape, depth) or channels * depth > 10 * g.most_elements:
        return None
    return window | {"group": groups}, weights, shape, depth


@layer(22)
def conv(g, x):
    if not (chosen := choose_convolution(g, x)):
        return None
    attributes, weights, shape, depth = chosen
    inputs = quantised.product_inputs(g, x, weights, 0, depth, shape[1:2])
    if g.chance(0.9):
        return epilogue(g, g.op("Conv", *inputs, shape=shape, **attributes), 1)
    name, numbers = g.choice(
        ("Relu", None), ("LeakyRelu", [0.1]), ("Clip", [0.0, 0.8]), (None, None)
    )
    attributes |= {"activation": name, "activation_params": numbers, "domain": MICROSOFT}
    addend = [g.input(shape)] * g.between(0, 1)
    return epilogue(g, g.op("FusedConv", *inputs, *addend, shape=shape, **attributes), 1)


@layer(5)
def winograd_conv(g, x):
    """A layer that is large enough for Winograd's algorithm, after some that make it so."""
    if x.rank != 4:
        return None
    depth, channels = (g.choice(16, 18, 24, 31, 32, 33, 40, 64, 70) for _ in range(2))
    sides = [g.between(7, 30) for _ in range(2)]
    if x.shape[0] * math.prod(sides) * depth * channels > 2 * g.most_macs or x.shape[1] > 130:
        return None
    x = g.op(
        "Conv",
        x,
        g.weights((depth, x.shape[1], 1, 1), x.shape[1]),
        shape=(x.shape[0], depth, *x.shape[2:]),
    )
    x = g.op("Resize", x, None, None, g.ints(*x.shape[:2], *sides), shape=(*x.shape[:2], *sides))
    x = g.op("Add", x, g.parameter(sides))
    if g.chance(0.25):
        side = g.choice(4, 4, 6)
        inputs = quantised.product_inputs(
            g, x, (depth, channels, side, side), 1, 9 * depth, (channels,)
        )
        shape = (x.shape[0], channels, *(2 * size + side - 4 for size in sides))
        return epilogue(
            g, g.op("ConvTranspose", *inputs, shape=shape, strides=[2, 2], pads=[1] * 4), 1
        )
    side, stride = g.choice((3, 1), (3, 1), (3, 1), (3, 2), (2, 1))
    window = {"kernel_shape": [side] * 2, "strides": [stride] * 2, "dilations": [1, 1]}
    window["pads"] = g.choice([1] * 4, [g.between(0, 2) for _ in range(4)])
    shape = (x.shape[0], channels, *output_sides(x, window))
    inputs = quantised.product_inputs(
        g, x, (channels, depth, side, side), 0, 9 * depth, (channels,)
    )
    return epilogue(g, g.op("Conv", *inputs, shape=shape, **window), 1)


@layer(4)
def integer_conv(g, x):
    if not quantised.is_possible(g) or not (chosen := choose_convolution(g, x)):
        return None
    attributes, weights, shape, depth = chosen
    w = quantised.integer_weights(g, weights, 0, depth)
    if g.chance(0.35):
        return quantised.integer_sums(g, "ConvInteger", x, w, 1, shape=shape, **attributes)
    inputs = [*quantised.integers_of(g, x), *w]
    bias = [g.constant(g.uniform(shape[1:2], -2000, 2000), "int32")] * g.between(0, 1)
    return quantised.qlinear(g, "QLinearConv", inputs, bias, shape=shape, **attributes)


@layer(5)
def conv_transpose(g, x):
    if not 3 <= x.rank <= 5:
        return None
    window, (groups, channels) = choose_window(g, x.rank - 2), choose_groups(g, x.shape[1])
    if g.chance(0.3):
        side, pad = g.choice((4, 1), (4, 1), (2, 0), (3, 1), (6, 2))
        rank = x.rank - 2
        window |= {"kernel_shape": [side] * rank, "strides": [2] * rank, "pads": [pad] * 2 * rank}
    extra = [g.choice(0, g.between(0, stride - 1)) for stride in window["strides"]]
    sides = [
        (size - 1) * stride + reach - pads + more
        for (size, reach, stride, pads), more in zip(axes_of(x, window), extra, strict=True)
    ]
    shape, weights = (x.shape[0], channels, *sides), (x.shape[1], channels // groups)
    depth = x.shape[1] // groups * math.prod(window["kernel_shape"])
    if not g.fits(shape, depth) or channels * depth > 10 * g.most_elements:
        return None
    axis = 1 if groups == 1 else g.choice(0, 1)
    inputs = quantised.product_inputs(
        g, x, (*weights, *window["kernel_shape"]), axis, depth, shape[1:2]
    )
    y = g.op("ConvTranspose", *inputs, shape=shape, group=groups, output_padding=extra, **window)
    return epilogue(g, y, 1)


@layer(3)
def deform_conv(g, x):
    if g.opset < 19 or x.rank != 4 or not (chosen := choose_convolution(g, x)):
        return None
    attributes, weights, shape, depth = chosen
    groups = g.choice(1, g.divisor(x.shape[1]))
    points = (x.shape[0], groups * math.prod(weights[2:]), *shape[2:])
    if "auto_pad" in attributes or not g.fits(points, 100):
        return None
    offsets = g.input((points[0], 2 * points[1], *points[2:]))
    offsets = g.op("Mul", offsets, g.choice(0.0, 1.0, 1.0, 4.0), hidden=True)
    bias = g.operand(shape[1:2]) if g.chance(0.6) else None
    mask = [g.op("Sigmoid", g.input(points), hidden=True)] if g.chance(0.6) else []
    inputs = (x, g.weights(weights, depth), offsets, bias, *mask)
    return epilogue(
        g, g.op("DeformConv", *inputs, shape=shape, offset_group=groups, **attributes), 1
    )


@layer(5)
def pool(g, x):
    if not 3 <= x.rank <= 5:
        return None
    op_type, window = g.choice("MaxPool", "AveragePool"), choose_window(g, x.rank - 2)
    window["pads"] = [
        min(p, k - 1) for p, k in zip(window["pads"], window["kernel_shape"] * 2, strict=True)
    ]
    # No window may have only padding under it.
    can_dilate = op_type == "MaxPool" or g.opset >= 19
    sizes = zip(window["dilations"], x.shape[2:], strict=True)
    window["dilations"] = [
        dilation if can_dilate and dilation <= size else 1 for dilation, size in sizes
    ]
    sides = output_sides(x, window)
    if not g.fits((*x.shape[:2], *sides), math.prod(window["kernel_shape"])):
        return None
    if g.chance(0.25):
        window["ceil_mode"] = 1
        for axis, (size, reach, stride, pads) in enumerate(axes_of(x, window)):
            starts_inside = sides[axis] * stride < size + window["pads"][axis]
            sides[axis] += (size + pads - reach) % stride > 0 and starts_inside
    if op_type == "AveragePool":
        window["count_include_pad"] = g.between(0, 1)
    if set(window["dilations"]) == {1}:
        del window["dilations"]
    return quantised.float_or_qlinear(g, op_type, x, shape=(*x.shape[:2], *sides), **window)


@layer(1.5)
def global_pool(g, x):
    if x.rank < 3:
        return None
    shape = (*x.shape[:2], *[1] * (x.rank - 2))
    op_type = g.choice("GlobalAveragePool", "GlobalAveragePool", "GlobalMaxPool")
    y = quantised.float_or_qlinear(g, op_type, x, shape=shape)
    return g.either_way("Mul", x, g.op("Sigmoid", y)) if g.chance(0.6) else y


@layer(3)
def resize(g, x):
    axes = g.choice(*[range(2, x.rank)] * 4, range(1, x.rank - 1), [g.between(0, x.rank - 1)])
    factor = g.choice(2, 2, 3, 0.5, 1.5, 0.75, 1.25)
    scales = [g.choice(factor, factor, 2) if axis in axes else 1 for axis in range(x.rank)]
    shape = [math.floor(size * scale) for size, scale in zip(x.shape, scales, strict=True)]
    mode = g.choice("nearest", "nearest", "linear", "linear", "cubic")
    if not g.fits(shape, 16) or len(axes) > 2:
        return None
    attributes = {
        "mode": mode,
        "nearest_mode": g.choice("floor", "ceil", "round_prefer_floor", "round_prefer_ceil"),
        "coordinate_transformation_mode": g.choice(
            "asymmetric", "half_pixel", "align_corners", "pytorch_half_pixel"
        ),
        "antialias": 1 if g.opset >= 18 and mode != "nearest" and g.chance(0.2) else None,
    }
    sizes = [g.constant(scales, "float32")] if g.chance(0.6) else [None, g.ints(*shape)]
    return quantised.float_or_qlinear(g, "Resize", x, None, *sizes, shape=shape, **attributes)


@layer(1)
def grid_sample(g, x):
    sides = (g.between(1, 20), g.between(1, 9))
    if g.opset < 20 or x.rank != 4 or not g.fits(shape := (*x.shape[:2], *sides), 16):
        return None
    return g.op(
        "GridSample",
        x,
        g.input((x.shape[0], *sides, 2)),
        shape=shape,
        mode=g.choice("linear", "linear", "nearest", "cubic"),
        padding_mode=g.choice("zeros", "border", "reflection"),
        align_corners=g.between(0, 1),
    )
