"""Times exact mode against ONNX Runtime's float32: one thread, CPU time, in alternation.

export PYTHONPATH=api/python:tests KARAT_LIBRARY=build/libkarat.so
python tests/golden/exact_speed.py DIR...
"""

import os
import statistics
import sys
import time
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

import karat
from support import data_sets

ROUNDS = 7


def milliseconds(session, feeds):
    start = time.process_time()
    session.run(None, feeds)
    return 1000 * (time.process_time() - start)


def main(folders):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    print("| Model | ONNX Runtime, ms | exact, ms | Ratio |\n|---|---|---|---|")
    for folder in folders:
        model, feeds = folder / "model.onnx", data_sets(folder)[0][0]
        sessions = [
            onnxruntime.InferenceSession(model, options),
            karat.InferenceSession(model, mode="exact", threads=1),
        ]
        rounds = [[milliseconds(session, feeds) for session in sessions] for _ in range(ROUNDS)]
        theirs, ours = map(statistics.median, zip(*rounds, strict=True))
        print(f"| {folder.name} | {theirs:.0f} | {ours:.0f} | {ours / theirs:.1f} |", flush=True)


if __name__ == "__main__":
    main(map(Path, sys.argv[1:]))
