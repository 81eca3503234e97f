"""call_cost.py [MODEL_FOLDER...]: the CPU time of one call from Python, against ONNX Runtime's.

The engines take turns, on one thread, and the median turn counts. Two models are always timed: a
tiny network, and one that hands back a cache of 60 tensors, one position longer at each call.
"""

import itertools
import statistics
import sys
import time
from pathlib import Path

import numpy as np
import onnxruntime

import karat
from support import data_sets, make_model, node, random

TURNS, TURN_SECONDS = 15, 0.02


def tiny_network():
    nodes = [node("MatMul", "x w", "h"), node("Tanh", "h", "a"), node("MatMul", "a v", "y")]
    feeds = {"x": random(1, 8)}
    return make_model(nodes, feeds, constants={"w": random(8, 64), "v": random(64, 2)}), [feeds]


def growing_cache(lengths):
    names = [f"past{index}" for index in range(60)]
    nodes = [node("Concat", f"{name} new", f"{name}.next", axis=2) for name in names]
    inputs = dict.fromkeys(names, (np.float32, [1, 3, "length", 64])) | {"new": random(1, 3, 1, 64)}
    model = make_model(nodes, inputs, " ".join(f"{name}.next" for name in names))
    return model, [inputs | dict.fromkeys(names, random(1, 3, length, 64)) for length in lengths]


def compare(name, model, stream):
    sessions = []
    for engine in (karat, onnxruntime):
        options = engine.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        sessions.append(engine.InferenceSession(model, options))
        sessions[-1].run(None, stream[0])
    times, streams = ([], []), [itertools.cycle(stream) for _ in sessions]
    for _ in range(TURNS):
        for session, feeds, found in zip(sessions, streams, times, strict=True):
            start, calls = time.process_time(), 0
            while (spent := time.process_time() - start) < TURN_SECONDS:
                for _ in range(10):
                    _results = session.run(None, next(feeds))
                calls += 10
            found.append(spent / calls * 1e6)
    ours, theirs = map(statistics.median, times)
    print(f"| {name} | {ours:.1f} | {theirs:.1f} | {theirs / ours:.2f} |", flush=True)


if __name__ == "__main__":
    print("| Model | Karat, µs | ONNX Runtime, µs | Ratio |\n|---|--:|--:|--:|")
    for name, (model, stream) in {
        "a tiny network": tiny_network(),
        "a cache of 60 tensors, 1 to 16 long": growing_cache(range(1, 17)),
        "a cache of 60 tensors, 100 to 200 long": growing_cache(range(100, 200)),
    }.items():
        compare(name, model.SerializeToString(), stream)
    for folder in map(Path, sys.argv[1:]):
        compare(folder.name, str(folder / "model.onnx"), [data_sets(folder)[0][0]])
