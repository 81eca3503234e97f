"""Whole models: the tiny synthetic ones, the pretrained ones of ../shared if it is there, or in
their place the folders named by --models."""

from pathlib import Path

import onnx
import pytest

import karat
from support import SYNTHETIC, assert_close, assert_near_peak, assert_same_bits, data_sets, run
from support.layers import assert_layers_agree, assert_within_rounding_noise, quantising_nodes
from support.paths import SHARED


def pytest_generate_tests(metafunc):
    folders = [Path(name) for name in metafunc.config.getoption("models").split()]
    if not folders:
        paths = [*SYNTHETIC.glob("*/model.onnx"), *SHARED.glob("models/real/*/model.onnx")]
        folders = sorted(path.parent for path in paths)
    metafunc.parametrize("folder", [pytest.param(folder, id=folder.name) for folder in folders])


def assert_within_tolerance(model, ours, expected, name):
    if model == "deform_rpn":
        assert_close(ours, expected, rtol=0, atol=1e-6, name=name)
    elif model == "yolov5n_fp16":  # its expected values were computed mostly in float32
        assert_close(ours[..., :4], expected[..., :4], rtol=0, atol=5, name="boxes, in pixels")
        assert_close(ours[..., 4:], expected[..., 4:], rtol=0, atol=0.005, name="scores")
    else:
        assert_near_peak(ours, expected, 1e-4, name)


def assert_model_is_right(folder, **settings):
    path = folder / "model.onnx"
    quantised = quantising_nodes(onnx.load(path, load_external_data=False).graph)
    session = karat.InferenceSession(path, threads=1, **settings)
    for feeds, expected in data_sets(folder):
        if quantised:
            assert_layers_agree(path, feeds, **settings)
            assert_within_rounding_noise(path, feeds, expected, **settings)
            continue
        if folder.name == "piper" and settings["mode"] == "fast":
            # Its expected values are 9e-5 from float64's, which would leave no room for our own
            # rounding. `exact` is held to them, and `fast` to float64.
            expected = run(path, feeds, mode="exact", precision="f64", threads=1)
        results = session.run(None, feeds)
        for output, ours, wanted in zip(session.get_outputs(), results, expected, strict=True):
            assert_within_tolerance(folder.name, ours, wanted, output.name)


def test_exact_gives_the_expected_values(folder):
    assert_model_is_right(folder, mode="exact")


def test_fast_gives_the_expected_values(folder, isa):
    assert_model_is_right(folder, mode="fast", isa=isa)


def test_fast_gives_the_same_bits_on_any_number_of_threads(folder):
    feeds, _ = data_sets(folder)[0]
    path = folder / "model.onnx"
    assert_same_bits(run(path, feeds, threads=3), run(path, feeds, threads=1))
