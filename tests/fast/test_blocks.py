"""Blocks of real networks take the few steps that they should. Random graphs hold their values."""

import numpy as np
import pytest
from plans import all_steps, floats, kernels, microsoft

from support import make_model, node, random, run

IMAGE = {"x": random(1, 16, 6, 6)}
GRID = floats(s=0.05, t=1 / 255) | {"z": np.int8(3)}
WEIGHTS = {"w": (random(16, 16, 1, 1, seed=1) * 20).astype(np.int8), "ws": np.float32(0.00937)}


def trip(x, scale="s"):
    """From `x` to `x` with a prime."""
    return [
        node("QuantizeLinear", [x, scale, "z"], f"{x}_q"),
        node("DequantizeLinear", [f"{x}_q", scale, "z"], f"{x}'"),
    ]


def rounded(op_type, inputs, output, scale="s", **attributes):
    return [node(op_type, inputs, output, **attributes), *trip(output, scale)]


def every_kernel(*arguments, **settings):
    return [step.kernel for step in all_steps(*arguments, **settings)]


def test_a_quantised_silu_is_a_table_in_the_epilogue(isa):
    nodes = [
        *trip("x"),
        node("DequantizeLinear", "w ws", "w'"),
        *rounded("Conv", "x' w'", "y"),
        *rounded("Sigmoid", "y'", "gate", "t"),
        *rounded("Mul", "y' gate'", "silu")[:2],
    ]
    assert kernels(nodes, IMAGE, GRID | WEIGHTS, isa=isa) == ["elementwise", "direct int8"]


def test_operators_that_move_data_do_so_on_bytes(isa):
    nodes = [
        *trip("x"),
        *rounded("MaxPool", "x'", "a", kernel_shape=[2, 2], strides=[2, 2]),
        *rounded("Resize", ["a'", "", "twice"], "b"),
        *rounded("Concat", "x' b'", "y", axis=1)[:2],
    ]
    constants = GRID | {"twice": np.float32([1, 1, 2, 2])}
    assert kernels(nodes, IMAGE, constants, isa=isa) == ["elementwise", "pool int8", "resize"]


@pytest.mark.parametrize("with_padding", [0, 1])
def test_an_average_reads_and_writes_bytes(with_padding, isa):
    window = {"kernel_shape": [3, 3], "pads": [1] * 4, "count_include_pad": with_padding}
    nodes = [*trip("x"), *rounded("AveragePool", "x'", "y", "u", **window)[:2]]
    constants = GRID | floats(u=0.017321)  # so that no average lies halfway between two steps
    assert kernels(nodes, IMAGE, constants, isa=isa) == ["elementwise", "pool int8"]


@pytest.mark.parametrize("shape", [(16, 16), (3, 17, 45), (2, 300, 259), (130, 16, 33)])
def test_bytes_are_transposed_in_squares(shape, isa):
    order = [*range(len(shape) - 2), len(shape) - 1, len(shape) - 2]
    feeds = {"x": random(*shape, dtype=np.uint8)}
    nodes = [node("Transpose", "x", "y", perm=order)]
    assert every_kernel(nodes, feeds, isa=isa, share=0) == ["transpose"]


def test_attention_stays_one_step_between_roundings(isa):
    nodes = [
        *rounded("MatMul", "q k", "scores"),
        *rounded("Mul", "scores' half", "scaled"),
        *rounded("Softmax", "scaled'", "weights", "t"),
        node("MatMul", "weights' v", "y"),
    ]
    shapes = {"q": (2, 9, 4), "k": (2, 4, 7), "v": (2, 7, 4)}
    feeds = {name: np.round(4 * random(*shape)) / 4 for name, shape in shapes.items()}
    assert every_kernel(nodes, feeds, GRID | floats(half=0.5), isa=isa) == ["attention"]


def test_a_norm_reads_and_writes_bytes(isa):
    nodes = [*trip("x"), *rounded("LayerNormalization", "x' g", "y")[:2]]
    constants = GRID | {"g": random(6)}
    assert kernels(nodes, IMAGE, constants, isa=isa) == ["elementwise", "layer norm"]


