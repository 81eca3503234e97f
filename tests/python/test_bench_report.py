"""The benchmark's arithmetic and its worker, with no timing."""

from contextlib import closing

import numpy as np
import pytest

from bench import measure, report, worker
from support import SYNTHETIC


def engines(karat, onnxruntime, openvino):
    ours = {"ms": karat, "gflop": 1, "version": "1", "isa": "avx2", "openblas_kernel": "Zen"}
    return {"karat": ours, "onnxruntime": {"ms": onnxruntime}, "openvino": openvino}


def test_ratios_are_against_the_faster_peer_that_runs_the_model():
    models = {"a": engines(20, 12, {"ms": 10}), "b": engines(10, 80, {"refused": "no DeformConv"})}
    runs = [{"threads": 1, "fma_peak_gflops": 200, "models": models}]
    text = report.markdown({"cpu": "", "environment": {}, "rounds": 1, "seconds": 1, "runs": runs})
    assert "| a | 20.0 | 12.0 | 10.0 | 0.50 |" in text
    assert "| b | 10.0 | 80.0 | refuses | 8.00 |" in text
    assert "| **Geometric mean** |  |  |  | 2.00 |" in text


def test_the_error_is_relative_to_each_peak_and_a_nan_shows():
    expected = [np.float32([1, -100]), np.float32([1, 2])]
    assert worker.worst_error([expected[0] + 1, expected[1] + 0.5], expected) == 0.25
    assert np.isnan(worker.worst_error([expected[0], np.float32([1, np.nan])], expected))


@pytest.mark.parametrize("engine", ["karat", "onnxruntime"])
def test_a_worker_runs_the_model_and_takes_turns(engine, monkeypatch, pytestconfig):
    monkeypatch.chdir(pytestconfig.rootpath)
    monkeypatch.setenv("PYTHONPATH", "api/python")
    with closing(measure.Worker("bench.worker", engine, SYNTHETIC / "yolox_s", 1)) as process:
        assert process.answer()["error"] < 1e-4
        assert [len(process.turn(0)) for _ in range(2)] == [1, 1]
