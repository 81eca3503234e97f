"""Seeded sweeps of ONNX Runtime's quantised operators against it, in both layouts."""

import numpy as np
import pytest

from karat import InvalidModelError
from support import assert_close, assert_near_peak, random, run_node
from support.microsoft import Draws, check_against_peer, check_steps_against_peer


def draw_stored(draw, dtype, *shape):
    """Values, their scale and their zero point."""
    least = np.iinfo(dtype).min
    values = draw.integers(least, least + 255, *shape, dtype=dtype)
    return [values, draw.scales(), draw.integers(least + 100, least + 150, dtype=dtype)]


def draw_window(draw, rank):
    kernel = draw.integers(2, 3, rank).tolist()
    auto_pad = draw.choice(None, None, None, "SAME_UPPER", "VALID")
    return {
        "kernel_shape": kernel,
        "strides": draw.integers(1, 2, rank).tolist(),
        "auto_pad": auto_pad,
        "pads": None if auto_pad else draw.maybe(draw.integers(0, 1, 2 * rank).tolist()),
    }


def draw_image(draw, rank, channels, last):
    sizes = draw.integers(4, 7, rank).tolist()
    shape = (2, *sizes, channels) if last else (2, channels, *sizes)
    return draw_stored(draw, draw.choice(np.uint8, np.int8), *shape)


@pytest.mark.parametrize("seed", range(32))
def test_the_average_pool_counts_its_overhang_as_padding(seed):
    draw = Draws(seed)
    rank, last = draw.choice(1, 2, 2, 3), draw.integer(0, 1)
    x, window = draw_image(draw, rank, 3, last), draw_window(draw, rank)
    check_steps_against_peer(
        "QLinearAveragePool",
        x + draw_stored(draw, x[0].dtype)[1:],
        constants=(1, 2, 3, 4),
        channels_last=last,
        ceil_mode=int(seed % 4 > 0 and not window["auto_pad"]),
        count_include_pad=int(seed % 3 > 0),
        **window,
    )


def test_the_last_window_is_divided_by_the_whole_kernel(mode):
    grid = [np.array(1, np.float32), np.array(0, np.uint8)]
    inputs = [np.uint8([[[10, 20, 40]]]), *grid, *grid]
    window = {"kernel_shape": [2], "strides": [2], "ceil_mode": 1, "count_include_pad": 1}
    y = run_node("QLinearAveragePool", inputs, domain="com.microsoft", mode=mode, **window)
    assert_close(y, np.uint8([[[15, 20]]]))


@pytest.mark.parametrize("seed", range(12))
def test_pools_and_convolutions_may_be_channels_last(seed):
    draw = Draws(seed)
    rank, group = draw.choice(1, 2, 2, 3), draw.choice(1, 2, 4)
    x, window = draw_image(draw, rank, 4, last=True), draw_window(draw, rank)
    y_grid = draw_stored(draw, x[0].dtype)[1:]
    check_against_peer("NhwcMaxPool", x[:1], ceil_mode=int(not window["auto_pad"]), **window)
    last = {"channels_last": seed % 4 > 0}
    check_steps_against_peer("QLinearGlobalAveragePool", x + y_grid, constants=(1, 2, 3, 4), **last)

    if not last["channels_last"]:
        x[0] = np.moveaxis(x[0], -1, 1).copy()
    weights = draw.integers(-64, 63, 8, 4 // group, *window["kernel_shape"], dtype=np.int8)
    scales = draw.scales(*draw.choice((), (8,)), typical=0.005)
    bias = draw.maybe(draw.integers(-999, 999, 8))
    inputs = [*x, weights, scales, np.zeros(scales.shape, np.int8), *y_grid, bias]
    check_steps_against_peer(
        "QLinearConv", inputs, constants=range(1, 9), group=group, **window, **last
    )


@pytest.mark.parametrize("opset", [11, 13])
@pytest.mark.parametrize("axis", [None, 0, 1, -1])
def test_the_softmax_runs_along_the_last_axis_by_default(axis, opset):
    draw = Draws(opset)
    x = draw_stored(draw, np.uint8, 2, 3, 4)
    inputs = [*x, np.array(1 / 256, np.float32), np.array(0, np.uint8)]
    (y,) = check_steps_against_peer(
        "QLinearSoftmax", inputs, constants=(1, 2, 3, 4), axis=axis, opset_=opset
    )
    first = 2 if axis is None else axis % 3
    powers = np.exp(np.float64(x[0]) * x[1])
    sums = powers.sum(tuple(range(first, 3)) if opset < 13 else first, keepdims=True)
    assert_close(y, np.uint8(np.minimum(np.round(powers / sums * 256), 255)))


@pytest.mark.parametrize("seed", range(16))
def test_bitsandbytes_weights_agree_with_onnx_runtime(seed):
    draw = Draws(seed)
    depth, columns, block = draw.integer(1, 40), draw.integer(1, 20), draw.choice(16, 32, 64)
    x = draw.floats(*draw.choice((), (3,), (2, 5)), depth)
    codes = draw.integers(0, 255, (depth * columns + 1) // 2, dtype=np.uint8)
    check_against_peer(
        "MatMulBnb4",
        [x, codes, draw.scales(-(-depth * columns // block), typical=1)],
        constants=draw.choice((), (1, 2), (1, 2)),
        K=depth,
        N=columns,
        block_size=block,
        quant_type=seed % 2,
    )


def test_fp4_has_the_levels_of_a_small_float(mode):
    codes = np.uint8([0x01, 0x23, 0x45, 0x67, 0x89, 0xAB, 0xCD, 0xEF])
    inputs = [np.eye(16, dtype=np.float32), codes, np.float32([12])]
    attributes = {"K": 16, "N": 1, "block_size": 16, "quant_type": 0, "constants": (1, 2)}
    y = run_node("MatMulBnb4", inputs, domain="com.microsoft", mode=mode, **attributes)
    levels = np.array([0, 0.0625, 8, 12, 4, 6, 2, 3])
    assert_near_peak(y.ravel(), np.concatenate([levels, -levels]), 1e-7)


def test_without_trans_b_the_stored_matrix_is_not_transposed(mode):
    """ONNX Runtime transposes it all the same on a CPU, against its own description."""
    weights = [random(18, dtype=np.uint8), random(3)]
    attributes = {"K": 7, "N": 5, "block_size": 16, "quant_type": 1, "domain": "com.microsoft"}
    stored = run_node("MatMulBnb4", [np.eye(7, dtype=np.float32), *weights], **attributes).T
    x = random(3, 5)
    y = run_node("MatMulBnb4", [x, *weights], transB=0, constants=(1, 2), mode=mode, **attributes)
    assert_near_peak(y, np.float64(x) @ stored, 1e-6)


def test_too_few_codes_are_refused():
    inputs = [random(2, 16), random(8, dtype=np.uint8), random(2)]
    with pytest.raises(InvalidModelError, match="weights"):
        run_node(
            "MatMulBnb4", inputs, domain="com.microsoft", K=16, N=2, block_size=16, quant_type=1
        )
