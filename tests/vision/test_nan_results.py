"""NaN in a model's outputs is an error, or a warning where part of the result stands."""

import numpy as np
import pytest
from PIL import Image
from vision_helpers import constant_model, noise, save_image, ultralytics, yolov8_table

import karat
from support import karat_command, karat_json

PIXELS = noise(64, 96)
TASKS = {"detect": karat.Detector, "pose": karat.PoseEstimator, "depth": karat.DepthEstimator}


@pytest.fixture
def photo(tmp_path):
    return save_image(tmp_path / "p.png", PIXELS)


@pytest.mark.parametrize(
    ("command", "shapes"),
    [
        ("detect", {"a": (1, 3, 8, 12, 7), "b": (1, 3, 4, 6, 7), "c": (1, 3, 2, 3, 7)}),
        ("detect", {"yolox": (1, 126, 85)}),
        ("detect", {"yolov8": (1, 84, 126)}),
        ("detect", {"list": (1, 300, 6)}),
        ("detect", {"logits": (1, 100, 92), "pred_boxes": (1, 100, 4)}),
        ("pose", {"heatmaps": (1, 17, 16, 24)}),
        ("pose", {"yolo": (1, 56, 126)}),
        ("depth", {"map": (1, 1, 16, 24)}),
    ],
)
def test_nothing_but_nan_is_an_error(tmp_path, photo, command, shapes):
    outputs = {name: np.full(shape, np.nan) for name, shape in shapes.items()}
    model = constant_model(tmp_path / "m.onnx", outputs)
    done = karat_command(command, model, photo, "-o", tmp_path / "o.png", status=2)
    assert "NaN" in done.stderr and not done.stdout and not (tmp_path / "o.png").exists()
    with pytest.raises(karat.BadInputError, match="NaN"):
        TASKS[command](model)(PIXELS)


@pytest.mark.parametrize("broken", ["score", "box", "masks"])
def test_the_objects_beside_nan_come_with_a_warning(tmp_path, photo, broken):
    table = yolov8_table([20, 20, 10, 10, 0.9, 1], [60, 20, 10, 10, 0.8, 1])
    prototypes = np.full((1, 1, 16, 24), np.nan if broken == "masks" else 1.0)
    if broken != "masks":
        table[0, 4 if broken == "score" else 0, 1] = np.nan
    metadata = ultralytics("segment", "Segment", 1)
    model = constant_model(tmp_path / "m.onnx", {"a": table, "b": prototypes}, **metadata)
    assert "has NaN in" in karat_command("detect", model, photo).stderr
    with pytest.warns(RuntimeWarning, match="NaN"):
        assert karat.Detector(model)(PIXELS)[0].xyxy == (15, 15, 25, 25)


def test_a_box_that_has_overflowed_is_not_passed_over(tmp_path, photo):
    model = constant_model(tmp_path / "m.onnx", yolov8_table([20, 20, np.inf, 10, 0.9]))
    assert "infinite" in karat_command("detect", model, photo, status=2).stderr


def test_a_keypoint_of_nan_has_no_score_and_a_warning(tmp_path, photo):
    heatmaps = np.ones((1, 3, 16, 24))
    heatmaps[0, 1] = np.nan
    model = constant_model(tmp_path / "m.onnx", heatmaps)
    assert "1 of the 3 keypoints" in karat_command("pose", model, photo).stderr
    with pytest.warns(RuntimeWarning, match="NaN"):
        np.testing.assert_array_equal(karat.PoseEstimator(model)(PIXELS)[0, 1], [48, 32, 0])


def test_the_holes_of_a_depth_map_are_counted(tmp_path, photo):
    values = np.full((64, 96), 2.0)
    values[10:12, 20:23], values[0, 0] = np.nan, np.inf
    model = constant_model(tmp_path / "m.onnx", values)
    assert "7 of the 6144 pixels are holes" in karat_command("depth", model, photo).stdout
    (result,) = karat_json("depth", model, photo, "-o", tmp_path / "d.png", "--png-scale", 100)
    assert (result["min"], result["max"], result["holes"]) == (2, 2, 7)
    np.testing.assert_array_equal(Image.open(tmp_path / "d.png"), 200 * np.isfinite(values))
    with pytest.warns(RuntimeWarning, match="7 of its 6144"):
        np.testing.assert_array_equal(karat.DepthEstimator(model)(PIXELS), values)
