"""ONNX Runtime's Attention and MultiHeadAttention, against NumPy and against ONNX Runtime."""

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto

from karat import InvalidModelError, UnsupportedError
from support import assert_near_peak, node_model, random, run, run_node
from support.microsoft import Draws, check_against_peer

BATCH, HEADS, TOKENS, SIZE, PAST = 2, 3, 5, 4, 2
WIDTH = HEADS * SIZE


def split(x):
    return np.float64(x).reshape(BATCH, x.shape[1], HEADS, -1).swapaxes(1, 2)


def attend(q, k, v, added=0.0, scale=SIZE**-0.5):
    weights = np.exp(scale * q @ k.swapaxes(2, 3) + added)
    y = weights / weights.sum(-1, keepdims=True) @ v
    return y.swapaxes(1, 2).reshape(BATCH, q.shape[2], -1)


def check(op, inputs, expected, mode, peer=True, **attributes):
    """These operators have no specification but ONNX Runtime, so it must agree with NumPy too."""
    arguments = {"outputs": len(expected), "domain": "com.microsoft", "num_heads": HEADS}
    model, feeds = node_model(op, inputs, **arguments, **attributes)
    for output in model.graph.output:
        output.type.tensor_type.elem_type = TensorProto.FLOAT
    assert_near_peak(run(model, feeds, mode=mode, threads=2), expected, 1e-5)
    if peer:
        session = onnxruntime.InferenceSession(model.SerializeToString())
        assert_near_peak(session.run(None, feeds), expected, 1e-5)


def padding(form, keys):
    """A mask, and what it adds to the scores."""
    key, ends, starts = np.arange(keys), np.int32([keys - 1, 3]), np.int32([0, 1])
    by_key = key < ends[:, None]
    by_query = (random(BATCH, TOKENS, keys) > 0) | (key == 0)
    mask, kept = {
        "none": (None, np.ones((BATCH, 1, keys))),
        "ends": (ends, by_key[:, None]),
        "both ends": (np.concatenate([ends, starts]), (by_key & (key >= starts[:, None]))[:, None]),
        "by key": (np.int32(by_key), by_key[:, None]),
        "by query": (np.int32(by_query), by_query),
    }[form]
    return mask, np.where(kept[:, None], 0, -3.0)


def causal(keys):
    return np.triu(np.full((TOKENS, keys), -np.inf), keys - TOKENS + 1)


X, WEIGHTS, BIAS = random(BATCH, TOKENS, 7), random(7, 3 * WIDTH) / 3, random(3 * WIDTH)


@pytest.mark.parametrize("form", ["none", "ends", "both ends", "by key", "by query"])
def test_attention_projects_and_masks(form, mode):
    q, k, v = map(split, np.split(np.float64(X) @ WEIGHTS + BIAS, 3, axis=2))
    mask, added = padding(form, TOKENS)
    score_bias = random(1, HEADS, TOKENS, TOKENS)
    inputs = [X, WEIGHTS, BIAS, mask, None, score_bias]
    expected = attend(q, k, v, added + score_bias, scale=0.25)
    check("Attention", inputs, [expected], mode, scale=0.25, mask_filter_value=-3.0)


def test_attention_appends_to_its_past_and_looks_only_back(mode):
    q, *new = map(split, np.split(np.float64(X) @ WEIGHTS + BIAS, 3, axis=2))
    past = random(2, BATCH, HEADS, PAST, SIZE)
    present = np.concatenate([past, new], axis=3)
    mask, added = padding("by key", PAST + TOKENS)
    expected = [attend(q, *present, added + causal(PAST + TOKENS)), present]
    inputs = [X, WEIGHTS, BIAS, mask, past]
    check("Attention", inputs, expected, mode, unidirectional=1, mask_filter_value=-3.0)


def test_attention_values_may_have_their_own_width(mode):
    q, k, v = map(split, np.split(np.float64(X) @ WEIGHTS + BIAS, [6, 12], axis=2))
    expected = attend(q, k, v, scale=2**-0.5)
    check("Attention", [X, WEIGHTS, BIAS], [expected], mode, qkv_hidden_sizes=[6, 6, 24])


Q, K, V = (random(BATCH, TOKENS, WIDTH, seed=seed) for seed in range(3))
BIASED = [split(x + bias) for x, bias in zip([Q, K, V], np.split(BIAS, 3), strict=True)]


@pytest.mark.parametrize("form", ["none", "ends", "by key", "by query"])
def test_multi_head_attention_with_a_past(form, mode):
    past = random(2, BATCH, HEADS, PAST, SIZE)
    present = np.concatenate([past, BIASED[1:]], axis=3)
    mask, added = padding(form, PAST + TOKENS)
    score_bias = random(BATCH, 1, TOKENS, PAST + TOKENS)
    expected = [attend(BIASED[0], *present, added + score_bias + causal(PAST + TOKENS)), *present]
    inputs = [Q, K, V, BIAS, mask, score_bias, *past]
    check("MultiHeadAttention", inputs, expected, mode, unidirectional=1, mask_filter_value=-3.0)


def test_keys_already_split_into_heads_get_no_bias(mode):
    k, v = random(2, BATCH, HEADS, 9, SIZE)
    check("MultiHeadAttention", [Q, k, v, BIAS], [attend(BIASED[0], k, v)], mode)


