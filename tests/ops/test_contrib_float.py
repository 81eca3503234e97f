"""ONNX Runtime's float operators: against NumPy, and in files that its optimiser writes."""

import itertools
import math

import numpy as np
import onnx
import onnxruntime
import pytest

from karat import BadInputError, InvalidModelError, UnsupportedError
from support import assert_close, assert_near_peak, make_model, node, random, run, run_node


def run_contrib(op, inputs, **arguments):
    return run_node(op, inputs, domain="com.microsoft", **arguments)


def layer_norm(x, gamma, beta, epsilon):
    x = np.float64(x)
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(
        x.var(-1, keepdims=True) + epsilon
    ) * gamma + beta


def chain(*steps):
    """A model from x to y. A step is (operator, inputs, attributes); its output is its position."""
    nodes = [
        node(op, inputs, str(i), **attributes) for i, (op, inputs, attributes) in enumerate(steps)
    ]
    nodes[-1].output[0] = "y"
    return nodes


CONSTANTS = {
    "filter": random(8, 8, 3, 3) / 8,
    "matrix": random(8, 8),
    "gamma": random(8),
    "beta": random(8, seed=1),
    "half": np.float32(0.5),
    "one": np.float32(1),
    "two": np.float32(2),
    "root_two": np.float32(math.sqrt(2)),
    "epsilon": np.float32(1e-5),
}
CONV = ("Conv", "x filter beta", {"pads": [1, 1, 1, 1]})
GEMM = ("Gemm", "x matrix beta", {"transB": 1})


def gelu_steps(x, first):
    return [
        ("Div", f"{x} root_two", {}),
        ("Erf", f"{first}", {}),
        ("Add", f"{first + 1} one", {}),
        ("Mul", f"{x} {first + 2}", {}),
        ("Mul", f"{first + 3} half", {}),
    ]


FUSIONS = [
    ("FusedConv", (2, 8, 5, 5), [CONV, ("Relu", "0", {})]),
    ("FusedConv", (2, 8, 5, 5), [CONV, ("Clip", "0 half two", {})]),
    ("FusedConv", (2, 8, 5, 5), [CONV, ("HardSigmoid", "0", {"alpha": 0.3, "beta": 0.4})]),
    ("FusedGemm", (3, 8), [GEMM, ("LeakyRelu", "0", {"alpha": 0.3})]),
    ("FusedGemm", (3, 8), [GEMM, ("Selu", "0", {"alpha": 1.5, "gamma": 2.0})]),
    ("FusedGemm", (3, 8), [GEMM, ("Tanh", "0", {})]),
    (
        "FusedMatMul",
        (2, 3, 8),
        [("Transpose", "x", {"perm": [0, 2, 1]}), ("MatMul", "x 0", {}), ("Div", "1 two", {})],
    ),
    ("Gelu", (2, 3, 8), gelu_steps("x", 0)),
    ("BiasGelu", (2, 3, 8), [("Add", "x beta", {}), *gelu_steps("0", 1)]),
    ("QuickGelu", (2, 3, 8), [("Mul", "x two", {}), ("Sigmoid", "0", {}), ("Mul", "x 1", {})]),
    (
        "SkipLayerNormalization",
        (2, 3, 8),
        [("Tanh", "x", {}), ("Add", "0 x", {}), ("LayerNormalization", "1 gamma beta", {})],
    ),
    (
        "SimplifiedLayerNormalization",
        (2, 3, 8),
        [
            ("Pow", "x two", {}),
            ("ReduceMean", "0", {"axes": [-1]}),
            ("Add", "1 epsilon", {}),
            ("Sqrt", "2", {}),
            ("Div", "x 3", {}),
            ("Mul", "4 gamma", {}),
        ],
    ),
]


@pytest.mark.parametrize(("fused", "shape", "steps"), FUSIONS)
def test_an_optimised_file_gives_the_results_of_its_original(fused, shape, steps, mode, tmp_path):
    feeds = {"x": random(*shape)}
    original = make_model(chain(*steps), feeds, constants=CONSTANTS, opset=17)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tmp_path / "optimised.onnx")
    options.log_severity_level = 3
    onnxruntime.InferenceSession(original.SerializeToString(), options)

    optimised = onnx.load(options.optimized_model_filepath)
    assert fused in [each.op_type for each in optimised.graph.node]
    assert_near_peak(run(optimised, feeds, mode=mode), run(original, feeds, mode="exact"), 1e-5)


def test_fused_conv_adds_the_residual_before_the_activation(mode):
    x, w, b, residual = random(2, 3, 4, 4), random(5, 3, 1, 1), random(5), random(2, 5, 4, 4)
    expected = np.einsum("nchw,mcij->nmhw", np.float64(x), w) + b[:, None, None] + residual
    y = run_contrib(
        "FusedConv", [x, w, b, residual], constants=[1, 2], activation="Relu", mode=mode
    )
    assert_near_peak(y, np.maximum(expected, 0), 1e-5)


