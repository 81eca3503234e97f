"""The fast paths of ONNX Runtime's operators are taken, and agree with the reference."""

import numpy as np
import pytest
from onnx import TensorProto

import karat
from support import assert_near_peak, make_model, node, random, run
from support.microsoft import Draws, microsoft_model


def fast_kernels(model, feeds, isa=None, share=1e-5):
    session = karat.InferenceSession(model, threads=1, isa=isa)
    assert_near_peak(session.run(None, feeds), run(model, feeds, mode="exact"), share)
    return [step.kernel for step in session.profile(feeds)]


@pytest.mark.parametrize("seed", range(12))
def test_the_standard_rotary_embedding_has_a_kernel(seed, isa):
    draw = Draws(seed)
    batch, heads, tokens, pairs = (draw.integer(1, most) for most in (3, 3, 5, 20))
    size = 2 * pairs + draw.choice(0, 3)
    x = draw.floats(*draw.choice((batch, tokens, heads * size), (batch, heads, tokens, size)))
    by_token = draw.choice(1, batch), tokens
    positions = draw.maybe(draw.integers(0, 8, *by_token, dtype=np.int64))
    tables = draw.floats(2, *(by_token if positions is None else (9,)), pairs)
    attributes = {"num_heads": heads, "rotary_embedding_dim": 2 * pairs, "interleaved": seed % 2}
    model, feeds = microsoft_model(
        "RotaryEmbedding", [x, *tables, positions], domain="", **attributes
    )
    assert fast_kernels(model, feeds, isa) == ["rotary"]


def test_rotary_heads_are_read_in_place_from_a_packed_projection(isa):
    nodes = [
        node("Split", "x", "q k", axis=2, num_outputs=2),
        node("Transpose", "k", "heads", perm=[0, 2, 1, 3]),
        node("RotaryEmbedding", "heads start cos sin", "turned", domain="com.microsoft"),
        node("Transpose", "turned", "y", perm=[0, 2, 1, 3]),
    ]
    feeds = {"x": random(2, 5, 6, 10), "start": np.int64([2])}
    model = make_model(nodes, feeds, constants={"cos": random(7, 5), "sin": random(7, 5, seed=1)})
    assert fast_kernels(model, feeds, isa) == ["rotary"]


@pytest.mark.parametrize("domain", ["", "com.microsoft"])
@pytest.mark.parametrize("seed", range(8))
def test_linear_attention_has_a_kernel(seed, domain, isa):
    draw = Draws(seed)
    batch, tokens, rows, columns = (draw.integer(1, most) for most in (2, 6, 40, 70))
    queries, keys, heads = draw.choice((4, 2, 2), (1, 2, 4) if domain else (1, 1, 1))
    rule = ("linear", "gated", "delta", "gated_delta")[seed % 4]
    decay = -np.abs(draw.floats(batch, tokens, heads * draw.choice(1, rows)))
    inputs = [
        draw.floats(batch, tokens, queries * rows),
        draw.floats(batch, tokens, keys * rows) / rows,
        draw.floats(batch, tokens, heads * columns),
        draw.maybe(draw.floats(batch, heads, rows, columns)),
        decay if "gated" in rule else None,
        draw.scales(batch, tokens, draw.choice(1, heads), typical=0.5) if "delta" in rule else None,
    ]
    attributes = {"q_num_heads": queries, "kv_num_heads": heads, "update_rule": rule, "opset": 27}
    model, feeds = microsoft_model(
        "LinearAttention", inputs, domain=domain, outputs=draw.integer(1, 2), **attributes
    )
    assert fast_kernels(model, feeds, isa) == ["linear attention"]


X = random(2, 8, 6)
BYTES = random(1, 5, 5, 8, dtype=np.uint8)
GRID = [np.array(0.1, np.float32), np.array(128, np.uint8)]
GATES = [random(1, 6, 16, dtype=np.int8), random(1, 4, 16, dtype=np.int8), *[None] * 5]
GATES += [np.float32([0.01]), np.int8([0])] * 2
BNB4 = {"K": 6, "N": 9, "block_size": 16, "quant_type": 1}
FILTER = [random(8, 8, 3, 3, dtype=np.int8), np.array(0.001, np.float32), np.array(0, np.int8)]


@pytest.mark.parametrize(
    ("op", "inputs", "attributes"),
    [
        ("DynamicQuantizeLSTM", [X, *GATES], {}),
        (
            "MRotaryEmbedding",
            [X, np.ones((3, 2, 8), np.int64), *random(2, 4, 3)],
            {"mrope_section": [1, 1, 1]},
        ),
        ("MatMulBnb4", [X, random(27, dtype=np.uint8), random(4)], BNB4),
        ("GatedAdd", [X, X, random(2, 8, 1)], {}),
        ("GatedRMSNorm", [X, random(3), X], {}),
        ("LinearAttentionGate", [X, random(6), random(6), X], {"outputs": 2}),
        ("CausalConvWithState", [X, random(8, 1, 4), random(8)], {"outputs": 2}),
        ("ConvTransposeWithDynamicPads", [X, random(8, 4, 3), np.int64([1, 0])], {}),
        ("GridSample", [random(1, 8, 5, 5), random(1, 3, 3, 2)], {}),
        ("QLinearConv", [BYTES, *GRID, *FILTER, *GRID], {"channels_last": 1}),
        ("QLinearGlobalAveragePool", [BYTES, *GRID, *GRID], {"channels_last": 1}),
        ("NhwcMaxPool", [BYTES], {"kernel_shape": [2, 2]}),
    ],
)
def test_no_reference_kernel_runs(op, inputs, attributes, isa):
    model, feeds = microsoft_model(op, inputs, constants=range(1, len(inputs)), **attributes)
    assert "reference" not in fast_kernels(model, feeds, isa)


@pytest.mark.parametrize("order", ["sums bias", "bias sums"])
def test_a_bias_that_is_added_to_integer_sums_leaves_them_on_the_kernels(order, isa):
    nodes = [
        node("DynamicQuantizeLinear", "x", "q scale zero"),
        node("Mul", "scale w_scale", "scales"),
        node("Div", "b scales", "steps"),
        node("Floor", "steps", "whole"),
        node("Cast", "whole", "bias", to=TensorProto.INT32),
        node("ConvInteger", "q w zero w_zero", "sums"),
        node("Add", order, "biased"),
        node("Cast", "biased", "cast", to=TensorProto.FLOAT),
        node("Mul", "cast scales", "y"),
    ]
    constants = {"w": random(6, 8, 3, dtype=np.uint8), "w_zero": np.uint8(120)}
    constants |= {"w_scale": np.float32(0.01), "b": random(1, 6, 1)}
    feeds = {"x": random(2, 8, 20)}
    model = make_model(nodes, feeds, constants=constants)
    assert any("int8" in kernel for kernel in fast_kernels(model, feeds, isa))
    steps = karat.InferenceSession(model, isa=isa).profile(feeds)
    assert {step.op_type for step in steps if step.reference} <= {"Cast"}