def test_multi_head_attention_can_return_its_scores(mode):
    q, k, v = BIASED
    mask, added = padding("by key", TOKENS)
    expected = [attend(q, k, v, added), k, v, q @ k.swapaxes(2, 3) / 2 + added]
    check("MultiHeadAttention", [Q, K, V, BIAS, mask], expected, mode, mask_filter_value=-3.0)


def test_with_more_keys_than_queries_the_last_query_sees_them_all(mode):
    k, v = random(2, BATCH, TOKENS + 3, WIDTH)
    hidden = np.triu(np.full((TOKENS, TOKENS + 3), -np.inf), 1)
    hidden[-1] = 0
    expected = attend(split(Q), split(k), split(v), hidden)
    check("MultiHeadAttention", [Q, k, v], [expected], mode, unidirectional=1)


def draw_masks(draw, batch, heads, queries, keys):
    """A mask that keeps the first key, and an attention bias."""
    by_query = draw.integers(0, 1, batch, queries, keys) | (np.arange(keys) == 0)
    mask = draw.choice(None, draw.integers(1, keys, batch), by_query[:, 0].copy(), by_query)
    bias = draw.floats(draw.choice(1, batch), draw.choice(1, heads), queries, keys)
    return mask, draw.maybe(bias)


@pytest.mark.parametrize("seed", range(40))
def test_multi_head_attention_agrees_with_onnx_runtime(seed):
    draw = Draws(seed)
    batch, heads, size = draw.integer(1, 3), draw.integer(1, 3), draw.integer(1, 9)
    queries, keys, earlier = draw.integer(1, 5), draw.integer(1, 7), draw.choice(0, 0, 3)
    k, v = draw.floats(2, batch, keys, heads * size)
    inputs = [draw.floats(batch, queries, heads * size), k, v]
    inputs += [draw.maybe(draw.floats(3 * heads * size))]
    inputs += draw_masks(draw, batch, heads, queries, earlier + keys)
    if earlier:
        inputs += list(draw.floats(2, batch, heads, earlier, size))
    attributes = {"unidirectional": seed % 2, "mask_filter_value": draw.maybe(-3.0)}
    outputs = 3 if earlier else draw.choice(1, 3)
    check_against_peer("MultiHeadAttention", inputs, num_heads=heads, outputs=outputs, **attributes)


@pytest.mark.parametrize("seed", range(24))
def test_attention_agrees_with_onnx_runtime(seed):
    draw = Draws(seed)
    batch, heads, size = draw.integer(1, 3), draw.integer(1, 3), draw.integer(1, 9)
    tokens, earlier = draw.integer(1, 5), draw.choice(0, 3)
    mask, bias = draw_masks(draw, batch, heads, tokens, earlier + tokens)
    inputs = [draw.floats(batch, tokens, 7), draw.floats(7, 3 * heads * size) / 3]
    inputs += [draw.floats(3 * heads * size), mask]
    inputs += [draw.floats(2, batch, heads, earlier, size)] if earlier else [None, bias]
    attributes = {"unidirectional": seed % 2, "mask_filter_value": draw.maybe(-3.0)}
    check_against_peer(
        "Attention", inputs, num_heads=heads, outputs=1 + (earlier > 0), **attributes
    )


def test_interleaved_inputs_mean_the_same(mode):
    """ONNX Runtime runs these forms only on a GPU."""
    packed = np.stack([x.reshape(BATCH, TOKENS, HEADS, SIZE) for x in (Q, K, V)], axis=3)
    for inputs in [packed, None, None, BIAS], [Q, packed[:, :, :, 1:], None, BIAS]:
        check("MultiHeadAttention", inputs, [attend(*BIASED)], mode, peer=False)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("Attention", [X, WEIGHTS], {"num_heads": 0}, "into 0 heads"),
        ("Attention", [X, WEIGHTS], {"qkv_hidden_sizes": [6, 6, 6]}, "36 columns"),
        ("Attention", [X, WEIGHTS], {"qkv_hidden_sizes": [6, 12, 18]}, "heads of size 2"),
        ("Attention", [X, WEIGHTS, BIAS[1:]], {}, "bias must have the shape 36"),
        ("Attention", [X, WEIGHTS, BIAS, np.int32([1, 1, 1])], {}, "mask of shape 3"),
        ("Attention", [X, WEIGHTS, BIAS, None, random(2, 2, 3, 1, 5)], {}, "past must have"),
        ("MultiHeadAttention", [Q], {}, "key is left out"),
        ("MultiHeadAttention", [Q, K, V[:, 1:]], {}, "differ"),
        ("MultiHeadAttention", [Q, K, V, None, None, random(2, 3, 5, 4)], {}, "attention bias"),
        ("MultiHeadAttention", [Q, K, V, None, None, None, random(2, 3, 1, 4)], {}, "only one of"),
    ],
)
def test_a_bad_node_is_refused_with_the_reason(op, inputs, attributes, message):
    with pytest.raises(InvalidModelError, match=message):
        run_node(op, inputs, domain="com.microsoft", **{"num_heads": HEADS} | attributes)


def test_rotary_positions_inside_attention_are_refused_by_name():
    with pytest.raises(UnsupportedError, match="do_rotary"):
        run_node("Attention", [X, WEIGHTS], domain="com.microsoft", num_heads=HEADS, do_rotary=1)
