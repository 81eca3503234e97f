"""Builds the model families with seeded random weights, in ONNX test-data layout.

Writes OUT_DIR/NAME/{model.onnx, info.json, test_data_set_K/{input,output}_N.pb}. Expected outputs
are PyTorch's in float64, rounded to float32; for QDQ models, ONNX Runtime's with its optimisations
off. The tiny size is what tests/data/synthetic holds. A name from pretrained.py is downloaded.
"""

import argparse
import copy
import json
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnxruntime import quantization
from torch import Tensor, nn

import karat.export
from bench import pretrained
from bench.families import classifiers, deform, depth, vitpose, yolo
from bench.families.common import Spec
from bench.testdata import Array, Feeds, building, run_onnxruntime, write_data_set

# For tests/models: see tests/data/tolerances/README.md.
TOLERANCES = {
    "deform_rpn": {
        "why": "Its scores reach 10, so a share of the peak would hide an error in the small ones.",
        "limits": [{"atol": 1e-6}],
    },
}


def write_tolerance(folder: Path, tolerance: object) -> None:
    if tolerance:
        (folder / "tolerance.json").write_text(json.dumps(tolerance, indent=1) + "\n")


def catalogue(full: bool) -> dict[str, Spec]:
    families = (yolo, vitpose, depth, deform, classifiers)
    return {name: spec for family in families for name, spec in family.specs(full).items()}


def randomise(model: nn.Module, batches: Sequence[Tensor]) -> None:
    """Draw variance-preserving weights, then measure BatchNorm statistics and int8 ranges."""
    for m in model.modules():
        if isinstance(m, (nn.BatchNorm2d, nn.LayerNorm)):
            # Positive shifts keep a deep random network from amplifying rounding error.
            m.weight.uniform_(0.6, 1.2)
            m.bias.normal_(0.6 if isinstance(m, nn.BatchNorm2d) else 0.0, 0.3)
            m.momentum = None  # plain average over the calibration batches
        elif isinstance(getattr(m, "weight", None), Tensor):
            m.weight.normal_(0, m.weight[0].numel() ** -0.5)
            if m.bias is not None:
                m.bias.normal_(0, 0.1)
    model.train()
    for batch in batches:
        model(batch)


def quantise(path: Path, name: str, batches: Sequence[Tensor]) -> None:
    """Static int8 QDQ with per-channel weights, in place."""
    feeds = ({name: x[None].numpy()} for batch in batches for x in batch)

    class Reader:
        def get_next(self) -> Feeds | None:
            return next(feeds, None)

    with tempfile.TemporaryDirectory() as tmp:
        source = Path(tmp, "float.onnx")
        source.write_bytes(path.read_bytes())
        quantization.quantize_static(source, path, Reader(), per_channel=True)


def run_float64(model: nn.Module, x: Tensor) -> list[Array]:
    y = copy.deepcopy(model).double()(x.double())
    return [t.float().numpy() for t in ([y] if isinstance(y, Tensor) else y)]


def second_opinion(path: Path, model: nn.Module, x: Tensor, spec: Spec) -> tuple[str, list[Array]]:
    """The outputs of whatever did not give the expected ones, and its name."""
    if spec.quant == "qat":
        return "PyTorch float32 fake quantisation", [y.numpy() for y in model(x)]
    name = "onnxruntime, optimised" if spec.quant else "onnxruntime"
    return name, run_onnxruntime(path, {spec.input: x.numpy()}, optimise=bool(spec.quant))


def export(spec: Spec, path: Path) -> tuple[nn.Module, list[Tensor]]:
    """Writes the model, and gives the module with an input for each data set."""
    torch.manual_seed(0)
    model = spec.build()
    batches: list[Tensor] = []
    if spec.randomise:
        batches = [spec.sample((2, *(min(d, 320) for d in spec.shape[1:]))) for _ in range(3)]
        randomise(model, batches)
    model.eval()
    inputs = [spec.sample((n, *spec.shape[1:])) for n in spec.batches]
    karat.export.to_onnx(
        model, (inputs[0],), path, opset_version=spec.opset,
        input_names=[spec.input], output_names=list(spec.outputs), **spec.options,
    )  # fmt: skip
    if spec.quant == "static":
        quantise(path, spec.input, batches)
    onnx.checker.check_model(path)
    return model, inputs


def make(spec: Spec, folder: Path) -> dict[str, Any]:
    path = folder / "model.onnx"
    model, inputs = export(spec, path)
    names = [output.name for output in onnx.load(path).graph.output]

    difference, peak = dict.fromkeys(names, 0.0), dict.fromkeys(names, 0.0)
    for index, x in enumerate(inputs):
        feeds = {spec.input: x.numpy()}
        expected = run_onnxruntime(path, feeds) if spec.quant else run_float64(model, x)
        write_data_set(folder, index, feeds, dict(zip(names, expected, strict=True)))
        checker, others = second_opinion(path, model, x, spec)
        for name, y, other in zip(names, expected, others, strict=True):
            peak[name] = max(peak[name], float(np.abs(y).max()))
            difference[name] = max(difference[name], float(np.abs(y - other).max()))
    info = {
        "parameters": sum(p.numel() for p in model.parameters()),
        "expected_from": "onnxruntime, optimisations disabled" if spec.quant else "PyTorch float64",
        "max_abs_expected": {n: float(f"{v:.3g}") for n, v in peak.items()},
        "checked_against": checker,
        "max_abs_difference": {n: float(f"{v:.2g}") for n, v in difference.items()},
    }
    (folder / "info.json").write_text(json.dumps(info, indent=1) + "\n")
    return info


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out_dir", type=Path)
    parser.add_argument("--size", choices=("tiny", "full"), default="tiny")
    parser.add_argument("names", nargs="*", help=f"default: all of {', '.join(catalogue(False))}")
    args = parser.parse_intermixed_args()
    specs = catalogue(args.size == "full")
    if unknown := set(args.names) - {*specs, *pretrained.SOURCES}:
        parser.error(f"unknown models: {', '.join(sorted(unknown))}")
    warnings.simplefilter("ignore")  # the tracer warns about every shape it freezes
    torch.set_num_threads(1)
    for name in args.names or specs:
        with torch.no_grad(), building(args.out_dir / name) as folder:
            if name in pretrained.SOURCES:
                pretrained.download(folder, name)
            else:
                print(name, json.dumps(make(specs[name], folder)), flush=True)
            write_tolerance(folder, TOLERANCES.get(name))


if __name__ == "__main__":
    main()
