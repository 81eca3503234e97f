"""Cases about what an operator computes, and about fusions."""

from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import torch
import torch.nn.functional as F
from torchvision.ops import deform_conv2d

from make_cases.case import Case, Rng, Tensors, case, dims, f32, i64, in64, randn


def pad2d(x: np.ndarray, top: int, left: int, bottom: int, right: int) -> np.ndarray:
    return np.pad(x, [(0, 0), (0, 0), (top, bottom), (left, right)])


def bn_weights(rng: Rng, channels: int, suffix: str = "") -> Tensors:
    drawn = {name + suffix: randn(rng, channels) for name in ("gamma", "beta", "mean")}
    return drawn | {"var" + suffix: f32(rng.uniform(0.3, 2, channels))}


def batchnorm(x: np.ndarray, weights: Tensors, epsilon: float = 1e-5) -> np.ndarray:
    gamma, beta, mean, var = (np.float64(v)[:, None, None] for v in weights.values())
    return (x - mean) / np.sqrt(var + epsilon) * gamma + beta


@case
def conv_same_dilated(rng: Rng) -> Case:
    # Dilated kernel 5x4 on 8x7, strides 2 and 1: 3 pad pixels in all on each axis.
    x, w = randn(rng, 1, 2, 8, 7), randn(rng, 3, 2, 3, 2)
    options = {"stride": (2, 1), "dilation": (2, 3)}
    return Case(
        """upper = Conv<auto_pad="SAME_UPPER", strides=[2,1], dilations=[2,3]>(x, w)
           lower = Conv<auto_pad="SAME_LOWER", strides=[2,1], dilations=[2,3]>(x, w)""",
        {"x": x},
        {"w": w},
        {
            "upper": in64(F.conv2d, pad2d(x, 1, 1, 2, 2), w, **options),
            "lower": in64(F.conv2d, pad2d(x, 2, 2, 1, 1), w, **options),
        },
    )


@case
def conv_asymmetric_pads(rng: Rng) -> Case:
    x, w, b = randn(rng, 2, 3, 7, 6), randn(rng, 4, 3, 3, 3), randn(rng, 4)
    y = in64(F.conv2d, pad2d(x, 0, 2, 1, 3), w, b, stride=2)
    nodes = "y = Conv<pads=[0,2,1,3], strides=[2,2]>(x, w, b)"
    return Case(nodes, {"x": x}, {"w": w, "b": b}, {"y": y})


@case
def convtranspose_grouped(rng: Rng) -> Case:
    x, w, b = randn(rng, 2, 4, 3, 4), randn(rng, 4, 3, 3, 2), randn(rng, 6)
    options = {"stride": (2, 3), "padding": (1, 0), "output_padding": 1, "dilation": (2, 2)}
    return Case(
        """y = ConvTranspose<group=2, strides=[2,3], dilations=[2,2], pads=[1,0,1,0],
                             output_padding=[1,1]>(x, w, b)""",
        {"x": x},
        {"w": w, "b": b},
        {"y": in64(F.conv_transpose2d, x, w, b, groups=2, **options)},
    )


@case
def averagepool_ceil_include_pad(rng: Rng) -> Case:
    # The last window on each axis covers one pixel, one pad pixel and nothing.
    x = randn(rng, 1, 2, 6, 8) + 2
    y = in64(F.avg_pool2d, x, kernel_size=3, stride=2, padding=1, ceil_mode=True)
    nodes = """y = AveragePool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1],
                               ceil_mode=1, count_include_pad=1>(x)"""
    return Case(nodes, {"x": x}, {}, {"y": y})


@case
def resize_linear_fractional_scale(rng: Rng) -> Case:
    x = randn(rng, 1, 2, 5, 9)
    y = in64(F.interpolate, x, scale_factor=(1.75, 1.25), mode="bilinear")
    nodes = 'y = Resize<mode="linear">(x, , scales)'
    return Case(nodes, {"x": x}, {"scales": f32([1, 1, 1.75, 1.25])}, {"y": y})


@case
def softmax_opset11(rng: Rng) -> Case:
    x = randn(rng, 2, 3, 4, 5)
    e = np.exp(np.float64(x))
    outputs = {
        "default": e / e.sum((1, 2, 3), keepdims=True),
        "axis2": e / e.sum((2, 3), keepdims=True),
    }
    nodes = "default = Softmax(x)  axis2 = Softmax<axis=2>(x)"
    return Case(nodes, {"x": x}, {}, outputs, opset=11, ir=6)


@case
def slice_int64_limits(rng: Rng) -> Case:
    x = randn(rng, 2, 7)
    values = {"min": -(2**63), "max": 2**63 - 1, "one": 1, "minus1": -1, "minus2": -2, "three": 3}
    return Case(
        """forward = Slice(x, one, max, one, three)
           backward = Slice(x, max, min, one, minus2)
           nothing = Slice(x, minus2, max, one, minus1)""",
        {"x": x},
        {name: i64([v]) for name, v in values.items()},
        {"forward": x[:, 1::3], "backward": x[:, ::-2], "nothing": x[:, :0]},
    )


