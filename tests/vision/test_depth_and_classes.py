"""`karat depth` and `karat classify`."""

import numpy as np
import pytest
from PIL import Image
from vision_helpers import constant_model, noise, resize, save_image, save_model

from support import SYNTHETIC, karat_command, karat_json, node, random, shared

RAMP = np.linspace(1, 5, 16 * 24).reshape(16, 24)


@pytest.fixture
def photo(tmp_path):
    return save_image(tmp_path / "photo.png", noise(40, 70))


def depth(model, photo, name, *flags):
    path = photo.parent / name
    karat_command("depth", model, photo, "-o", path, *flags)
    return np.load(path) if name.endswith(".npy") else np.asarray(Image.open(path))


@pytest.mark.parametrize("shape", [(16, 24), (1, 16, 24), (1, 1, 16, 24), (1, 16, 24, 1)])
def test_the_map_is_resampled_to_the_photo(tmp_path, photo, shape):
    values = random(16, 24)
    model = constant_model(tmp_path / "m.onnx", values.reshape(shape))
    np.testing.assert_allclose(depth(model, photo, "d.npy"), resize(values, 40, 70), atol=1e-5)


@pytest.mark.parametrize(("shape", "axis"), [((1, 3, 96, 70), 1), ((1, 96, 70, 3), 3)])
def test_the_map_lies_on_the_photo_and_not_on_the_padding(tmp_path, photo, shape, axis):
    nodes = [node("ReduceMax", "image axes", "brightest")]
    model = save_model(tmp_path / "m.onnx", nodes, shape, constants={"axes": np.array([axis])})
    found = depth(model, photo, "d.npy", "--preprocess", "raw", "--letterbox", "center")
    np.testing.assert_allclose(found, noise(40, 70).max(2), atol=1e-3)


def test_pictures_of_a_map(tmp_path, photo):
    model, values = constant_model(tmp_path / "m.onnx", RAMP), resize(RAMP, 40, 70)
    full_range = depth(model, photo, "d.png", "--format", "png16")
    np.testing.assert_allclose(full_range, (values - 1) / 4 * 65535, atol=0.6)
    np.testing.assert_allclose(
        depth(model, photo, "d.png", "--png-scale", 1000), values * 1000, atol=0.6
    )
    lightness = depth(model, photo, "d.png")[::4, 0] @ [0.299, 0.587, 0.114]
    assert (np.diff(lightness) > 0).all() and lightness[-1] - lightness[0] > 180


def test_the_output_named_depth_is_read_unless_another_is_chosen(tmp_path, photo):
    model = constant_model(tmp_path / "m.onnx", {"error": -RAMP, "pred_Depth": RAMP})
    assert karat_json("depth", model, photo)[0]["max"] == 5
    assert karat_json("depth", model, photo, "--tensor", "error")[0]["max"] == -1


def test_ultralytics_depth_takes_rgb_from_0_to_1_and_maps_corners_to_corners(tmp_path, photo):
    nodes = [node("ReduceMax", "image axes", "brightest"), node("Add", "brightest ramp", "out")]
    constants = {"axes": np.array([1]), "ramp": RAMP.astype(np.float32)}
    model = save_model(tmp_path / "m.onnx", nodes, (1, 3, 16, 24), None, constants, task="depth")
    save_image(photo, np.full((40, 70, 3), 51, np.uint8))
    expected = 0.2 + np.linspace(
        np.linspace(*RAMP[0, [0, -1]], 70), np.linspace(*RAMP[-1, [0, -1]], 70), 40
    )
    np.testing.assert_allclose(depth(model, photo, "d.npy"), expected, atol=1e-5)
    assert "for `karat depth`" in karat_command("detect", model, photo, status=2).stderr


def test_an_output_of_many_channels_is_no_map(photo):
    model = SYNTHETIC / "depthnet_qdq/model.onnx"
    assert depth(model, photo, "d.npy").shape == (40, 70)
    done = karat_command("depth", model, photo, "--tensor", "rgb_feats", status=2)
    assert "not a map of one channel" in done.stderr


@pytest.mark.parametrize("last", ["Identity", "Softmax", "LogSoftmax"])
def test_scores_are_probabilities_whatever_the_model_ends_with(tmp_path, photo, last):
    logits = random(1, 10, dtype=float)
    model = constant_model(tmp_path / "m.onnx", logits, last=last)
    found = karat_json("classify", model, photo, "--top-k", 4)[0]["classes"]
    best = np.argsort(-logits[0])[:4]
    assert [each["class"] for each in found] == best.tolist()
    expected = np.exp(logits[0, best]) / np.exp(logits).sum()
    np.testing.assert_allclose([each["score"] for each in found], expected, atol=1e-6)


@pytest.mark.parametrize(("task", "preset"), [("", "imagenet-crop"), ("classify", "unit-crop")])
def test_a_classifier_gets_its_family_s_preprocessing(tmp_path, photo, task, preset):
    model = constant_model(tmp_path / "m.onnx", random(1, 10), task=task)
    assert f"preprocess {preset} " in karat_command("classify", model, photo).stderr


def test_a_pretrained_classifier_names_the_photos():
    model = shared("models/real/mobilenet_v2_qoperator/model.onnx")
    photos = [shared(f"models/images/{name}.png") for name in ("chelsea", "coffee")]
    best = [result["classes"][0] for result in karat_json("classify", model, *photos)]
    assert [(each["class"], each["label"]) for each in best] == [
        (285, "Egyptian cat"),
        (967, "espresso"),
    ]
