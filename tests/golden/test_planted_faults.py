"""Dumps from ONNX Runtime: healthy ones raise no alarm, and a planted fault is pinned to its node.
study.py does the same at length, and with PyTorch too."""

import functools

import pytest
from dumping import in_float16, load, onnxruntime_dump, tensor_names
from planting import FAULTS, plant

import karat
from support import SYNTHETIC

YOLOX, VITPOSE, DEPTH = "yolox_s", "vitpose_s", "depthnet_qdq"
HOMES = dict.fromkeys(["tanh_gelu", "large_epsilon", "epsilon_times_ten", "softmax_axis"], VITPOSE)
HOMES |= dict.fromkeys(["zero_point", "truncation"], DEPTH)


@functools.cache
def subject(name):
    model, feeds = load(SYNTHETIC / name, side=64 if name == YOLOX else None)
    return model, feeds, feeds | onnxruntime_dump(model, feeds, tensor_names(model))


@pytest.mark.parametrize("coverage", ["all", "activations"])
@pytest.mark.parametrize("name", [YOLOX, VITPOSE, DEPTH])
def test_a_healthy_dump_is_rounding(name, coverage):
    model, feeds, _ = subject(name)
    theirs = onnxruntime_dump(model, feeds, tensor_names(model, coverage), optimised=True)
    report = karat.diff(model, feeds, theirs, threads=1)
    assert report.verdict == "rounding", str(report)


@pytest.mark.parametrize("name", [YOLOX, VITPOSE])
def test_a_healthy_dump_in_float16_is_rounding(name):
    model, feeds, _ = subject(name)
    theirs = onnxruntime_dump(*in_float16(model, feeds), tensor_names(model))
    report = karat.diff(model, feeds, theirs, threads=1)
    assert (report.verdict, report.precision) == ("rounding", "f16"), str(report)


@pytest.mark.parametrize("kind", sorted(FAULTS.keys() - {"swapped_offsets"}))
def test_a_fault_is_pinned_to_its_node_and_to_no_other(kind):
    model, feeds, values = subject(HOMES.get(kind, YOLOX))
    theirs, node = plant(kind, model, values)
    report = karat.diff(
        model, feeds, onnxruntime_dump(theirs, feeds, tensor_names(model)), threads=1
    )
    assert report.verdict == "bug", str(report)
    assert report.first_fault.node == node.name
    assert [tensor.name for tensor in report.tensors if tensor.verdict == "bug"] == [node.output[0]]
