"""GridSample beyond the input: padding with NumPy first must give the same as each padding_mode."""

import numpy as np
import pytest

import karat
from support import assert_close, random, run_node


def grid_at(points, sizes, align_corners):
    """The grid that reads these pixel coordinates."""
    sizes = np.array(sizes)
    grid = 2 * points / (sizes - 1) - 1 if align_corners else (2 * points + 1) / sizes - 1
    return grid[..., ::-1]


@pytest.mark.parametrize("align_corners", [0, 1])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("name", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("sizes", [(4,), (3, 5), (2, 3, 4)])
def test_a_padding_mode_equals_a_padded_input(sizes, name, padding, align_corners):
    rank, margin = len(sizes), 12
    x = random(2, 2, *sizes, dtype=np.float64)
    points = (4 * random(2, *[6] * rank, rank, dtype=np.float64)).clip(-9, 9)
    mirror = "reflect" if align_corners else "symmetric"
    numpy_mode = {"zeros": "constant", "border": "edge", "reflection": mirror}[padding]
    padded = np.pad(x, [(0, 0)] * 2 + [(margin, margin)] * rank, numpy_mode)

    expected = run_node(
        "GridSample", [padded, grid_at(points + margin, padded.shape[2:], 0)], mode_=name
    )
    y = run_node(
        "GridSample",
        [x, grid_at(points, sizes, align_corners)],
        mode_=name,
        padding_mode=padding,
        align_corners=align_corners,
    )
    assert_close(y, expected, atol=1e-12)


@pytest.mark.parametrize("name", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize(
    ("padding", "expected"), [("zeros", [0, 0, 0, np.nan]), ("border", [3, 1, 3, np.nan])]
)
def test_wild_points_read_the_padding_and_nan_stays_nan(padding, expected, name, mode):
    grid = np.float32([np.inf, -np.inf, 3e38, np.nan]).reshape(1, 4, 1)
    y = run_node(
        "GridSample", [np.float32([[[1, 2, 3]]]), grid], mode_=name, padding_mode=padding, mode=mode
    )
    assert_close(y, np.array([[expected]]))


def test_a_grid_of_the_wrong_shape_is_named(mode):
    with pytest.raises(karat.KaratError, match="points of 2 coordinates"):
        run_node("GridSample", [random(1, 1, 3, 3), random(1, 2, 2, 3)], mode=mode)
