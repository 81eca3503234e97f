"""Conv, ConvTranspose and Col2Im, over their attributes."""

import numpy as np
import pytest

import karat
from support import assert_close, assert_near_peak, random, run_node
from support.windows import (
    extents,
    filter_patches,
    pad_planes,
    padding_of,
    patches,
    random_window,
    split_padding,
)


def random_layer(seed):
    """An input, window attributes, and the groups with the channels of one."""
    generator = np.random.default_rng(seed)
    sizes, window = random_window(generator, generator.choice([1, 2, 2, 2, 3]))
    groups, ins, outs = (int(generator.choice(n)) for n in ([1, 1, 2, 9], [1, 3, 8], [1, 2, 17]))
    x = random(int(generator.integers(1, 3)), groups * ins, *sizes, seed=seed)
    return generator, x, window, (groups, ins, outs)


@pytest.mark.parametrize("seed", range(100))
def test_conv_filters_the_padded_input(seed, mode):
    _, x, window, (groups, ins, outs) = random_layer(seed)
    weights = random(groups * outs, ins, *window["kernel_shape"])
    bias = random(groups * outs) if seed % 3 else None

    samples = patches(pad_planes(x, padding_of(x.shape[2:], window)), window)
    constants = (1, 2) if seed % 5 else ()
    y = run_node("Conv", [x, weights, bias], constants=constants, group=groups, mode=mode, **window)
    assert_near_peak(y, filter_patches(samples, weights, bias, groups), 1e-5)


def stamp(x, weights, groups, window):
    """ConvTranspose before its output is cropped."""
    sizes, strides, dilations = x.shape[2:], window["strides"], window["dilations"]
    spreads = extents(sizes, strides)
    covered = np.add(spreads, extents(weights.shape[2:], dilations)) - 1
    y = np.zeros((len(x), groups * weights.shape[1], *covered))
    inputs = x.reshape(len(x), groups, -1, *sizes).astype(np.float64)
    for tap in np.ndindex(weights.shape[2:]):
        weight = weights[(..., *tap)].reshape(groups, -1, weights.shape[1])
        places = map(
            lambda k, d, n, s: slice(k * d, k * d + n, s), tap, dilations, spreads, strides
        )
        product = np.einsum("ngc...,gcm->ngm...", inputs, weight)
        y[(..., *places)] += product.reshape(len(x), -1, *sizes)
    return y


@pytest.mark.parametrize("seed", range(100))
def test_conv_transpose_crops_the_sum_of_its_stamps(seed, mode):
    generator, x, window, (groups, ins, outs) = random_layer(seed)
    weights, bias = random(groups * ins, outs, *window["kernel_shape"]), random(groups * outs)
    full = stamp(x, weights, groups, window)
    window["output_padding"] = generator.integers(0, window["strides"]).tolist()
    uncropped = np.add(full.shape[2:], window["output_padding"])

    auto_pad = window.get("auto_pad", "NOTSET")
    if seed % 4 == 0:
        sizes = np.maximum(uncropped + generator.integers(-3, 2, len(uncropped)), 1)
        window["output_shape"] = [*full.shape[:2]] * (seed % 8 == 0) + sizes.tolist()
    elif auto_pad.startswith("SAME"):
        sizes = np.multiply(x.shape[2:], window["strides"])
    else:
        sizes = None
    if sizes is None:
        starts, ends = np.transpose(padding_of(x.shape[2:], window))
        sizes = uncropped - starts - ends
    else:
        starts = [split_padding(max(total, 0), auto_pad)[0] for total in uncropped - sizes]

    crop = [slice(start, start + size) for start, size in zip(starts, sizes, strict=True)]
    expected = pad_planes(full, [(0, 4)] * len(sizes))[(..., *crop)]
    expected += bias.reshape(-1, *[1] * len(sizes))
    inputs = [x, weights, bias]
    y = run_node("ConvTranspose", inputs, constants=(1, 2), group=groups, mode=mode, **window)
    assert_near_peak(y, expected, 1e-5)


@pytest.mark.parametrize("seed", range(20))
def test_col2im_adds_each_block_where_it_was_cut(seed):
    sizes, window = random_window(np.random.default_rng(seed), 1 + seed % 3)
    padding = padding_of(sizes, window)
    places = np.arange(np.prod(sizes)).reshape(1, 1, *sizes)
    places = patches(pad_planes(places, padding, -1), window)
    places = places.reshape(-1, np.prod(window["kernel_shape"])).T
    blocks = random(2, 3, *places.shape)

    expected = np.zeros((2, 3, np.prod(sizes) + 1))  # the last one collects the padding
    np.add.at(expected, (..., places), blocks)
    inputs = [
        blocks.reshape(2, -1, places.shape[1]),
        np.array(sizes),
        np.array(window["kernel_shape"]),
    ]
    y = run_node(
        "Col2Im",
        inputs,
        pads=np.transpose(padding).ravel().tolist(),
        strides=window["strides"],
        dilations=window["dilations"],
    )
    assert_close(y, expected[..., :-1].reshape(2, 3, *sizes))


def test_a_window_on_nothing_but_padding_gives_the_bias(mode):
    x, weights, bias = random(1, 2, 1, 1), random(3, 2, 1, 1), random(3)
    y = run_node("Conv", [x, weights, bias], constants=(1, 2), pads=[2, 2, 2, 2], mode=mode)
    assert_close(y[0, :, 0, 0], bias)


@pytest.mark.parametrize("op_type", ["Conv", "ConvTranspose"])
def test_an_empty_batch_stays_empty(op_type, mode):
    y = run_node(op_type, [random(0, 2, 4, 4), random(2, 2, 1, 1)], constants=(1,), mode=mode)
    assert y.shape == (0, 2, 4, 4)


@pytest.mark.parametrize("op_type", ["Conv", "ConvTranspose"])
@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"strides": [1, 0]}, "strides holds 0"),
        ({"strides": [1]}, "strides has 1 values"),
        ({"strides": [2**62, 1]}, "strides holds"),
        ({"dilations": [-1, 1]}, "dilations holds -1"),
        ({"pads": [0, 0, -1, 0]}, "pads holds -1"),
        ({"pads": [1, 1]}, "pads has 2 values"),
        ({"pads": [2**30] * 4}, "elements|crop more"),
        ({"kernel_shape": [3, 2]}, "kernel_shape does not match"),
        ({"group": 0}, "group is 0"),
        ({"group": 3}, "channels"),
        ({"group": 1.0}, "wrong type"),
        ({"auto_pad": "SAME"}, "auto_pad"),
    ],
)
def test_bad_attributes_are_named(op_type, attributes, message, mode):
    with pytest.raises(karat.KaratError, match=message):
        run_node(op_type, [random(1, 4, 5, 5), random(4, 4, 3, 3)], mode=mode, **attributes)


@pytest.mark.parametrize(
    ("weights", "bias", "message"),
    [
        (random(2, 6, 3, 3), None, "expect 6 input channels, and the input has 4"),
        (random(2, 4, 3), None, "same rank"),
        (random(2, 4, 6, 3), None, "window spans 6 along axis 2"),
        (random(2, 4, 0, 3), None, "kernel_shape holds 0"),
        (random(2, 4, 3, 3), random(3), "bias must have 2 elements"),
        (random(2, 4, 3, 3, dtype=np.float64), None, "weights must have type float32"),
    ],
)
def test_operands_that_do_not_fit_are_named(weights, bias, message, mode):
    with pytest.raises(karat.KaratError, match=message):
        run_node("Conv", [random(1, 4, 5, 5), weights, bias], constants=(1, 2), mode=mode)
