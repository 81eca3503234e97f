"""Whole models: the tiny synthetic ones, the pretrained ones of ../shared if it is there, or in
their place the folders named by --models."""

import functools
import json
from pathlib import Path

import onnx
import pytest

import karat
from support import (
    ROOT,
    SYNTHETIC,
    assert_close,
    assert_near_peak,
    assert_same_bits,
    data_sets,
    run,
)
from support.layers import (
    assert_layers_agree,
    assert_within_rounding_noise,
    quantising_nodes,
    rounding_noise,
)
from support.paths import SHARED


def pytest_generate_tests(metafunc):
    named = [Path(name) for name in metafunc.config.getoption("models").split()]
    pretrained = sorted(path.parent for path in SHARED.glob("models/real/*/model.onnx"))
    folders = named or sorted(path.parent for path in SYNTHETIC.glob("*/model.onnx")) + pretrained
    cases = [pytest.param(folder, id=folder.name) for folder in folders]
    if not named and not pretrained:
        absent = pytest.mark.skip(reason=f"{SHARED / 'models/real'} is absent")
        cases.append(pytest.param(None, id="pretrained", marks=absent))
    metafunc.parametrize("folder", cases)


def tolerance_of(folder):
    """See tests/data/tolerances/README.md."""
    paths = folder / "tolerance.json", ROOT / f"tests/data/tolerances/{folder.name}.json"
    return next((json.loads(path.read_text()) for path in paths if path.exists()), {})


def assert_within_tolerance(tolerance, ours, expected, name):
    if "limits" not in tolerance:
        assert_near_peak(ours, expected, 1e-4, name)
    for limit in tolerance.get("limits", []):
        part = (..., slice(*limit["columns"])) if "columns" in limit else ...
        assert ours.shape == expected.shape
        assert_close(ours[part], expected[part], rtol=0, atol=limit["atol"], name=name)


@functools.cache
def noise_of(folder, index):
    return rounding_noise(folder / "model.onnx", data_sets(folder)[index][0])


def assert_model_is_right(folder, **settings):
    path, tolerance = folder / "model.onnx", tolerance_of(folder)
    quantised = quantising_nodes(onnx.load(path, load_external_data=False).graph)
    session = karat.InferenceSession(path, threads=1, **settings)
    for index, (feeds, expected) in enumerate(data_sets(folder)):
        results = session.run(None, feeds)
        if quantised:
            assert_layers_agree(path, feeds, **settings)
            assert_within_rounding_noise(results, expected, noise_of(folder, index))
            continue
        if settings["mode"] == "fast" and "fast_against" in tolerance:
            expected = run(
                path, feeds, mode="exact", precision=tolerance["fast_against"], threads=1
            )
        for output, ours, wanted in zip(session.get_outputs(), results, expected, strict=True):
            assert_within_tolerance(tolerance, ours, wanted, output.name)


def test_exact_gives_the_expected_values(folder):
    assert_model_is_right(folder, mode="exact")


def test_fast_gives_the_expected_values(folder, isa):
    assert_model_is_right(folder, mode="fast", isa=isa)


def test_fast_gives_the_same_bits_on_any_number_of_threads(folder):
    feeds, _ = data_sets(folder)[0]
    path = folder / "model.onnx"
    assert_same_bits(run(path, feeds, threads=3), run(path, feeds, threads=1))
