"""Times Karat beside ONNX Runtime under each load, both from Python at their default settings."""

import argparse
import os
import statistics
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import onnx

from bench import report
from bench.loads.streams import LOADS, ROUNDS, TABLES
from bench.measure import Worker, read_through

ENGINES = ("karat", "onnxruntime")


def write_tiny_network(folder: Path) -> Path:
    """It is so small that the cost of a call from Python is nearly all of its time."""
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 17]>
        tiny (float[1, 8] x) => (float[1, 4] y) { a = MatMul(x, w)  b = Relu(a)  y = MatMul(b, v) }
    """)
    for name, shape in (("w", (8, 32)), ("v", (32, 4))):
        weights = np.random.default_rng(0).standard_normal(shape, np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(model, folder / "model.onnx")
    return folder


def take_turn(workers: list[Worker], calls: int) -> float:
    for worker in workers:
        worker.ask(calls)
    return statistics.mean(float(worker.answer()) for worker in workers)


def time_load(name: str, folder: Path) -> dict[str, list[float]]:
    """Each engine's mean milliseconds a call, in each of the alternating rounds."""
    load = LOADS[name]
    read_through(folder)
    with ExitStack() as stack:
        teams: dict[str, list[Worker]] = {engine: [] for engine in ENGINES}
        for engine in ENGINES * load.workers:
            worker = Worker("bench.loads.worker", engine, folder / "model.onnx", name)
            teams[engine].append(stack.enter_context(closing(worker)))
            worker.answer()
        if load.busy:
            busy = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            stack.callback(busy.kill)
        times: dict[str, list[float]] = {engine: [] for engine in ENGINES}
        for index in range(ROUNDS):
            for engine in reversed(ENGINES) if index % 2 else ENGINES:
                times[engine].append(take_turn(teams[engine], load.calls))
    return times


def row(name: str, times: dict[str, list[float]]) -> list[str]:
    """Both engines meet the same shapes in a round, so the ratio is the median of the rounds'."""
    ours, theirs = times["karat"], times["onnxruntime"]
    ratio = statistics.median(b / a for a, b in zip(ours, theirs, strict=True))
    return [
        name,
        *(f"{statistics.mean(each):#.3g}".rstrip(".") for each in (ours, theirs)),
        f"{ratio:.2f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.loads", description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", help="one for each model, named for it")
    parser.add_argument("--only", default="", help="the loads or tables with this in their name")
    parser.add_argument("--build", type=Path, default=Path("build"), help="has libkarat")
    arguments = parser.parse_args()
    os.environ["KARAT_LIBRARY"] = str(arguments.build.absolute() / "libkarat.so.0")
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])  # the cores that are to be shared
    folders = {folder.name: folder for folder in arguments.folders}
    folders["tiny_network"] = write_tiny_network(arguments.build / "bench/tiny_network")
    for title, loads in TABLES.items():
        chosen = (name for name in loads if arguments.only in f"{title} {name}")
        names = [name for name in chosen if loads[name].model in folders]
        rows = [row(name, time_load(name, folders[loads[name].model])) for name in names]
        if rows:
            header = [title, "Karat, ms", "ONNX Runtime, ms", "Ratio"]
            print(report.table(header, rows), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
