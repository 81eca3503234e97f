"""The time to open a compiled model, against ONNX Runtime's to load the original:
python -m bench.opening MODEL.onnx

Each figure is the least of several new processes, taken in turn, on one thread, with the files in
the page cache. The first run is shown too, since Karat plans and reads its weights only then."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

RUNTIME = """
import json, sys, time, numpy, onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
start = time.perf_counter()
session = onnxruntime.InferenceSession(sys.argv[1], options)
load = time.perf_counter() - start
feeds = {
    each.name: numpy.ones([n if isinstance(n, int) else 1 for n in each.shape], "float32")
    for each in session.get_inputs()
}
def timed_run():
    start = time.perf_counter()
    session.run(None, feeds)
    return 1e3 * (time.perf_counter() - start)
print(json.dumps({"load_ms": 1e3 * load, "first_run_ms": timed_run(), "min_ms": timed_run()}))
"""
COLUMNS = {"load_ms": "open", "first_run_ms": "first run", "min_ms": "later run"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--karat", default="build/karat")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    karat, model = arguments.karat, arguments.model
    with tempfile.TemporaryDirectory() as folder:
        compiled = Path(folder, "model.karat")
        subprocess.run([karat, "compile", model, "-o", compiled], check=True)
        once = ("--threads=1", "--runs=1", "--json")
        commands = {
            "ONNX Runtime": [sys.executable, "-c", RUNTIME, model],
            "Karat, ONNX file": [karat, "bench", model, *once],
            "Karat, compiled": [karat, "bench", compiled, *once],
        }
        rounds = [
            {name: json.loads(subprocess.check_output(each)) for name, each in commands.items()}
            for _ in range(arguments.rounds)
        ]
    print(f"{'ms':18}", *(f"{heading:>10}" for heading in COLUMNS.values()))
    for name in commands:
        print(f"{name:18}", *(f"{min(r[name][key] for r in rounds):10.1f}" for key in COLUMNS))


if __name__ == "__main__":
    main()
