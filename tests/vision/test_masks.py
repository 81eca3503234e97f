"""Instance masks, from prototypes and from Mask R-CNN, as pycocotools decodes them."""

import json

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as rle
from vision_helpers import (
    constant_model,
    corners_of,
    noise,
    resize,
    save_image,
    save_model,
    ultralytics,
    yolov8_table,
)

import karat
from support import karat_command, karat_json, node, random

pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation")  # pycocotools' own

PROTOTYPES, WEIGHTS = random(1, 8, 16, 24), random(3, 8)
BOXES = np.array([[30.2, 25.6, 33, 21], [70, 40, 60, 70], [48, 32, 96, 64]])  # on a 64x96 input
SCORES = np.diag([0.9, 0.8, 0.7])
CORNERS = corners_of(BOXES)
YOLO_SEG = {
    "table": yolov8_table(*np.hstack([BOXES, SCORES, WEIGHTS])),
    "list": np.column_stack([CORNERS, SCORES.max(1), range(3), WEIGHTS])[None],
}


def masks_of(model, photo, *flags):
    """Those of the JSON, once they are known to be those of the COCO results and of Python."""
    results = photo.with_suffix(".json")
    found = karat_json("detect", model, photo, "--coco", results, *flags)[0]["detections"]
    encoded = [each["mask"] for each in found]
    assert [each["segmentation"] for each in json.loads(results.read_text())] == encoded
    masks = np.array([each.mask for each in karat.Detector(model)(Image.open(photo))])
    for ours, mask in zip(encoded, masks, strict=True):
        theirs = rle.encode(np.asfortranarray(mask, np.uint8))
        assert ours == theirs | {"counts": theirs["counts"].decode()}
    return masks


def assert_cut_at(masks, maps, threshold):
    decided = np.abs(maps - threshold) > 1e-4
    assert masks.shape == maps.shape and decided.mean() > 0.99
    np.testing.assert_array_equal(masks[decided], (maps > threshold)[decided])


@pytest.mark.parametrize("described", [True, False])
@pytest.mark.parametrize("form", YOLO_SEG)
@pytest.mark.parametrize(("zoom", "padding"), [(1, 0), (2.5, 8), (0.5, 12)])
def test_prototypes_are_mixed_enlarged_and_cut_to_the_box(tmp_path, form, described, zoom, padding):
    height, width = int((64 - 2 * padding) * zoom), int(96 * zoom)
    photo = save_image(tmp_path / "p.png", noise(height, width))
    metadata = ultralytics("segment", "Segment", 3) if described else {}
    outputs = {"output0": YOLO_SEG[form], "output1": PROTOTYPES}
    masks = masks_of(constant_model(tmp_path / "m.onnx", outputs, **metadata), photo)

    logits = np.tensordot(WEIGHTS, PROTOTYPES[0], 1)[:, padding // 4 : 16 - padding // 4]
    logits = np.array([resize(each, height, width) for each in logits])
    y, x = np.indices((height, width))
    left, top, right, bottom = ((CORNERS - [0, padding] * 2) * zoom).T[..., None, None]
    inside = (x >= left) & (x < right) & (y >= top) & (y < bottom)
    assert_cut_at(masks, np.where(inside, logits, -1), 0)


def mask_rcnn(path, boxes, masks):
    scores, labels = np.linspace(0.1, 0.9, len(boxes)), np.ones(len(boxes), np.int64)
    outputs = {"boxes": boxes, "labels": labels, "scores": scores, "masks": masks[:, None]}
    return constant_model(path, outputs)


def test_masks_that_the_model_has_pasted_follow_their_boxes(tmp_path):
    photo = save_image(tmp_path / "p.png", noise(128, 192))
    maps = np.zeros((5, 64, 96))
    maps[1], maps[2, 20:31, 40:60] = 1, np.random.default_rng(0).random((11, 20))
    maps[3, -1, -1] = 1
    model = mask_rcnn(tmp_path / "m.onnx", np.tile([40.0, 20, 60, 30], (5, 1)), maps)
    expected = np.array([resize(each, 128, 192) for each in maps[:0:-1]])  # the first scores 0.1
    assert_cut_at(masks_of(model, photo), expected, 0.5)


def test_small_masks_are_pasted_into_their_boxes(tmp_path):
    photo = save_image(tmp_path / "p.png", noise(64, 96))
    maps = np.random.default_rng(0).random((2, 28, 28))
    model = mask_rcnn(tmp_path / "m.onnx", np.array([[0.0, 0, 9, 9], [30, 4, 86, 60]]), maps)
    expected = np.zeros((1, 64, 96))
    expected[0, 2:62, 28:88] = resize(np.pad(maps[1], 1), 60, 60)
    assert_cut_at(masks_of(model, photo), expected, 0.5)


def test_a_mask_is_drawn_where_it_is(tmp_path):
    photo = save_image(tmp_path / "p.png", np.zeros((64, 96, 3), np.uint8))
    maps = np.zeros((2, 64, 96))
    maps[1, 35:55, 20:50] = 1
    model = mask_rcnn(tmp_path / "m.onnx", np.tile([5.0, 25, 90, 62], (2, 1)), maps)
    karat_command("detect", model, photo, "-o", tmp_path / "drawn.png")
    drawn = np.asarray(Image.open(tmp_path / "drawn.png")).any(2)
    np.testing.assert_array_equal(drawn[30:58, 10:85], maps[1, 30:58, 10:85])


def test_a_two_stage_detector_that_does_not_normalise_needs_its_preprocessing(tmp_path):
    photo = save_image(tmp_path / "p.png", noise(64, 96))
    constants = {"regions": np.float32([[10, 10, 50, 40]]), "batch": np.array([0])}
    constants["score"] = np.float32([0.9])
    nodes = [
        node("Identity", "regions", "boxes"),
        node("Identity", "score", "scores"),
        node("RoiAlign", "image regions batch", "features"),
    ]
    outputs = ["boxes", "scores", "features"]
    model = save_model(tmp_path / "m.onnx", nodes, (1, 3, 64, 96), outputs, constants)
    assert "--preprocess" in karat_command("detect", model, photo, status=2).stderr
    assert "1 object" in karat_command("detect", model, photo, "--preprocess", "raw").stdout
