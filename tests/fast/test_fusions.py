"""Each pattern becomes one step, unless something else needs a value from inside it."""

import math

import numpy as np
import pytest
from plans import all_steps, floats, kernels, microsoft, steps

from support import node, random

IMAGE = {"x": random(1, 8, 9, 7), "r": random(1, 8, 9, 7, seed=1)}
TOKENS = {"x": random(2, 5, 8), "r": random(2, 5, 8, seed=1)}
HEADS = {"q": random(2, 3, 5, 8), "k": random(2, 3, 8, 7), "v": random(2, 3, 7, 4)}
CONSTANTS = {
    "w": random(8, 8, 1, 1) / 3,
    "m": random(8, 8) / 3,
    "a": random(8),
    "b": random(8, seed=1),
    "positive": 1 + random(8) ** 2,
    "channels": random(8, 1, 1),
    "mask": random(5, 7),
    "last": np.array([-1]),
} | floats(
    zero=0, half=0.5, one=1, two=2, three=3, six=6, root=math.sqrt(2), small=1e-5, cubic=0.044715,
    slope=math.sqrt(2 / math.pi),
)  # fmt: skip

CONV, PRODUCT = node("Conv", "x w", "p"), node("MatMul", "x m", "p")
ATTENTION = [
    node("MatMul", "q k", "scores"),
    node("Div", "scores three", "scaled"),
    node("Add", "scaled mask", "masked"),
    node("Softmax", "masked", "weights"),
]

PATTERNS = {
    "batch norm": (IMAGE, [CONV, node("BatchNormalization", "p a b b positive", "y")]),
    "scale and shift": (IMAGE, [CONV, node("Mul", "channels p", "s"), node("Sub", "s two", "y")]),
    "residual, then relu": (IMAGE, [CONV, node("Add", "r p", "s"), node("Relu", "s", "y")]),
    "relu, then residual": (IMAGE, [CONV, node("Relu", "p", "s"), node("Add", "s r", "y")]),
    "silu": (IMAGE, [CONV, node("Sigmoid", "p", "s"), node("Mul", "s p", "y")]),
    "hard swish": (
        IMAGE,
        [
            CONV,
            node("Add", "p three", "s"),
            node("Clip", "s zero six", "t"),
            node("Mul", "p t", "u"),
            node("Div", "u six", "y"),
        ],
    ),
    "gelu": (
        TOKENS,
        [
            PRODUCT,
            node("Div", "p root", "s"),
            node("Erf", "s", "t"),
            node("Add", "t one", "u"),
            node("Mul", "p u", "v"),
            node("Mul", "v half", "y"),
        ],
    ),
    "gelu by tanh": (
        TOKENS,
        [
            PRODUCT,
            node("Pow", "p three", "cube"),
            node("Mul", "cube cubic", "s"),
            node("Add", "p s", "t"),
            node("Mul", "t slope", "u"),
            node("Tanh", "u", "v"),
            node("Add", "one v", "gate"),
            node("Mul", "p half", "halved"),
            node("Mul", "halved gate", "y"),
        ],
    ),
    "bias gelu": (TOKENS, [PRODUCT, microsoft("BiasGelu", "p b", "y")]),
    "layer norm": (
        TOKENS,
        [
            node("ReduceMean", "x last", "mean"),
            node("Sub", "x mean", "d"),
            node("Pow", "d two", "square"),
            node("ReduceMean", "square last", "variance"),
            node("Add", "variance small", "s"),
            node("Sqrt", "s", "deviation"),
            node("Div", "d deviation", "t"),
            node("Mul", "t a", "u"),
            node("Add", "u b", "y"),
        ],
    ),
    "attention": (HEADS, [*ATTENTION, node("MatMul", "weights v", "y")]),
    "guarded attention": (
        HEADS,
        [
            *ATTENTION,
            node("IsNaN", "weights", "lost"),
            node("Where", "lost zero weights", "guarded"),
            node("MatMul", "guarded v", "y"),
        ],
    ),
    "elementwise chain": (
        TOKENS,
        [
            node("Mul", "x a", "s"),
            node("Tanh", "s", "t"),
            node("Greater", "r zero", "flag"),
            node("Where", "flag t r", "y"),
        ],
    ),
}
INSIDES = [(name, n.output[0]) for name, (_, nodes) in PATTERNS.items() for n in nodes[:-1]]


@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_pattern_is_one_tuned_step(pattern, isa):
    feeds, nodes = PATTERNS[pattern]
    (step,) = steps(nodes, feeds, CONSTANTS, isa=isa)
    assert not step.reference


