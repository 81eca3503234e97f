"""Runs an ONNX graph node by node on PyTorch's own kernels, on any device and in several modes."""

import contextlib
from dataclasses import dataclass

import numpy as np
import torch
import torchvision
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from torch.nn import functional


@dataclass(frozen=True)
class Mode:
    unit: float  # the greatest relative error of one rounding
    dtype: torch.dtype = torch.float32
    tf32_convolutions: bool = False
    tf32_products: bool = False
    autocast: bool = False
    half_sums: bool = False
    npu: bool = False  # every tensor and weight is quantised to int8, at scales of its own

    @contextlib.contextmanager
    def active(self, device, tuned=False):
        """`tuned` has cuDNN time its algorithms, among which are Winograd's and the FFT."""
        torch.backends.cudnn.benchmark = tuned
        torch.backends.cudnn.allow_tf32 = self.tf32_convolutions
        torch.backends.cuda.matmul.allow_tf32 = self.tf32_products
        torch.backends.cuda.matmul.allow_fp16_accumulation = self.half_sums
        with torch.no_grad(), torch.autocast(device, torch.float16, enabled=self.autocast):
            yield


MODES = {
    "float32": Mode(2**-24),
    "defaults": Mode(2**-11, tf32_convolutions=True),
    "TF32": Mode(2**-11, tf32_convolutions=True, tf32_products=True),
    "float16": Mode(2**-11, torch.float16),
    "float16 sums": Mode(2**-9, torch.float16, half_sums=True),
    "autocast": Mode(2**-11, tf32_convolutions=True, autocast=True),
    "bfloat16": Mode(2**-8, torch.bfloat16),
    "simulated NPU": Mode(2**-6, npu=True),
}


def conv(a, x, weights, bias=None):
    top, left, bottom, right = a.get("pads", [0] * 4)
    if (top, left) != (bottom, right):
        x, top, left = functional.pad(x, (left, right, top, bottom)), 0, 0
    settings = a.get("strides", 1), (top, left), a.get("dilations", 1), a.get("group", 1)
    return functional.conv2d(x, weights, bias, *settings)


def conv_transpose(a, x, weights, bias=None):
    return functional.conv_transpose2d(x, weights, bias, a["strides"], a["pads"][:2])


def deform_conv(a, x, weights, offsets, bias=None, mask=None):
    """torchvision has no kernel for bfloat16, and its autocast for CUDA takes float32."""
    tensors = [x, offsets, weights, bias, mask]
    if x.dtype == torch.bfloat16 or torch.is_autocast_enabled(x.device.type):
        tensors = [tensor if tensor is None else tensor.float() for tensor in tensors]
    *first, mask = tensors
    return torchvision.ops.deform_conv2d(*first, a["strides"], a["pads"][:2], a["dilations"], mask)


def gemm(a, x, weights, bias=None):
    return functional.linear(x, weights if a.get("transB") else weights.T, bias)


def resize(a, x, _roi, scales, sizes=None):
    if sizes is None:
        sizes = scales.cpu() * torch.tensor(x.shape)
    size = [int(length) for length in sizes[2:]]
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
        x, mean, variance, scale, bias, eps=a.get("epsilon", 1e-5)
    ),
    "Clip": lambda a, x, low, high: x.clamp(float(low), float(high)),
    "Concat": lambda a, *parts: torch.cat(parts, a["axis"]),
    "Conv": conv,
    "ConvTranspose": conv_transpose,
    "DeformConv": deform_conv,
    "DequantizeLinear": lambda a, x, scale, zero: (
        (x - along_axis(a, zero, x)) * along_axis(a, scale, x)
    ),
    "Div": lambda a, x, y: x / y,
    "Erf": lambda a, x: torch.erf(x),
    "Gelu": lambda a, x: functional.gelu(x, approximate=a.get("approximate", b"none").decode()),
    "Gemm": gemm,
    "GlobalAveragePool": lambda a, x: functional.adaptive_avg_pool2d(x, 1),
    "HardSigmoid": lambda a, x: (x * a.get("alpha", 0.2) + a.get("beta", 0.5)).clamp(0, 1),
    "LayerNormalization": lambda a, x, scale, bias: functional.layer_norm(
        x, scale.shape, scale, bias, a["epsilon"]
    ),
    "LeakyRelu": lambda a, x: functional.leaky_relu(x, a["alpha"]),
    "MatMul": lambda a, x, y: x @ y,
    "MaxPool": lambda a, x: functional.max_pool2d(
        x, a["kernel_shape"], a["strides"], a.get("pads", [0, 0])[:2]
    ),
    "Mul": lambda a, x, y: x * y,
    "Pow": lambda a, x, y: x ** float(y),
    "QuantizeLinear": quantize,
    "ReduceMean": lambda a, x: x.mean(a["axes"], bool(a.get("keepdims", 1))),
    "Relu": lambda a, x: torch.relu(x),
    "Resize": resize,
    "Sigmoid": lambda a, x: torch.sigmoid(x),
    "Softmax": lambda a, x: torch.softmax(x, a["axis"]),
    "Softplus": lambda a, x: functional.softplus(x),
    "Sqrt": lambda a, x: torch.sqrt(x),
    "Sub": lambda a, x, y: x - y,
}
HAVE_SETTINGS = ("Resize", "QuantizeLinear", "DequantizeLinear")
PRODUCTS = ("Conv", "ConvTranspose", "DeformConv", "Gemm", "MatMul")


