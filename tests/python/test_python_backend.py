"""karat.backend, under the onnx package's own runner."""

import unittest

import numpy as np
import onnx.backend.test
import pytest

import karat.backend
from support import assert_close, assert_same_bits, node, node_model, random


def test_the_onnx_runner_drives_it():
    runner = onnx.backend.test.BackendTest(karat.backend)
    names = ["test_conv_with_strides_padding_cpu", "test_sequence_insert_at_back_cpu"]
    result = unittest.TestResult()
    unittest.TestSuite(map(runner.test_cases["OnnxBackendNodeModelTest"], names)).run(result)
    assert (result.testsRun, result.errors, result.failures, result.skipped) == (2, [], [], [])


def test_inputs_and_outputs_go_by_position_or_name():
    a, b = random(3), random(3, seed=1)
    model, feeds = node_model("Sub", [a, b])
    prepared = karat.backend.prepare(model, mode="exact")
    assert prepared.session.mode == "exact"
    assert_same_bits(prepared.run([a, b])[0], a - b)
    assert_same_bits(prepared.run(feeds)["y0"], a - b)
    with pytest.raises(karat.BadInputError, match="1 were given"):
        prepared.run([a])


@pytest.mark.parametrize(("options", "axes"), [({}, 2), ({"opset_version": 11}, (1, 2))])
def test_run_node_takes_the_meaning_of_its_opset(options, axes):
    x = random(2, 3, 4)
    (y,) = karat.backend.run_node(node("Softmax", "x", "y"), [x], **options)
    assert_close(y, np.exp(x) / np.exp(x).sum(axes, keepdims=True))


def test_only_the_cpu_is_supported():
    assert karat.backend.supports_device("CPU")
    with pytest.raises(karat.UnsupportedError, match="CUDA"):
        karat.backend.prepare(node_model("Neg", [random(1)])[0], "CUDA")
