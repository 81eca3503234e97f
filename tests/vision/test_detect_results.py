"""Whole runs of `karat detect`: real models, many photos, labels and the files that it writes."""

import json
import os
import pty
import shutil

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from vision_helpers import constant_model, detect, iou, noise, save_image

from support import ROOT, karat_command, karat_json, shared

DEMO = ROOT / "demo"


@pytest.fixture
def photo(tmp_path):
    return save_image(tmp_path / "000042.png", noise(64, 96))


def one_box_each(path, class_count, chosen, **metadata):
    """A YOLOv8 that finds a box of each chosen class, side by side, the first with most score."""
    rows = np.zeros((126, 4 + class_count))
    for row, kind in enumerate(chosen):
        rows[row, :4], rows[row, 4 + kind] = (16 + 30 * row, 40, 20, 32), 0.9 - 0.1 * row
    return constant_model(path, rows.T[None], **metadata)


def labels(model, photo, *flags):
    return [each["label"] for each in karat_json("detect", model, photo, *flags)[0]["detections"]]


def test_the_demo_finds_each_shape_where_it_was_drawn():
    truth = json.loads((DEMO / "shapes.json").read_text())
    found = karat_json("detect", DEMO / "shapes.onnx", DEMO / "shapes.png")[0]["detections"]
    assert len(found) == len(truth)
    for shape in truth:
        same = np.array([each["xyxy"] for each in found if each["label"] == shape["label"]])
        assert iou(np.array(shape["xyxy"]), same).max() > 0.75


@pytest.mark.parametrize("name", ["yolox_nano", "yolov5n_fp16"])
def test_pretrained_detectors_need_no_flags(name):
    folder = shared(f"models/real/{name}")
    known = json.loads((folder / "detections.json").read_text())["images"]
    for image in ("astronaut.png", "chelsea.png", "coffee.png"):
        found = detect(folder / "model.onnx", shared(f"models/images/{image}"))
        expected = np.array(
            [[*each["xyxy"], each["score"], each["class"]] for each in known[image]]
        )
        found, expected = (rows[rows[:, 4] >= 0.3] for rows in (found, expected))
        np.testing.assert_allclose(found[:, :4], expected[:, :4], atol=4)
        np.testing.assert_allclose(found[:, 4:], expected[:, 4:], atol=0.02)


@pytest.mark.parametrize(
    "names",
    [
        """{0: 'café', 1: "king's 2", 2: 'a: b'}""",
        r"""{"2": "a: b", "0": "caf\u00e9", "1": "king's 2"}""",
        r"""['café', 'king\'s 2', 'a: b']""",
    ],
)
def test_names_come_from_the_metadata(tmp_path, photo, names):
    model = one_box_each(tmp_path / "m.onnx", 3, range(3), names=names)
    assert labels(model, photo) == ["café", "king's 2", "a: b"]


def test_unnamed_classes_are_cocos_if_there_are_eighty_and_else_numbers(tmp_path, photo):
    assert labels(one_box_each(tmp_path / "m.onnx", 80, [0, 79]), photo) == ["person", "toothbrush"]
    assert labels(one_box_each(tmp_path / "m.onnx", 70, [0, 69]), photo) == ["0", "69"]


@pytest.mark.parametrize(
    "text", ["é\nb c", "é\r\nb c\r\n", "\ufeffé\nb c\n\n \n", "é\rb c\r", " é\t\nb c \n"]
)
def test_label_files_as_people_save_them(tmp_path, photo, text):
    model = one_box_each(tmp_path / "m.onnx", 2, [0, 1], names="['x', 'y']")
    (tmp_path / "names").write_bytes(text.encode())
    assert labels(model, photo, "--labels", tmp_path / "names") == ["é", "b c"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a\nb\nc\n", "2 classes, but there are 3 names"),
        (b"a\n\nb\n", "line 2"),
        (b"", "no names"),
        ("a\nb\n".encode("utf-16"), "UTF-8"),
        ("é\nb\n".encode("latin-1"), "UTF-8"),
    ],
)
def test_label_files_that_cannot_be_right_are_refused(tmp_path, photo, content, message):
    model = one_box_each(tmp_path / "m.onnx", 2, [0])
    (tmp_path / "names").write_bytes(content)
    done = karat_command("detect", model, photo, "--labels", tmp_path / "names", status=2)
    assert message in done.stderr


def test_a_label_cannot_steer_the_terminal(tmp_path, photo):
    model = one_box_each(tmp_path / "m.onnx", 1, [0], names="['\x1b[2J']")
    assert "\x1b" not in karat_command("detect", model, photo, "-o", tmp_path / "o.png").stdout


