"""GroupQueryAttention, against ONNX Runtime on seeded sweeps and against NumPy."""

import numpy as np
import pytest

from karat import BadInputError, InvalidModelError, UnsupportedError
from support import assert_near_peak, assert_same_bits, random, run_node
from support.microsoft import Draws, check_against_peer

OP = "GroupQueryAttention"
INPUTS = ["query", "key", "value", "past_key", "past_value", "seqlens_k", "total", "cos", "sin"]
INPUTS += ["position_ids", "bias", "head_sink", "k_scale", "v_scale", "q_norm", "k_norm"]
INPUTS += ["query_seqlens"]


def in_order(**inputs):
    ordered = [inputs.pop(name, None) for name in INPUTS]
    assert not inputs
    while ordered[-1] is None:
        ordered.pop()
    return ordered


def draw_case(draw, lengths, tokens, past_rows, total=None, dtype=np.float32, new_keys=True):
    """The inputs and attributes for sequences that have `lengths` after the run."""
    batch, total = len(lengths), total or max(lengths)
    key_heads, size = draw.integer(1, 2), draw.choice(16, 32)
    heads = key_heads * draw.integer(1, 3)
    counts = {"query": heads, "key": key_heads, "value": key_heads}
    inputs = {name: draw.floats(batch, tokens, n * size, dtype=dtype) for name, n in counts.items()}
    if not new_keys:
        inputs |= {name: inputs[name][:, :0] for name in ("key", "value")}
    elif draw.maybe(True):
        inputs = {"query": np.concatenate(list(inputs.values()), axis=2)}
    if past_rows is not None:
        pasts = draw.floats(2, batch, key_heads, past_rows, size, dtype=dtype)
        inputs |= {"past_key": pasts[0], "past_value": pasts[1]}
    bias = draw.floats(draw.choice(1, batch), draw.choice(1, heads), tokens, total, dtype=dtype)
    inputs |= {
        "seqlens_k": np.int32(lengths) - 1,
        "total": np.array(total, np.int32),
        "bias": draw.maybe(bias, 0.3),
        "head_sink": draw.maybe(draw.floats(heads, dtype=dtype), 0.3),
    }
    attributes = {
        "num_heads": heads,
        "kv_num_heads": key_heads,
        "scale": draw.maybe(0.3, 0.3),
        "softcap": draw.maybe(1.5, 0.3),
        "smooth_softmax": draw.maybe(1, 0.2),
        "local_window_size": draw.choice(-1, -1, 1, 3),
        "outputs": 3,
    }
    if draw.maybe(True, 0.7):
        angles = draw.floats(total + tokens + 9, draw.choice(8, size // 2))
        inputs |= {"cos": np.cos(angles).astype(dtype), "sin": np.sin(angles).astype(dtype)}
        inputs["position_ids"] = draw.maybe(draw.integers(0, 8, batch, tokens, dtype=np.int64), 0.3)
        attributes |= {"do_rotary": 1, "rotary_interleaved": draw.integer(0, 1)}
    return inputs, attributes


def draw_step(draw, **arguments):
    """A padded prompt, one token for each of several sequences, or a later piece of one text."""
    kind, spare = draw.choice("prompt", "token", "piece"), draw.choice(0, 0, 5)
    if kind == "prompt":
        tokens = draw.integer(1, 7)
        lengths = [tokens, *draw.integers(1, tokens, draw.integer(0, 2))]
        return draw_case(draw, lengths, tokens, draw.choice(None, 0, tokens + 3), **arguments)
    tokens = 1 if kind == "token" else draw.integer(2, 5)
    lengths = draw.integers(tokens + 1, 12, draw.integer(1, 3) if kind == "token" else 1)
    return draw_case(draw, list(lengths), tokens, max(lengths) - tokens + spare, **arguments)


def real_rows(queries, cached):
    """Picks the outputs that are not padding: so many queries and cached rows of each sequence."""

    def pick(outputs):
        y, keys, values, *shown = outputs
        parts = [y[b, :n] for b, n in enumerate(queries)]
        parts += [cache[b, :, :n] for cache in (keys, values) for b, n in enumerate(cached)]
        return parts + [s[b, :, :n, : cached[b]] for s in shown for b, n in enumerate(queries)]

    return pick


@pytest.mark.parametrize("seed", range(60))
def test_prompts_and_later_steps_agree_with_onnx_runtime(seed):
    draw = Draws(seed)
    dtype = np.float16 if seed % 6 == 0 else np.float32
    inputs, attributes = draw_step(draw, dtype=dtype)
    lengths = inputs["seqlens_k"] + 1
    if seed % 5 == 0:
        attributes |= {"causal": 0, "local_window_size": -1}
    if seed % 4 == 0:
        attributes |= {"qk_output": draw.integer(1, 2), "outputs": 4}
    # ONNX Runtime's kernels disagree on what a padding query sees through a window.
    loose = seed % 4 == 0 or attributes["local_window_size"] > 0
    specified = real_rows(lengths, lengths) if loose else None
    share = 4e-3 if dtype == np.float16 else 1e-5
    check_against_peer(OP, in_order(**inputs), share, specified, **attributes)


@pytest.mark.parametrize("seed", range(10))
def test_a_layer_may_borrow_the_cache_of_another(seed):
    draw = Draws(seed)
    tokens = draw.integer(1, 4)
    length = tokens + draw.choice(0, 4)
    inputs, attributes = draw_case(draw, [length], tokens, length + seed % 2, new_keys=False)
    check_against_peer(OP, in_order(**inputs), **attributes)


@pytest.mark.parametrize("seed", range(16))
def test_a_sliding_cache_drops_its_oldest_tokens(seed):
    draw = Draws(seed)
    window, tokens = draw.integer(1, 4), draw.choice(1, 1, 3, 9)
    rows = window + draw.integer(0, 3)
    lengths = draw.integers(tokens, tokens + 14, 3 if tokens == 1 else 1)
    inputs, attributes = draw_case(draw, list(lengths), tokens, rows)
    attributes |= {"local_window_size": window, "sliding_window_cache": 1}
    if max(lengths) == tokens:
        inputs["position_ids"] = None
    dropped = -(-np.maximum(lengths - rows, 0) // (rows - window + 1)) * (rows - window + 1)
    specified = real_rows([tokens] * len(lengths), lengths - dropped)
    check_against_peer(OP, in_order(**inputs), specified=specified, **attributes)


@pytest.mark.parametrize("seed", range(10))
def test_query_seqlens_marks_the_padding_of_a_piece(seed):
    draw = Draws(seed)
    counts = draw.integers(0, 4, 3)
    lengths = counts + draw.integers(1, 6, 3)
    inputs, attributes = draw_case(draw, list(lengths), 4, 12, total=12)
    inputs["query_seqlens"] = counts
    check_against_peer(OP, in_order(**inputs), specified=real_rows(counts, lengths), **attributes)


@pytest.mark.parametrize("seed", range(16))
def test_the_cache_may_be_quantised(seed):
    draw = Draws(seed)
    bits, kind = draw.choice(4, 8), draw.choice("PER_TENSOR", "PER_CHANNEL")
    tokens, earlier = draw.integer(1, 4), draw.choice(0, 5)
    inputs, attributes = draw_case(draw, [earlier + tokens], tokens, earlier + seed % 2 * 6)
    _, heads, rows, size = inputs["past_key"].shape
    for name in "key", "value":
        codes = draw.integers(0, 255, 1, heads, rows, size * bits // 8, dtype=np.uint8)
        shape = (1, heads, 1, size) if kind == "PER_CHANNEL" else (1,)
        inputs[f"past_{name}"] = codes.view(np.int8) if bits == 8 else codes
        inputs[f"{name[0]}_scale"] = draw.scales(*shape, typical=4 / 2**bits)
        attributes[f"{name[0]}_quant_type"] = kind
    check_against_peer(OP, in_order(**inputs), kv_cache_bit_width=bits, **attributes)


HEADS, KEY_HEADS, SIZE, TOKENS = 4, 2, 6, 5
ANGLES = random(TOKENS, SIZE // 2)
PROMPT = {
    "query": random(1, TOKENS, HEADS * SIZE),
    "key": random(1, TOKENS, KEY_HEADS * SIZE),
    "value": random(1, TOKENS, KEY_HEADS * SIZE, seed=1),
    "seqlens_k": np.int32([TOKENS - 1]),
    "total": np.int32([TOKENS]),
    "cos": np.cos(ANGLES),
    "sin": np.sin(ANGLES),
    "head_sink": random(HEADS),
}


def attend(inputs, **attributes):
    usual = {"num_heads": HEADS, "kv_num_heads": KEY_HEADS, "do_rotary": 1, "outputs": 3}
    return run_node(OP, in_order(**inputs), domain="com.microsoft", **usual | attributes)


def test_a_prompt_follows_the_formula(mode):
    q, k, v = (
        np.float64(PROMPT[name]).reshape(TOKENS, -1, SIZE).swapaxes(0, 1)
        for name in ("query", "key", "value")
    )
    turn = np.float64(PROMPT["cos"]) + 1j * np.float64(PROMPT["sin"])
    q, k = ((x[..., : SIZE // 2] + 1j * x[..., SIZE // 2 :]) * turn for x in (q, k))
    scores = (q @ np.repeat(k, 2, axis=0).conj().swapaxes(1, 2)).real / np.sqrt(SIZE)
    weights = np.triu(np.tril(np.exp(2 * np.tanh(scores / 2))), -2)
    weights /= weights.sum(-1, keepdims=True) + np.exp(PROMPT["head_sink"])[:, None, None]
    y = (weights @ np.repeat(v, 2, axis=0)).swapaxes(0, 1).reshape(1, TOKENS, -1)
    expected = [y, np.concatenate([k.real, k.imag], axis=2)[None], v[None]]
    assert_near_peak(attend(PROMPT, softcap=2.0, local_window_size=3, mode=mode), expected, 1e-5)


def test_exact_gives_the_same_bits_token_by_token_as_at_once():
    unused = np.full((1, KEY_HEADS, 9, SIZE), np.nan, np.float32)
    cache, rows = {"past_key": unused, "past_value": unused}, []
    for t in range(TOKENS):
        step = {name: PROMPT[name][:, t : t + 1] for name in ("query", "key", "value")}
        step |= {"seqlens_k": np.int32([t]), "total": np.int32([t + 1])}
        y, cache["past_key"], cache["past_value"] = attend(PROMPT | step | cache)
        rows.append(y)
    stepped = [np.concatenate(rows, axis=1), *(x[:, :, :TOKENS].copy() for x in cache.values())]
    assert_same_bits(stepped, attend(PROMPT, threads=2))


PAST = dict.fromkeys(["past_key", "past_value"], random(1, KEY_HEADS, 2, SIZE))
LATER = PAST | {"seqlens_k": np.int32([6]), "total": np.int32([7])}


@pytest.mark.parametrize(
    ("inputs", "attributes", "error", "message"),
    [
        ({"seqlens_k": np.int32([-1])}, {}, BadInputError, "seqlens_k holds -1"),
        ({"total": np.int32([2])}, {}, BadInputError, "total_sequence_length is 2"),
        (LATER | {"seqlens_k": np.int32([2])}, {}, BadInputError, "too few for 5"),
        (LATER | {"seqlens_k": np.int32([7])}, {}, BadInputError, "needs 3 earlier tokens"),
        (LATER | {"total": np.int32([6])}, {}, BadInputError, "is only 6"),
        (LATER | {"bias": random(1, 1, TOKENS, 6)}, {}, BadInputError, "bias has 6 columns"),
        (LATER | {"query_seqlens": np.int32([6])}, {}, BadInputError, "query_seqlens holds 6"),
        (LATER, {}, BadInputError, "position 5 is outside"),
        (PAST, {"sliding_window_cache": 1, "local_window_size": 3}, BadInputError, "window's 3"),
        ({}, {"kv_num_heads": 3}, InvalidModelError, "heads of size"),
        ({"value": None}, {}, InvalidModelError, "only one of key and value"),
        ({"sin": None}, {}, InvalidModelError, "do_rotary needs"),
        ({}, {"k_quant_type": "PER_TENSOR"}, InvalidModelError, "differ"),
        ({"q_norm": random(SIZE), "k_norm": random(SIZE)}, {}, UnsupportedError, "q_norm_weight"),
    ],
)
def test_a_bad_node_or_length_is_refused_with_the_reason(inputs, attributes, error, message, mode):
    with pytest.raises(error, match=message):
        attend(PROMPT | inputs, mode=mode, **attributes)
