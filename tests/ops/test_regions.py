"""NonMaxSuppression, RoiAlign and MaxRoiPool."""

import numpy as np
import pytest

import karat
from support import assert_close, random, run_node


def overlaps(corners):
    low, high = corners[:, :2], corners[:, 2:]
    sides = np.minimum(high, high[:, None]) - np.maximum(low, low[:, None])
    shared, areas = sides.clip(0).prod(-1), (high - low).prod(-1)
    return shared / (areas + areas[:, None] - shared)


@pytest.mark.parametrize("centered", [0, 1])
@pytest.mark.parametrize("most", [3, 2**63 - 1])
@pytest.mark.parametrize("count", [60, 600])  # many go through an index
def test_suppression_is_greedy_with_ties_to_the_earlier_box(centered, most, mode, count):
    generator = np.random.default_rng(0)
    centres, sizes = generator.integers(1, 12, (2, 2, count, 2)).astype(np.float32)
    centres *= count // 60
    corners = np.concatenate([centres - sizes / 2, centres + sizes / 2], -1)
    scores = generator.integers(0, 8, (2, 3, count)).astype(np.float32)

    expected = []
    for image, label in np.ndindex(2, 3):
        alive, kept = scores[image, label] > 2, []
        apart = overlaps(corners[image]) <= 0.25
        for box in np.argsort(-scores[image, label], kind="stable"):
            if alive[box]:
                kept.append([image, label, box])
                alive &= apart[box]
        expected += kept[:most]

    boxes = np.concatenate([centres, sizes], -1) if centered else corners[..., [2, 1, 0, 3]]
    inputs = [boxes, scores, np.array([most]), np.float32([0.25]), np.float32([2])]
    y = run_node("NonMaxSuppression", inputs, center_point_box=centered, mode=mode)
    assert_close(y, np.array(expected))


def bin_weights(start, length, bins, ratio, size):
    """The (bins, size) matrix that averages the samples of each bin along one axis."""
    count = ratio or int(np.ceil(length / bins))
    at = start + (np.arange(bins * count) + 0.5) * length / (bins * count)
    tents = (1 - abs(at.clip(0, size - 1)[:, None] - np.arange(size))).clip(0)
    return (tents * ((at >= -1) & (at <= size))[:, None]).reshape(bins, count, size).mean(1)


@pytest.mark.parametrize("opset", [10, 16])
@pytest.mark.parametrize("ratio", [0, 2])
def test_roi_align_averages_bilinear_samples(opset, ratio, mode):
    x, generator = random(2, 3, 9, 11), np.random.default_rng(1)
    rois = np.sort(generator.uniform(-30, 50, (40, 2, 2)), 1).reshape(-1, 4).astype(np.float32)
    images = generator.integers(0, 2, len(rois))

    expected = []
    for roi, image in zip(rois.astype(np.float64) / 2, images, strict=True):
        start, length = roi[:2] - 0.5 * (opset == 16), (roi[2:] - roi[:2]).clip(opset == 10)
        down = bin_weights(start[1], length[1], 2, ratio, 9)
        expected.append(down @ x[image] @ bin_weights(start[0], length[0], 3, ratio, 11).T)
    attributes = {"output_height": 2, "output_width": 3, "spatial_scale": 0.5, "opset": opset}
    y = run_node("RoiAlign", [x, rois, images], sampling_ratio=ratio, mode=mode, **attributes)
    assert_close(y, np.array(expected))


def test_a_vast_region_costs_no_more_than_the_map(mode):
    inputs = [
        np.ones((1, 1, 4, 4), np.float32),
        np.float32([[-1e9, -1e9, 1e9, 1e9]]),
        np.array([0]),
    ]
    y = run_node("RoiAlign", inputs, mode=mode)
    assert_close(y, np.full((1, 1, 1, 1), (6 / 2e9) ** 2), atol=0)  # samples at -1, 0 ... 4


def test_max_roi_pool_snaps_to_pixels(mode):
    x = -np.arange(72, dtype=np.float32).reshape(2, 1, 6, 6)
    rois = np.float32([[0, 0, 0, 10, 10], [1, 1, 3, 6, 8], [0, 8, 0, 20, 0]])
    y = run_node("MaxRoiPool", [x, rois], pooled_shape=[2, 2], spatial_scale=0.5, mode=mode)
    assert_close(
        y, -np.float32([[0, 3, 18, 21], [49, 50, 55, 56], [4, 0, 4, 0]]).reshape(3, 1, 2, 2)
    )


MAP, ROI = random(1, 1, 4, 4), np.float32([[0, 0, 2, 2]])


@pytest.mark.parametrize(
    ("op_type", "inputs", "attributes", "message"),
    [
        ("RoiAlign", [MAP, ROI, np.array([1])], {}, "image 1 of a batch of 1"),
        ("RoiAlign", [MAP, ROI * np.nan, np.array([0])], {}, "coordinate -?nan"),
        ("RoiAlign", [MAP, ROI, np.array([0])], {"output_height": 0}, "positive"),
        ("RoiAlign", [MAP, ROI, np.array([0])], {"sampling_ratio": 2**40}, "sampling_ratio"),
        ("MaxRoiPool", [MAP, np.float32([[-1, 0, 0, 1, 1]])], {"pooled_shape": [1, 1]}, "image -1"),
        ("MaxRoiPool", [MAP, ROI], {"pooled_shape": [1, 1]}, "the regions"),
        ("NonMaxSuppression", [ROI[None], random(1, 1, 2)], {}, "the boxes"),
        ("NonMaxSuppression", [ROI[None], random(1, 1, 1), None, np.float32([2])], {}, "iou"),
    ],
)
def test_bad_arguments_are_named(op_type, inputs, attributes, message, mode):
    with pytest.raises(karat.KaratError, match=message):
        run_node(op_type, inputs, mode=mode, **attributes)
