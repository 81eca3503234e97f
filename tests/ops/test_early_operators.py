"""The experiments that ONNX had until opset 10, against their formulas and ONNX Runtime."""

import numpy as np
import onnxruntime
import pytest

import karat
from support import assert_close, make_model, node, node_model, random, run, run_node

IMAGE = random(2, 3, 6, 7)
X = IMAGE.astype(np.float64)


def centred(axes):
    return X - X.mean(axes, keepdims=True)


def standardized(axes):
    return centred(axes) / X.std(axes, keepdims=True)


# ONNX Runtime has these too.
IMAGE_CASES = [
    ("Affine", [], {"alpha": 2.0, "beta": -1.0}, 2 * X - 1),
    ("Affine", [], {}, X),
    ("Scale", [], {"scale": 0.25}, X / 4),
    ("ScaledTanh", [], {"alpha": 2.0, "beta": 0.5}, 2 * np.tanh(X / 2)),
    ("ParametricSoftplus", [], {"alpha": 2.0, "beta": 64.0}, 2 * np.logaddexp(0, 64 * X)),
    ("ThresholdedRelu", [], {"alpha": 0.5}, X * (X > 0.5)),
    ("ImageScaler", [], {"scale": 0.5, "bias": [1.0, 2.0, 3.0]}, X / 2 + [[[1]], [[2]], [[3]]]),
    ("Crop", [], {"border": [1, 2, 3, 1]}, X[..., 2:-1, 1:-3]),
    ("Crop", [], {"border": [1, 2, 0, 0], "scale": [3, 5]}, X[..., 2:5, 1:6]),
    ("DynamicSlice", [np.int64([1, -2]), np.int64([9, 3])], {}, X[1:, -2:]),
    ("DynamicSlice", [np.int32([1]), np.int32([-1]), np.int32([3])], {}, X[..., 1:-1]),
    ("MeanVarianceNormalization", [], {}, standardized((0, 2, 3))),
    ("MeanVarianceNormalization", [], {"across_channels": 1}, standardized(None)),
    ("MeanVarianceNormalization", [], {"normalize_variance": 0}, centred((0, 2, 3))),
]


@pytest.mark.parametrize(("op_type", "operands", "attributes", "expected"), IMAGE_CASES)
def test_operators_on_images(op_type, operands, attributes, expected, mode):
    model, feeds = node_model(op_type, [IMAGE, *operands], opset=7, **attributes)
    assert_close(run(model, feeds, mode=mode)[0], expected)


@pytest.mark.parametrize(("op_type", "operands", "attributes", "expected"), IMAGE_CASES)
def test_onnx_runtime_agrees(op_type, operands, attributes, expected):
    model, feeds = node_model(op_type, [IMAGE, *operands], opset=7, **attributes)
    assert_close(
        onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)[0], expected
    )


def test_a_crop_of_a_convolution_feeds_the_next_operator(mode):
    nodes = [
        node("ImageScaler", "x", "scaled", scale=0.5),
        node("Conv", "scaled w", "mixed"),
        node("Crop", "mixed", "cropped", border=[1, 2, 3, 1]),
        node("Affine", "cropped", "y", alpha=2.0, beta=1.0),
    ]
    w = random(8, 3, 1, 1)
    (y,) = run(
        make_model(nodes, {"x": IMAGE}, constants={"w": w}, opset=7), {"x": IMAGE}, mode=mode
    )
    assert_close(y, np.einsum("nchw,mc->nmhw", X, w[..., 0, 0])[..., 2:-1, 1:-3] + 1)


W, B, TABLE = random(5, 6, 7), random(5), random(4, 9)
HIDDEN, GATES = random(1, 2, 3), random(1, 2, 9)
UPDATE = 1 / (1 + np.exp(-GATES[..., 3:6].astype(np.float64)))
STEPPED = UPDATE * HIDDEN + (1 - UPDATE) * np.tanh(GATES[..., 6:])
GRU_INPUTS, RUNNING = [HIDDEN, GATES, np.int32([3, 2]), np.int32([2])], [[True], [False]]


@pytest.mark.parametrize(
    ("op_type", "inputs", "attributes", "expected"),
    [
        ("ConstantFill", [], {"shape": [2, 3], "value": 1.5}, np.full((2, 3), 1.5, np.float32)),
        ("ConstantFill", [], {}, np.float32(0)),
        ("ConstantFill", [B], {"extra_shape": [2], "dtype": 7, "value": 3.0}, np.full((5, 2), 3)),
        ("ConstantFill", [np.int64([1, 4])], {"input_as_shape": 1}, np.zeros((1, 4), np.float32)),
        ("GivenTensorFill", [], {"shape": [2, 1], "values": [1.0, 2.0]}, np.float32([[1], [2]])),
        ("GivenTensorFill", [B[:2]], {"values": [1.0, 2.0]}, np.float32([1, 2])),
        ("FC", [IMAGE, W, B], {"axis": 2}, X.reshape(6, 42) @ W.reshape(5, 42).T + B),
        ("Embedding", [np.int64([8, 0, 8])], {"weights": TABLE}, TABLE.T[[8, 0, 8]]),
        ("GRUUnit", GRU_INPUTS, {}, np.where(RUNNING, STEPPED, HIDDEN)),
        ("GRUUnit", GRU_INPUTS, {"drop_states": 1}, np.where(RUNNING, STEPPED, 0)),
        ("ResizeNearest", [IMAGE], {"height_scale": 2.0, "width_scale": 1.0}, X.repeat(2, axis=2)),
        ("Cast", [IMAGE], {"to": "INT32"}, IMAGE.astype(np.int32)),
        ("MemcpyToHost", [IMAGE], {}, IMAGE),
    ],
)
def test_the_other_operators(op_type, inputs, attributes, expected, mode):
    assert_close(run_node(op_type, inputs, opset=1, mode=mode, **attributes), expected)


@pytest.mark.parametrize(
    ("op_type", "inputs", "attributes", "message"),
    [
        ("ImageScaler", [IMAGE], {"bias": [1.0]}, "bias has 1 values, and the input 3 channels"),
        ("Crop", [IMAGE], {}, "border has 0 values"),
        ("Crop", [IMAGE], {"border": [4, 0, 4, 0]}, "do not fit in the input's width of 7"),
        ("Crop", [IMAGE], {"border": [0, -1, 0, 0]}, "do not fit in the input's height"),
        ("Crop", [IMAGE], {"border": [0, 1, 0, 0], "scale": [6, 1]}, "a size of 6"),
        ("ConstantFill", [B], {"shape": [2]}, "both an input and"),
        ("GivenTensorFill", [], {"shape": [3], "values": [1.0]}, "1 values for the shape 3"),
        ("FC", [IMAGE, W, B], {}, "cannot multiply"),
        ("Embedding", [np.int64([9])], {"weights": TABLE}, "index 9 is not between 0 and 8"),
        ("GRUUnit", [HIDDEN, HIDDEN, *GRU_INPUTS[2:]], {}, "gates must have 18 elements"),
    ],
)
def test_bad_models_are_named(op_type, inputs, attributes, message, mode):
    with pytest.raises(karat.KaratError, match=message):
        run_node(op_type, inputs, opset=7, mode=mode, **attributes)
