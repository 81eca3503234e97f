"""Files as ONNX Runtime's quantiser writes them, judged layer by layer against ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from onnxruntime.quantization.matmul_bnb4_quantizer import MatMulBnb4Quantizer
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

from support import assert_near_peak, make_model, node, random, run
from support.layers import assert_layers_agree
from support.microsoft import run_peer

MICROSOFT = {"domain": "com.microsoft"}
FLOAT_BY_DEFAULT = {"DefaultTensorType": TensorProto.FLOAT}


def float_model(nodes, feeds, constants, opset=17):
    model = make_model(nodes, feeds, constants=constants, opset=opset)
    model.graph.output[0].type.tensor_type.elem_type = TensorProto.FLOAT
    for each in model.graph.node:
        each.name = each.output[0]
    return model


def classifier():
    """Has each operator for which there is a quantised form."""
    nodes = [
        node("Conv", "x w b", "conv", pads=[1, 1, 1, 1]),
        node("LeakyRelu", "conv", "leaky", alpha=0.1),
        node("Sigmoid", "conv", "gate"),
        node("Mul", "leaky gate", "gated"),
        node("Add", "gated conv", "sum"),
        node("Where", "mask sum leaky", "chosen"),
        node("Pad", "chosen pads", "padded"),
        node("MaxPool", "padded", "largest", kernel_shape=[2, 2], strides=[2, 2]),
        node("AveragePool", "padded", "mean", kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4),
        node("Concat", "largest mean", "both", axis=1),
        node("GlobalAveragePool", "both", "pooled"),
        node("Flatten", "pooled", "flat"),
        node("Gemm", "flat w2 b2", "hidden", transB=1),
        node("Relu", "hidden", "positive"),
        node("MatMul", "positive w3", "scores"),
        node("Softmax", "scores", "y"),
    ]
    weights = {"w": random(8, 3, 3, 3) / 4, "b": random(8), "w2": random(24, 16) / 4}
    weights |= {"b2": random(24), "w3": random(24, 10) / 8, "mask": random(10, 10) > 0}
    feeds = {"x": random(4, 3, 10, 10)}
    return float_model(nodes, feeds, weights | {"pads": np.array([0, 0, 1, 1] * 2)}), feeds


def encoder():
    """A layer of BERT, after ONNX Runtime's transformer optimiser."""
    embedding = "ids segments words positions kinds gamma beta mask"
    nodes = [
        node("EmbedLayerNormalization", embedding, "embedded lengths", **MICROSOFT),
        node("Attention", "embedded w b lengths", "attended", num_heads=4, **MICROSOFT),
        node("MatMul", "attended w2", "y"),
    ]
    shapes = {"words": (50, 32), "positions": (16, 32), "kinds": (2, 32), "gamma": (32,)}
    shapes |= {"beta": (32,), "w": (32, 96), "b": (96,), "w2": (32, 8)}
    weights = {name: random(*shape, seed=len(name)) / 3 for name, shape in shapes.items()}
    ids = np.arange(18, dtype=np.int32).reshape(2, 9)
    feeds = {"ids": ids, "segments": ids % 2, "mask": (ids < 15).astype(np.int32)}
    return float_model(nodes, feeds, weights), feeds


def operators_in(path):
    return {each.op_type for each in onnx.load(path).graph.node}


class OneBatch(quantization.CalibrationDataReader):
    def __init__(self, feeds):
        self.batches = [feeds]

    def get_next(self):
        return self.batches.pop() if self.batches else None


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("activations", [QuantType.QUInt8, QuantType.QInt8])
def test_operator_format(activations, per_channel, tmp_path, mode):
    (model, feeds), path = classifier(), tmp_path / "model.onnx"
    options = {"per_channel": per_channel, "activation_type": activations}
    options["extra_options"] = {"ForceQuantizeNoInputCheck": True}
    quantization.quantize_static(model, path, OneBatch(feeds), QuantFormat.QOperator, **options)

    forms = (
        "Conv LeakyRelu Sigmoid Mul Add Where AveragePool Concat GlobalAveragePool MatMul Softmax"
    )
    assert operators_in(path) >= {"QGemm", *(f"QLinear{name}" for name in forms.split())}
    assert_layers_agree(path, feeds, mode=mode)


