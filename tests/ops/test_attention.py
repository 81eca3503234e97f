"""Attention and its relatives beyond the backend tests: caches, hidden keys and bad input."""

import numpy as np
import pytest

import karat
from support import assert_close, random, run_node

Q, K, V = (random(2, heads, 5, 4, seed=seed) for seed, heads in enumerate([4, 2, 2]))


def attend(visible):
    keys, values = (t.astype(np.float64).repeat(2, axis=1) for t in (K, V))
    weights = np.exp(Q @ keys.swapaxes(2, 3) / 2) * visible
    return weights / np.maximum(weights.sum(-1, keepdims=True), 1e-300) @ values


CAUSAL = attend(np.tri(5))


@pytest.mark.parametrize("outputs", [1, 3])
def test_a_past_continues_the_sequence(outputs, mode):
    inputs = [Q[:, :, 3:], K[:, :, 3:], V[:, :, 3:], None, K[:, :, :3], V[:, :, :3]]
    y = run_node("Attention", inputs, outputs=outputs, is_causal=1, mode=mode)
    assert_close(y, CAUSAL[:, :, 3:] if outputs == 1 else [CAUSAL[:, :, 3:], K, V])


def test_queries_are_the_last_tokens_of_a_padded_cache_whose_rest_is_never_read(mode):
    keys, values = K.copy(), V.copy()
    keys[0, :, 3:] = values[0, :, 3:] = np.nan
    queries = np.stack([Q[0, :, 1:3], Q[1, :, 3:]])
    inputs = [queries, keys, values, None, None, None, np.array([3, 5])]
    y = run_node("Attention", inputs, is_causal=1, opset=24, mode=mode)
    assert_close(y, np.stack([CAUSAL[0, :, 1:3], CAUSAL[1, :, 3:]]))


@pytest.mark.parametrize("shape", [(5, 5), (2, 1, 1, 5), (4, 5, 5), (2, 1, 5, 1)])
def test_a_boolean_mask_joins_the_causal_one_and_a_blind_query_gives_zeros(shape, mode):
    mask = random(*shape) > 0
    y = run_node("Attention", [Q, K, V, mask], is_causal=1, mode=mode)
    assert_close(y, attend(np.tri(5) * mask))


def test_no_keys_give_zeros(mode):
    assert_close(run_node("Attention", [Q, K[:, :, :0], V[:, :, :0]], mode=mode), np.zeros(Q.shape))


ANGLES = random(6, 2)
PACKED = random(2, 5, 8)


@pytest.mark.parametrize(
    ("op_type", "inputs", "attributes", "message"),
    [
        ("Attention", [Q[:, :3], K, V], {}, "3 query heads cannot share 2"),
        ("Attention", [Q, K[..., :3], V], {}, "heads of size 4"),
        ("Attention", [Q, K, V[:, :, :4]], {}, "keys and the values differ"),
        ("Attention", [PACKED] * 3, {}, "do not divide into 0 heads"),
        ("Attention", [Q, K, V, random(5, 6)], {}, "does not broadcast"),
        ("Attention", [Q, K, V, None, K], {}, "given together"),
        ("Attention", [Q, K, V, None, None, None, np.array([5, 6])], {}, "holds 6"),
        ("RotaryEmbedding", [Q, ANGLES, ANGLES, np.full((2, 5), 6)], {}, "position 6 is outside"),
        ("RotaryEmbedding", [Q, ANGLES, ANGLES], {"rotary_embedding_dim": 6}, "in pairs"),
        ("RotaryEmbedding", [Q, ANGLES, ANGLES], {}, "cos_cache must have the shape 2x5x2"),
        ("LinearAttention", [PACKED] * 3, {"q_num_heads": 2, "kv_num_heads": 2}, "needs a decay"),
        ("CausalConvWithState", [PACKED, random(5, 1, 3), None, PACKED], {}, "shape 2x5x2"),
    ],
)
def test_operands_that_do_not_fit_are_named(op_type, inputs, attributes, message, mode):
    with pytest.raises(karat.KaratError, match=message):
        run_node(op_type, inputs, opset=27, mode=mode, **attributes)


@pytest.mark.parametrize(("left", "right"), [(0, 0), (1, -1), (-1, 2), (2, 1), (2**63 - 1, 0)])
@pytest.mark.parametrize("past", [0, 3])
@pytest.mark.parametrize("causal", [0, 1])
def test_a_sliding_window_moves_with_the_query(left, right, past, causal, mode):
    ahead = np.arange(5) - np.arange(5)[:, None]
    visible = ((left < 0) | (ahead >= -left)) & ((right < 0) | (ahead <= right))
    inputs = [each[:, :, past:] for each in (Q, K, V)]
    inputs += [None, K[:, :, :past], V[:, :, :past]] if past else []
    window = {"left_window_size": left, "right_window_size": right}
    y = run_node("Attention", inputs, is_causal=causal, opset=25, mode=mode, **window)
    assert_close(y, attend(visible & (ahead <= 0) if causal else visible)[:, :, past:])
