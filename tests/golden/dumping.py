"""Dumps of a model's tensors, made by ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from support import data_sets

onnxruntime.set_default_logger_severity(3)
ACTIVATIONS = ("Relu", "LeakyRelu", "Clip", "Gelu", "Softmax", "Add", "Concat", "QuantizeLinear")


def load(folder, side=None):
    """The model and its first inputs. `side` shrinks a fully convolutional model's image."""
    model, feeds = onnx.load(folder / "model.onnx"), data_sets(folder)[0][0]
    if side:
        for name, image in feeds.items():
            step = image.shape[2] // side
            feeds[name] = image[:, :, ::step, ::step][:, :, :side, :side].copy()
        for value in [*model.graph.input, *model.graph.output]:
            value.type.tensor_type.ClearField("shape")
        del model.graph.value_info[:]
    return model, feeds


def varying_nodes(model):
    """The nodes that depend on the elements of an input."""
    weights = {tensor.name for tensor in model.graph.initializer}
    varying = {value.name for value in model.graph.input} - weights
    for node in model.graph.node:
        if node.op_type != "Shape" and varying.intersection(node.input):
            varying.update(node.output)
            yield node


def tensor_names(model, coverage="all"):
    """ "all", "activations" (what a fusing engine keeps), "tenth" or "outputs"."""
    nodes = list(varying_nodes(model))
    sigmoids = {node.output[0] for node in nodes if node.op_type.endswith("Sigmoid")}
    chosen = {
        "all": nodes,
        "activations": [n for n in nodes if n.op_type in ACTIVATIONS or sigmoids & set(n.input)],
        "tenth": nodes[9::10],
        "outputs": [],
    }[coverage]
    names = [name for node in chosen for name in node.output]
    names += [value.name for value in model.graph.output]
    return list(dict.fromkeys(names))


def copy_of(model):
    return onnx.ModelProto.FromString(model.SerializeToString())


def in_float16(model, feeds):
    """As a converter would leave them: all in float16, but the scales of Resize."""
    model = copy_of(model)
    graph = model.graph
    settings = {name for n in graph.node if n.op_type == "Resize" for name in n.input[1:]}
    tensors = [(t.name, t) for t in graph.initializer]
    tensors += [(n.output[0], n.attribute[0].t) for n in graph.node if n.op_type == "Constant"]
    for name, tensor in tensors:
        if tensor.data_type == TensorProto.FLOAT and name not in settings:
            half = numpy_helper.to_array(tensor).astype(np.float16)
            tensor.CopyFrom(numpy_helper.from_array(half, tensor.name))
    for value in [*graph.input, *graph.output]:
        if value.type.tensor_type.elem_type == TensorProto.FLOAT and value.name not in settings:
            value.type.tensor_type.elem_type = TensorProto.FLOAT16
    del graph.value_info[:]
    return model, {name: value.astype(np.float16) for name, value in feeds.items()}


def onnxruntime_dump(model, feeds, names, optimised=False):
    model = copy_of(model)
    del model.graph.output[:]
    model.graph.output.extend(helper.make_empty_tensor_value_info(name) for name in names)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.add_session_config_entry("session.x64quantprecision", "1")  # or AVX2 sums saturate
    if not optimised:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return dict(zip(names, session.run(names, feeds), strict=True))
