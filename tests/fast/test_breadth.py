"""Operators beyond the convolutional core keep off the reference, but for the forms named here."""

import numpy as np
import pytest
from plans import all_steps, floats, microsoft

import karat
from support import assert_close, assert_near_peak, make_model, node, random, run, run_node

FEEDS = {
    "image": random(2, 8, 6, 4),
    "tokens": random(2, 5, 8),
    "doubles": random(2, 8, 13, 9, dtype=np.float64),
    "matrix": random(3, 8),
    "fed": random(8, seed=2),
    "past": random(2, 2, 3, 4),
    "both_pasts": random(2, 2, 2, 3, 4),
    "bytes": random(2, 8, 6, 4, dtype=np.uint8),
    "keys": np.array([[1, 1, 1, 0, 0], [1, 0, 1, 1, 1]], np.int32),
    "visible": random(5, 5) > -0.5,
}
CONSTANTS = floats(scale=0.013, other_scale=0.0291, power=1.5, large=7.5) | {
    "zero": np.uint8(120),
    "a": random(8),
    "b": random(8, seed=1),
    "m": random(8, 8),
    "qkv": random(8, 24) / 3,
    "qkv_bias": random(24),
    "axes": np.array([1, 3]),
    "pads": np.array([0, 0, 2, 1, 0, 0, 1, 3]),
    "wide_pads": np.array([0, 0, 0, 9, 0, 0, 0, 0]),
    "grid": random(2, 3, 5, 2),
    "weights": random(8, 8, 1, 1),
    "double_weights": random(8, 4, 3, 3, dtype=np.float64),
    "ones": np.ones(8, np.float32),
    "codes": random(6, 1, 8, dtype=np.uint8),
    "six": random(6),
    "groups": np.zeros(8, np.int32),
    **{f"w{gates}": random(1, 6 * gates, 8) / 3 for gates in (1, 3, 4)},
    **{f"r{gates}": random(1, 6 * gates, 6) / 3 for gates in (1, 3, 4)},
}
FOUR_BITS = {"K": 8, "N": 6, "block_size": 16}
HEADS = {"q_num_heads": 2, "kv_num_heads": 2}
GRIDS = "bytes scale zero other_scale zero"

TUNED = [
    *(
        node(name, "image", "y")
        for name in ("Elu", "Selu", "Celu", "Mish", "Softsign", "Shrink", "LogSoftmax")
    ),
    *(node(name, "image", "y") for name in ("Log", "Sin", "Cos", "Floor", "GlobalMaxPool")),
    *(node(f"Reduce{name}", "image axes", "y") for name in ("Max", "Min", "L1", "L2", "SumSquare")),
    *(node("Pad", "image pads", "y", mode=mode) for mode in ("reflect", "edge", "wrap")),
    *(microsoft(name, "image", "y") for name in ("Gelu", "FastGelu", "QuickGelu")),
    node("ArgMax", "image", "y", axis=1),
    node("GridSample", "image grid", "y"),
    node("SimplifiedLayerNormalization", "tokens a", "y"),
    node("Conv", "doubles double_weights", "y", group=2, pads=[1, 0, 1, 2]),
    node("Conv", "image weights fed", "y"),
    node("BatchNormalization", "image a fed b ones", "y"),
    node("MatMul", "tokens a", "y"),
    node("Gemm", "matrix m fed", "y", beta=0.5),
    microsoft("QLinearSigmoid", GRIDS, "y"),
    node("Pow", "image power", "y"),
    node("Pow", "large image", "y"),
    node("Mod", "image power", "y", fmod=1),
    node("Mean", "tokens a b", "y"),
    node("LRN", "image", "y", size=4, alpha=0.5),
    node("DepthToSpace", "image", "y", blocksize=2),
    node("InstanceNormalization", "image a b", "y"),
    node("GroupNormalization", "image a b", "y", num_groups=2),
    node("Einsum", "tokens m tokens", "y", equation="bik,kl,bjl->bji"),
    node("RNN", "tokens w1 r1", "y", hidden_size=6),
    node("GRU", "tokens w3 r3", ["", "y"], hidden_size=6),
    node("LSTM", "tokens w4 r4", "y h c", hidden_size=6),
    node("Attention", "tokens tokens tokens visible", "y", **HEADS),
    node("Attention", ["tokens"] * 3 + ["", "past", "past"], "y k v", is_causal=1, **HEADS),
    microsoft("Attention", "tokens qkv qkv_bias keys", "y", num_heads=2),
    microsoft("Attention", ["tokens", "qkv", "qkv_bias", "", "both_pasts"], "y p", num_heads=2),
    microsoft("MultiHeadAttention", "tokens tokens tokens qkv_bias keys", "y", num_heads=2),
    microsoft("SkipLayerNormalization", "tokens tokens a b a", ["y", "", "", "sum"]),
    microsoft("MatMulNBits", "tokens codes six", "y", **FOUR_BITS),
    microsoft("QLinearGlobalAveragePool", GRIDS, "y"),
    microsoft("QLinearAveragePool", GRIDS, "y", kernel_shape=[2, 2]),
    microsoft("QLinearSoftmax", GRIDS, "y", opset=13),
    microsoft("QLinearConcat", "scale zero bytes scale zero bytes other_scale zero", "y", axis=1),
]
UNTUNED = [
    node("Pad", "image wide_pads", "y", mode="wrap"),
    node("Einsum", "m tokens", "y", equation="kk,bik->bi"),
    node("GRU", "tokens w3 r3", "y", hidden_size=6, clip=0.5),
    node("Attention", "tokens tokens tokens visible", "y", softcap=2.0, **HEADS),
    microsoft("SkipLayerNormalization", "tokens tokens a b", "y mean"),
    microsoft("MatMulNBits", ["tokens", "codes", "six", "", "groups"], "y", **FOUR_BITS),
]


