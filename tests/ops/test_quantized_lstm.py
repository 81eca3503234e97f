"""DynamicQuantizeLSTM, against ONNX Runtime and against the LSTM that it stands for."""

import numpy as np
import pytest

from karat import BadInputError, InvalidModelError
from support import assert_close, assert_near_peak, assert_same_bits, run_node
from support.microsoft import Draws, check_against_peer

OP = "DynamicQuantizeLSTM"
WEIGHTS = (1, 2, 3, 8, 9, 10, 11)


def draw_matrix(draw, directions, depth, columns):
    """Weights, scales and zero points. Signed weights keep to 7 bits, since with more of them ONNX
    Runtime's sums saturate on some CPUs."""
    shape = draw.choice((directions,), (directions, columns))
    scales = draw.scales(*shape, typical=0.01 / np.sqrt(depth))
    if draw.maybe(True):
        zero_point = draw.integer(-9, 9) if len(shape) == 1 else 0
        weights = draw.integers(-64, 63, directions, depth, columns, dtype=np.int8)
        return weights, 2 * scales, np.full(shape, zero_point, np.int8)
    weights = draw.integers(0, 255, directions, depth, columns, dtype=np.uint8)
    return weights, scales, np.full(shape, draw.integer(110, 140), np.uint8)


def draw_case(draw, steps, batch, features, size):
    direction = draw.choice("forward", "reverse", "bidirectional")
    directions = 2 if direction == "bidirectional" else 1
    w, *w_parameters = draw_matrix(draw, directions, features, 4 * size)
    r, *r_parameters = draw_matrix(draw, directions, size, 4 * size)
    while r.dtype != w.dtype:
        r, *r_parameters = draw_matrix(draw, directions, size, 4 * size)
    inputs = [
        draw.floats(steps, batch, features),
        w,
        r,
        draw.maybe(draw.floats(directions, 8 * size) / 2, 0.8),
        draw.maybe(draw.integers(1, steps, batch)),
        draw.maybe(draw.floats(directions, batch, size) / 2),
        draw.maybe(draw.floats(directions, batch, size)),
        draw.maybe(draw.floats(directions, 3 * size), 0.2),
        *w_parameters,
        *r_parameters,
    ]
    attributes = {
        "hidden_size": size,
        "direction": direction,
        "clip": draw.maybe(1.5, 0.2),
        "input_forget": draw.maybe(1, 0.2),
        "activations": draw.maybe(["Sigmoid", "Relu", "Tanh"] * directions, 0.2),
        "outputs": 3,
    }
    return inputs, attributes


@pytest.mark.parametrize("seed", range(40))
def test_it_agrees_with_onnx_runtime(seed):
    draw = Draws(seed)
    sizes = draw.integer(1, 5), draw.integer(1, 3), draw.integer(1, 20), draw.integer(1, 9)
    inputs, attributes = draw_case(draw, *sizes)
    constants = WEIGHTS if seed % 4 else ()
    unwanted = draw.choice((), (), (0,), (1, 2))
    check_against_peer(OP, inputs, constants=constants, unwanted=unwanted, **attributes)


@pytest.mark.parametrize("seed", range(4))
def test_it_is_near_the_lstm_of_its_dequantised_weights(seed, mode):
    inputs, attributes = draw_case(Draws(seed), 9, 3, 40, 35)
    plain = inputs[:8]
    for matrix, scales, zero_points in (1, *inputs[8:10]), (2, *inputs[10:]):
        by_column = (len(scales), 1, -1)
        centred = np.float32(inputs[matrix]) - zero_points.reshape(by_column)
        plain[matrix] = (centred * scales.reshape(by_column)).swapaxes(1, 2).copy()
    ours = run_node(OP, inputs, domain="com.microsoft", mode=mode, **attributes)
    assert_near_peak(ours, run_node("LSTM", plain, **attributes), 0.03)


def plain_case(draw, *sizes):
    """One that the fast path takes."""
    inputs, attributes = draw_case(draw, *sizes)
    inputs[7] = None
    plain = {"clip": None, "input_forget": None, "constants": WEIGHTS}
    return inputs, attributes | plain | {"domain": "com.microsoft"}


@pytest.mark.parametrize("seed", range(12))
def test_the_fast_path_agrees_with_the_reference(seed, isa):
    """In a longer walk a state would be rounded the other way sooner or later."""
    draw = Draws(seed)
    batch, size = draw.choice((1, 70), (2, 133), (50, 3), (3, 17))
    inputs, attributes = plain_case(draw, draw.integer(1, 3), batch, draw.choice(2, 7, 1100), size)
    if seed % 2:  # the full range, and lengths of 0
        for matrix in 1, 2:
            inputs[matrix] = draw.integers(-128, 127, *inputs[matrix].shape, dtype=inputs[1].dtype)
        inputs[4] = draw.integers(0, len(inputs[0]), batch)
    ours = run_node(OP, inputs, mode="fast", isa=isa, **attributes)
    assert_near_peak(ours, run_node(OP, inputs, **attributes), 1e-5)
    assert_same_bits(run_node(OP, inputs, mode="fast", isa=isa, threads=2, **attributes), ours)


def test_a_nan_reaches_only_the_later_steps_of_its_sequence(mode):
    inputs, attributes = plain_case(Draws(1), 3, 2, 5, 4)
    inputs[0][1, 0, 2], inputs[4] = np.nan, None
    y = run_node(OP, inputs, mode=mode, **attributes)[0][:, 0]
    steps = slice(0, 2) if attributes["direction"] == "reverse" else slice(1, 3)
    expected = np.zeros(y.shape, bool)
    expected[steps, 0] = True
    assert_close(np.isnan(y), expected)


@pytest.mark.parametrize(
    ("index", "value", "error", "message"),
    [
        (1, np.zeros((1, 8, 3), np.int8), InvalidModelError, "W must have the shape"),
        (4, np.int32([3]), BadInputError, "sequence_lens holds 3"),
        (8, np.ones(3, np.float32), InvalidModelError, "W_scale must have the shape"),
        (11, None, InvalidModelError, "R_zero_point is left out"),
    ],
)
def test_a_bad_node_is_refused_with_the_reason(index, value, error, message, mode):
    inputs, attributes = draw_case(Draws(0), 2, 1, 3, 2)
    inputs[index] = value
    with pytest.raises(error, match=message):
        run_node(OP, inputs, domain="com.microsoft", mode=mode, **attributes)