@pytest.mark.parametrize(("pattern", "inside"), INSIDES)
def test_a_graph_output_is_not_fused_away(pattern, inside):
    feeds, nodes = PATTERNS[pattern]
    assert len(steps(nodes, feeds, CONSTANTS, ["y", inside])) > 1


@pytest.mark.parametrize(("pattern", "inside"), INSIDES)
def test_a_value_with_a_second_reader_is_not_fused_away(pattern, inside):
    feeds, nodes = PATTERNS[pattern]
    second = node("Cast", [inside], "z", to=11)
    assert len(steps([*nodes, second], feeds, CONSTANTS, "y z")) > 2


@pytest.mark.parametrize(
    ("pattern", "changed"),
    [
        ("gelu", floats(half=0.501)),
        ("gelu by tanh", floats(three=2)),
        ("hard swish", floats(zero=0.1)),
        ("layer norm", floats(two=4)),
        ("guarded attention", floats(zero=1)),
        ("attention", {"three": 2 + random(7) ** 2}),
        ("scale and shift", {"channels": random(9, 1)}),
    ],
)
def test_a_pattern_with_other_constants_is_computed_as_written(pattern, changed):
    feeds, nodes = PATTERNS[pattern]
    assert len(steps(nodes, feeds, CONSTANTS | changed)) > 1


def test_statistics_that_are_fed_are_not_folded():
    constants = {name: value for name, value in CONSTANTS.items() if name != "b"}
    assert len(steps(PATTERNS["batch norm"][1], IMAGE | {"b": random(8)}, constants)) == 2


def test_shared_weights_take_a_different_batch_norm_in_each_layer():
    nodes = [
        *PATTERNS["batch norm"][1],
        node("Conv", "y w", "s"),
        node("BatchNormalization", "s b a a positive", "z"),
    ]
    assert len(steps(nodes, IMAGE, CONSTANTS)) == 2


def test_shared_weights_are_packed_for_each_way_they_are_read():
    nodes = [node("Gemm", "x m", "s"), node("Gemm", "s m", "y", transB=1)]
    assert kernels(nodes, {"x": random(5, 8)}, CONSTANTS) == ["gemm"] * 2


def test_a_residual_that_is_computed_later_goes_into_the_later_layer():
    nodes = [CONV, node("Conv", "r w", "s"), node("Add", "p s", "y")]
    assert len(steps(nodes, IMAGE, CONSTANTS)) == 2


def test_a_residual_that_is_broadcast_is_a_step_of_its_own():
    feeds = IMAGE | {"r": random(1, 8, 1, 1)}
    assert len(steps(PATTERNS["relu, then residual"][1], feeds, CONSTANTS)) == 2


def copies_by(op_type, nodes, constants):
    return sum(step.op_type == op_type for step in all_steps(nodes, IMAGE, constants))


@pytest.mark.parametrize(("parts", "copies"), [("p s", 0), ("p s p", 1), ("x s", 1)])
def test_a_concat_copies_only_what_could_not_be_written_in_place(parts, copies):
    nodes = [
        CONV,
        node("Conv", "p w", "s"),
        node("Concat", parts, "joined", axis=1),
        node("Conv", "joined wide", "y"),
    ]
    constants = CONSTANTS | {"wide": random(8, 8 * len(parts.split()), 1, 1)}
    assert copies_by("Concat", nodes, constants) == copies


def test_channels_are_split_and_transposed_with_no_copy():
    nodes = [
        node("Transpose", "x", "planes", perm=[0, 3, 1, 2]),
        node("Conv", "planes wide", "p"),
        node("Split", "p", "left right", axis=1, num_outputs=2),
        node("Conv", "right w", "s"),
        node("Transpose", "s", "y", perm=[0, 2, 3, 1]),
    ]
    constants = CONSTANTS | {"wide": random(16, 8, 1, 1)}
    assert len(all_steps(nodes, {"x": random(1, 9, 7, 8)}, constants)) == 2


@pytest.mark.parametrize(
    ("attributes", "fed", "kernel"),
    [
        ({}, False, "winograd"),
        ({}, True, "direct"),
        ({"dilations": [3, 2], "strides": [3, 2]}, False, "direct"),
        ({"group": 48}, False, "depthwise"),
        ({"group": 12}, False, "small groups"),
    ],
)
def test_a_convolution_gets_the_kernel_that_suits_it(attributes, fed, kernel, isa):
    weights = {"w": random(48, 48 // attributes.get("group", 1), 3, 3)}
    feeds = {"x": random(1, 48, 24, 24)} | (weights if fed else {})
    nodes = [node("Conv", "x w", "y", pads=[1] * 4, **attributes)]
    (name,) = kernels(nodes, feeds, {} if fed else weights, isa=isa)
    assert name.startswith(kernel)
