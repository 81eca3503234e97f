"""What karat diff reports, and its exit status."""

import numpy as np
import onnx
import pytest
from dumping import in_float16, onnxruntime_dump
from fixtures import ACTIVATION, HEAD, IMAGE, NET, STEM, faulty, healthy, saved, saved_model
from onnx.reference import ReferenceEvaluator
from PIL import Image

from support import assert_near_peak, data_sets, karat_command, karat_json, node, random


@pytest.fixture
def diff(tmp_path):
    """The arguments that judge some tensors of the small network."""
    image = saved(tmp_path / "image.npy", IMAGE)
    return lambda tensors: ["diff", NET, saved(tmp_path / "theirs.npz", tensors), "-i", image]


def test_the_figures_are_those_of_numpy(diff):
    report = karat_json(*diff(faulty()), status=1)
    theirs, expected = (tensors[HEAD].astype(np.float64) for tensors in (faulty(), healthy()))
    error = np.abs(theirs - expected)
    head, scores = report["tensors"][3:]
    assert head["max_error"] == pytest.approx(error.max(), rel=1e-5)
    assert head["rms_error"] == pytest.approx(np.sqrt((error**2).mean()), rel=1e-5)
    cosine = (theirs * expected).sum() / np.linalg.norm(theirs) / np.linalg.norm(expected)
    assert head["cosine"] == pytest.approx(cosine, rel=1e-6)
    assert (head["over_limit"], head["count"]) == (12, 96)

    # The Relu inherits the error, and adds none.
    assert (scores["verdict"], scores["local_error"]) == ("rounding", 0)
    assert scores["max_error"] > 0.01

    fault = report["first_fault"]
    worst = tuple(map(int, fault["worst_at"].strip("[]").split(",")))
    assert fault["worst_theirs"] == pytest.approx(theirs[worst])
    assert fault["worst_expected"] == pytest.approx(expected[worst], rel=1e-5)


def test_the_text_opens_with_one_sentence_and_ends_with_a_line_for_each_tensor(diff):
    verdict, table = karat_command(*diff(faulty()), status=1).stdout.split("\n\n")
    assert [line.split()[0] for line in table.splitlines()[1:]] == list(faulty())
    assert f'BUG  first at tensor "{HEAD}", in node "/head/Conv" (Conv)' in verdict
    assert karat_command(*diff(faulty()), "--brief", status=1).stdout == verdict + "\n"
    assert verdict.startswith('Bug in "/head/Conv" (Conv): ')


def with_channel_scaled(x):
    x[:, 2] *= 1.1
    return x


def with_overflow(x):
    x.flat[9] = np.inf
    return x


def with_dark_border(x):
    x[..., 0, :] = x[..., :, 0] = 0
    return x


@pytest.mark.parametrize(
    ("change", "hint"),
    [
        (with_channel_scaled, "only channel 2"),
        (with_dark_border, "only the border"),
        (with_overflow, "overflow"),
        (lambda x: x.transpose(0, 2, 3, 1).reshape(x.shape), "channels-last"),
        (lambda x: x[..., :-1], "their shape is 1x4x6x7"),
        (lambda x: x * 2, "times 2"),
        (np.zeros_like, "all zeros"),
    ],
)
def test_a_telling_pattern_gets_a_hint(diff, change, hint):
    report = karat_json(*diff({STEM: change(healthy()[STEM])}), status=1)
    assert hint in " ".join(report["first_fault"]["hints"])


def test_outputs_alone_leave_a_small_error_undecided_until_the_precision_is_given(diff):
    noise = 1 + 1e-3 * random(1, 2, 6, 8)
    arguments = diff({"scores": healthy()["scores"] * noise})
    report = karat_json(*arguments, status=3)
    assert (report["verdict"], report["first_fault"]) == ("undecided", None)
    assert (report["candidates"]["f32"], report["candidates"]["f16"]) == ("bug", "rounding")
    assert ACTIVATION in report["dump_next"]
    karat_command(*arguments, "--precision", "f16")
    karat_command(*arguments, "--precision", "f32", status=1)


def test_float16_is_guessed_from_the_values(diff):
    half = onnxruntime_dump(*in_float16(onnx.load(NET), {"images": IMAGE}), list(healthy()))
    report = karat_json(*diff({name: value.astype(np.float32) for name, value in half.items()}))
    assert report["precision"] == "f16"


