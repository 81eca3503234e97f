"""Several inputs in one run, and what their outputs change in the answer."""

import os
import pty
import subprocess

import numpy as np
import pytest
from fixtures import saved, saved_model

import karat
from support import BUILD, karat_command, karat_json, make_model, node, random

IMAGE = np.zeros((1, 3, 64, 64), np.float32)


def answer(ours, theirs, **options):
    """Of a model that gives `ours` for any picture."""
    nodes = [node("ReduceSum", "x", "zero", keepdims=0), node("Add", "zero ours", "y")]
    model = make_model(nodes, {"x": IMAGE}, constants={"ours": ours})
    return karat.diff(model, IMAGE, {"y": theirs}, precision="f32", **options)


def test_boxes_that_are_lost_gained_or_moved():
    ours = np.zeros((1, 6, 84), np.float32)  # as YOLOv8 gives them, with two classes
    ours[0, :, :3] = np.transpose(
        [[10, 10, 8, 8, 0.9, 0], [40, 40, 20, 20, 0, 0.8], [50, 10, 8, 8, 0.2, 0]]
    )
    theirs = ours.copy()
    theirs[0, 4, 0], theirs[0, 0, 1], theirs[0, 4, 2] = 0.1, 43, 0.6
    report = answer(ours, theirs)
    assert (report.task, report.answer_changed) == ("detect", True)
    assert report.answer[0].startswith("of 2 boxes, 1 lost, 1 gained and 1 moved")
    assert report.answer[1:3] == ["lost: 0 0.90 at 6,6,14,14", "gained: 0 0.60 at 46,6,54,14"]
    assert report.answer[3].startswith("moved by 3.0 px: 1 0.80")
    assert answer(ours, theirs, decode_with={"conf": 0.7}).answer[0].count("0 gained") == 1
    assert not answer(ours, ours).answer_changed
    assert answer(ours, theirs, task="none").answer == []


def test_a_keypoint_that_moves():
    rows, columns = np.mgrid[:16, :16]
    ours = np.tile(np.exp(-((rows - 8) ** 2 + (columns - 6) ** 2) / 4), (1, 17, 1, 1)).astype(
        np.float32
    )
    theirs = ours.copy()
    theirs[0, 0] = np.roll(ours[0, 0], 3, 1)
    report = answer(ours, theirs)
    assert (report.task, len(report.answer), "nose" in report.answer[1]) == ("pose", 2, True)
    assert float(report.answer[1].split()[2]) == pytest.approx(3 * 64 / 16, rel=0.1)


def test_the_top_class():
    ours = np.log(np.float32([[0.1, 0.6, 0.3]]))
    assert answer(ours, ours).answer[0].startswith("the top class is the same: 1")
    assert answer(ours, ours[:, [0, 2, 1]]).answer == [
        "the top class changed",
        "theirs is 2 at 0.6, and the model's is 1 at 0.6",
    ]


@pytest.fixture
def runs(tmp_path):
    """A model, three inputs and their dumps, of which the second is wrong."""
    model = saved_model(tmp_path, [node("Neg", "x", "h"), node("Abs", "h", "y")], {"x": random(32)})
    inputs = [random(32, seed=seed) for seed in range(3)]
    dumps = [{"h": -x, "y": np.abs(x) + (number == 1)} for number, x in enumerate(inputs)]
    return (
        model,
        [saved(tmp_path / f"in/{number}.npy", x) for number, x in enumerate(inputs)],
        [saved(tmp_path / f"out/{number}.npz", dump) for number, dump in enumerate(dumps)],
    )


def test_several_inputs_are_judged_in_one_run_and_the_gravest_leads(runs):
    model, inputs, dumps = runs
    for given in ([*dumps, "-i", *inputs], [dumps[0].parent, "-i", inputs[0].parent]):
        report = karat_json("diff", model, *given, status=1)
        assert [run["verdict"] for run in report["runs"]] == ["rounding", "bug", "rounding"]
        assert report["first_fault"]["tensor"] == "y"
    assert f"* input {inputs[1]}: Bug" in karat_command("diff", model, *given, status=1).stdout
    karat_command("diff", model, *given, "--iteration", 2)
    assert (
        "a dump for each" in karat_command("diff", model, dumps[0], "-i", *inputs, status=2).stderr
    )


def test_progress_shows_on_a_terminal_alone(runs):
    model, inputs, dumps = runs
    command = [BUILD / "karat", "diff", model, dumps[0], "-i", inputs[0]]
    assert karat_command(*command[1:]).stderr == ""
    reader, terminal = pty.openpty()
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=terminal, check=True)
    assert b"judging" in os.read(reader, 4096)
    os.close(reader)
    os.close(terminal)


def test_a_model_file_that_changed_is_an_error(tmp_path):
    x, weights = random(1, 600), random(600, 600)  # large enough to be mapped
    path = saved_model(tmp_path, [node("MatMul", "x w", "y")], {"x": x}, constants={"w": weights})
    model = karat.Model(path)
    path.write_bytes(b"")
    for call in (
        lambda: karat.diff(model, x, {"y": x}),
        lambda: karat.diff(model, x),
        lambda: karat.check_precision(model, x, "f16"),
        lambda: karat.advise(model, [x], "f16"),
    ):
        with pytest.raises(karat.FileError, match="written over"):
            call()
