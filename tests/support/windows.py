"""Sliding windows in NumPy, by padding and slicing: the independent side of the sweeps."""

import numpy as np


def extents(kernel, dilations):
    return [(k - 1) * d + 1 for k, d in zip(kernel, dilations, strict=True)]


def split_padding(total, auto_pad):
    """(before, after). The odd one goes last under SAME_UPPER, and otherwise first."""
    less, more = total // 2, total - total // 2
    return (less, more) if auto_pad == "SAME_UPPER" else (more, less)


def random_window(generator, rank):
    """The spatial sizes of an input, and window attributes that fit it."""
    kernel, strides, dilations = (generator.integers(1, top, rank).tolist() for top in (4, 4, 3))
    sizes = [extent + int(generator.integers(0, 6)) for extent in extents(kernel, dilations)]
    window = {"kernel_shape": kernel, "strides": strides, "dilations": dilations}
    auto_pad = generator.choice(["NOTSET"] * 3 + ["SAME_UPPER", "SAME_LOWER", "VALID"]).item()
    if auto_pad == "NOTSET":
        return sizes, window | {"pads": generator.integers(0, kernel * 2).tolist()}
    return sizes, window | {"auto_pad": auto_pad}


def padding_of(sizes, window):
    """(before, after) for each spatial axis."""
    rank, auto_pad = len(sizes), window.get("auto_pad", "NOTSET")
    if not auto_pad.startswith("SAME"):
        pads = window.get("pads", [0] * 2 * rank)
        return list(zip(pads[:rank], pads[rank:], strict=True))
    spans = extents(window["kernel_shape"], window["dilations"])
    return [
        split_padding(max((-(-size // stride) - 1) * stride + span - size, 0), auto_pad)
        for size, stride, span in zip(sizes, window["strides"], spans, strict=True)
    ]


def patches(padded, window):
    """(N, C, outputs..., kernel...) from an array that is already padded."""
    spans = extents(window["kernel_shape"], window["dilations"])
    views = np.lib.stride_tricks.sliding_window_view(padded, spans, tuple(range(2, padded.ndim)))
    steps = [slice(None, None, step) for step in (*window["strides"], *window["dilations"])]
    return views[(..., *steps)]


def pad_planes(x, padding, value=0):
    return np.pad(x, [(0, 0), (0, 0), *padding], constant_values=value)


def filter_patches(samples, weights, bias, groups):
    """Applies the weights of a Conv to samples of shape (N, C, outputs..., kernel...)."""
    batch, channels, *outputs = samples.shape[: weights.ndim]
    samples = samples.reshape(batch, groups, channels // groups, np.prod(outputs), -1)
    filters = weights.reshape(groups, len(weights) // groups, channels // groups, -1)
    y = np.einsum("ngcok,gmck->ngmo", samples.astype(np.float64), filters)
    y = y.reshape(batch, len(weights), -1) + (0 if bias is None else bias[:, None])
    return y.reshape(batch, -1, *outputs)