@pytest.mark.parametrize(
    ("activations", "weights", "contrib"),
    [
        (QuantType.QInt8, QuantType.QInt8, False),
        (QuantType.QUInt8, QuantType.QInt8, True),
        (QuantType.QUInt16, QuantType.QInt4, True),
    ],
)
def test_qdq_format(activations, weights, contrib, tmp_path, mode):
    (model, feeds), path = classifier(), tmp_path / "model.onnx"
    options = {"activation_type": activations, "weight_type": weights, "per_channel": True}
    options["extra_options"] = {"UseQDQContribOps": contrib}
    quantization.quantize_static(model, path, OneBatch(feeds), QuantFormat.QDQ, **options)
    assert "QuantizeLinear" in operators_in(path)
    assert_layers_agree(path, feeds, mode=mode)


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize(
    ("build", "written"),
    [
        (classifier, {"ConvInteger", "MatMulInteger"}),
        (encoder, {"QEmbedLayerNormalization", "QAttention"}),
    ],
)
def test_dynamic_quantisation(build, written, per_channel, tmp_path, mode):
    (model, feeds), path = build(), tmp_path / "model.onnx"
    options = {"weight_type": QuantType.QUInt8, "extra_options": FLOAT_BY_DEFAULT}
    quantization.quantize_dynamic(model, path, per_channel=per_channel, **options)
    assert operators_in(path) >= written
    assert_layers_agree(path, feeds, mode=mode)


@pytest.mark.parametrize("per_channel", [False, True])
def test_dynamic_quantisation_of_an_lstm(per_channel, tmp_path, mode):
    feeds, path = {"x": random(5, 2, 6)}, tmp_path / "model.onnx"
    weights = {"w": random(2, 28, 6) / 3, "r": random(2, 28, 7) / 3, "b": random(2, 56)}
    lstm = node("LSTM", "x w r b", "y", hidden_size=7, direction="bidirectional")
    model = float_model([lstm], feeds, weights)
    quantization.quantize_dynamic(model, path, per_channel=per_channel, reduce_range=True)
    assert operators_in(path) == {"DynamicQuantizeLSTM"}
    assert_near_peak(run(path, feeds, mode=mode), run_peer(onnx.load(path), feeds), 1e-5)


def test_a_quantised_file_saved_with_every_optimisation_is_channels_last(tmp_path, mode):
    (model, feeds), path = classifier(), tmp_path / "model.onnx"
    options = {"activation_type": QuantType.QUInt8, "reduce_range": True}
    options["extra_options"] = {"ForceQuantizeNoInputCheck": True}
    quantization.quantize_static(model, path, OneBatch(feeds), QuantFormat.QOperator, **options)
    saving = onnxruntime.SessionOptions()
    saving.optimized_model_filepath = str(tmp_path / "optimised.onnx")
    saving.log_severity_level = 3
    onnxruntime.InferenceSession(path, saving)

    nodes = onnx.load(saving.optimized_model_filepath).graph.node
    assert any(a.name == "channels_last" and a.i for each in nodes for a in each.attribute)
    assert_layers_agree(saving.optimized_model_filepath, feeds, mode=mode)


@pytest.mark.parametrize("kind", [MatMulBnb4Quantizer.FP4, MatMulBnb4Quantizer.NF4])
def test_bitsandbytes_weights(kind, mode):
    feeds = {"x": random(3, 50)}
    model = float_model([node("MatMul", "x w", "y")], feeds, {"w": random(50, 21)})
    quantizer = MatMulBnb4Quantizer(model, kind, block_size=64)
    quantizer.process()
    model = quantizer.model.model
    assert {each.op_type for each in model.graph.node} == {"MatMulBnb4"}
    assert_near_peak(run(model, feeds, mode=mode), run_peer(model, feeds), 1e-5)


@pytest.mark.parametrize("symmetric", [False, True])
def test_four_bit_weights(symmetric, mode):
    feeds = {"ids": np.array([[4, 0, 19]])}
    nodes = [node("Gather", "table ids", "embedded"), node("MatMul", "embedded w", "y")]
    model = float_model(nodes, feeds, {"table": random(20, 80), "w": random(80, 21)}, opset=21)
    quantizer = MatMulNBitsQuantizer(
        model, block_size=32, is_symmetric=symmetric, op_types_to_quantize=("MatMul", "Gather")
    )
    quantizer.process()
    model = quantizer.model.model
    assert {each.op_type for each in model.graph.node} == {"GatherBlockQuantized", "MatMulNBits"}
    expected = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)
    assert_near_peak(run(model, feeds, mode=mode), expected, 1e-5)
