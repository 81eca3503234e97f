"""Cases about how a model is stored."""

from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import torch.nn.functional as F
from onnx.numpy_helper import from_array

from make_cases.case import Case, Rng, case, declare, dims, f32, i64, in64, randn


@case
def fp16_in_int32_data(rng: Rng) -> Case:
    def move(graph: onnx.GraphProto, _: Path) -> None:
        graph.initializer[0].ClearField("raw_data")
        graph.initializer[0].int32_data.extend(half.view(np.uint16).tolist())

    half = np.float16([1, -2.5, 0.1, 65504, -3e-5, 0, 1000])  # -3e-5 is subnormal
    x = f32([1, 2, 3, 0.001, 30000, 5, -0.5])
    nodes = "w = Cast<to=1>(half)  y = Mul(x, w)"
    return Case(nodes, {"x": x}, {"half": half}, {"y": np.float64(x) * half}, edit=move)


@case
def external_data_offsets(rng: Rng) -> Case:
    def move(graph: onnx.GraphProto, folder: Path) -> None:
        blob = b""
        for tensor in reversed(graph.initializer):
            blob += b"\xff" * 7  # no offset is a multiple of 4
            entries = {"location": "weights.bin", "offset": len(blob)}
            for key, value in (entries | {"length": len(tensor.raw_data)}).items():
                tensor.external_data.add(key=key, value=str(value))
            blob += tensor.raw_data
            tensor.ClearField("raw_data")
            tensor.data_location = onnx.TensorProto.EXTERNAL
        (folder / "weights.bin").write_bytes(blob + b"\xff" * 7)

    x, w, b = randn(rng, 1, 3, 5, 5), randn(rng, 4, 3, 3, 3), randn(rng, 4)
    y = in64(F.conv2d, x, w, b)
    return Case("y = Conv(x, w, b)", {"x": x}, {"w": w, "b": b}, {"y": y}, edit=move)


@case
def ir3_weights_as_inputs_odd_names(rng: Rng) -> Case:
    def list_weights_first(graph: onnx.GraphProto, _: Path) -> None:
        for tensor in graph.initializer:
            graph.input.insert(0, declare(tensor))

    x, a, b = randn(rng, 2, 3), randn(rng, 3), randn(rng, 3)
    return Case(
        '"0" = Mul("cam/图像:0", "head.w")  "/tête/out 1" = Add("0", "head/w")',
        {"cam/图像:0": x},
        {"head.w": a, "head/w": b},
        {"/tête/out 1": np.float64(x) * a + b},
        opset=8,
        ir=3,
        edit=list_weights_first,
    )


@case
def lenient_unsorted_nodes(rng: Rng) -> Case:
    x = randn(rng, 2, 5)
    y = np.maximum(x, 0) - np.tanh(np.float64(x))
    return Case("y = Sub(a, b)  b = Tanh(x)  a = Relu(x)", {"x": x}, {}, {"y": y}, valid=False)


@case
def lenient_dim_minus_one(rng: Rng) -> Case:
    def mark(graph: onnx.GraphProto, _: Path) -> None:
        for dim in (*dims(graph.input[0])[::2], *dims(graph.output[0])):
            dim.dim_value = -1

    x = randn(rng, 3, 2, 4)
    outputs = {"y": np.maximum(x, 0).reshape(3, 8)}
    return Case("r = Relu(x)  y = Flatten(r)", {"x": x}, {}, outputs, edit=mark, valid=False)


@case
def lenient_stale_value_info(rng: Rng) -> Case:
    def open_batch(graph: onnx.GraphProto, _: Path) -> None:
        for value in (graph.input[0], graph.output[0]):
            dims(value)[0].dim_param = "batch"
        graph.value_info.append(declare(from_array(x[:1], "r")))  # still says batch 1

    x = randn(rng, 3, 2, 4)
    return Case(
        "r = Relu(x)  shape = Shape(r)  y = Neg(r)",
        {"x": x},
        {},
        {"y": -np.maximum(x, 0), "shape": i64(x.shape)},
        edit=open_batch,
        valid=False,
    )


@case
def lenient_newer_ir_version(rng: Rng) -> Case:
    x = randn(rng, 2, 5)
    return Case("y = Relu(x)", {"x": x}, {}, {"y": np.maximum(x, 0)}, ir=14, valid=False)
