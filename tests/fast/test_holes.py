"""An output does not depend on a pixel that it never reads, however that pixel marks a hole."""

import numpy as np
import pytest

import karat
from support import assert_near_peak, make_model, node, random, run

LOWEST = np.finfo(np.float32).min
LAYERS = {
    "3x3": (node("Conv", "x w", "y", pads=[1] * 4), (32, 32, 3, 3)),
    "stride 2": (node("Conv", "x w", "y", strides=[2, 2]), (64, 64, 3, 3)),
    "stem": (node("Conv", "x w", "y", strides=[2, 2], pads=[2] * 4), (64, 3, 6, 6)),
    "transposed": (node("ConvTranspose", "x w", "y", strides=[2, 2], pads=[1] * 4), (32, 32, 4, 4)),
}


def layer(name):
    only, shape = LAYERS[name]
    x = random(1, shape[1], 48, 48)
    return make_model([only], {"x": x}, constants={"w": random(*shape) / 16}), x


def uses_winograd(session, x):
    return any("winograd" in step.kernel for step in session.profile({"x": x}))


@pytest.mark.parametrize("name", LAYERS)
def test_a_hole_stays_local(name):
    model, x = layer(name)
    session = karat.InferenceSession(model, threads=1, isa="portable")
    assert uses_winograd(session, x)
    (clean,) = run(model, {"x": x}, mode="exact")
    for holes in np.s_[0, 0, 21, 22], np.s_[:, :, :40]:
        marked = x.copy()
        marked[holes] = np.nan
        unread = ~np.isnan(run(model, {"x": marked}, mode="exact")[0])
        for mark in np.nan, np.inf, -9999, 1e9, LOWEST:
            marked[holes] = mark
            assert_near_peak(session.run(None, {"x": marked})[0][unread], clean[unread], 2e-6)
    assert uses_winograd(session, x)


def test_ordinary_images_keep_winograd():
    model, x = layer("3x3")
    session = karat.InferenceSession(model, threads=1, isa="portable")
    pixels = random(*x.shape, dtype=np.uint8).astype(np.float32)
    letterboxed = np.where(np.arange(48) < 15, pixels, 0).astype(np.float32)
    for image in pixels, pixels / 255, letterboxed, np.maximum(x, 0), 1e6 * x, 0 * x, 0 * x + 114:
        assert uses_winograd(session, image)


def test_a_hole_in_an_integer_raster_stays_local():
    nodes = [node("Cast", "raw", "x", to=1), LAYERS["3x3"][0]]
    raw = (10 * random(1, 32, 48, 48)).astype(np.int16)
    model = make_model(nodes, {"raw": raw}, constants={"w": random(32, 32, 3, 3)})
    (clean,) = run(model, {"raw": raw}, mode="exact")
    raw[..., :21, :] = -32768
    assert_near_peak(run(model, {"raw": raw})[0][..., 22:, :], clean[..., 22:, :], 2e-6)


@pytest.mark.parametrize(
    "first",
    [
        [node("Log", "depth", "x")],
        [node("Add", "depth tiny", "sum"), node("Div", "one sum", "x")],
        [node("Equal", "depth zero", "hole"), node("Where", "hole mark depth", "x")],
    ],
)
def test_a_hole_that_the_graph_makes_stays_local(first):
    depth = 1 + np.abs(random(1, 32, 48, 48))
    numbers = {"tiny": 1e-9, "one": 1, "zero": 0, "mark": np.nan}
    constants = {"w": random(32, 32, 3, 3)} | {name: np.float32(n) for name, n in numbers.items()}
    model = make_model([*first, LAYERS["3x3"][0]], {"depth": depth}, constants=constants)
    (clean,) = run(model, {"depth": depth}, mode="exact")
    depth[0, 0, 21, 22] = 0
    assert_near_peak(run(model, {"depth": depth})[0][..., 23:, :], clean[..., 23:, :], 2e-6)


@pytest.mark.parametrize("mode", ["linear", "cubic"])
@pytest.mark.parametrize("mark", [np.nan, np.inf])
def test_resize_reads_no_pixel_of_weight_zero(mode, mark):
    x = random(1, 5, 8, 8)
    x[0, :, 4, 4] = mark
    only = node(
        "Resize", ["x", "", "s"], "y", mode=mode, coordinate_transformation_mode="asymmetric"
    )
    model = make_model([only], {"x": x}, constants={"s": np.float32([1, 1, 2, 2])})
    np.testing.assert_allclose(run(model, {"x": x})[0][..., ::2, ::2], x, rtol=2**-22)