def as_array(tensor):
    return (tensor.float() if tensor.is_floating_point() else tensor).cpu().numpy()


def cast(tensor, dtype):
    return tensor.to(dtype) if tensor is not None and tensor.is_floating_point() else tensor


def on_symmetric_grid(weights, axis):
    others = [d for d in range(weights.dim()) if d != axis % weights.dim()]
    step = weights.abs().amax(others, keepdim=True).clamp(min=1e-30) / 127
    return (weights / step).round() * step


def on_calibrated_grid(x):
    """The range leaves out one value in 10,000 at each end."""
    finite = x[x.isfinite()].sort().values
    spare = len(finite) // 10000
    low, high = finite[spare].clamp(max=0), finite[-1 - spare].clamp(min=0)
    step = ((high - low) / 255).clamp(min=1e-30)
    zero = (-low / step).round()
    return (((x / step).round() + zero).clamp(0, 255) - zero) * step


def move(node, inputs, opset, device):
    """For a node that only moves elements, or works on sizes."""
    feeds = {name: as_array(x) for name, x in zip(node.input, inputs, strict=True) if name}
    floats = [x.dtype for x in inputs if x is not None and x.is_floating_point()]
    moved = ReferenceEvaluator(node, opsets={"": opset}).run(None, feeds)
    tensors = [torch.from_numpy(np.array(array)).to(device) for array in moved]
    return [cast(tensor, floats[0]) if floats else tensor for tensor in tensors]


def run_node(node, inputs, dtype, opset, device):
    """Floats are cast to `dtype`, unless that is None."""
    is_real = node.op_type == "DequantizeLinear" or any(
        x is not None and x.is_floating_point() for x in inputs
    )
    count = 1 if node.op_type in HAVE_SETTINGS else len(inputs)
    inputs = [cast(x, dtype) if dtype and i < count else x for i, x in enumerate(inputs)]
    if node.op_type not in KERNELS or not is_real:
        return move(node, inputs, opset, device)
    attributes = {a.name: helper.get_attribute_value(a) for a in node.attribute}
    result = KERNELS[node.op_type](attributes, *inputs)
    return [cast(result, dtype) if dtype else result]


def torch_dump(model, feeds, names, mode, device="cpu", fused=False):
    """Floats come back as float32, so that only their values tell the precision.

    `fused` rounds as an engine does: before a product and at a dumped tensor, and nowhere else."""
    arrays = {t.name: numpy_helper.to_array(t) for t in model.graph.initializer} | feeds
    values = {name: torch.from_numpy(np.array(array)).to(device) for name, array in arrays.items()}
    varying, dumped = set(feeds), set(names)
    opset = next(each.version for each in model.opset_import if not each.domain)
    with mode.active(device, tuned=fused):
        if mode.npu:
            values |= {name: on_calibrated_grid(values[name]) for name in feeds}
        for node in model.graph.node:
            inputs = [values.get(name) for name in node.input]
            varies = node.op_type != "Shape" and varying.intersection(node.input)
            is_product = node.op_type in PRODUCTS
            dtype = mode.dtype if varies and (is_product or not fused) else torch.float32
            if mode.npu and is_product and node.input[1] not in varying:
                axis = {"ConvTranspose": 1, "MatMul": -1}.get(node.op_type, 0)
                inputs[1] = on_symmetric_grid(inputs[1], axis)
            results = run_node(node, inputs, None if mode.autocast else dtype, opset, device)
            for name, result in zip(node.output, results, strict=True):
                is_stored = name in dumped and result.is_floating_point()
                if is_stored and mode.npu:
                    result = on_calibrated_grid(result)
                values[name] = (
                    cast(result, mode.dtype) if is_stored and not mode.autocast else result
                )
            varying.update(node.output if varies else ())
    return {name: as_array(values[name]) for name in names}
