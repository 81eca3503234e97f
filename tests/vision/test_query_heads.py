"""DETR, RT-DETR and their kin, in each form in which they are exported."""

import numpy as np
import onnx
import pytest
from PIL import Image
from vision_helpers import (
    assert_same_boxes,
    constant_model,
    corners_of,
    detect,
    noise,
    save_image,
    save_model,
    sigmoid,
    ultralytics,
)

import karat
from support import karat_command, karat_json, make_model, node, random

WIDTH, HEIGHT, QUERIES = 200, 120, 40
BOXES = np.random.default_rng(0).uniform([0.2, 0.2, 0.1, 0.1], [0.8, 0.8, 0.4, 0.4], (QUERIES, 4))


@pytest.fixture
def photo(tmp_path):
    return save_image(tmp_path / "photo.png", noise(HEIGHT, WIDTH))


@pytest.fixture
def model(tmp_path):
    return lambda outputs, **options: constant_model(tmp_path / "m.onnx", outputs, **options)


def best_pairs(scores, every_class):
    """There is no NMS, and the photo is stretched."""
    eligible = every_class | (scores == scores.max(1, keepdims=True))
    queries, classes = np.nonzero((scores > 0.25) & eligible)
    corners = corners_of(BOXES[queries]) * [WIDTH, HEIGHT, WIDTH, HEIGHT]
    rows = np.column_stack([corners, scores[queries, classes], classes])
    return rows[np.argsort(-rows[:, 4])]


def softmax(logits):
    return np.exp(logits) / np.exp(logits).sum(1, keepdims=True)


def pair(logits):
    return {"logits": logits[None], "pred_boxes": BOXES[None]}


def test_detr_leaves_out_no_object_and_numbers_its_classes_as_coco_does(model, photo):
    logits = 3 * random(QUERIES, 92, dtype=float)
    logits[::3, -1] = 20
    logits[1, 1], logits[2, 90] = 20, 15
    path, scores = model(pair(logits)), softmax(logits)[:, :-1]
    assert_same_boxes(detect(path, photo), best_pairs(scores, False))
    assert_same_boxes(detect(path, photo, "--multi-label"), best_pairs(scores, True))

    results = photo.with_suffix(".json")
    found = karat_json("detect", path, photo, "--coco", results, "--top-k", 2)[0]["detections"]
    assert [each["label"] for each in found] == ["person", "toothbrush"]
    assert '"category_id": 90' in results.read_text()
    assert "preprocess detr" in karat_command("detect", path, photo).stderr


@pytest.mark.parametrize(
    ("classes", "head", "preset"), [(80, "rtdetr", "rtdetr"), (91, "deformable-detr", "detr")]
)
def test_sigmoid_heads_rank_every_pair_of_a_query_and_a_class(model, photo, classes, head, preset):
    logits = random(QUERIES, classes, dtype=float) - 3
    path = model(pair(logits))
    assert_same_boxes(detect(path, photo), best_pairs(sigmoid(logits), True))
    assert_same_boxes(detect(path, photo, "--single-label"), best_pairs(sigmoid(logits), False))
    said = karat_command("detect", path, photo).stderr
    assert f"head {head};" in said and f"preprocess {preset} " in said


def test_scores_that_could_be_of_either_kind_need_a_head(model, photo):
    logits = 2 * random(QUERIES, 4, dtype=float)
    path = model(pair(logits))
    assert "ambiguous" in karat_command("detect", path, photo, status=2).stderr
    assert_same_boxes(detect(path, photo, "--head", "rtdetr"), best_pairs(sigmoid(logits), True))
    as_detr = best_pairs(softmax(logits)[:, :-1], False)
    assert_same_boxes(detect(path, photo, "--head", "detr"), as_detr)
    assert_same_boxes(detect(model(pair(logits), names="['a', 'b', 'c']"), photo), as_detr)


def test_a_sigmoid_in_the_model_is_not_applied_again(tmp_path, photo):
    logits = random(QUERIES, 80) - 3
    nodes = [node("Sigmoid", "raw", "scores"), node("Identity", "centres", "boxes")]
    constants = {"raw": logits[None], "centres": BOXES[None].astype(np.float32)}
    path = save_model(tmp_path / "m.onnx", nodes, (1, 3, 64, 96), ["scores", "boxes"], constants)
    assert_same_boxes(detect(path, photo, "--head", "rtdetr"), best_pairs(sigmoid(logits), True))


def as_list(scores):
    return np.column_stack([BOXES, scores.max(1), scores.argmax(1)])[None]


def as_table(scores):
    return np.hstack([BOXES, scores])[None]


@pytest.mark.parametrize("classes", [1, 2, 3, 80])
@pytest.mark.parametrize("form", [as_list, as_table])
def test_the_rtdetr_of_ultralytics_with_its_metadata_and_without(model, photo, form, classes):
    scores = sigmoid(random(QUERIES, classes, dtype=float))
    expected = best_pairs(scores, False)
    path = model(form(scores), **ultralytics("detect", "RTDETRDecoder", classes))
    assert_same_boxes(detect(path, photo), expected)
    assert "RGB / 255, stretched" in karat_command("detect", path, photo).stderr

    path = model(form(scores))
    assert "--head rtdetr" in karat_command("detect", path, photo, status=2).stderr
    assert_same_boxes(detect(path, photo, "--head", "rtdetr"), expected)


def test_box_units_alone_do_not_turn_centres_into_corners(model, photo):
    scores = sigmoid(random(QUERIES, 3, dtype=float))
    path, flags = model(as_list(scores)), ["--box-units", "fractions"]
    assert "--head rtdetr" in karat_command("detect", path, photo, *flags, status=2).stderr
    flags += ["--columns", "cx,cy,w,h,score,class", "--preprocess", "unit"]
    assert_same_boxes(detect(path, photo, *flags), best_pairs(scores, False))


def test_the_mask_and_the_sizes_follow_an_input_that_changes_with_the_photo(tmp_path):
    inputs = {
        "pixel_mask": (np.int64, (1, "height", "width")),
        "images": (np.float32, (1, 3, "height", "width")),
        "orig_target_sizes": (np.int64, (1, 2)),
    }
    nodes = [
        node("Cast", "orig_target_sizes", "sizes", to=onnx.TensorProto.FLOAT),
        node("Concat", "sizes sizes", "both", axis=1),
        node("Mul", "corners both", "boxes"),
        node("Cast", "pixel_mask", "mask", to=onnx.TensorProto.FLOAT),
        node("Max", "images mask", "covered"),  # which needs both to have one size
        node("ReduceMin", "covered", "scores", keepdims=0),
    ]
    constants = {"corners": np.float32([[[0.1, 0.2, 0.5, 0.9]]])}
    model = make_model(nodes, inputs, "boxes scores", constants)
    detector = karat.Detector(model, preprocess="torchvision", threads=1)
    for size in ((100, 50), (40, 90)):
        (found,) = detector(Image.new("RGB", size))
        np.testing.assert_allclose(found.xyxy, constants["corners"][0, 0] * (size * 2), 1e-6)
        assert found.score == 1
