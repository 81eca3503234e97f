"""A time limit acts inside a node, even one whose work is a single task. Each of these nodes would
take many times the five seconds of CPU time after which the system ends the command."""

import resource
import subprocess

import numpy as np
import onnx
import pytest

from support import BUILD, node_model, random

MICROSOFT = {"domain": "com.microsoft"}
PAIRS = {"min_gram_length": 2, "max_gram_length": 2, "ngram_counts": [0, 0], "mode_": "TF"}
PAIRS |= {"ngram_indexes": [0], "pool_int64s": [1, 1], "max_skip_count": 10**6}


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


def recurrent(gates):
    return [ones(20_000, 1, 1), ones(1, gates * 1024, 1), ones(1, gates * 1024, 1024)]


def quantised_lstm():
    weights = [ones(1, depth, 4096, dtype=np.uint8) for depth in (1, 1024)]
    return [ones(20_000, 1, 1), *weights, *[None] * 5, *[ones(1), ones(1, dtype=np.uint8)] * 2]


def separate_boxes():
    corners = np.arange(200_000, dtype=np.float32)[None, :, None] + np.float32([0, 0, 0.5, 0.5])
    return [corners, ones(1, 1, 200_000), np.int64([10**6])]


def line_and_filter(dtype=np.float32):
    return [ones(1, 1, 10**6, dtype=dtype), ones(1, 1, 300_000, dtype=dtype)]


NODES = {
    "GRU": (lambda: recurrent(3), {"clip": 3.0}),
    "DynamicQuantizeLSTM": (quantised_lstm, MICROSOFT | {"clip": 3.0}),
    "Conv": (line_and_filter, {}),
    "ConvInteger": (lambda: line_and_filter(np.uint8), {}),
    "CausalConvWithState": (line_and_filter, {"opset": 27, "outputs": 2}),
    "Inverse": (lambda: [random(2800, 2800)], MICROSOFT),
    "NonMaxSuppression": (separate_boxes, {}),
    "TfIdfVectorizer": (lambda: [ones(200_000, dtype=np.int64)], PAIRS),
}


@pytest.mark.parametrize("op", NODES)
def test_a_long_node_stops_at_the_time_limit(op, mode, tmp_path, plain_build):
    inputs, attributes = NODES[op]
    model, feeds = node_model(op, inputs(), **attributes)
    onnx.save(model, tmp_path / "model.onnx")
    np.savez(tmp_path / "inputs.npz", **feeds)
    command = [BUILD / "karat", "run", "model.onnx", "-i", "inputs.npz", "--mode", mode]
    command += ["--threads", "2", "--time-limit", "0.25"]

    def allow_five_seconds():
        resource.setrlimit(resource.RLIMIT_CPU, (5, 5))

    ended = subprocess.run(
        command, cwd=tmp_path, capture_output=True, text=True, preexec_fn=allow_five_seconds
    )
    assert (ended.returncode, "time limit" in ended.stderr) == (2, True), ended.stderr
