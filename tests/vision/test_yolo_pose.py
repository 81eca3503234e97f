"""`karat pose` with a model that finds the people itself."""

import numpy as np
import pytest
from PIL import Image
from vision_helpers import constant_model, corners_of, save_image, ultralytics, yolov8_table

import karat
from support import karat_command, karat_json

BOXES = np.array([[36.0, 30, 30, 40], [37, 30, 30, 40], [64, 34, 20, 50]])  # the second repeats
SCORES = np.array([0.9, 0.8, 0.7])


def keypoints(count, numbers):
    return np.random.default_rng(0).uniform(
        [16, 0, 0][:numbers], [80, 64, 1][:numbers], (3, count, numbers)
    )


def table(points):
    return yolov8_table(*np.column_stack([BOXES, SCORES, points.reshape(3, -1)]))


def final_list(points):
    rows = np.column_stack([corners_of(BOXES), SCORES, [0, 0, 0], points.reshape(3, -1)])
    return rows[None, ::2]


@pytest.fixture
def photo(tmp_path):
    """Three times the input's scale, with 16 pixels of padding on each side."""
    return save_image(tmp_path / "p.png", np.zeros((192, 192, 3), np.uint8))


def assert_on_photo(poses, points):
    found = [[[p["x"], p["y"], p["score"]] for p in pose["keypoints"]] for pose in poses]
    expected = np.ones((2, points.shape[1], 3))
    expected[..., : points.shape[2]] = points[::2]
    np.testing.assert_allclose(found, (expected - [16, 0, 0]) * [3, 3, 1], atol=0.01)
    return found


@pytest.mark.parametrize("form", [table, final_list])
@pytest.mark.parametrize(("shape", "skeleton"), [([17, 3], "coco"), ([4, 2], "unknown")])
def test_each_box_that_stays_brings_its_keypoints(tmp_path, photo, form, shape, skeleton):
    points = keypoints(*shape)
    metadata = ultralytics("pose", "Pose", 1, kpt_shape=str(shape))
    model = constant_model(tmp_path / "m.onnx", form(points), **metadata)
    (result,) = karat_json("pose", model, photo, "-o", tmp_path / "drawn.png")
    assert result["skeleton"] == skeleton
    assert [pose["score"] for pose in result["poses"]] == [0.9, 0.7]
    found = np.array(assert_on_photo(result["poses"], points))

    x, y, _ = found[found[..., 2] > 0.3].astype(int).T
    assert np.asarray(Image.open(tmp_path / "drawn.png"))[y, x].any(1).all()
    np.testing.assert_allclose(karat.PoseEstimator(model)(Image.open(photo)), found, atol=0.01)
    detections = karat.Detector(model)(Image.open(photo))
    np.testing.assert_allclose([each.keypoints for each in detections], found, atol=0.01)
    assert len(karat_json("pose", model, photo, "--conf", 0.8)[0]["poses"]) == 1


@pytest.mark.parametrize("form", [table, final_list])
def test_without_metadata_only_coco_s_shape_is_known(tmp_path, photo, form):
    model = constant_model(tmp_path / "m.onnx", form(keypoints(17, 3)))
    assert_on_photo(karat_json("pose", model, photo)[0]["poses"], keypoints(17, 3))

    model = constant_model(tmp_path / "m.onnx", form(keypoints(5, 3)))
    assert "--keypoint-shape" in karat_command("pose", model, photo, status=2).stderr
    poses = karat_json("pose", model, photo, "--keypoint-shape", "5,3")[0]["poses"]
    assert_on_photo(poses, keypoints(5, 3))


def test_keypoints_have_the_names_in_the_metadata(tmp_path, photo):
    metadata = ultralytics("pose", "Pose", 1, kpt_shape="[2, 3]", kpt_names="{0: ['tip', 'tail']}")
    model = constant_model(tmp_path / "m.onnx", table(keypoints(2, 3)), **metadata)
    pose = karat_json("pose", model, photo)[0]["poses"][0]
    assert [point["name"] for point in pose["keypoints"]] == ["tip", "tail"]


def test_it_takes_no_boxes(tmp_path, photo):
    model = constant_model(tmp_path / "m.onnx", table(keypoints(17, 3)))
    done = karat_command("pose", model, photo, "--box", "0,0,9,9", status=2)
    assert "finds the people itself" in done.stderr
    with pytest.raises(karat.BadInputError, match="takes none"):
        karat.PoseEstimator(model)(Image.open(photo), [(0, 0, 9, 9)])
