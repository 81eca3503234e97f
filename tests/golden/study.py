"""Measures `karat diff` on PyTorch's kernels: false alarms, and planted faults.

    export PYTHONPATH=api/python:tests:. KARAT_LIBRARY=build/libkarat.so
    python tests/golden/study.py [--device cuda] [--group held-out] [MODEL...]

It needs PyTorch, torchvision, onnx and onnxruntime. A MODEL is a name of study_models.py, or a
folder of ONNX test data. It exits with 1 on a false alarm, or on a miss above the noise."""

import argparse
import json
import multiprocessing
import os
import sys
import time
import traceback
from collections import defaultdict
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import study_models
import torch
from dumping import load, tensor_names
from planting import FAULTS, plant
from torch_dumping import MODES, torch_dump

import karat

# A fault stands above the noise if it changes its node's result by this many units, as an RMS.
UNITS_ABOVE_NOISE = 8
FAULTY_MODES = ("float32", "defaults", "TF32", "float16", "autocast", "bfloat16", "simulated NPU")


def load_case(folder):
    if (folder / "input.npz").exists():
        return onnx.load(folder / "model.onnx"), dict(np.load(folder / "input.npz"))
    return load(folder)


def row_of(report, **labels):
    judged = [tensor for tensor in report.tensors if tensor.verdict != "skipped"]
    coarse = [t for t in judged if t.precision != "f32" and t.op != "QuantizeLinear"]
    return labels | {
        "verdict": report.verdict,
        "tensors": len(judged),
        "score": max(tensor.score for tensor in judged),
        "drift": max((tensor.drift for tensor in coarse), default=0),
        "resolution": max(tensor.resolution for tensor in judged),
        "text": report.text,
    }


def study_health(folder, name, options):
    """One model in one mode: node by node, fused, through hooks, and from the outputs alone."""
    model, feeds = load_case(folder)
    mode, device, path = MODES[name], options.device, folder / "model.onnx"
    if mode.npu and any(node.op_type == "QuantizeLinear" for node in model.graph.node):
        return
    coverages = {"node by node": "all", "fused": "activations", "outputs": "outputs"}
    for way in [*coverages, "hooks"]:
        case = options.out / "alarms" / f"{folder.name}-{name}-{way}".replace(" ", "_")
        case.parent.mkdir(exist_ok=True)
        if way in coverages and not study_models.is_only_hooked(folder.name):
            names = tensor_names(model, coverages[way])
            theirs = torch_dump(model, feeds, names, mode, device, fused=way == "fused")
            report = karat.diff(path, feeds, theirs, threads=1, extract=case)
        elif way == "hooks" and (folder / "module.pt").exists() and not mode.npu:
            is_lacking = mode.dtype == torch.bfloat16 or (mode.autocast and device == "cpu")
            if is_lacking and any(node.op_type == "DeformConv" for node in model.graph.node):
                continue  # torchvision has no such kernel
            module = torch.load(folder / "module.pt", weights_only=False).to(device, mode.dtype)
            for part in module.modules():  # such as int8 scales, which are no buffers
                loose = {k: v for k, v in vars(part).items() if isinstance(v, torch.Tensor)}
                vars(part).update({key: tensor.to(device) for key, tensor in loose.items()})
            with mode.active(device), torch.device(device):
                report = karat.diff_module(module, path, [*feeds.values()], threads=1, extract=case)
        else:
            continue
        yield row_of(report, model=folder.name, mode=name, way=way)


def study_fault(folder, kind, options):
    """One kind of fault at a random node of one model, in each mode, with all tensors dumped."""
    model, feeds = load_case(folder)
    if not {node.op_type for node in model.graph.node} & set(FAULTS[kind][0]):
        return
    names = tensor_names(model)
    healthy = torch_dump(model, feeds, names, MODES["float32"], options.device)
    if not (planted := plant(kind, model, feeds | healthy, options.seed)):
        return
    faulty, node = planted
    right = healthy[node.output[0]].astype(float)
    wrong = torch_dump(faulty, feeds, names, MODES["float32"], options.device)[node.output[0]]
    size = np.nan_to_num(np.linalg.norm(wrong - right) / np.linalg.norm(right), nan=np.inf)
    is_quantized = any(each.op_type == "QuantizeLinear" for each in model.graph.node)
    for name in FAULTY_MODES if size > 0 else ():
        if MODES[name].npu and (is_quantized or kind == "overflow"):
            continue
        theirs = torch_dump(faulty, feeds, names, MODES[name], options.device)
        report = karat.diff(folder / "model.onnx", feeds, theirs, threads=1, task="none")
        blamed = report.first_fault and report.first_fault.tensor
        yield row_of(report, model=folder.name, mode=name, fault=kind, node=node.name) | {
            "size": size,
            "above_noise": bool(name == "float32" or size > UNITS_ABOVE_NOISE * MODES[name].unit),
            "pinned": blamed == node.output[0],
        }


