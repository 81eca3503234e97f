"""DeformConv over its attributes. The expected samples weigh every pixel by its distance."""

import numpy as np
import pytest

import karat
from support import assert_close, assert_near_peak, random, run_node
from support.windows import filter_patches, padding_of, patches, random_window


def grid_points(sizes, window):
    """Where the taps lie before they move: (taps, rank, outputs...)."""
    padding = np.array(padding_of(sizes, window))
    coordinates = np.indices(sizes + padding.sum(1)) - padding[:, 0].reshape(-1, *[1] * len(sizes))
    points = patches(coordinates[None], window)[0]
    return np.moveaxis(points.reshape(*points.shape[: 1 + len(sizes)], -1), -1, 0)


def deformed_samples(x, points, mask):
    """(N, C, positions, taps), from points (N, offset groups, taps, rank, positions)."""
    pixels = np.indices(x.shape[2:]).reshape(x.ndim - 2, 1, -1)
    shares = np.maximum(1 - np.abs(points[..., None] - pixels), 0).prod(3) * mask[..., None]
    planes = x.reshape(len(x), points.shape[1], -1, pixels.shape[-1])
    return np.einsum("ngcp,ngkop->ngcok", planes, shares, optimize=True)


@pytest.mark.parametrize("seed", range(60))
def test_each_tap_samples_where_its_offset_points(seed, mode):
    generator = np.random.default_rng(seed)
    rank = {0: 1, 1: 3}.get(seed % 10, 2)
    sizes, window = random_window(generator, rank)
    window.pop("auto_pad", None)
    groups, offset_groups = generator.integers(1, 4, 2).tolist()
    batch, channels = 1 + seed % 2, 6 * int(generator.choice([1, 6]))

    grid = grid_points(sizes, window)
    taps, _, *outputs = grid.shape
    x = random(batch, channels, *sizes)
    weights = random(5 * groups, channels // groups, *window["kernel_shape"])
    offset = 2 * random(batch, offset_groups * taps * rank, *outputs)
    offset = offset.round() if seed % 7 == 0 else offset  # exactly on pixels and borders
    bias = random(5 * groups) if seed % 3 else None
    mask = random(batch, offset_groups * taps, *outputs) if seed % 4 else None

    points = offset.reshape(batch, offset_groups, taps, rank, -1) + grid.reshape(taps, rank, -1)
    strength = np.ones(1) if mask is None else mask.reshape(batch, offset_groups, taps, -1)
    samples = deformed_samples(x, points, strength).reshape(batch, channels, *outputs, taps)
    inputs = [x, weights, offset, bias, mask]
    y = run_node(
        "DeformConv",
        inputs,
        constants=(1, 3),
        group=groups,
        offset_group=offset_groups,
        mode=mode,
        **window,
    )
    assert_near_peak(y, filter_patches(samples, weights, bias, groups), 1e-5)


def run_with_one_offset(value, axis, mode):
    """A 1x1 filter of ones over an image of ones, with the tap of one output moved."""
    offset = np.zeros((1, 2, 3, 3), np.float32)
    offset[0, axis, 1, 2] = value
    inputs = [np.ones((1, 8, 3, 3), np.float32), np.ones((1, 8, 1, 1), np.float32), offset]
    return run_node("DeformConv", inputs, constants=(1,), mode=mode)[0, 0]


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize(
    "value", [np.inf, -np.inf, 3e38, -3e38, 2.0**31, 2.0**32, -(2.0**63), np.nan]
)
def test_a_wild_offset_gives_zero_and_a_nan_gives_nan_at_that_output_alone(value, axis, mode):
    expected = np.full((3, 3), 8.0)
    expected[1, 2] = np.nan if np.isnan(value) else 0
    assert_close(run_with_one_offset(value, axis, mode), expected)


@pytest.mark.parametrize(
    ("offset", "mask", "attributes", "message"),
    [
        ((1, 18, 4, 4), None, {}, "offsets must have the shape 1x18x3x3"),
        ((1, 18, 3, 3), (1, 18, 3, 3), {}, "mask must have the shape 1x9x3x3"),
        ((1, 18, 3, 3), None, {"offset_group": 0}, "0 offset groups"),
        ((1, 54, 3, 3), None, {"offset_group": 3}, "3 offset groups"),
    ],
)
def test_offsets_and_masks_that_do_not_fit_are_named(offset, mask, attributes, message, mode):
    inputs = [random(1, 4, 5, 5), random(2, 4, 3, 3), random(*offset), None, mask and random(*mask)]
    with pytest.raises(karat.KaratError, match=message):
        run_node("DeformConv", inputs, mode=mode, **attributes)
