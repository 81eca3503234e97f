"""The layers that onnxruntime-genai's builder writes, beside GroupQueryAttention."""

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto

from karat import BadInputError, InvalidModelError, UnsupportedError
from support import MODES, assert_near_peak, random, run, run_node
from support.microsoft import Draws, check_against_peer, microsoft_model


def sigmoid(x):
    return 1 / (1 + np.exp(-np.float64(x)))


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_the_gates_follow_their_formulas(dtype):
    share = 1e-6 if dtype == np.float32 else 2e-3
    x, y = random(2, 2, 3, 8, dtype=dtype)
    gate, scale = random(2, 3, 1, dtype=dtype), random(4, dtype=dtype)
    assert_near_peak(check_against_peer("GatedAdd", [x, y, gate], share), [x + y * gate], share)

    rows = np.float64(x).reshape(-1, 4)
    normal = (rows / np.sqrt((rows**2).mean(1, keepdims=True) + 0.25) * scale).reshape(x.shape)
    for activation, opened in (None, y * sigmoid(y)), ("sigmoid", sigmoid(y)):
        attributes = {"activation": activation, "epsilon": 0.25, "constants": (1,)}
        ours = check_against_peer("GatedRMSNorm", [x, scale, y], share, **attributes)
        assert_near_peak(ours, [normal * opened], share)

    bias, factor = 10 * random(2, 8)
    expected = [factor * np.logaddexp(np.float64(x) + bias, 0), sigmoid(y)]
    for count in 1, 2:
        inputs = [x, bias, factor, y][: 2 + count]
        ours = check_against_peer("LinearAttentionGate", inputs, share, outputs=count)
        assert_near_peak(ours, expected[:count], share)


@pytest.mark.parametrize("seed", range(20))
def test_linear_attention_shares_heads_either_way(seed):
    draw = Draws(seed)
    batch, tokens, size, value_size = (draw.integer(1, most) for most in (2, 5, 6, 5))
    queries, keys, heads = draw.choice((2, 2, 2), (4, 2, 2), (2, 2, 4), (1, 2, 4), (8, 1, 4))
    rule = draw.choice("linear", "gated", "delta", "gated_delta")
    decay = -np.abs(draw.floats(batch, tokens, heads * draw.choice(1, size)))
    beta = np.float32(sigmoid(draw.floats(batch, tokens, draw.choice(1, heads))))
    inputs = [
        draw.floats(batch, tokens, queries * size),
        draw.floats(batch, tokens, keys * size) / size,
        draw.floats(batch, tokens, heads * value_size),
        draw.maybe(draw.floats(batch, heads, size, value_size)),
        decay if "gated" in rule else None,
        beta if "delta" in rule else None,
    ]
    attributes = {"q_num_heads": queries, "kv_num_heads": heads, "scale": draw.maybe(0.5)}
    check_against_peer(
        "LinearAttention", inputs, outputs=2, update_rule=rule, state_window=0, **attributes
    )


@pytest.mark.parametrize("seed", range(20))
def test_the_causal_convolution_carries_its_state(seed):
    draw = Draws(seed)
    batch, length, taps, dilation = (draw.integer(1, most) for most in (2, 6, 4, 2))
    last = draw.integer(0, 1)

    def lines(time):
        return draw.floats(batch, time, 2, 3) if last else draw.floats(batch, 6, time)

    past = draw.maybe(lines((taps - 1) * dilation), 0.7)
    check_against_peer(
        "CausalConvWithState",
        [lines(length), draw.floats(6, 1, taps), draw.maybe(draw.floats(6)), past],
        outputs=2,
        constants=(1, 2),
        dilation=dilation,
        channels_last=last,
        activation=draw.choice(None, "silu", "swish"),
    )


def draw_routing(draw, width):
    tokens, experts = draw.integer(1, 4), draw.integer(1, 5)
    x = draw.floats(*draw.choice((2 * tokens, width), (2, tokens, width)))
    scores = draw.floats(2 * tokens, experts)
    activation = draw.choice("relu", "gelu", "silu", "identity", "swiglu", "swiglu")
    attributes = {
        "k": draw.integer(1, experts),
        "activation_type": activation,
        "normalize_routing_weights": draw.integer(0, 1),
    }
    if activation == "swiglu":
        attributes |= {"swiglu_fusion": 1, "swiglu_limit": draw.maybe(1.0)}
        attributes |= {"activation_alpha": draw.maybe(1.702), "activation_beta": draw.maybe(1.0)}
    return x, np.round(scores) if draw.maybe(True, 0.3) else scores, attributes


