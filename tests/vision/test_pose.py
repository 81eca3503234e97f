"""`karat pose`, on heatmaps of known points."""

import numpy as np
import pytest
from PIL import Image
from vision_helpers import (
    IMAGENET_MEAN,
    IMAGENET_STD,
    constant_model,
    noise,
    save_image,
    save_model,
)

from support import SYNTHETIC, karat_command, karat_json, node


def gaussians(points, height, width, sigma):
    y, x = np.indices((height, width))
    return np.array([np.exp(-((x - u) ** 2 + (y - v) ** 2) / (2 * sigma**2)) for u, v in points])


def positions(pose):
    return np.array([[point["x"], point["y"]] for point in pose["keypoints"]])


def heatmap_model(path, points):
    return constant_model(path, gaussians(points, 64, 48, 2)[None], size=(256, 192))


@pytest.fixture
def photo(tmp_path):
    return save_image(tmp_path / "photo.png", noise(400, 300))


def test_peaks_are_found_to_a_fraction_of_a_pixel(tmp_path, photo):
    points = np.random.default_rng(0).uniform((6, 6), (41, 57), (17, 2))
    model = heatmap_model(tmp_path / "m.onnx", points)
    (pose,) = karat_json("pose", model, photo, "--box", "100,50,140,250")[0]["poses"]
    # The box is widened to 3:4 and grown by a quarter, to 187.5 by 250 around (120, 150).
    expected = (points / (47, 63) - 0.5) * (187.5, 250) + (120, 150)
    np.testing.assert_allclose(positions(pose), expected, atol=0.05)


@pytest.mark.parametrize("batch", ["n", 1, 2])
def test_crops_and_decoding_undo_each_other(tmp_path, batch):
    """The model's heatmaps are its input's channels, so it finds a red, a green and a blue spot."""
    spots = np.array([[40.3, 60.7], [55.5, 90.2], [30.9, 110.4]])
    people = [spots + np.array([120 * i, 7 * i]) for i in range(3)]
    pixels = sum(gaussians(points, 180, 360, 5) for points in people).transpose(1, 2, 0)
    photo = save_image(tmp_path / "spots.png", np.rint(255 * pixels).astype(np.uint8))
    constants = {"std": IMAGENET_STD, "mean": IMAGENET_MEAN}
    constants = {name: v.reshape(3, 1, 1).astype(np.float32) for name, v in constants.items()}
    nodes = [node("Mul", "image std", "scaled"), node("Add", "scaled mean", "heatmaps")]
    model = save_model(tmp_path / "m.onnx", nodes, (batch, 3, 64, 48), constants=constants)

    boxes = ["0,20,70,130", "140,50,190,140", "250,40,330,179"]  # two crops leave the photo
    poses = karat_json("pose", model, photo, *(f"--box={box}" for box in boxes))[0]["poses"]
    np.testing.assert_allclose([positions(pose) for pose in poses], people, atol=0.1)
    assert all(0.9 < point["score"] <= 1.001 for pose in poses for point in pose["keypoints"])


def test_flat_or_broken_heatmaps_give_finite_points_of_no_score(tmp_path, photo):
    maps = np.zeros((1, 2, 64, 48))
    maps[0, 1] = np.nan
    (pose,) = karat_json("pose", constant_model(tmp_path / "m.onnx", maps), photo)[0]["poses"]
    assert pose["xyxy"] == [0, 0, 300, 400]
    assert np.isfinite(positions(pose)).all()
    assert [point["score"] for point in pose["keypoints"]] == [0, 0]


@pytest.mark.parametrize(
    ("skeleton", "count", "index", "name"),
    [
        ("coco", 17, 9, "left_wrist"),
        ("coco_25", 25, 14, "hip"),
        ("wholebody", 133, 112, "right_hand_root"),
        ("mpii", 16, 6, "pelvis"),
        ("aic", 14, 13, "neck"),
        ("ap10k", 17, 4, "tail_root"),
        ("apt36k", 17, 16, "right_back_paw"),
    ],
)
def test_skeletons(tmp_path, skeleton, count, index, name):
    black = save_image(tmp_path / "black.png", np.zeros((400, 300, 3), np.uint8))
    points = np.random.default_rng(0).uniform((8, 8), (39, 55), (count, 2))
    model = heatmap_model(tmp_path / "m.onnx", points)
    flags = ["--skeleton", skeleton] if skeleton.startswith("ap") else []
    (result,) = karat_json("pose", model, black, "-o", tmp_path / "drawn.png", *flags)
    assert result["skeleton"] == skeleton
    assert result["poses"][0]["keypoints"][index]["name"] == name

    drawn = np.asarray(Image.open(tmp_path / "drawn.png")).max(2)
    found = positions(result["poses"][0])
    on_first_limb = (found[0] + found[1]) / 2  # which every skeleton joins
    x, y = np.rint([*found, on_first_limb]).astype(int).T
    assert drawn[y, x].all() and not drawn[:, 0].any()


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ([], [0, 2]),
        (["--skeleton", "ap10k"], [1]),
        (["--classes", "car"], [3]),
        (["--conf", 1], []),
    ],
)
def test_the_detector_finds_those_whom_the_skeleton_suits(tmp_path, photo, flags, expected):
    rows = np.array(
        [[10.0 * i, 5, 10 * i + 90, 200, 0.9 - i / 10, kind] for i, kind in enumerate([0, 2, 0, 1])]
    )
    detector = constant_model(
        tmp_path / "d.onnx", rows, (400, 300), names="['person', 'car', 'dog']"
    )
    model = SYNTHETIC / "vitpose_s/model.onnx"
    poses = karat_json("pose", model, photo, "--detector", detector, *flags)[0]["poses"]
    assert [pose["xyxy"] for pose in poses] == rows[expected, :4].tolist()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--skeleton", "mpii"], "16 keypoints, but the model gives 17"),
        (["--box", "10,10,5,20"], "LEFT,TOP,RIGHT,BOTTOM"),
        (["--box", "500,0,600,50"], "outside"),
        (["--iou", 0.5], "need --detector"),
    ],
)
def test_mistakes_are_named(photo, flags, message):
    done = karat_command("pose", SYNTHETIC / "vitpose_s/model.onnx", photo, *flags, status=2)
    assert message in done.stderr