@pytest.mark.parametrize("flags", list(itertools.product([0, 1], repeat=4)))
def test_fused_matmul_reads_its_factors_through_transposes(flags, mode):
    def stored(x, transposed, batch_after_first):
        x = x.swapaxes(-1, -2) if transposed else x
        return np.moveaxis(x, -2, 0) if batch_after_first else x

    a, b = random(2, 3, 4, 5), random(2, 3, 5, 6)
    attributes = dict(zip(["transA", "transBatchA", "transB", "transBatchB"], flags, strict=True))
    inputs = [stored(a, *flags[:2]), stored(b, *flags[2:])]
    y = run_contrib("FusedMatMul", inputs, alpha=0.5, mode=mode, **attributes)
    assert_near_peak(y, np.float64(a) @ b / 2, 1e-5)


def test_fast_gelu_is_the_tanh_form_of_the_biased_input(mode):
    x, bias = random(2, 3, 5), random(5)
    z = np.float64(x) + bias
    expected = z * (1 + np.tanh(math.sqrt(2 / math.pi) * (z + 0.044715 * z**3))) / 2
    assert_close(run_contrib("FastGelu", [x, bias], mode=mode), expected)


@pytest.mark.parametrize("skip_shape", [(2, 3, 8), (1, 3, 8), (3, 8)])
def test_skip_norms_normalise_the_sum_and_return_it(skip_shape, mode):
    x, skip, (gamma, beta, bias) = (
        random(2, 3, 8),
        random(*skip_shape, seed=1),
        random(3, 8, seed=2),
    )
    total = np.float64(x) + skip + bias
    settings = {"outputs": 4, "epsilon": 0.25, "mode": mode}
    results = run_contrib("SkipLayerNormalization", [x, skip, gamma, beta, bias], **settings)
    statistics = [total.mean(-1, keepdims=True), (total.var(-1, keepdims=True) + 0.25) ** -0.5]
    assert_close(results, [layer_norm(total, gamma, beta, 0.25), *statistics, total])

    y, *_ = run_contrib("SkipSimplifiedLayerNormalization", [x, skip, gamma, bias], **settings)
    assert_close(y, total / np.sqrt((total**2).mean(-1, keepdims=True) + 0.25) * gamma)


IDS, SEGMENT_IDS = np.int32([[4, 0, 9], [1, 1, 2]]), np.int32([[0, 1, 1], [0, 0, 1]])
TABLES = WORDS, POSITIONS, SEGMENTS = random(10, 8), random(5, 8), random(2, 8)
GAMMA, BETA = CONSTANTS["gamma"], CONSTANTS["beta"]


def test_embeddings_of_words_positions_and_segments_are_summed(mode):
    inputs = [IDS, SEGMENT_IDS, *TABLES, GAMMA, BETA, np.int32([[1, 1, 0], [1, 1, 1]])]
    total = np.float64(WORDS[IDS]) + POSITIONS[:3] + SEGMENTS[SEGMENT_IDS]
    results = run_contrib("EmbedLayerNormalization", inputs, outputs=3, mode=mode)
    assert_close(results, [layer_norm(total, GAMMA, BETA, 1e-12), np.int32([2, 3]), total])


def test_embeddings_need_no_segments_and_take_position_ids():
    positions = np.int32([[4, 2, 3]])
    inputs = [IDS, None, WORDS, POSITIONS, None, GAMMA, BETA, None, positions]
    expected = layer_norm(np.float64(WORDS[IDS]) + POSITIONS[positions], GAMMA, BETA, 1e-12)
    assert_close(run_contrib("EmbedLayerNormalization", inputs), expected)


@pytest.mark.parametrize("shift", [-1, 1])
def test_a_word_outside_the_vocabulary_is_refused(shift):
    with pytest.raises(BadInputError, match="word id"):
        run_contrib("EmbedLayerNormalization", [IDS + shift, SEGMENT_IDS, *TABLES, GAMMA, BETA])


X = random(2, 3, 8)


@pytest.mark.parametrize(
    ("op", "inputs", "message"),
    [
        ("BiasGelu", [X, random(3)], "bias must have 8"),
        ("SkipLayerNormalization", [X, random(2, 1, 8), GAMMA], "skip must have the shape"),
        ("SkipLayerNormalization", [X, X, GAMMA, random(3)], "beta must have 8"),
        ("EmbedLayerNormalization", [IDS, None, *TABLES, GAMMA, BETA], "has no ids"),
        ("EmbedLayerNormalization", [IDS, None, WORDS, SEGMENTS, None, GAMMA], "2 positions"),
        ("EmbedLayerNormalization", [IDS], "word embedding is left out"),
        ("FusedConv", [X, random(4, 3, 1), None, X], "residual must have the shape 2x4x8"),
    ],
)
def test_a_bad_node_is_refused_with_the_reason(op, inputs, message):
    with pytest.raises(InvalidModelError, match=message):
        run_contrib(op, inputs)


def test_an_unknown_activation_is_refused_by_name():
    with pytest.raises(UnsupportedError, match="Wiggle"):
        run_contrib("FusedGemm", [WORDS, WORDS.T], activation="Wiggle")
