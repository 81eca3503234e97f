"""Oriented boxes, and their NMS."""

import numpy as np
import pytest
from PIL import Image
from vision_helpers import constant_model, noise, save_image, ultralytics, yolov8_table

import karat
from support import karat_command, karat_json


def obb_model(path, *rows):
    """A row is x, y, width, height, a score for each class, and the angle."""
    metadata = ultralytics("obb", "OBB", len(rows[0]) - 5)
    return constant_model(path, yolov8_table(*rows), **metadata)


def rotation(angle):
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


@pytest.mark.parametrize("form", ["table", "list"])
def test_a_box_keeps_its_angle_on_the_way_to_the_photo(tmp_path, form):
    photo = save_image(tmp_path / "p.png", np.zeros((192, 192, 3), np.uint8))
    model = obb_model(tmp_path / "m.onnx", [48, 40, 40, 10, 0.9, 0.5])
    if form == "list":
        rows = np.array([[[48, 40, 40, 10, 0.9, 0, 0.5]]])
        constant_model(model, rows, **ultralytics("obb", "OBB26", 1, end2end="True"))
    flags = ["--yolo", tmp_path / "text", "-o", tmp_path / "drawn.png"]
    (found,) = karat_json("detect", model, photo, *flags)[0]["detections"]

    corners = [96, 120] + np.array([[60, 15], [60, -15], [-60, -15], [-60, 15]]) @ rotation(0.5).T
    np.testing.assert_allclose(found["xywhr"], [96, 120, 120, 30, 0.5], atol=1e-5)
    np.testing.assert_allclose(found["corners"], corners, atol=0.01)
    np.testing.assert_allclose(found["xyxy"], [*corners.min(0), *corners.max(0)], atol=0.01)
    text = np.loadtxt(tmp_path / "text/p.txt")
    np.testing.assert_allclose(text, [0, *corners.flatten() / 192], atol=1e-6)

    drawn = np.asarray(Image.open(tmp_path / "drawn.png")).any(2)
    x, y = ((corners + np.roll(corners, 1, 0)) / 2).astype(int).T
    assert drawn[y, x].all() and not drawn[120, 96]
    assert not drawn[int(corners[:, 1].max()) - 1, int(corners[:, 0].min()) + 1]


def prob_iou(one, other):
    covariances = [
        rotation(box[-1]) @ np.diag(box[2:4] ** 2 / 12) @ rotation(box[-1]).T
        for box in (one, other)
    ]
    mean, gap = np.mean(covariances, 0), one[:2] - other[:2]
    spread = np.linalg.det(mean) / np.sqrt(np.linalg.det(covariances).prod())
    distance = gap @ np.linalg.solve(mean, gap) / 8 + np.log(spread) / 2
    return 1 - np.sqrt(1 - np.exp(-distance))


@pytest.mark.parametrize("agnostic", [False, True])
def test_a_box_is_dropped_if_it_overlaps_any_better_one(tmp_path, agnostic):
    generator = np.random.default_rng(0)
    rows = generator.uniform([0, 0, 20, 4, 0, 0, -1], [96, 64, 50, 20, 0, 0, 2], (90, 7))
    classes = generator.integers(0, 2, len(rows))
    rows[range(len(rows)), 4 + classes] = np.linspace(0.9, 0.3, len(rows))
    kept = [
        row[[0, 1, 2, 3, 6]]
        for i, row in enumerate(rows)
        if all(
            prob_iou(row, rows[j]) <= 0.45 for j in range(i) if agnostic or classes[j] == classes[i]
        )
    ]
    assert 10 < len(kept) < 80
    found = karat.Detector(obb_model(tmp_path / "m.onnx", *rows), agnostic=agnostic)(noise(64, 96))
    np.testing.assert_allclose([each.xywhr for each in found], kept, atol=1e-4)


def test_without_metadata_an_angle_is_not_taken_for_a_class(tmp_path):
    photo = save_image(tmp_path / "p.png", noise(64, 96))
    table = yolov8_table([48, 32, 40, 10, 0.5, 0.3, 0.9])
    model = constant_model(tmp_path / "m.onnx", table, names="['ship', 'plane']")
    assert "--head yolov8-obb" in karat_command("detect", model, photo, status=2).stderr
    (found,) = karat_json("detect", model, photo, "--head", "yolov8-obb")[0]["detections"]
    assert (found["label"], found["xywhr"]) == ("ship", [48, 32, 40, 10, 0.9])
