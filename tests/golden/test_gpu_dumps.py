"""Dumps from a real GPU get their right verdicts: see tests/data/gpu."""

import numpy as np
import onnx
import pytest

import karat
from support import ROOT, karat_command, karat_json

GPU = ROOT / "tests/data/gpu"
CONV, POOL = "/conv1/Conv_output_0", "/maxpool/MaxPool_output_0"


def arguments(name):
    return [
        "diff",
        GPU / name / "model.onnx",
        GPU / name / "theirs.npz",
        "-i",
        GPU / name / "input.npz",
    ]


@pytest.mark.parametrize(
    ("name", "precision", "note"),
    [
        ("deform_rpn_tf32", "tf32", ""),
        ("gelu_f32", "f32", ""),
        ("mask_f16", "f16", "mask"),
        ("coordinates_f16", "f16", '"/deform/DeformConv" loses 3.4%'),
        ("hooks_f16", "f16", "BatchNorm"),
    ],
)
def test_a_healthy_dump_is_rounding(name, precision, note):
    report = karat_json(*arguments(name))
    assert (report["precision"], report["unmatched"]) == (precision, [])
    assert note in " ".join(report["notes"])
    karat_command(*arguments(name), "--precision", precision)


@pytest.mark.parametrize(
    ("name", "node", "cause"),
    [
        ("swapped_offsets_tf32", "/deform/DeformConv", "x and y offsets swapped"),
        ("per_tensor_scale_f16", "/down.2/skip/skip.0/Conv", "per-tensor"),
        (
            "norm_overflow_f16",
            "/layers/layers.2/norm/LayerNormalization",
            "overflow inside the norm",
        ),
    ],
)
def test_a_fault_is_pinned_with_its_cause(name, node, cause):
    report = karat_json(*arguments(name), status=1)
    assert (report["first_fault"]["node"], len(report["faults"])) == (node, 1)
    assert node in report["headline"]
    assert cause in report["headline"]


def test_each_layer_has_its_own_precision_and_a_given_one_is_the_coarsest_allowed():
    assert (
        '1 layer ran in tf32: "/deform/DeformConv"'
        in karat_command(*arguments("deform_rpn_tf32")).stdout
    )
    report = karat_json(*arguments("deform_rpn_tf32"), "--precision", "f32", status=1)
    assert "the rounding of tf32" in report["first_fault"]["cause"]


def test_the_forecast_sees_the_overflow_inside_the_norm():
    folder = GPU / "norm_overflow_f16"
    command = ["diff", folder / "model.onnx", "-i", folder / "input.npz", "--precision", "f16"]
    report = karat_json(*command, status=1)
    assert report["first_fault"]["overflow"] == "a square inside the norm"
    assert [layer["op"] for layer in report["keep"]["layers"]] == ["LayerNormalization"]


@pytest.fixture
def hooks():
    """The tensors of ResNet's stem by module, and a function that judges some."""
    folder = GPU / "hooks_f16"
    feeds = dict(np.load(folder / "input.npz"))

    def judge(theirs, model=folder / "model.onnx"):
        return karat.diff(model, feeds, theirs, threads=1)

    return dict(np.load(folder / "theirs.npz")), judge


def matches(report):
    return {tensor.their_name: tensor.name for tensor in report.tensors}


def test_a_folded_batch_norm_stands_for_its_conv_even_past_a_fault(hooks):
    theirs, judge = hooks
    assert matches(judge(theirs)) == {"bn1": CONV, "maxpool": POOL}
    report = judge({f"module.{name}": np.roll(value, 5, -1) for name, value in theirs.items()})
    assert matches(report) == {"module.bn1": CONV, "module.maxpool": POOL}
    assert report.first_fault.node == "/conv1/Conv"


def test_a_conv_before_its_folded_batch_norm_is_judged_up_to_that(hooks):
    theirs, judge = hooks
    report = judge({CONV: theirs["conv1"], POOL: theirs["maxpool"]})
    assert (report.verdict, "folded a BatchNorm" in report.text) == ("rounding", True)
    theirs["conv1"][..., -1] = 0
    assert judge({CONV: theirs["conv1"], POOL: theirs["maxpool"]}).first_fault.tensor == CONV


def test_a_conv_whose_readers_saw_its_gains_is_no_folded_batch_norm(hooks):
    theirs, judge = hooks
    report = judge({CONV: theirs["conv1"], "/relu/Relu_output_0": np.maximum(theirs["conv1"], 0)})
    assert report.faults == [CONV]


def test_a_tensor_that_was_changed_in_place_matches_what_it_became(hooks):
    theirs, judge = hooks
    report = judge(theirs | {"bn1": np.maximum(theirs["bn1"], 0)})
    assert (report.verdict, matches(report)["bn1"]) == ("rounding", "/relu/Relu_output_0")


def test_without_scopes_the_weights_and_the_values_tell_the_modules(hooks):
    theirs, judge = hooks
    model = onnx.load(GPU / "hooks_f16/model.onnx")
    for number, node in enumerate(model.graph.node):
        node.name = f"node_{number}"
    weights = next(t for t in model.graph.initializer if t.name == model.graph.node[0].input[1])
    weights.name = model.graph.node[0].input[1] = "conv1.weight"
    assert matches(judge(theirs, model)) == {"bn1": CONV, "maxpool": POOL}


def test_a_dump_that_is_mostly_unmatched_does_not_pass(hooks):
    theirs, judge = hooks
    report = judge({POOL: theirs["maxpool"], "first": np.ones(3), "second": np.ones(4)})
    assert (report.verdict, report.unmatched) == ("undecided", ["first", "second"])
    assert "map their names" in report.remedy
