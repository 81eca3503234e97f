"""One engine on one model, in a process of its own: python -m bench.worker ENGINE FOLDER THREADS.

It prints a line of JSON about its first run. Then, for each number of seconds that it reads, it
runs for that long and prints the list of times in milliseconds.
"""

import json
import os
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from bench.engines import ENGINES, Engine
from bench.testdata import Array, read_tensors


def memory_mb(field: str) -> float:
    kibibytes = re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return int(kibibytes) * 1024 / 1e6


def worst_error(outputs: list[Array], expected: list[Array]) -> float:
    """The largest error, as a share of its output's largest magnitude. A NaN makes it NaN."""
    errors = []
    for ours, wanted in zip(outputs, expected, strict=True):
        if ours.shape != wanted.shape:
            return float("nan")
        if wanted.size:
            errors.append(np.abs(ours.astype(np.float64) - wanted).max() / np.abs(wanted).max())
    return float(np.max(errors))


def start(engine: Engine, folder: Path, threads: int) -> tuple[Callable[[], Any], dict[str, Any]]:
    data = folder / "test_data_set_0"
    inputs = read_tensors(data, "input")
    Path("/proc/self/clear_refs").write_text("5")  # restarts the peak from what is resident now
    idle = memory_mb("VmRSS")

    opened = time.perf_counter()
    run = engine.open(folder / "model.onnx", inputs, threads)
    run()
    first_result_ms = 1e3 * (time.perf_counter() - opened)
    outputs = run()
    return run, {
        "version": engine.version,
        "first_result_ms": first_result_ms,
        "peak_mb": memory_mb("VmHWM") - idle,
        "error": worst_error(outputs, read_tensors(data, "output")),
        **engine.describe(),
    }


def time_runs(run: Callable[[], Any], seconds: float) -> list[float]:
    times: list[float] = []
    while not times or sum(times) < 1e3 * seconds:
        begun = time.perf_counter()
        run()
        times.append(1e3 * (time.perf_counter() - begun))
    return times


def main() -> None:
    name, folder, threads = sys.argv[1:]
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # whatever an engine prints stays out of the answers
    engine = ENGINES[name]()
    try:
        run, facts = start(engine, Path(folder), int(threads))
    except Exception as error:  # each engine has exceptions of its own
        print(json.dumps({"refused": " ".join(str(error).split())}), file=answers)
        return
    print(json.dumps(facts), file=answers)
    for line in sys.stdin:
        print(json.dumps(time_runs(run, float(line))), file=answers)


if __name__ == "__main__":
    main()
