"""ONNX Runtime's RotaryEmbedding and MRotaryEmbedding."""

import numpy as np
import pytest

from karat import BadInputError, InvalidModelError
from support import assert_near_peak, random, run_node
from support.microsoft import Draws, check_against_peer


def draw_case(draw, dtype=np.float32):
    """The input, the tables, (batch, tokens) and the attributes."""
    batch, heads, tokens = draw.integer(1, 3), draw.integer(1, 3), draw.integer(1, 6)
    size = 2 * draw.integer(3, 20)
    turned = draw.maybe(2 * draw.integer(3, size // 2))
    shape = draw.choice((batch, tokens, heads * size), (batch, heads, tokens, size))
    angles = draw.floats(16, draw.choice(turned or size, turned or size, size) // 2)
    attributes = {
        "interleaved": draw.integer(0, 1),
        "rotary_embedding_dim": turned,
        "num_heads": heads if turned else draw.choice(None, 0, heads),
        "scale": draw.maybe(0.5),
        "is_packed_batching": draw.maybe(1, 0.2),
        "constants": draw.choice((), (2, 3)),
    }
    tables = [np.cos(angles).astype(dtype), np.sin(angles).astype(dtype)]
    return draw.floats(*shape, dtype=dtype), tables, (batch, tokens), attributes


@pytest.mark.parametrize("seed", range(30))
def test_rotary_embedding_agrees_with_onnx_runtime(seed):
    draw = Draws(seed)
    x, tables, by_token, attributes = draw_case(draw, np.float32 if seed % 5 else np.float16)
    positions = draw.integers(0, 9, *draw.choice(by_token, by_token, (1,), ()), dtype=np.int64)
    share = 1e-6 if seed % 5 else 2e-3
    check_against_peer("RotaryEmbedding", [x, positions, *tables], share, **attributes)


@pytest.mark.parametrize("seed", range(16))
def test_three_positions_share_the_pairs(seed):
    draw = Draws(seed)
    x, tables, by_token, attributes = draw_case(draw)
    if x.ndim == 3 and not attributes["num_heads"]:
        attributes["num_heads"] = x.shape[2] // (2 * tables[0].shape[1])
    pairs = (attributes["rotary_embedding_dim"] or 2 * tables[0].shape[1]) // 2
    tables = [table[:, :pairs].copy() for table in tables]
    first, second = sorted(draw.integers(0, pairs, 2).tolist())
    attributes |= {
        "mrope_section": [first, second - first, pairs - second],
        "mrope_layout": seed % 2,
    }
    positions = draw.integers(0, 15, 3, *by_token, dtype=np.int64)
    check_against_peer("MRotaryEmbedding", [x, positions, *tables], 1e-6, **attributes)


X, ANGLES = random(1, 3, 8), random(5, 2)


def turn(positions, x=X, op="RotaryEmbedding", **attributes):
    inputs = [x, np.int64(positions), np.cos(ANGLES), np.sin(ANGLES)]
    return run_node(op, inputs, domain="com.microsoft", **attributes)


def test_each_pair_is_multiplied_as_a_complex_number(mode):
    pairs = np.float64(X).view(np.complex128).reshape(3, 2, 2)
    expected = pairs * np.exp(1j * np.float64(ANGLES[2:, None]))
    assert_near_peak(
        turn([2], interleaved=1, mode=mode), expected.view(float).reshape(X.shape), 1e-6
    )


@pytest.mark.parametrize(
    ("positions", "arguments", "error", "message"),
    [
        ([3], {}, BadInputError, "position 5 is outside"),
        ([[0, -1, 1]], {}, BadInputError, "position -1 is outside"),
        ([[0, 1]], {}, InvalidModelError, "position_ids must have the shape 1x3"),
        ([0], {"x": random(1, 3, 6)}, InvalidModelError, "6 features do not divide"),
        ([0], {"num_heads": 1}, InvalidModelError, "cos_cache must have the shape 5x4"),
        ([0], {"op": "MRotaryEmbedding", "mrope_section": [1, 1, 1]}, InvalidModelError, "add up"),
    ],
)
def test_a_bad_node_or_position_is_refused(positions, arguments, error, message, mode):
    with pytest.raises(error, match=message):
        turn(positions, mode=mode, **arguments)