@pytest.mark.parametrize("seed", range(24))
def test_a_mixture_of_experts_agrees_with_onnx_runtime(seed):
    draw = Draws(seed)
    width, units = draw.integer(2, 9), draw.integer(2, 9)
    x, scores, attributes = draw_routing(draw, width)
    experts, rows = scores.shape[1], units * (2 if "swiglu_fusion" in attributes else 1)
    first = draw.floats(experts, rows, width), draw.maybe(draw.floats(experts, rows))
    second = draw.floats(experts, width, units), draw.maybe(draw.floats(experts, width))
    check_against_peer("MoE", [x, scores, *first, *second], **attributes)


@pytest.mark.parametrize("seed", range(32))
def test_quantised_experts_agree_with_onnx_runtime(seed):
    draw = Draws(seed)
    width, units = 32 * draw.integer(1, 2), 32 * draw.integer(1, 3)
    x, scores, attributes = draw_routing(draw, width)
    bits, block = draw.choice(2, 4, 4, 8), draw.choice(None, 16, 32)
    experts, asymmetric = scores.shape[1], draw.maybe(True)

    def matrix(rows, depth):
        shape = (experts, rows, depth // block) if block else (experts, rows)
        packed = (*shape[:-1], -(-shape[-1] * bits // 8))
        return (
            draw.integers(0, 255, experts, rows, depth * bits // 8, dtype=np.uint8),
            draw.scales(*shape, typical=0.5 / 2**bits),
            draw.maybe(draw.floats(experts, rows)),
            asymmetric and draw.integers(0, 255, *packed, dtype=np.uint8),
        )

    *first, first_zeros = matrix(units * (2 if "swiglu_fusion" in attributes else 1), width)
    *second, second_zeros = matrix(width, units)
    shares = draw.maybe(draw.scales(*scores.shape, typical=1), 0.3)
    inputs = [x, scores, *first, *second, None, None, None, first_zeros, second_zeros, None, shares]
    check_against_peer("QMoE", inputs, expert_weight_bits=bits, block_size=block, **attributes)


def test_the_chosen_experts_are_weighted_by_the_softmax(mode):
    x, first, second = random(1, 3), random(4, 5, 3), random(4, 3, 5)
    scores = np.float32([[0.5, 2, -1, 1]])
    shares = np.exp(np.float64(scores[0])) / np.exp(np.float64(scores)).sum()
    expected = sum(
        shares[e] * second[e] @ np.maximum(first[e] @ np.float64(x[0]), 0) for e in (1, 3)
    )
    y = run_node("MoE", [x, scores, first, None, second], domain="com.microsoft", k=2, mode=mode)
    assert_near_peak(y, expected[None], 1e-6)


BLOCK, BLOCKS = 16, 4


def draw_layouts(draw, count):
    """Two arrays of a causal block mask for each layout, in which each block sees itself."""
    masks = np.tril(draw.floats(count, BLOCKS, BLOCKS) > 0) | np.eye(BLOCKS, dtype=bool)
    starts = np.pad(masks.sum(2).cumsum(1), [(0, 0), (1, 0)])
    columns = np.full((count, starts.max()), -1)
    for row, mask in zip(columns, masks, strict=True):
        row[: mask.sum()] = mask.nonzero()[1]
    return np.int32(starts), np.int32(columns)


def run_peer_in_place(model, feeds):
    """ONNX Runtime's SparseAttention insists that each present is its past."""
    for output in model.graph.output:
        output.type.tensor_type.elem_type = TensorProto.FLOAT
    session = onnxruntime.InferenceSession(model.SerializeToString())
    binding = session.io_binding()
    values = {name: onnxruntime.OrtValue.ortvalue_from_numpy(x.copy()) for name, x in feeds.items()}
    for name, value in values.items():
        binding.bind_ortvalue_input(name, value)
    binding.bind_output("y0")
    binding.bind_ortvalue_output("y1", values["x3"])
    binding.bind_ortvalue_output("y2", values["x4"])
    session.run_with_iobinding(binding)
    return binding.copy_outputs_to_cpu()


def sparse_case(draw, tokens, length):
    q, k, v = (draw.floats(2, tokens, heads * 16) for heads in (4, 2, 2))
    pasts = draw.floats(2, 2, 2, BLOCK * BLOCKS, 16)
    pasts[:, :, :, length - tokens :] = 0
    angles = draw.floats(BLOCK * BLOCKS, 8)
    parts = draw.choice([q, k, v], [np.concatenate([q, k, v], axis=2), None, None])
    inputs = [*parts, *pasts, *draw_layouts(draw, draw.choice(1, 2, 4))]
    inputs += [np.int32([length]), np.int32([length, length]), np.cos(angles), np.sin(angles)]
    attributes = {"num_heads": 4, "kv_num_heads": 2, "sparse_block_size": BLOCK, "outputs": 3}
    return inputs, attributes | {"do_rotary": draw.integer(0, 1), "scale": draw.maybe(0.5)}


@pytest.mark.parametrize("seed", range(8))
def test_sparse_attention_sees_only_the_blocks_of_its_layout(seed):
    draw = Draws(seed)
    length = draw.integer(BLOCK + 1, BLOCK * BLOCKS)
    inputs, attributes = sparse_case(draw, length if seed % 2 else 1, length)
    model, feeds = microsoft_model("SparseAttention", inputs, **attributes)
    theirs = run_peer_in_place(model, feeds)
    for mode in MODES:
        assert_near_peak(run(model, feeds, mode=mode), theirs, 1e-5)


@pytest.mark.parametrize(
    ("index", "value", "message"),
    [
        (5, np.int32([[0, 1, 2, 3, 99]]), "block_row_indices"),
        (5, np.int32([[0, 1]]), "only 1 blocks of 16"),
        (8, np.int32([20, 21]), "length"),
    ],
)
def test_a_layout_or_length_out_of_range_is_refused(index, value, message):
    inputs, attributes = sparse_case(Draws(0), 1, 20)
    inputs[5:7] = draw_layouts(Draws(0), 1)
    inputs[index] = value
    with pytest.raises(BadInputError, match=message):
        run_node("SparseAttention", inputs, domain="com.microsoft", **attributes)


X = random(1, 2, 4)
EXPERTS = [X, random(2, 3), random(3, 5, 4), None, random(3, 4, 5)]
HEADS = {"q_num_heads": 2, "kv_num_heads": 2, "update_rule": "linear"}


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "error", "message"),
    [
        ("MoE", EXPERTS, {"k": 4}, InvalidModelError, "k is 4"),
        ("MoE", [*EXPERTS[:2], random(3, 5, 3), *EXPERTS[3:]], {}, InvalidModelError, "fc1: the"),
        ("MoE", [*EXPERTS, None, random(3, 5, 4)], {}, UnsupportedError, "fc3"),
        ("MoE", EXPERTS, {"activation_type": "swiglu"}, UnsupportedError, "swiglu_fusion"),
        ("QMoE", EXPERTS, {"quant_type": "fp4"}, UnsupportedError, "not plain integers"),
        ("LinearAttention", [X] * 3, HEADS | {"state_window": 2}, UnsupportedError, "state_window"),
        ("LinearAttention", [X] * 3, HEADS | {"kv_num_heads": 1}, InvalidModelError, "share keys"),
        ("CausalConvWithState", [X, random(2, 1, 2)], {"ndim": 2}, UnsupportedError, "ndim"),
        ("GatedRMSNorm", [X, random(3), X], {}, InvalidModelError, "scale's 3"),
        ("GatedAdd", [X, X, X], {}, InvalidModelError, "gate must have the shape 1x2x1"),
    ],
)
def test_a_bad_node_is_refused_with_the_reason(op, inputs, attributes, error, message):
    with pytest.raises(error, match=message):
        run_node(op, inputs, domain="com.microsoft", **attributes)
