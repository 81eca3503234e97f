"""Resize against a dense matrix for each axis, whose coordinates are exact fractions."""

import math
from fractions import Fraction

import numpy as np
import pytest

import karat
from support import assert_close, random, run_node

HALF = Fraction(1, 2)
COORDINATES = {  # of output o, from n inputs to m outputs at scale s
    "half_pixel": lambda o, n, m, s: (o + HALF) / s - HALF,
    "half_pixel_symmetric": lambda o, n, m, s: (n - m / s) / 2 + (o + HALF) / s - HALF,
    "pytorch_half_pixel": lambda o, n, m, s: (o + HALF) / s - HALF if m > 1 else 0,
    "align_corners": lambda o, n, m, s: o * (n - 1) / (m - 1) if m > 1 else 0,
    "asymmetric": lambda o, n, m, s: o / s,
}
ROUNDINGS = {
    "round_prefer_floor": lambda x: math.ceil(x - HALF),
    "round_prefer_ceil": lambda x: math.floor(x + HALF),
    "floor": math.floor,
    "ceil": math.ceil,
}


def filter_weights(distance, method):
    d, a = np.abs(distance), method.get("cubic_coeff_a", -0.75)
    if method["mode_"] == "linear":
        return np.maximum(1 - d, 0)
    return np.select(
        [d <= 1, d < 2], [np.polyval([a + 2, -a - 3, 0, 1], d), a * np.polyval([1, -5, 8, -4], d)]
    )


def axis_matrix(length, size, scale, method):
    matrix = np.zeros((size, length))
    pixels = np.arange(-3 * length - 3, 4 * length + 3)
    for o in range(size):
        x = COORDINATES[method["coordinate_transformation_mode"]](o, length, size, scale)
        if method["mode_"] == "nearest":
            weights = 1.0 * (pixels == ROUNDINGS[method["nearest_mode"]](x))
        else:
            narrowing = float(min(scale, 1)) if method.get("antialias") else 1
            weights = filter_weights((pixels - float(x)) * narrowing, method)
            weights *= (pixels >= 0) & (pixels < length) | (not method.get("exclude_outside"))
        np.add.at(matrix[o], pixels.clip(0, length - 1), weights / weights.sum())
    return matrix


def resized(x, axes, sizes, scales, method):
    for axis, size, scale in zip(axes, sizes, scales, strict=True):
        matrix = axis_matrix(x.shape[axis], size, Fraction(scale), method)
        x = np.moveaxis(np.moveaxis(x, axis, -1) @ matrix.T, -1, axis)
    return x


def random_resize(seed):
    generator = np.random.default_rng(seed)
    method = {
        "mode_": ("nearest", "linear", "cubic")[seed % 3],
        "coordinate_transformation_mode": generator.choice(list(COORDINATES)).item(),
        "nearest_mode": generator.choice(list(ROUNDINGS)).item(),
        "cubic_coeff_a": generator.choice([-0.5, -0.75]).item(),
        "antialias": int(generator.integers(2)),
        "exclude_outside": int(generator.integers(2)),
    }
    rank, axes = [(4, [2, 3]), (4, [-1, 2]), (4, [1, 2]), (3, [2]), (5, [2, 3, 4])][seed % 5]
    return generator, random(*generator.integers(3, 9, rank).tolist()), axes, method


@pytest.mark.parametrize("seed", range(90))
def test_sizes_give_the_scale_of_their_quotient(seed, mode):
    generator, x, axes, method = random_resize(seed)
    sizes = generator.integers(1, 15, len(axes))
    scales = [Fraction(int(size), x.shape[axis]) for axis, size in zip(axes, sizes, strict=True)]
    y = run_node("Resize", [x, None, None, sizes], constants=(3,), axes=axes, mode=mode, **method)
    assert_close(y, resized(x, axes, sizes.tolist(), scales, method), atol=1e-5)


@pytest.mark.parametrize("seed", range(90))
def test_scales_floor_the_size_and_not_the_coordinates(seed, mode):
    generator, x, axes, method = random_resize(seed)
    scales = generator.choice([0.375, 0.5, 0.75, 1, 1.25, 2, 2, 2.5, 3], len(axes))
    sizes = [int(x.shape[axis] * scale) for axis, scale in zip(axes, scales, strict=True)]
    inputs = [x, None, scales.astype(np.float32)]
    y = run_node(
        "Resize", inputs, constants=(2,) if seed % 7 else (), axes=axes, mode=mode, **method
    )
    assert_close(y, resized(x, axes, sizes, scales.tolist(), method), atol=1e-5)


def test_a_decimal_scale_gives_the_size_and_the_pixels_that_it_means(mode):
    x = np.arange(10, dtype=np.float32)
    floor = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor", "mode": mode}
    assert run_node("Resize", [x, None, np.float32([0.7])], **floor).shape == (7,)
    assert_close(
        run_node("Resize", [x, None, np.float32([1.2])], **floor), x[np.arange(12) * 5 // 6]
    )


@pytest.mark.parametrize("name", ["nearest", "linear"])
@pytest.mark.parametrize(("op_type", "opset"), [("Upsample", 7), ("Upsample", 9), ("Resize", 10)])
def test_old_opsets_are_asymmetric(op_type, opset, name, mode):
    x, scales = random(1, 2, 3, 4), [1.0, 1.0, 2.0, 2.5]
    method = {
        "mode_": name,
        "coordinate_transformation_mode": "asymmetric",
        "nearest_mode": "floor",
    }
    inputs, attribute = ([x], scales) if opset == 7 else ([x, np.float32(scales)], None)
    y = run_node(op_type, inputs, opset=opset, scales=attribute, mode_=name, mode=mode)
    assert_close(y, resized(x, [2, 3], [6, 10], scales[2:], method))


@pytest.mark.parametrize("x", [np.array([2**62 + 1, -3]), np.array([True, False])])
def test_nearest_moves_any_type_unchanged(x, mode):
    assert_close(run_node("Resize", [x, None, np.float32([2])], mode=mode), x.repeat(2))


@pytest.mark.parametrize("name", ["nearest", "linear"])
@pytest.mark.parametrize("end", [np.nan, np.inf, 1e30])
def test_a_crop_that_is_nowhere_gives_the_extrapolation_value(end, name, mode):
    inputs = [random(4), np.float32([2, end]), None, np.array([3])]
    y = run_node(
        "Resize",
        inputs,
        coordinate_transformation_mode="tf_crop_and_resize",
        extrapolation_value=7.0,
        mode_=name,
        mode=mode,
    )
    assert_close(y, np.full(3, 7.0))


@pytest.mark.parametrize(
    ("scales", "sizes", "attributes", "message"),
    [
        (None, None, {}, "exactly one"),
        ([2, 2], [4, 4], {}, "exactly one"),
        ([2], None, {}, "scales must have 2 elements"),
        ([1, 0], None, {}, "scale of axis 1 is 0"),
        ([np.nan, 1], None, {}, "scale of axis 0"),
        ([1, 1e30], None, {}, "scale of axis 1"),
        (None, [2, -1], {}, "negative"),
        (None, [2**40, 2**40], {}, "elements"),
        ([2, 2], None, {"axes": [1, -1]}, "axis 1 twice"),
        ([2, 2], None, {"mode_": "area"}, "area"),
    ],
)
def test_bad_requests_are_named(scales, sizes, attributes, message, mode):
    inputs = [random(3, 3), None, scales and np.float32(scales), sizes and np.int64(sizes)]
    with pytest.raises(karat.KaratError, match=message):
        run_node("Resize", inputs, mode=mode, **attributes)