def op_type(only):
    return only.op_type


def profile(only, **settings):
    feeds = {name: value for name, value in FEEDS.items() if name in only.input}
    steps = all_steps([only], feeds, CONSTANTS, **settings)
    assert {step.op_type for step in steps} == {only.op_type}
    return steps


@pytest.mark.parametrize("only", TUNED, ids=op_type)
def test_an_operator_has_tuned_steps(only, isa):
    assert not any(step.reference for step in profile(only, isa=isa))


@pytest.mark.parametrize("only", UNTUNED, ids=op_type)
def test_a_form_that_the_tuned_steps_lack_falls_to_the_reference(only):
    assert [step.reference for step in profile(only)] == [True]


def test_an_output_of_a_spelled_out_node_can_be_fed():
    nodes = [
        microsoft("SkipLayerNormalization", "tokens tokens a b", ["y", "", "", "sum"]),
        node("Add", "y sum", "z"),
    ]
    model = make_model(nodes, {"tokens": FEEDS["tokens"]}, constants=CONSTANTS)
    feeds = {"tokens": FEEDS["tokens"], "sum": random(2, 5, 8, seed=3)}
    assert_near_peak(run(model, feeds), run(model, feeds, mode="exact"))


def test_the_profile_has_the_steps_of_a_branch_and_then_its_node():
    branch = make_model([node("Relu", "image", "y")], {}).graph
    only = node("If", "flag", "z", then_branch=branch, else_branch=branch)
    inner, outer = all_steps([only], {"flag": np.array(True), "image": FEEDS["image"]})
    assert (inner.op_type, inner.kernel) == ("Relu", "elementwise")
    assert (outer.op_type, outer.kernel, outer.reference) == ("If", "subgraph", False)


def test_a_recurrent_layer_refuses_a_length_past_its_input():
    inputs = [FEEDS["tokens"], CONSTANTS["w1"], CONSTANTS["r1"], None, np.full(5, 3, np.int32)]
    with pytest.raises(karat.BadInputError, match="sequence_lens holds 3"):
        run_node("RNN", inputs, hidden_size=6, mode="fast")


@pytest.mark.parametrize("name", ["Log", "Sin", "Cos", "Floor"])
def test_a_vector_function_is_accurate_over_all_of_float32(name, isa):
    everywhere = random(20000, dtype=np.uint32).view(np.float32)
    near_zeros = np.arange(-6000, 6000) * (np.pi / 2)
    special = [0, -0.0, 1, np.inf, -np.inf, 1e-45, 2**23 - 0.5, -(2**23) + 0.5, 2**23 + 1]
    with np.errstate(all="ignore"):
        x = np.concatenate([everywhere, near_zeros, 1 + random(500) / 9, special]).astype(
            np.float32
        )
        expected = getattr(np, name.lower())(x.astype(np.float64))
    ours = run_node(name, [x], mode="fast", isa=isa)
    assert_close(ours, expected, rtol=0 if name == "Floor" else 5e-7, atol=1e-14)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("name", ["Max", "Min", "Sum"])
def test_a_long_reduction_misses_no_part_and_no_nan(name, axis, isa):
    x = random(150_001, 3)
    x[-1, 0], x[0, 1], x[70_000, 2] = 9, -9, np.nan
    x = x if axis == 0 else x.T.copy()
    ours = run_node(f"Reduce{name}", [x, np.array([axis])], constants=[1], mode="fast", isa=isa)
    assert_close(ours, getattr(np, name.lower())(x.astype(np.float64), axis, keepdims=True), 1e-5)