def test_dequantised_values_say_nothing_of_the_precision(tmp_path):
    nodes = [node("QuantizeLinear", "x step", "q"), node("DequantizeLinear", "q step", "d")]
    nodes += [node("Relu", "d", "r"), node("Sqrt", "r", "y")]
    x = np.abs(random(64))
    model = saved_model(tmp_path, nodes, {"x": x}, constants={"step": np.float32(1 / 16)})
    steps = np.round(x * 16) / 16
    for dtype, precision in [(np.float32, "int8"), (np.float16, "f16")]:
        y = np.sqrt(steps).astype(dtype).astype(np.float32)
        theirs = saved(tmp_path / "theirs.npz", {"x": x, "d": steps, "r": steps, "y": y})
        assert karat_json("diff", model, theirs, status=None)["precision"] == precision


def test_whole_numbers_are_not_taken_for_a_low_precision(tmp_path):
    x = np.arange(40, 104, dtype=np.float32)
    model = saved_model(tmp_path, [node("Add", "x x", "s"), node("Neg", "s", "y")], {"x": x})
    theirs = saved(tmp_path / "theirs.npz", {"x": x, "s": 2 * x + 1, "y": -2 * x - 1})
    assert karat_json("diff", model, theirs, status=1)["precision"] == "f32"


def test_their_random_numbers_are_no_bug_and_what_follows_is_still_judged(tmp_path):
    x, draws = random(64), random(64, seed=1)
    nodes = [node("RandomNormalLike", "x", "r"), node("Dropout", "r", "d"), node("Add", "x d", "y")]
    model = saved_model(tmp_path, nodes, {"x": x})
    for y, status in [(x + draws, 3), (x - draws, 1)]:
        theirs = saved(tmp_path / "theirs.npz", {"x": x, "r": draws, "y": y})
        karat_command("diff", model, theirs, status=status)


@pytest.mark.parametrize(
    ("options", "status"), [(["--atol", 0.011], 0), (["--atol", 0.009], 1), (["--rtol", 1e-3], 1)]
)
def test_a_plain_threshold(diff, options, status):
    karat_command(*diff({"scores": healthy()["scores"] + 0.01}), *options, status=status)


def test_the_extracted_segment_runs_elsewhere_and_shows_the_fault(tmp_path, diff):
    tensors = {name: faulty()[name] for name in (ACTIVATION, "scores")}
    karat_command(*diff(tensors), "--extract", tmp_path / "case", status=1)
    model = onnx.load(tmp_path / "case/model.onnx")
    onnx.checker.check_model(model, full_check=True)
    assert [each.name for each in model.graph.node] == ["/head/Conv", "/head/Relu"]
    ((feeds, (expected,)),) = data_sets(tmp_path / "case")
    assert_near_peak(expected, healthy()["scores"])
    assert_near_peak(ReferenceEvaluator(model).run(None, feeds)[0], expected)
    karat_command("test", tmp_path / "case")
    theirs, inputs = tmp_path / "case/their_output.pb", tmp_path / "case/test_data_set_0/input_0.pb"
    karat_command("diff", tmp_path / "case/model.onnx", theirs, "-i", inputs, status=1)

    assert "not an empty" in karat_command(*diff(tensors), "--extract", tmp_path, status=2).stderr
    karat_command(*diff(healthy()), "--extract", tmp_path / "none")
    assert not (tmp_path / "none").exists()


def test_with_no_dump_fast_is_judged(tmp_path, isa):
    Image.fromarray(random(12, 16, 3, dtype=np.uint8)).save(tmp_path / "photo.png")
    for inputs in ([], ["-i", tmp_path / "photo.png", "--preprocess", "imagenet"]):
        report = karat_json("diff", NET, *inputs, "--isa", isa)
        assert [tensor["name"] for tensor in report["tensors"]] == [ACTIVATION, "scores"]
        assert 0 < report["tensors"][-1]["max_error"] < 1e-5


def test_with_no_dump_a_lower_precision_is_tried(tmp_path):
    nodes = [
        node("Add", "x big", "lifted", name="lift"),
        node("Sub", "lifted big", "back", name="cancel"),
        node("Mul", "lifted lifted", "square", name="square"),
        node("Add", "square back", "y", name="sum"),
    ]
    model = saved_model(tmp_path, nodes, {"x": random(99)}, constants={"big": np.float32(300)})
    report = karat_json("diff", model, "--precision", "f16", status=1)
    assert (report["verdict"], report["first_fault"]["node"]) == ("bug", "square")
    assert report["first_fault"]["largest"] == pytest.approx(301**2, rel=0.01)
    report = karat_json("diff", model, "--precision", "bf16")
    assert report["tensors"][0]["node"] == "cancel"
    assert '"cancel" (Sub)' in karat_command("diff", model, "--precision", "bf16").stdout
    karat_command("diff", model, "--precision", "int8", status=2)
