"""Times Karat beside ONNX Runtime and OpenVINO, on folders in ONNX test-data layout.

Writes results.json, results.md and chart.svg. Exits with 1 if Karat fails to run a model.
"""

import argparse
import json
import os
import platform
import re
import sys
from pathlib import Path

from bench import measure, report
from bench.engines import ENGINES


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m bench",
        description=__doc__,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add = parser.add_argument
    add("folders", type=Path, nargs="+", metavar="FOLDER")
    add("--threads", type=int, nargs="+", default=[1, 2], help="thread counts to compare at")
    add("--rounds", type=int, default=9, help="turns that each engine gets")
    add("--seconds", type=float, default=0.1, help="the least length of a turn")
    add("--engines", nargs="+", choices=ENGINES, default=report.PEERS, help="karat always runs")
    add("--build", type=Path, default=Path("build"), help="has karat, libkarat and bench/peak")
    add("--out", type=Path, default=Path("build/bench"), help="where the results go")
    arguments = parser.parse_args()
    if min(arguments.rounds, *arguments.threads) < 1:
        parser.error("rounds and threads are at least 1")
    for folder in arguments.folders:
        if not (folder / "model.onnx").is_file():
            parser.error(f"{folder} has no model.onnx")
    return arguments


def cpu_name() -> str:
    text = Path("/proc/cpuinfo").read_text()
    found = re.search(r"cpu family\s*: (.*)\nmodel\s*: (.*)\nmodel name\s*: (.*)", text)
    name = f"{found[3]} (family {found[1]}, model {found[2]})" if found else platform.machine()
    return f"{name}, {len(os.sched_getaffinity(0))} CPUs"


def measure_models(arguments: argparse.Namespace, threads: int) -> report.Results:
    engines = [engine for engine in ENGINES if engine in ("karat", *arguments.engines)]
    peak = measure.fma_peak_gflops(arguments.build / "bench/peak", threads)
    models = {}
    for folder in arguments.folders:
        facts = measure.compare(folder, engines, threads, arguments.rounds, arguments.seconds)
        command = arguments.build / "karat"
        facts["karat"]["command_peak_mb"] = measure.command_peak_mb(command, folder, threads)
        models[folder.name] = facts
        times = (f"{name} {each['ms']:.1f} ms" for name, each in facts.items() if "ms" in each)
        print(f"{folder.name}, --threads {threads}: {', '.join(times)}", file=sys.stderr)
    return {"threads": threads, "fma_peak_gflops": peak, "models": models}


def main() -> int:
    arguments = parse_arguments()
    os.environ["KARAT_LIBRARY"] = str(arguments.build.absolute() / "libkarat.so.0")
    arguments.out.mkdir(parents=True, exist_ok=True)
    tuning = ("OMP_", "GOMP_", "OPENBLAS_", "KARAT_ISA")
    runs = [measure_models(arguments, threads) for threads in arguments.threads]
    results = {
        "cpu": cpu_name(),
        "environment": {name: v for name, v in os.environ.items() if name.startswith(tuning)},
        "rounds": arguments.rounds,
        "seconds": arguments.seconds,
        "runs": runs,
    }
    (arguments.out / "results.json").write_text(json.dumps(results, indent=1) + "\n")
    report.write(results, arguments.out)
    print(f"results.json, results.md and chart.svg are in {arguments.out}", file=sys.stderr)
    return any("refused" in facts["karat"] for run in runs for facts in run["models"].values())


if __name__ == "__main__":
    sys.exit(main())
