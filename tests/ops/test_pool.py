"""The pools and MaxUnpool, over their attributes."""

import numpy as np
import pytest

import karat
from support import assert_close, random, run_node
from support.windows import extents, pad_planes, padding_of, patches, random_window


def random_pool(seed):
    generator = np.random.default_rng(seed)
    sizes, window = random_window(generator, generator.choice([1, 2, 2, 2, 3]))
    x = random(int(generator.integers(1, 3)), int(generator.choice([1, 3, 20])), *sizes, seed=seed)
    return x, window | {"ceil_mode": int(generator.integers(2))}


def windows_of(x, window, pad_value, overhang_value):
    """(N, C, outputs..., taps). The overhang is what ceil_mode adds beyond the pads."""
    sizes = x.shape[2:]
    padding = padding_of(sizes, window)
    overhang = []
    spans = extents(window["kernel_shape"], window["dilations"])
    for size, pads, span, stride in zip(sizes, padding, spans, window["strides"], strict=True):
        padded = size + sum(pads)
        last_start = (padded - span) // stride * stride
        if window["ceil_mode"] and "pads" in window:
            last_start = -((span - padded) // stride) * stride
            last_start -= stride * (last_start >= pads[0] + size)
        overhang.append((0, max(last_start + span - padded, 0)))
    cut = patches(pad_planes(pad_planes(x, padding, pad_value), overhang, overhang_value), window)
    return cut.reshape(*cut.shape[: x.ndim], -1)


@pytest.mark.parametrize("seed", range(80))
def test_max_pool_ignores_the_padding(seed, mode):
    x, window = random_pool(seed)
    x -= 5  # so that a pad of zero would win
    expected = windows_of(x, window, -np.inf, -np.inf).max(-1)
    assert_close(run_node("MaxPool", [x], mode=mode, **window), expected, rtol=0, atol=0)


@pytest.mark.parametrize("seed", range(20))
def test_max_pool_indices_point_to_the_first_largest(seed, mode):
    x, window = random_pool(seed)
    x = random(*x.shape, dtype=np.uint8) // 64 + 1  # many ties
    column_major = seed % 2
    places = np.arange(x.size).reshape(x.shape)
    if column_major:
        places = places.reshape(*x.shape[:2], *x.shape[:1:-1]).transpose(
            0, 1, *range(x.ndim - 1, 1, -1)
        )

    values = windows_of(x, window, 0, 0)
    expected = np.take_along_axis(
        windows_of(places, window, -1, -1), values.argmax(-1)[..., None], -1
    )
    y, indices = run_node(
        "MaxPool", [x], outputs=2, storage_order=column_major, mode=mode, **window
    )
    assert_close(y, values.max(-1))
    assert_close(indices, expected[..., 0])


@pytest.mark.parametrize("include_pad", [0, 1])
@pytest.mark.parametrize("seed", range(60))
def test_average_pool_never_counts_the_overhang(seed, include_pad, mode):
    x, window = random_pool(seed)
    total = windows_of(x.astype(np.float64), window, 0, 0).sum(-1)
    count = windows_of(np.ones(x.shape), window, include_pad, 0).sum(-1)
    y = run_node("AveragePool", [x], count_include_pad=include_pad, mode=mode, **window)
    with np.errstate(invalid="ignore"):  # dilated taps can all miss the input
        assert_close(y, total / count)


@pytest.mark.parametrize("seed", range(20))
def test_lp_pool_takes_the_norm_of_each_window(seed, mode):
    x, window = random_pool(seed)
    p = 1 + seed % 3
    expected = np.linalg.norm(windows_of(x.astype(np.float64), window, 0, 0), p, axis=-1)
    assert_close(run_node("LpPool", [x], p=p, mode=mode, **window), expected)


@pytest.mark.parametrize("shape", [(2, 3, 7), (2, 19, 5, 4), (1, 2, 3, 2, 4)])
@pytest.mark.parametrize(
    ("op_type", "reduce"),
    [("GlobalMaxPool", np.max), ("GlobalAveragePool", np.mean), ("GlobalLpPool", np.linalg.norm)],
)
def test_global_pools_reduce_whole_planes(op_type, reduce, shape, mode):
    x = random(*shape)
    expected = reduce(x.reshape(*shape[:2], -1).astype(np.float64), axis=-1)
    assert_close(
        run_node(op_type, [x], mode=mode), expected.reshape(*shape[:2], *[1] * (x.ndim - 2))
    )


def test_a_nan_wins_the_maximum_wherever_it_is():
    x = np.array([[[np.nan, 1, 2, np.nan, 3, 4]]], np.float32)
    y = run_node("MaxPool", [x], kernel_shape=[2], strides=[2])
    assert_close(y, np.array([[[np.nan, np.nan, 4]]]))


def test_a_huge_window_costs_no_more_than_its_input(mode):
    x, size = random(1, 1, 3, 3), 2**20 - 1
    y = run_node("MaxPool", [x], kernel_shape=[size, size], pads=[size // 2] * 4, mode=mode)
    assert_close(y, np.full_like(x, x.max()))


@pytest.mark.parametrize("size", [(6, 8), (7, 9)])
def test_max_unpool_puts_back_what_max_pool_chose(size, mode):
    x, window = random(2, 3, *size), {"kernel_shape": [2, 2], "strides": [2, 2]}
    pooled, indices = run_node("MaxPool", [x], outputs=2, **window)
    y = run_node("MaxUnpool", [pooled, indices, np.array(x.shape)], mode=mode, **window)
    assert_close(y, np.where(np.isin(x, pooled), x, np.float32(0)))


@pytest.mark.parametrize("index", [-1, 4, 2**62])
def test_max_unpool_refuses_an_index_outside_the_output(index, mode):
    inputs = [random(1, 1, 1, 1), np.full((1, 1, 1, 1), index)]
    with pytest.raises(karat.KaratError, match="outside an output"):
        run_node("MaxUnpool", inputs, kernel_shape=[2, 2], mode=mode)


@pytest.mark.parametrize(
    ("op_type", "shape", "attributes", "message"),
    [
        ("MaxPool", (1, 1, 4, 4), {}, "kernel_shape is missing"),
        ("MaxPool", (1, 1, 4, 4), {"kernel_shape": [2]}, "kernel_shape has 1 values"),
        ("AveragePool", (1, 1, 4, 4), {"kernel_shape": [5, 5]}, "window spans 5"),
        ("LpPool", (1, 1, 4, 4), {"kernel_shape": [2, 2], "p": 0}, "p is 0"),
        ("GlobalAveragePool", (4, 4), {}, "spatial axis"),
        ("GlobalMaxPool", (), {}, "spatial axis"),
    ],
)
def test_bad_pools_are_named(op_type, shape, attributes, message, mode):
    with pytest.raises(karat.KaratError, match=message):
        run_node(op_type, [random(*shape)], mode=mode, **attributes)
