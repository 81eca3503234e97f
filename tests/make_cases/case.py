"""What a case is, and how it is written."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import torch
from onnx.numpy_helper import from_array

Tensors = dict[str, np.ndarray]
Rng = np.random.Generator


@dataclass
class Case:
    """Nodes in ONNX text syntax, plus the tensors they name."""

    nodes: str
    inputs: Tensors
    weights: Tensors
    outputs: Tensors  # float64 is stored as float32
    opset: int = 17
    ir: int = 8
    edit: Callable[[onnx.GraphProto, Path], None] | None = None
    valid: bool = True  # False: the ONNX checker is not asked
    tolerance: dict[str, float] | None = None


CASES: list[Callable[[Rng], Case]] = []


def case(make: Callable[[Rng], Case]) -> Callable[[Rng], Case]:
    CASES.append(make)
    return make


def f32(value: object) -> np.ndarray:
    return np.array(value, np.float32)


def i64(value: object) -> np.ndarray:
    return np.array(value, np.int64)


def randn(rng: Rng, *shape: int) -> np.ndarray:
    return f32(rng.normal(0, 0.5, shape))


def in64(op: Callable[..., torch.Tensor], *args: np.ndarray, **options: object) -> np.ndarray:
    """Run a torch function in float64 on numpy arrays."""
    return op(*(torch.tensor(np.float64(a)) for a in args), **options).numpy()


def declare(tensor: onnx.TensorProto) -> onnx.ValueInfoProto:
    shape = {"dim": [{"dim_value": d} for d in tensor.dims]}
    kind = {"tensor_type": {"elem_type": tensor.data_type, "shape": shape}}
    return onnx.ValueInfoProto(name=tensor.name, type=kind)


def dims(value: onnx.ValueInfoProto) -> list[onnx.TensorShapeProto.Dimension]:
    return list(value.type.tensor_type.shape.dim)


def write(folder: Path, spec: Case) -> None:
    data = folder / "test_data_set_0"
    data.mkdir(parents=True, exist_ok=True)
    header = f'<ir_version: {spec.ir}, opset_import: ["": {spec.opset}]>'
    model = onnx.parser.parse_model(f"{header} {folder.name} () => () {{ {spec.nodes} }}")
    graph = model.graph
    graph.initializer.extend(from_array(v, name) for name, v in spec.weights.items())
    for side, tensors in (("input", spec.inputs), ("output", spec.outputs)):
        for index, (name, v) in enumerate(tensors.items()):
            tensor = from_array(f32(v) if v.dtype == np.float64 else np.asarray(v), name)
            getattr(graph, side).append(declare(tensor))
            (data / f"{side}_{index}.pb").write_bytes(tensor.SerializeToString())
    if spec.edit:
        spec.edit(graph, folder)
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    if spec.tolerance:
        (folder / "data.json").write_text(json.dumps(spec.tolerance) + "\n")
    if spec.valid:
        onnx.checker.check_model(folder / "model.onnx")
        onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
