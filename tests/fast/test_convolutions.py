"""Which way a convolution is run. The random graphs hold each way to `exact` at many sizes."""

import numpy as np
import pytest
from plans import all_steps, kernels

import karat
from support import assert_same_bits, available_isas, make_model, node, random, run


def conv(x, y, weights, side, stride=1, **attributes):
    pads = [(side - 1) // 2] * 4
    return node("Conv", [x, weights], y, strides=[stride] * 2, pads=pads, **attributes)


@pytest.mark.parametrize(
    ("channels", "size", "side", "stride", "kernel"),
    [
        (64, 32, 3, 1, "winograd 4x4"),
        (256, 6, 3, 1, "winograd 2x2"),
        (64, 64, 3, 2, "winograd 4x4"),
        (64, 33, 2, 1, "winograd 4x4"),
        (3, 64, 6, 2, "winograd 4x4"),
        (64, 32, 3, 3, "direct"),
        (64, 2, 3, 1, "direct"),
    ],
)
def test_winograd_is_chosen_where_it_saves_work(channels, size, side, stride, kernel):
    feeds = {"x": random(1, channels, size, size)}
    constants = {"w": random(64, channels, side, side)}
    nodes = [conv("x", "y", "w", side, stride)]
    assert kernels(nodes, feeds, constants, isa="portable")[-1] == kernel


@pytest.mark.parametrize("dilations", [[2, 2], [3, 1], [2, 4]])
def test_a_dilated_kernel_is_a_plain_one_on_parts_of_the_image(dilations, isa):
    nodes = [node("Conv", "x w", "y", dilations=dilations, pads=[2, 3, 0, 4])]
    feeds, constants = {"x": random(2, 32, 45, 47)}, {"w": random(48, 32, 3, 3)}
    assert kernels(nodes, feeds, constants, isa=isa)[-1].startswith("winograd")


@pytest.mark.parametrize("first_weight", [0.5, np.inf])
@pytest.mark.parametrize("dilation", [9, 30])
def test_skipping_the_padding_changes_no_bit(dilation, first_weight, isa):
    feeds, constants = {"x": random(1, 70, 19, 23)}, {"w": random(80, 70, 3, 3)}
    constants["w"][0, 0, 0, 0] = first_weight
    edges = {"edges": np.int64([0, 0, dilation, dilation] * 2)}
    alone = [node("Conv", "x w", "y", dilations=[dilation] * 2, pads=[dilation] * 4)]
    padded = [node("Pad", "x edges", "p"), node("Conv", "p w", "y", dilations=[dilation] * 2)]
    results = [
        run(make_model(nodes, feeds, "y", constants | edges), feeds, isa=isa, threads=threads)
        for nodes, threads in [(alone, 1), (alone, 3), (padded, 1)]
    ]
    assert_same_bits(results[0], results[2])
    assert_same_bits(results[1], results[2])


def integer_convolution(x, w, zero_point, stride):
    windows = np.pad(x.astype(np.int64) - zero_point, [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(windows, (3, 3), (2, 3))
    return np.einsum("ncyxij,ocij->noyx", windows[:, :, ::stride, ::stride], w).astype(np.int32)


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize(
    ("channels", "weight", "weight_zero", "tile"),
    [
        (64, None, 128, "4x4"),
        (114, 0, 128, "4x4"),  # the largest sum that 4 x 4 tiles can hold
        (116, 0, 128, "2x2"),
        (64, 255, 0, "2x2"),  # a transformed weight would pass 16 bits
    ],
)
def test_integer_winograd_gives_the_true_sums(channels, weight, weight_zero, tile, stride, isa):
    x = np.where(random(1, channels, 24 * stride, 24 * stride) > 0, 255, 0).astype(np.uint8)
    x[..., :12] = 255
    w = random(64, channels, 3, 3, dtype=np.uint8)
    w[:] = w if weight is None else weight
    only = node("ConvInteger", "x w xz wz", "y", pads=[1] * 4, strides=[stride] * 2)
    constants = {"w": w, "xz": np.uint8(0), "wz": np.uint8(weight_zero)}
    session = karat.InferenceSession(make_model([only], {"x": x}, constants=constants), isa=isa)

    expected = integer_convolution(x, w.astype(np.int64) - weight_zero, 0, stride)
    assert_same_bits(session.run(None, {"x": x}), [expected])
    if isa == "portable":
        used = {step.kernel for step in session.profile({"x": x})}
        assert f"winograd {tile if stride == 1 else '4x4'} int8" in used


def inverted_residual():
    nodes = [
        conv("x", "a", "expand", 1),
        conv("a", "b", "mix", 3, group=96),
        conv("b", "y", "project", 1),
    ]
    constants = {
        "expand": random(96, 24, 1, 1),
        "mix": random(96, 1, 3, 3),
        "project": random(24, 96, 1, 1),
    }
    return nodes, {"x": random(2, 24, 57, 55)}, constants


@pytest.fixture
def vector_isa():
    if available_isas() == ("portable",):
        pytest.skip("products that go to OpenBLAS do not run in bands")
    return available_isas()[-1]


def test_a_depthwise_block_runs_in_bands(vector_isa):
    assert kernels(*inverted_residual(), isa=vector_isa) == ["direct + depthwise + direct"]


def test_a_value_that_is_returned_ends_a_chain(vector_isa):
    used = kernels(*inverted_residual(), "a y", isa=vector_isa)
    assert used == ["direct", "depthwise + direct"]


def test_bands_change_no_bit(vector_isa):
    nodes, feeds, constants = inverted_residual()
    model = make_model(nodes, feeds, constants=constants)
    apart = run(model, feeds, ["y", "a", "b"], isa=vector_isa)[:1]
    for threads in 1, 3:
        assert_same_bits(run(model, feeds, threads=threads, isa=vector_isa), apart)


def test_a_wide_max_pool_goes_along_one_axis_at_a_time(isa):
    pool = node("MaxPool", "x", "y", kernel_shape=[9, 13], pads=[4, 6, 3, 2])
    steps = all_steps([pool], {"x": random(2, 19, 14, 17)}, isa=isa, share=0)
    assert [step.kernel for step in steps].count("pool") == 2