def work(task):
    function, *arguments = task
    torch.set_num_threads(1)
    try:
        return list(function(*arguments) or ())
    except Exception:  # the other tasks still count
        return [{"error": f"{arguments[:2]}: {traceback.format_exc()}"}]


def grouped(rows, key):
    groups = defaultdict(list)
    for row in rows:
        groups[row[key]].append(row)
    return [(name, groups[name]) for name in MODES if name in groups]


def print_health(rows):
    print("| Healthy | Dumps | Tensors | False alarms | Undecided | Fault that could hide |")
    print("|---|---|---|---|---|---|")
    dumped = [row for row in rows if row["way"] != "outputs"]
    alone = [row for row in rows if row["way"] == "outputs"]
    for name, group in [*grouped(dumped, "mode"), ("Any, from the outputs alone", alone)]:
        verdicts = [row["verdict"] for row in group]
        passed = [row["resolution"] for row in group if row["verdict"] == "rounding"]
        cells = [name, len(group), f"{sum(row['tensors'] for row in group):,}"]
        cells += [verdicts.count("bug"), verdicts.count("undecided")]
        print("|", " | ".join(map(str, cells)), f"| {100 * np.median(passed or [0]):.2g}% |")


def print_faults(rows):
    print(
        "\n| Faulty | Above the noise, pinned | Under it, pinned | Wrong layer |\n|---|---|---|---|"
    )
    for name, group in grouped(rows, "mode"):
        parts = ([row["pinned"] for row in group if row["above_noise"] == a] for a in (True, False))
        wrong = sum(row["verdict"] == "bug" and not row["pinned"] for row in group)
        print("|", " | ".join([name, *(f"{sum(p)} of {len(p)}" for p in parts), str(wrong)]), "|")


def is_failure(row):
    if "fault" in row:
        return not row["pinned"] and (row["above_noise"] or row["verdict"] == "bug")
    return "error" in row or row["verdict"] == "bug"


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", metavar="MODEL")
    parser.add_argument("--group", choices=study_models.GROUPS, help="add the models of a group")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--faults", nargs="*", choices=FAULTS, default=list(FAULTS))
    parser.add_argument("--seed", type=int, default=0, help="chooses the faulty nodes")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--minutes", type=float, default=600, help="stop after this long")
    parser.add_argument("--out", type=Path, default=Path("build/study"))
    options = parser.parse_args()
    if options.group or not options.models:
        options.models += study_models.GROUPS[options.group or "held-out"].split()
    return options


def main():
    options = parse_options()
    deadline = time.monotonic() + 60 * options.minutes
    options.out.mkdir(parents=True)
    folders = [Path(m) if Path(m).is_dir() else options.out / "models" / m for m in options.models]
    makings = [(study_models.make, f.name, f) for f in folders if not f.exists()]
    tasks = [(study_health, folder, mode, options) for folder in folders for mode in MODES]
    planted = [folder for folder in folders if not study_models.is_only_hooked(folder.name)]
    tasks += [(study_fault, folder, kind, options) for kind in options.faults for folder in planted]

    with multiprocessing.get_context("spawn").Pool(options.jobs) as pool:
        rows = [row for found in pool.map(work, makings, 1) for row in found]
        results = pool.imap_unordered(work, tasks)
        for done in range(len(tasks)):
            try:
                rows += results.next(max(deadline - time.monotonic(), 0))
            except multiprocessing.TimeoutError:
                print(f"Stopped after {done} of {len(tasks)} tasks.")
                break
    (options.out / "rows.json").write_text(json.dumps(rows, indent=1))
    failures = [row for row in rows if is_failure(row)]
    print_health([row for row in rows if "way" in row])
    print_faults([row for row in rows if "fault" in row])
    print(f"\n{len(failures)} failures; each report is in {options.out / 'rows.json'}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