@case
def detect_no_boxes(rng: Rng) -> Case:
    def open_counts(graph: onnx.GraphProto, _: Path) -> None:
        for output in graph.output[:3]:
            dims(output)[0].dim_param = "found"

    corner = rng.uniform(0, 50, (1, 6, 2))
    boxes = f32(np.concatenate([corner, corner + 10], -1))
    return Case(
        """picked = NonMaxSuppression(boxes, scores, limit, iou, floor)
           index = Gather<axis=1>(picked, two)
           image = Gather(boxes, zero)
           kept = Gather(image, index)
           logits = MatMul(kept, w)
           classes = Softmax(logits)
           peak = ReduceMax<keepdims=0>(kept)""",
        {"boxes": boxes, "scores": f32(rng.uniform(0, 0.2, (1, 2, 6)))},
        {"limit": i64(4), "iou": f32(0.5), "floor": f32(0.3), "two": i64(2), "zero": i64(0)}
        | {"w": randn(rng, 4, 5)},
        {"picked": np.zeros((0, 3), np.int64), "kept": np.zeros((0, 4))}
        | {"classes": np.zeros((0, 5)), "peak": f32(-np.inf)},
        opset=18,
        edit=open_counts,
    )


@case
def topk_ties(rng: Rng) -> Case:
    x = f32(rng.integers(0, 6, (3, 40)))
    outputs = {}
    for name, key in (("high", -x), ("low", x)):
        index = np.argsort(key, kind="stable")[:, :11]
        outputs |= {name: np.take_along_axis(x, index, 1), name + "_index": i64(index)}
    nodes = "high, high_index = TopK(x, k)  low, low_index = TopK<largest=0>(x, k)"
    return Case(nodes, {"x": x}, {"k": i64([11])}, outputs)


@case
def layernorm_large_mean(rng: Rng) -> Case:
    x = f32(rng.integers(-8, 9, (3, 32)) / 4 + [[3000], [-5000], [0]])
    gamma, beta = randn(rng, 32), randn(rng, 32)
    centred = np.float64(x) - np.float64(x).mean(1, keepdims=True)
    y = centred / np.sqrt((centred**2).mean(1, keepdims=True) + 1e-5) * gamma + beta
    return Case(
        "y = LayerNormalization(x, gamma, beta)",
        {"x": x},
        {"gamma": gamma, "beta": beta},
        {"y": y},
        tolerance={"rtol": 1e-3, "atol": 5e-3},  # a float32 mean near 5000 is good to 5e-4
    )


@case
def attention_masked_row(rng: Rng) -> Case:
    q, k, v = randn(rng, 1, 2, 3, 4), randn(rng, 1, 2, 5, 4), randn(rng, 1, 2, 5, 4)
    mask = np.array([[1, 1, 0, 1, 0], [0, 0, 0, 0, 0], [0, 1, 1, 1, 1]], bool)
    e = np.exp(np.float64(q) @ k.swapaxes(2, 3) / 2) * mask
    y = e / np.maximum(e.sum(3, keepdims=True), 1e-300) @ v
    inputs = {"q": q, "k": k, "v": v, "mask": mask}
    return Case("y = Attention(q, k, v, mask)", inputs, {}, {"y": y}, opset=23, ir=11)


@case
def deformconv_border_mask(rng: Rng) -> Case:
    # With pads of 1, every sample that touches the image lies inside the padded input.
    x, w, b = randn(rng, 1, 2, 4, 5), randn(rng, 3, 2, 3, 3), randn(rng, 3)
    offset = f32(rng.integers(-10, 11, (1, 18, 4, 5)) / 4)
    mask = f32(rng.uniform(0, 1, (1, 9, 4, 5)))
    y = in64(deform_conv2d, x, offset, w, b, padding=1, mask=torch.tensor(np.float64(mask)))
    inputs = {"x": x, "offset": offset, "mask": mask}
    nodes = "y = DeformConv<pads=[1,1,1,1]>(x, w, offset, b, mask)"
    return Case(nodes, inputs, {"w": w, "b": b}, {"y": y}, opset=19, ir=9)


@case
def pad_then_maxpool(rng: Rng) -> Case:
    x = f32(rng.uniform(-3, -1, (1, 2, 7, 7)))
    y = in64(F.max_pool2d, pad2d(x, 1, 1, 1, 1), kernel_size=3, stride=2)
    nodes = "p = Pad(x, pads)  y = MaxPool<kernel_shape=[3,3], strides=[2,2]>(p)"
    return Case(nodes, {"x": x}, {"pads": i64([0, 0, 1, 1, 0, 0, 1, 1])}, {"y": y})


@case
def fused_values_are_outputs(rng: Rng) -> Case:
    x, w, bn = randn(rng, 1, 3, 5, 5), randn(rng, 4, 3, 3, 3), bn_weights(rng, 4)
    conv = in64(F.conv2d, x, w)
    norm = batchnorm(conv, bn)
    return Case(
        """conv = Conv(x, w)
           norm = BatchNormalization(conv, gamma, beta, mean, var)
           y = Relu(norm)""",
        {"x": x},
        {"w": w} | bn,
        {"y": np.maximum(norm, 0), "conv": conv, "norm": norm},
    )


@case
def gather_scalar_index(rng: Rng) -> Case:
    x = randn(rng, 2, 3, 4)
    return Case(
        """dropped = Gather<axis=1>(x, scalar)
           kept = Gather<axis=1>(x, vector)
           shape = Shape(x)
           width = Gather(shape, scalar)""",
        {"x": x},
        {"scalar": i64(-1), "vector": i64([-1])},
        {"dropped": x[:, -1], "kept": x[:, -1:], "width": i64(4)},
    )


@case
def clip_omitted_bounds(rng: Rng) -> Case:
    x = 8 * randn(rng, 3, 8)
    return Case(
        'capped = Clip(x, "", bound)  raised = Clip(x, bound, "")  same = Clip(x)',
        {"x": x},
        {"bound": f32(1.5)},
        {"capped": np.minimum(x, 1.5), "raised": np.maximum(x, 1.5), "same": x},
    )
