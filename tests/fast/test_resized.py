"""A 1 x 1 Conv runs before the Resize that feeds it, where that gives the same result."""

import numpy as np
import pytest
from plans import all_steps

from support import node, random

CHANNELS, SIDE = 64, 6
FEEDS = {"x": random(2, CHANNELS, SIDE, SIDE), "skip": random(2, 8, 2 * SIDE, 2 * SIDE, seed=1)}
CONSTANTS = {
    "twice": np.float32([1, 1, 2, 2]),
    "sizes": np.int64([2, CHANNELS, 2 * SIDE, 2 * SIDE]),
    "beyond": np.float32([0, 0, -0.5, 0, 1, 1, 1.5, 1]),
    "w": random(16, CHANNELS, 1, 1) / 8,
    "joined": random(16, 8 + CHANNELS, 1, 1) / 8,
    "square": random(16, CHANNELS, 3, 3) / 24,
    "b": random(16),
}
SMALL_FLOPS = 2 * FEEDS["x"].size * 16
ENLARGE = node("Resize", ["x", "", "twice"], "large")


def flops(nodes, **settings):
    return sum(step.flops for step in all_steps(nodes, FEEDS, CONSTANTS, **settings))


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("target", [["twice"], ["", "sizes"]])
def test_the_conv_sees_the_small_image(mode, target, isa):
    nodes = [node("Resize", ["x", "", *target], "large", mode=mode), node("Conv", "large w b", "y")]
    assert flops(nodes, isa=isa) == SMALL_FLOPS


@pytest.mark.parametrize("parts", ["large skip", "skip large"])
def test_each_part_of_a_concat_has_a_conv_of_its_own(parts, isa):
    nodes = [
        ENLARGE,
        node("Concat", parts, "both", axis=1),
        node("Conv", "both joined b", "p"),
        node("Sigmoid", "p", "gate"),
        node("Mul", "p gate", "y"),
    ]
    assert flops(nodes, isa=isa) == SMALL_FLOPS + 2 * FEEDS["skip"].size * 16


def test_the_large_image_is_still_there_for_others():
    assert flops([ENLARGE, node("Conv", "large w b", "y")], outputs="y large") == SMALL_FLOPS


@pytest.mark.parametrize(
    ("weights", "attributes"),
    [("square", {"pads": [1] * 4}), ("w", {"pads": [1] * 4}), ("w", {"strides": [1, 2]})],
)
def test_a_conv_that_moves_or_mixes_pixels_stays_behind(weights, attributes):
    assert flops([ENLARGE, node("Conv", ["large", weights, "b"], "y", **attributes)]) > SMALL_FLOPS


def test_a_resize_that_fills_in_a_constant_stays_in_front():
    crop = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 3.0}
    nodes = [node("Resize", "x beyond twice", "large", **crop), node("Conv", "large w b", "y")]
    assert flops(nodes) > SMALL_FLOPS
