"""karat.diff, karat.golden, karat.check_precision and karat.testing."""

import signal

import numpy as np
import pytest

import karat
from support import (
    SYNTHETIC,
    assert_close,
    assert_same_bits,
    data_sets,
    karat_command,
    make_model,
    node,
    random,
    run,
)

X, WEIGHTS, BIAS = random(8, 32), random(32, 16), random(16)
MODEL = make_model(
    [
        node("MatMul", "x weights", "product", name="dense"),
        node("Add", "product bias", "sum", name="shift"),
        node("Relu", "sum", "y", name="clip"),
    ],
    {"x": X},
    constants={"weights": WEIGHTS, "bias": BIAS},
)


def in_numpy(bias=BIAS):
    product = X @ WEIGHTS
    return {"product": product, "sum": product + bias, "y": np.maximum(product + bias, 0)}


def test_diff_calls_float32_rounding_rounding():
    report = karat.diff(MODEL, {"x": X}, in_numpy() | {"stray": X})
    assert (report.verdict, report.first_fault, report.precision) == ("rounding", None, "f32")
    assert [(t.name, t.op, t.count) for t in report.tensors[:1]] == [("product", "MatMul", 128)]
    error = np.abs(in_numpy()["product"] - X.astype(float) @ WEIGHTS).max()
    assert report.tensors[0].max_error == pytest.approx(error, rel=1e-3)
    assert report.unmatched == ["stray"]


def test_diff_names_the_faulty_node_and_extracts_it(tmp_path):
    theirs = in_numpy(bias=BIAS * (np.arange(16) != 5))
    theirs["theirs_7"] = theirs.pop("sum")
    report = karat.diff(MODEL, X, theirs, name_map={"theirs_7": "sum"}, extract=tmp_path / "case")
    fault = report.first_fault
    assert (report.verdict, fault.tensor, fault.node, fault.op) == ("bug", "sum", "shift", "Add")
    assert set(np.nonzero(fault.scores > report.limit)[1]) == {5}
    assert "shift" in str(report)
    assert_close(data_sets(tmp_path / "case")[0][1], [in_numpy()["sum"]])


def test_diff_with_no_dump_judges_fast_and_with_an_empty_one_refuses():
    assert karat.diff(MODEL, [X]).verdict == "rounding"
    with pytest.raises(karat.BadInputError):
        karat.diff(MODEL, [X], {})


def test_check_precision_finds_the_first_overflow():
    assert karat.check_precision(MODEL, X, "f16").first_overflow is None
    report = karat.check_precision(MODEL, X * 1e4, "f16")
    assert (report.first_overflow.name, report.first_overflow.node) == ("product", "dense")
    assert report.first_overflow.largest == pytest.approx(np.abs(X @ WEIGHTS).max() * 1e4, rel=1e-4)


def test_a_golden_bundle_verifies_and_holds_the_exact_outputs(tmp_path):
    karat.golden(MODEL, ({"x": x} for x in (X, -X)), tmp_path / "bundle", tensors=["sum"])
    karat_command("verify", tmp_path / "bundle")
    for x, (feeds, outputs) in zip((X, -X), data_sets(tmp_path / "bundle"), strict=True):
        assert_same_bits([feeds["x"], *outputs], [x, *run(MODEL, feeds, mode="exact")])


def test_a_failed_bundle_leaves_nothing(tmp_path):
    with pytest.raises(karat.BadInputError):
        karat.golden(MODEL, [{"x": X}, {"x": X.T}], tmp_path / "bundle")
    assert not list(tmp_path.iterdir())


def test_an_interrupt_while_hashing_is_raised_and_leaves_nothing(tmp_path, monkeypatch):
    sha256 = karat.bundles.hashlib.sha256

    def interrupted(data):
        signal.raise_signal(signal.SIGINT)
        return sha256(data)

    monkeypatch.setattr(karat.bundles.hashlib, "sha256", interrupted)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        karat.golden(MODEL, {"x": X}, tmp_path / "bundle")
    assert signal.signal(signal.SIGINT, previous) is signal.default_int_handler
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["yolov5s", "vitpose_s", "deform_rpn"])
def test_assert_matches_accepts_what_pytorch_computed(name):
    feeds, outputs = data_sets(SYNTHETIC / name)[0]
    karat.testing.assert_matches(SYNTHETIC / name / "model.onnx", tuple(feeds.values()), outputs)


@pytest.mark.parametrize(
    ("message", "wrong"),
    [
        ("does not compute", in_numpy(bias=BIAS * 1.01)["y"]),
        ("does not compute", in_numpy()["y"] * np.nan),
        ("shape", in_numpy()["y"].ravel()),
    ],
)
def test_assert_matches_rejects_a_wrong_output(message, wrong):
    with pytest.raises(AssertionError, match=message):
        karat.testing.assert_matches(MODEL, X, wrong)


def test_assert_matches_takes_a_plain_threshold():
    karat.testing.assert_matches(MODEL, X, in_numpy()["y"] + 0.01, atol=0.02)
    with pytest.raises(AssertionError):
        karat.testing.assert_matches(MODEL, X, in_numpy()["y"] + 0.03, atol=0.02)
