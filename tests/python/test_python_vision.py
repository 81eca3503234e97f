"""The vision tasks give from Python what the command gives."""

import pickle

import numpy as np
import pytest
from PIL import Image

import karat
from support import SYNTHETIC, assert_close, karat_command, karat_json, random

PIXELS = np.kron(random(15, 20, 3, dtype=np.uint8), np.ones((8, 8, 1), np.uint8))
DETECTOR = SYNTHETIC / "yolov5s/model.onnx"


@pytest.fixture
def photo(tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "photo.png")
    return tmp_path / "photo.png"


def test_detector_agrees_with_the_command(photo):
    (wanted,) = karat_json(
        "detect", DETECTOR, photo, "--conf", 0.3, "--top-k", 7, "--classes", "0,2"
    )
    found = karat.Detector(DETECTOR, conf=0.3, top_k=7, classes=[0, 2])(PIXELS)
    assert len(found) == 7
    for ours, theirs in zip(found, wanted["detections"], strict=True):
        assert (ours.class_index, ours.label) == (theirs["class"], theirs["label"])
        assert_close([ours.score, *ours.xyxy], [theirs["score"], *theirs["xyxy"]], atol=0.01)


def test_images_in_other_forms_and_a_pickled_detector_give_the_same_findings(tmp_path):
    detector = karat.Detector(DETECTOR, top_k=5, labels=["chat", "chien", "hérisson"])
    found = detector(PIXELS)
    assert found[0].label == ["chat", "chien", "hérisson"][found[0].class_index]

    exif = Image.Exif()
    exif[0x0112] = 6  # the orientation: turn clockwise to view
    Image.fromarray(np.rot90(PIXELS)).convert("RGBA").save(tmp_path / "turned.png", exif=exif)
    assert detector(Image.open(tmp_path / "turned.png")) == found
    assert detector(PIXELS[..., ::-1].copy()[..., ::-1]) == found
    assert detector(PIXELS[..., 0]) == detector(PIXELS[..., [0, 0, 0]])
    assert pickle.loads(pickle.dumps(detector))(PIXELS) == found


@pytest.mark.parametrize("image", [PIXELS / 255, PIXELS.transpose(2, 0, 1), PIXELS[:0], "a.jpg"])
def test_what_is_no_image_is_refused(image):
    with pytest.raises(karat.BadInputError, match="image"):
        karat.Detector(DETECTOR)(image)


def test_a_misspelt_setting_is_refused():
    with pytest.raises(karat.BadInputError, match="confidence"):
        karat.Detector(DETECTOR, confidence=0.5)


def test_poses_follow_their_boxes():
    estimator = karat.PoseEstimator(SYNTHETIC / "vitpose_s/model.onnx")
    assert (estimator.skeleton.name, estimator.skeleton.keypoint_names[0]) == ("coco", "nose")
    boxes = [(0, 0, 160, 120), karat.Finding(0, "person", 1, (40, 30, 70, 70))]
    poses = estimator(PIXELS, boxes)
    assert poses.shape == (2, 17, 3)
    assert_close(poses[:1], estimator(PIXELS), atol=0.1)
    assert np.all(np.abs(poses[1, :, :2] - (55, 50)) < 30)
    assert estimator(PIXELS, []).shape == (0, 17, 3)


def test_depth_agrees_with_the_command(photo, tmp_path):
    model = SYNTHETIC / "depthnet_float/model.onnx"
    karat_command("depth", model, photo, "-o", tmp_path / "depth.npy")
    assert_close(karat.DepthEstimator(model)(PIXELS), np.load(tmp_path / "depth.npy"))


def test_classes_come_best_first():
    found = karat.Classifier(SYNTHETIC / "resnet50/model.onnx", top_k=10)(PIXELS)
    assert sorted(finding.class_index for finding in found) == list(range(10))
    scores = [finding.score for finding in found]
    assert scores == sorted(scores, reverse=True)
    assert sum(scores) == pytest.approx(1, abs=1e-5)
