"""What tf2onnx and ONNX Runtime's export helpers write in the domain com.microsoft."""

import numpy as np
import pytest

from karat import BadInputError, InvalidModelError
from support import assert_close, random, run_node
from support.microsoft import Draws, check_against_peer


@pytest.mark.parametrize("seed", range(16))
def test_conv_transpose_takes_its_pads_as_an_input(seed):
    draw = Draws(seed)
    rank, group = draw.integer(1, 2), draw.integer(1, 2)
    x = draw.floats(draw.integer(1, 2), 2 * group, *draw.integers(3, 6, rank))
    weights = draw.floats(2 * group, 3, *draw.integers(2, 4, rank))
    pads = draw.integers(0, 1, 2 * rank, dtype=np.int64)
    strides = draw.integers(1, 3, rank).tolist()
    check_against_peer(
        "ConvTransposeWithDynamicPads",
        [x, weights, pads, draw.maybe(draw.floats(3 * group))],
        constants=draw.choice((), (1, 2, 3)),
        group=group,
        strides=strides,
        dilations=draw.maybe(draw.integers(1, 2, rank).tolist()),
        output_padding=draw.maybe([stride - 1 for stride in strides]),
    )


@pytest.mark.parametrize("seed", range(16))
def test_crop_and_resize_agrees_with_onnx_runtime(seed):
    draw = Draws(seed)
    x, count = draw.floats(2, 3, draw.integer(1, 9), draw.integer(1, 9)), draw.integer(0, 5)
    boxes = np.float32([[0, 0, 1, 1], [1, 1, 0, 0], *(0.5 + 0.4 * draw.floats(count, 4))])
    check_against_peer(
        "CropAndResize",
        [x, boxes, draw.integers(0, 1, len(boxes)), draw.integers(1, 6, 2)],
        constants=draw.choice((), (3,)),
        mode=draw.choice(None, "bilinear", "nearest"),
        extrapolation_value=draw.maybe(-2.0),
    )


def test_a_crop_of_the_whole_image_at_its_own_size_is_the_image(mode):
    x = random(1, 2, 5, 9)
    inputs = [x, np.float32([[0, 0, 1, 1]]), np.int32([0]), np.int32([5, 9])]
    assert_close(run_node("CropAndResize", inputs, domain="com.microsoft", mode=mode), x)


@pytest.mark.parametrize("shape", [(1, 1), (2, 2), (3, 5, 5), (2, 1, 9, 9)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_inverse_agrees_with_numpy_and_onnx_runtime(shape, dtype):
    x = random(*shape, dtype=dtype)
    x[..., 0, 0] *= shape[-1] == 1  # so that rows must be swapped
    (y,) = check_against_peer("Inverse", [x], 1e-4)
    assert_close(y, np.linalg.inv(np.float64(x)), rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("dtype", [np.int16, np.int32, np.int64, np.float32, np.float64])
@pytest.mark.parametrize("ends", [(2, 9), (2, 9, 3), (9, 2, -2), (5, 1, 1)])
def test_range_may_leave_out_its_delta(ends, dtype):
    (y,) = check_against_peer("Range", [np.array(end, dtype) for end in ends])
    assert_close(y, np.arange(*ends, dtype=dtype))


@pytest.mark.parametrize("upper", [0, 1])
@pytest.mark.parametrize("k", [None, -1, 2])
def test_trilu_is_the_standard_operator(k, upper):
    x = random(2, 4, 5)
    (y,) = check_against_peer("Trilu", [x, k and np.array(k, np.int64)], upper=upper)
    assert_close(y, (np.triu if upper else np.tril)(x, k or 0))


@pytest.mark.parametrize("padding_mode", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("interpolation", [None, "bilinear", "nearest", "bicubic"])
def test_grid_sample_is_the_standard_operator(interpolation, padding_mode):
    inputs = [random(2, 3, 5, 6), np.tanh(random(2, 4, 3, 2))]
    for corners in 0, 1:
        attributes = {"mode": interpolation, "padding_mode": padding_mode, "align_corners": corners}
        check_against_peer("GridSample", inputs, **attributes)


@pytest.mark.parametrize(("dim", "size", "step"), [(-1, 3, 1), (0, 2, 2), (1, 2, 3), (1, 6, 9)])
@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_unfold_lists_the_windows_of_an_axis(dim, size, step, dtype):
    x = random(5, 6, 7, dtype=dtype)
    (y,) = check_against_peer("UnfoldTensor", [x], dim=dim, size=size, step=step)
    windows = np.lib.stride_tricks.sliding_window_view(x, size, dim)
    assert_close(y, windows.take(range(0, windows.shape[dim % 3], step), dim % 3))


@pytest.mark.parametrize("seed", range(12))
def test_time_warping_finds_the_path_of_onnx_runtime(seed):
    draw = Draws(seed)
    shape = (*draw.choice((), (1,)), draw.integer(1, 9), draw.integer(1, 14))
    costs = draw.floats(*shape) if seed % 2 else draw.integers(0, 2, *shape, dtype=np.float32)
    check_against_peer("DynamicTimeWarping", [costs])


BOX = [random(1, 1, 3, 3), random(1, 4)]


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "error", "message"),
    [
        (
            "CropAndResize",
            [*BOX, np.int32([1]), np.int32([2, 2])],
            {},
            BadInputError,
            "batch index",
        ),
        (
            "CropAndResize",
            [*BOX, np.int32([0]), np.int32([2, 0])],
            {},
            InvalidModelError,
            "crop_size",
        ),
        ("Inverse", [random(2, 3)], {}, InvalidModelError, "not square"),
        ("UnfoldTensor", [random(3)], {"size": 4}, InvalidModelError, "an axis of 3"),
        ("DynamicTimeWarping", [random(2, 3, 3)], {}, InvalidModelError, "one matrix"),
        ("Range", [np.int32([0])] * 3, {}, InvalidModelError, "delta is 0"),
    ],
)
def test_a_bad_node_is_refused_with_the_reason(op, inputs, attributes, error, message, mode):
    with pytest.raises(error, match=message):
        run_node(op, inputs, domain="com.microsoft", mode=mode, **attributes)
