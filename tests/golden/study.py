"""Measures the margins of `karat diff`: the scores of healthy dumps, and of planted faults.

    export PYTHONPATH=api/python:tests:. KARAT_LIBRARY=build/libkarat.so
    python tests/golden/study.py [DIR...]

It needs onnxruntime, PyTorch, Pillow and pytest. Each DIR holds ONNX test data; the default
is the tiny ViTPose and QDQ depth network, and the pretrained yolox_nano at 128x128, downloaded.
It exits with 1 on a false alarm, or if a fault in float32 is not pinned to its node."""

import argparse
import functools
import os
import sys
from collections import Counter, defaultdict
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

from dumping import in_float16, load, onnxruntime_dump, tensor_names
from planting import FAULTS, plant
from torch_dumping import torch_dump

import karat
from bench import pretrained
from bench.testdata import building
from support import BUILD, SYNTHETIC

COVERAGES = ("all", "activations", "tenth", "outputs")

AS_FLOAT32 = "ONNX Runtime, QDQ graph judged as f32"  # unoptimised, it computes in floats

# Each with its precision, which is given only where final outputs are too few to guess from.
RUNTIMES = {
    "ONNX Runtime": ("f32", onnxruntime_dump),
    AS_FLOAT32: ("f32", onnxruntime_dump),
    "ONNX Runtime, optimised": ("f32", functools.partial(onnxruntime_dump, optimised=True)),
    "ONNX Runtime float16": ("f16", lambda m, x, names: onnxruntime_dump(*in_float16(m, x), names)),
    "PyTorch": ("f32", functools.partial(torch_dump, dtype="float32")),
    "PyTorch float16": ("f16", functools.partial(torch_dump, dtype="float16")),
    "PyTorch bfloat16": ("bf16", functools.partial(torch_dump, dtype="bfloat16")),
}
FAULTY_RUNTIMES = ("ONNX Runtime", AS_FLOAT32, "PyTorch float16", "PyTorch bfloat16")


def is_quantized(model):
    return any(node.op_type == "QuantizeLinear" for node in model.graph.node)


def runtimes_for(model, names):
    """The opset of the QDQ graph has no QuantizeLinear in float16."""
    unfit = "ONNX Runtime float16" if is_quantized(model) else AS_FLOAT32
    return [name for name in names if name != unfit]


def judge(model, theirs, feeds, runtime, coverage):
    """The report on `theirs` as run by `runtime`, and the column that it counts in."""
    precision, dump = RUNTIMES[runtime]
    if precision == "f32" and is_quantized(model) and runtime != AS_FLOAT32:
        precision = "int8"
    given = precision if coverage == "outputs" or runtime == AS_FLOAT32 else None
    tensors = dump(theirs, feeds, tensor_names(model, coverage))
    return karat.diff(model, feeds, tensors, precision=given, threads=1), precision


def study_health(models):
    """Returns the number of false alarms."""
    print("| Healthy dump | Precision | Dumps | Tensors | Largest score | Undecided | Alarms |")
    print("|---|---|---|---|---|---|---|")
    reports = defaultdict(list)
    for model, feeds in models:
        for runtime in runtimes_for(model, RUNTIMES):
            for coverage in COVERAGES:
                report, precision = judge(model, model, feeds, runtime, coverage)
                reports[runtime, precision].append(report)
                if report.verdict == "bug":
                    print(f"{runtime}, {coverage}:\n{report}", file=sys.stderr)
    for (runtime, precision), group in sorted(reports.items()):
        scores = [tensor.score for report in group for tensor in report.tensors]
        verdicts = Counter(report.verdict for report in group)
        print(
            f"| {runtime} | {precision} | {len(group)} | {len(scores)} | {max(scores):.1f} ", end=""
        )
        print(f"| {verdicts['undecided']} | {verdicts['bug']} |", flush=True)
    return sum(report.verdict == "bug" for group in reports.values() for report in group)


def faulty_models(models, repeats):
    for model, feeds in models:
        values = feeds | onnxruntime_dump(model, feeds, tensor_names(model))
        for kind in FAULTS:
            planted = filter(None, (plant(kind, model, values, seed) for seed in range(repeats)))
            for faulty, node in {node.output[0]: (m, node) for m, node in planted}.values():
                yield kind, model, faulty, node, feeds


def study_faults(models, repeats):
    """Returns the number of float32 faults that a dump of all tensors did not pin to their node."""
    scores, found, trials, misses = defaultdict(list), Counter(), Counter(), 0
    for kind, model, faulty, node, feeds in faulty_models(models, repeats):
        for runtime in runtimes_for(model, FAULTY_RUNTIMES):
            for coverage in ("all", "activations", "outputs"):
                report, precision = judge(model, faulty, feeds, runtime, coverage)
                caught = report.verdict == "bug"
                if coverage == "all":
                    own = next(t for t in report.tensors if t.name == node.output[0])
                    scores[kind, precision].append(own.score)
                    caught = caught and report.first_fault.tensor == own.name
                    misses += precision == "f32" and not caught
                trials[coverage, precision] += 1
                found[coverage, precision] += caught

    columns = [p for p in ("f32", "int8", "f16", "bf16") if trials["all", p]]
    print(f"\n| Smallest score | {' | '.join(columns)} |\n|---|{'---|' * len(columns)}")
    for kind in FAULTS:
        cells = [f"{min(scores[kind, p]):.3g}" if scores[kind, p] else "-" for p in columns]
        print(f"| {kind.replace('_', ' ')} | {' | '.join(cells)} |")
    for coverage in ("all", "activations", "outputs"):
        cells = [f"{found[coverage, p]} of {trials[coverage, p]}" for p in columns]
        print(f"| Found, with {coverage} dumped | {' | '.join(cells)} |")
    return misses


def yolox_nano():
    folder = BUILD / "bench/models" / pretrained.NAME
    if not folder.exists():
        with building(folder) as draft:
            pretrained.download(draft)
    return folder


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="*", type=Path, metavar="DIR")
    parser.add_argument("--repeats", type=int, default=2, help="nodes for each fault and model")
    arguments = parser.parse_args()

    folders = arguments.folders or [SYNTHETIC / "vitpose_s", SYNTHETIC / "depthnet_qdq"]
    models = [load(folder) for folder in folders]
    if not arguments.folders:
        models.append(load(yolox_nano(), side=128))
    failures = study_health(models)
    if arguments.repeats:
        failures += study_faults(models, arguments.repeats)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
