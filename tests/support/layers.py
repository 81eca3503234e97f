"""Judges a quantised model one layer at a time, since one flipped rounding spreads.

ONNX Runtime, with its optimisations off, gives every quantised value. Karat then computes each of
them from the others, and must come within one step.
"""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

import karat
from support.compare import assert_close, assert_near_peak

# A value lands on the other side of a rounding only if it lies next to a tie. If many do, the
# rounding itself is wrong.
MOST_FLIPPED = 0.02

# The positions of the weight and its zero point, in operators that multiply integers.
WEIGHT_INPUTS = {
    "QLinearConv": (3, 5),
    "QLinearMatMul": (3, 5),
    "QGemm": (3, 5),
    "MatMulInteger": (1, 3),
    "ConvInteger": (1, 3),
}


def quantising_nodes(graph):
    """The nodes that round to an integer grid, but for those that only quantise weights."""
    constant = {tensor.name for tensor in graph.initializer} | {""}
    found = []
    for node in graph.node:
        if constant.issuperset(node.input):
            constant.update(node.output)
        elif node.op_type.startswith(("QLinear", "QGemm", "Quantize", "DynamicQuantizeLinear")):
            found.append(node)
    return found


def _make_weights_unsigned(graph):
    """Without VNNI, ONNX Runtime saturates sums of uint8 x int8, but not of uint8 x uint8. Adding
    128 to a weight and to its zero point leaves the model's meaning alone."""
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        positions = WEIGHT_INPUTS.get(node.op_type, ())
        pair = [tensors.get(name) for index, name in enumerate(node.input) if index in positions]
        zero_point = tensors.get(node.input[2]) if len(pair) == 2 else None
        if zero_point and zero_point.data_type == onnx.TensorProto.INT8:
            continue  # it has no kernel for a signed input with unsigned weights
        if len(pair) == 2 and all(t and t.data_type == onnx.TensorProto.INT8 for t in pair):
            for position, tensor in zip(positions, pair, strict=True):
                unsigned = numpy_helper.to_array(tensor).view(np.uint8) ^ np.uint8(128)
                node.input[position] = name = f"unsigned {position} for {node.output[0]}"
                graph.initializer.append(numpy_helper.from_array(np.asarray(unsigned), name))


def _values_by_onnxruntime(model, feeds, names):
    _make_weights_unsigned(model.graph)
    outputs = [output.name for output in model.graph.output]
    extra = [name for name in names if name not in outputs]
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, extra))
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return dict(zip(outputs + extra, session.run(outputs + extra, feeds), strict=True))


def _assert_agrees(ours, theirs, name):
    if theirs.dtype.kind == "f":
        assert_near_peak(ours, theirs, name=name)
        return
    assert ours.dtype == theirs.dtype, name
    assert_close(ours.astype(np.float64), theirs.astype(np.float64), rtol=0, atol=1, name=name)
    flipped = np.count_nonzero(ours != theirs)
    assert flipped <= 1 + MOST_FLIPPED * ours.size, f"{name}: {flipped} of {ours.size} differ"


def assert_layers_agree(path, feeds, **settings):
    model = onnx.load(path)
    layers = [list(node.output) for node in quantising_nodes(model.graph)]
    quantised = [name for layer in layers for name in layer]
    if final := [output.name for output in model.graph.output if output.name not in quantised]:
        layers.append(final)
    theirs = _values_by_onnxruntime(model, feeds, quantised)

    session = karat.InferenceSession(path, threads=1, **settings)
    for layer in layers:
        given = {name: theirs[name] for name in quantised if name not in layer}
        for name, ours in zip(layer, session.run(layer, feeds | given), strict=True):
            _assert_agrees(ours, theirs[name], name)


def rounding_noise(path, feeds):
    """For each output, how far ONNX Runtime's result moves when a few roundings in the first layer
    flip. That can be large: one flip moves MobileNetV2's scores by 12%."""
    model = onnx.load(path)
    outputs = [output.name for output in model.graph.output]
    name = quantising_nodes(model.graph)[0].output[0]
    plain = _values_by_onnxruntime(model, feeds, [name])
    flipped = plain[name].copy()
    flipped.flat[:: round(1 / MOST_FLIPPED)] ^= 1

    model = onnx.load(path)
    quantising_nodes(model.graph)[0].output[0] = f"unused {name}"
    kind = helper.np_dtype_to_tensor_dtype(flipped.dtype)
    model.graph.input.append(helper.make_tensor_value_info(name, kind, flipped.shape))
    moved = _values_by_onnxruntime(model, feeds | {name: flipped}, [])
    return [np.linalg.norm(moved[each].astype(np.float64) - plain[each]) for each in outputs]


def assert_within_rounding_noise(results, expected, noises):
    """What can be asked of a whole quantised model, where fusions reach across layers: its error
    is of the size of its rounding_noise."""
    for ours, wanted, noise in zip(results, expected, noises, strict=True):
        assert (ours.shape, ours.dtype) == (wanted.shape, wanted.dtype)
        assert np.linalg.norm(ours.astype(np.float64) - wanted) <= 3 * noise