def average_precision(annotations, results):
    truth = COCO(annotations)
    evaluation = COCOeval(truth, truth.loadRes(str(results)), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return evaluation.stats[0]


@pytest.mark.parametrize(("image_id", "ids"), [(42, (1, 13, 90)), (7, (3, 2, 1))])
def test_pycocotools_scores_the_results(tmp_path, photo, image_id, ids):
    model = one_box_each(tmp_path / "m.onnx", 80, [0, 11, 79])
    names = ["person", "stop sign", "toothbrush"]
    common = {"image_id": image_id, "area": 640, "iscrowd": 0}
    truth = {
        "info": {},
        "images": [{"id": image_id, "file_name": photo.name}],
        "categories": [{"id": i, "name": name} for i, name in zip(ids, names, strict=True)],
        "annotations": [
            {"id": row + 1, "category_id": kind, "bbox": [6 + 30 * row, 24, 20, 32], **common}
            for row, kind in enumerate(ids)
        ],
    }
    annotations, results = tmp_path / "truth.json", tmp_path / "results.json"
    annotations.write_text(json.dumps(truth))
    own_ids = ["--coco-ids", annotations] if image_id != 42 else []
    karat_command("detect", model, photo, "--coco", results, *own_ids)
    assert average_precision(annotations, results) == pytest.approx(1)


def test_photos_of_one_name_or_stem_share_no_id_and_no_file(tmp_path, photo):
    names = ["a/1.png", "b/1.png", "b/1.jpg", "b/001.png", "b/2.png"]
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(photo, tmp_path / name)
    model = one_box_each(tmp_path / "m.onnx", 1, [0], names="['car']")

    def image_ids(*flags, status=0):
        karat_command("detect", model, *names, "--coco", "r", *flags, cwd=tmp_path, status=status)
        return [each["image_id"] for each in json.loads((tmp_path / "r").read_text())]

    assert image_ids("-o", "drawn", "--yolo", "text") == [*names[:4], 2]
    assert len(os.listdir(tmp_path / "drawn")) == len(os.listdir(tmp_path / "text")) == 5

    def annotate(file_names):
        images = [{"id": i, "file_name": name} for i, name in enumerate(file_names, 10)]
        truth = {"images": images, "categories": [{"id": 1, "name": "car"}]}
        (tmp_path / "truth.json").write_text(json.dumps(truth))
        return "--coco-ids", "truth.json"

    assert image_ids(*annotate(name.replace("/", "\\") for name in names)) == [10, 11, 12, 13, 14]
    # Nothing tells which of two photos is 1.png, so neither is.
    assert image_ids(*annotate(["1.png", "1.jpg", "001.png", "2.png"]), status=2) == [11, 12, 13]


def test_yolo_text_is_in_fractions_of_the_photo(tmp_path, photo):
    model = one_box_each(tmp_path / "m.onnx", 3, [2])
    karat_command("detect", model, photo, "--yolo", tmp_path / "text", "--yolo-scores")
    expected = [2, 16 / 96, 40 / 64, 20 / 96, 32 / 64, 0.9]
    np.testing.assert_allclose(np.loadtxt(tmp_path / "text/000042.txt"), expected, atol=1e-6)


@pytest.mark.parametrize("zoom", [1, 16])
def test_the_picture_has_the_box_and_a_tag_that_grows_with_it(tmp_path, zoom):
    black = save_image(tmp_path / "black.png", np.zeros((64 * zoom, 96 * zoom, 3), np.uint8))
    model = one_box_each(tmp_path / "m.onnx", 1, [0], names="['bee']")
    karat_command("detect", model, black, "-o", tmp_path / "drawn.png")
    drawn = np.asarray(Image.open(tmp_path / "drawn.png")).max(2)
    assert drawn[40 * zoom, 6 * zoom] and drawn[40 * zoom, 26 * zoom - 1]
    assert not drawn[40 * zoom, 16 * zoom] and not drawn[56 * zoom :].any()
    tag = drawn[: 24 * zoom]
    assert tag.any(1).sum() >= max(10, 2 * zoom)
    assert ((tag > 0) & (tag < 60)).sum() > 20  # the dark letters


def test_a_bad_image_is_named_and_the_rest_go_on(tmp_path, photo):
    folder = tmp_path / "mes photos d'été"
    folder.mkdir()
    for name in ("a.PNG", "c é.jpg", "no extension"):
        shutil.copy(photo, folder / name)
    (folder / "b.jpg").write_text("not an image")
    (folder / "notes.txt").write_text("not meant as one")
    model = one_box_each(tmp_path / "m.onnx", 1, [0])
    done = karat_command(
        "detect", model, folder, "gone.png", "--json", "-o", tmp_path / "o", status=2
    )
    names = [os.path.basename(each["image"]) for each in json.loads(done.stdout)]
    assert names == ["a.PNG", "c é.jpg", "no extension"]
    assert "b.jpg" in done.stderr and "gone.png" in done.stderr and "notes" not in done.stderr
    assert done.stderr.count("head yolov8") == 1
    assert sorted(os.listdir(tmp_path / "o")) == ["a.png", "c é.jpg", "no extension.png"]


def test_no_picture_overwrites_a_photo_or_another_picture(tmp_path, photo):
    model, original = one_box_each(tmp_path / "m.onnx", 1, [0]), photo.read_bytes()
    assert "overwrite" in karat_command("detect", model, photo, "-o", photo, status=2).stderr
    refusal = karat_command("detect", model, photo, photo, "-o", tmp_path / "o.png", status=2)
    assert "give a folder" in refusal.stderr
    karat_command("detect", model, photo, photo, "-o", tmp_path)
    assert photo.read_bytes() == original
    assert {path.stem for path in tmp_path.glob("*.png")} == {"000042", "000042-2", "000042-3"}


def test_progress_shows_on_a_terminal_only(tmp_path, photo):
    arguments = ("detect", one_box_each(tmp_path / "m.onnx", 1, [0]), photo, photo)
    assert "1/2" not in karat_command(*arguments).stderr
    screen, terminal = pty.openpty()
    karat_command(*arguments, capture_output=False, stderr=terminal)
    assert b"1/2" in os.read(screen, 1 << 16)
    os.close(screen)
    os.close(terminal)