def test_one_token_neither_repeats_nor_packs_its_cache(isa):
    nodes = []
    for name in "kv":
        nodes += [
            node("Unsqueeze", [name, "two"], f"{name}1"),
            node("Expand", [f"{name}1", "wide"], f"{name}2"),
            node("Reshape", [f"{name}2", "merged"], f"{name}3"),
        ]
    nodes += [
        node("Transpose", "k3", "turned", perm=[0, 1, 3, 2]),
        node("MatMul", "q turned", "scores"),
        node("Softmax", "scores", "weights"),
        node("MatMul", "weights v3", "y"),
    ]
    feeds = {"q": random(1, 6, 1, 8), "k": random(1, 2, 50, 8), "v": random(1, 2, 50, 8, seed=1)}
    sizes = {"two": [2], "wide": [1, 2, 3, 50, 8], "merged": [1, 6, 50, 8]}
    constants = {name: np.int64(values) for name, values in sizes.items()}
    assert every_kernel(nodes, feeds, constants, isa=isa) == ["attention in place"]


def test_group_query_attention_copies_its_cache_once(isa):
    only = microsoft(
        "GroupQueryAttention", ["qkv", "", "", "k", "v", "last", "total"], "y k2 v2",
        num_heads=4, kv_num_heads=2,
    )  # fmt: skip
    feeds = {"qkv": random(1, 1, 64), "k": random(1, 2, 9, 8), "v": random(1, 2, 9, 8, seed=1)}
    constants = {"last": np.int32([9]), "total": np.int32(10)}
    assert every_kernel([only], feeds, constants, isa=isa) == ["extend cache", "attention in place"]


@pytest.mark.parametrize("nested", [True, False])
def test_concats_copy_nothing(nested, isa):
    """Each holds the one before, as in DenseNet; or both halves of a Split, as in YOLOv8."""
    nodes = [node("Conv", "x w16", "a")]
    if nested:
        nodes += [node("Conv", "a w16", "b"), node("Concat", "a b", "ab", axis=1)]
        nodes += [node("Conv", "ab w32", "c"), node("Concat", "a b c", "all", axis=1)]
    else:
        nodes += [node("Split", "a halves", "b c", axis=1), node("Conv", "c w8", "d")]
        nodes += [node("Concat", "x b c d", "all", axis=1)]
    nodes.append(node("Conv", "all w48", "y"))
    constants = {f"w{depth}": random(16, depth, 1, 1) for depth in (8, 16, 32, 48)}
    steps = all_steps(nodes, IMAGE, constants | {"halves": np.int64([8, 8])}, isa=isa)
    assert sum(step.op_type == "Concat" for step in steps) == (0 if nested else 1)  # x itself


def test_an_exported_group_norm_shares_a_pass_with_its_activation(isa):
    nodes = [
        node("Conv", "x w", "a"),
        node("Reshape", "a grouped", "b"),
        node("InstanceNormalization", "b g g", "c"),
        node("Reshape", "c whole", "d"),
        node("Sigmoid", "d", "gate"),
        node("Mul", "d gate", "e"),
        node("Conv", "e w", "y"),
    ]
    constants = {"w": random(16, 16, 1, 1), "g": random(4)}
    constants |= {"grouped": np.int64([1, 4, -1]), "whole": np.int64([1, 16, 6, 6])}
    steps = all_steps(nodes, IMAGE, constants, isa=isa)
    assert not [step for step in steps if step.op_type == "Reshape"]
    *_, statistics, last = (step.op_type for step in steps if step.kernel == "elementwise")
    assert (statistics, last) == ("InstanceNormalization", "Sigmoid")


@pytest.mark.parametrize("hole", [0, np.nan])
def test_narrow_groups_share_a_vector_but_not_a_nan(hole, isa):
    x = random(1, 32, 9, 9)
    x[0, 5, 4, 4] = hole
    model = make_model(
        [node("Conv", "x w", "y", group=16)], {"x": x}, None, {"w": random(32, 2, 3, 3)}
    )
    (y,), (exact,) = run(model, {"x": x}, isa=isa), run(model, {"x": x}, mode="exact")
    np.testing.assert_allclose(y, exact, atol=1e-4, equal_nan=True)


def test_a_volume_takes_winograds_convolution(isa):
    only = node("Conv", "x w", "y", pads=[1] * 6)
    feeds, constants = {"x": random(1, 16, 4, 16, 16)}, {"w": random(16, 16, 3, 3, 3) / 20}
    assert kernels([only], feeds, constants, isa=isa) == ["winograd 4x4"]
