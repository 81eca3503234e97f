"""Dumps made by PyTorch's own kernels, in float32, float16 or bfloat16, for the study."""

import numpy as np
import torch
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from torch.nn import functional


def conv(a, x, weights, bias=None):
    top, left, bottom, right = a.get("pads", [0] * 4)
    x = functional.pad(x, (left, right, top, bottom))
    return functional.conv2d(
        x, weights, bias, a.get("strides", 1), 0, a.get("dilations", 1), a.get("group", 1)
    )


def conv_transpose(a, x, weights, bias=None):
    return functional.conv_transpose2d(x, weights, bias, a["strides"], a["pads"][:2])


def resize(a, x, _roi, scales, sizes=None):
    size = (
        sizes[2:].tolist()
        if sizes is not None
        else [int(s) for s in scales * torch.tensor(x.shape)][2:]
    )
    if a.get("mode", b"nearest") == b"nearest":
        return functional.interpolate(x, size)
    corners = a.get("coordinate_transformation_mode") == b"align_corners"
    return functional.interpolate(x, size, mode="bilinear", align_corners=corners)


def along_axis(a, parameter, x):
    shape = [-1 if axis == a.get("axis", 1) else 1 for axis in range(x.dim())]
    return parameter.reshape(shape).float()


def quantize(a, x, scale, zero):
    steps = torch.round(x.float() * (1 / along_axis(a, scale, x))) + along_axis(a, zero, x)
    limits = torch.iinfo(zero.dtype)
    return steps.clamp(limits.min, limits.max).to(zero.dtype)


KERNELS = {
    "Add": lambda a, x, y: x + y,
    "BatchNormalization": lambda a, x, scale, bias, mean, variance: functional.batch_norm(
        x, mean, variance, scale, bias, eps=a["epsilon"]
    ),
    "Conv": conv,
    "ConvTranspose": conv_transpose,
    "DequantizeLinear": lambda a, x, scale, zero: (
        (x - along_axis(a, zero, x)) * along_axis(a, scale, x)
    ),
    "Div": lambda a, x, y: x / y,
    "Gelu": lambda a, x: functional.gelu(x, approximate=a.get("approximate", b"none").decode()),
    "LayerNormalization": lambda a, x, scale, bias: functional.layer_norm(
        x, scale.shape, scale, bias, a["epsilon"]
    ),
    "MatMul": lambda a, x, y: x @ y,
    "MaxPool": lambda a, x: functional.max_pool2d(
        x, a["kernel_shape"], a["strides"], a["pads"][:2]
    ),
    "Mul": lambda a, x, y: x * y,
    "QuantizeLinear": quantize,
    "Resize": resize,
    "Sigmoid": lambda a, x: torch.sigmoid(x),
    "Softmax": lambda a, x: torch.softmax(x, a["axis"]),
    "Softplus": lambda a, x: functional.softplus(x),
}
HAVE_SETTINGS = ("Resize", "QuantizeLinear", "DequantizeLinear")


def as_array(tensor):
    return (tensor.float() if tensor.is_floating_point() else tensor).numpy()


def run_node(node, inputs, dtype, opset):
    def held(tensor):
        return tensor.to(dtype) if tensor is not None and tensor.is_floating_point() else tensor

    if node.op_type not in KERNELS:  # it only moves elements
        feeds = {n: as_array(held(x)) for n, x in zip(node.input, inputs, strict=True) if n}
        moved = ReferenceEvaluator(node, opsets={"": opset}).run(None, feeds)[0]
        return torch.from_numpy(np.array(moved))
    count = 1 if node.op_type in HAVE_SETTINGS else len(inputs)
    attributes = {a.name: helper.get_attribute_value(a) for a in node.attribute}
    return held(KERNELS[node.op_type](attributes, *map(held, inputs[:count]), *inputs[count:]))


def torch_dump(model, feeds, names, dtype):
    """Floats come back as float32, so that only their values tell the precision."""
    torch.set_num_threads(1)
    arrays = {t.name: numpy_helper.to_array(t) for t in model.graph.initializer} | feeds
    values = {name: torch.from_numpy(np.array(array)) for name, array in arrays.items()}
    for node in model.graph.node:
        inputs = [values.get(name) for name in node.input]
        values[node.output[0]] = run_node(
            node, inputs, getattr(torch, dtype), model.opset_import[0].version
        )
    return {name: as_array(values[name]) for name in names}
