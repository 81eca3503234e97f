"""`karat eval` against pycocotools, on random boxes and on the demo's scenes."""

import json
import random
import shutil

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from vision_helpers import save_image, save_model

from demo import scenes
from support import ROOT, karat_command, karat_json, node

SIDE, ROWS = 256, 250
NAMES = ["ant", "bee", "cow"]
RANGES = ["small", "medium", "large"]
KEYS = ["map", "map50", "map75", *(f"map_{each}" for each in RANGES)]
KEYS += ["mar1", "mar10", "mar100", *(f"mar_{each}" for each in RANGES)]
DEMO = ROOT / "demo/shapes.onnx"


def assert_as_pycocotools(scores, annotations, results):
    truth = COCO(annotations)
    evaluation = COCOeval(truth, truth.loadRes(results), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    ours = [-1 if scores[key] is None else scores[key] for key in KEYS]
    np.testing.assert_allclose(ours, evaluation.stats, atol=1e-6, rtol=0)
    by_class = evaluation.eval["precision"][..., 0, -1].mean((0, 1))
    np.testing.assert_allclose(
        [c["ap"] for c in scores["classes"]], by_class[by_class >= 0], atol=1e-6
    )


class DataSet:
    """Photos, COCO annotations and YOLO labels, in the folders that Ultralytics uses."""

    def __init__(self, root, names, ids):
        self.root, self.ids = root, ids
        self.images, self.labels = root / "images/val", root / "labels/val"
        self.images.mkdir(parents=True)
        self.labels.mkdir(parents=True)
        categories = [{"id": i, "name": name} for i, name in zip(ids, names, strict=True)]
        self.truth = {"info": {}, "images": [], "annotations": [], "categories": categories}
        self.annotations = root / "truth.json"

    def add(self, image_id, pixels, objects):
        """An object is its class, its corners and what else its annotation has."""
        height, width = pixels.shape[:2]
        photo = save_image(self.images / f"p{image_id}.png", pixels)
        self.truth["images"].append({"id": image_id, "file_name": photo.name})
        lines = []
        for kind, (left, top, right, bottom), more in objects:
            w, h = right - left, bottom - top
            item = {"id": len(self.truth["annotations"]) + 1, "image_id": image_id, "iscrowd": 0}
            item |= {"category_id": self.ids[kind], "bbox": [left, top, w, h], "area": w * h}
            self.truth["annotations"].append(item | more)
            fractions = (left + w / 2) / width, (top + h / 2) / height, w / width, h / height
            lines.append(" ".join(map(str, [kind, *fractions])) + "\n")
        if lines:
            (self.labels / f"{photo.stem}.txt").write_text("".join(lines))
        self.annotations.write_text(json.dumps(self.truth))


# ---- Random boxes, which the model reads from the photo's pixels


def reader_of_pixels(path, **metadata):
    constants = {"starts": np.zeros(4, int), "ends": np.array([1, 1, ROWS, 6])}
    constants |= {"shape": np.array([ROWS, 6]), "scale": np.float32([255] * 4 + [1, 255])}
    nodes = [
        node("Slice", "image starts ends", "corner"),
        node("Reshape", "corner shape", "rows"),
        node("Mul", "rows scale", "scaled"),
        node("Round", "scaled", "whole"),
        node("Where", "is_score scaled whole", "out"),
    ]
    constants["is_score"] = np.arange(6) == 4
    return save_model(path, nodes, (1, 3, SIDE, SIDE), None, constants, **metadata)


def photo_of(rows):
    pixels = np.zeros((SIDE, SIDE, 3), np.uint8)
    pixels[: len(rows), :6, 0] = np.reshape(rows, (-1, 6))
    return pixels


def random_boxes(generator, count):
    """Whole numbers on a coarse grid, so that IoUs and areas tie and fall on their thresholds."""
    sizes = generator.choice([8, 16, 32, 40, 64, 96, 120], (count, 2))
    starts = generator.integers(2, 16, (count, 2)) * 8
    return np.hstack([starts, starts + sizes])


def random_set(root, seed, plain=False):
    generator = np.random.default_rng(seed)
    data, results = DataSet(root, [*NAMES, "doe"], [7, 3, 12, 20]), []
    for image_id in generator.permutation(12).tolist():
        boxes = random_boxes(generator, generator.choice([0, 3, 15]))
        kinds = generator.choice(3, len(boxes), p=[0.7, 0.2, 0.1])
        oddities = [{}, {}, {}, {"iscrowd": 1}, {"area": 1024}, {"area": 9216.5}]
        more = [{}] * len(boxes) if plain else generator.choice(oddities, len(boxes))
        near = boxes.repeat(3, 0) + generator.choice([-2, 0, 0, 2], (3 * len(boxes), 4))
        false = random_boxes(generator, generator.choice([0, 5, 200]))
        classes = [*kinds.repeat(3), *generator.choice(3, len(false), p=[0.7, 0.2, 0.1])]
        scores = [*generator.integers(1, 60, len(near)), *generator.integers(1, 30, len(false))]
        rows = np.column_stack([np.vstack([near, false]), scores, classes]).astype(int)
        data.add(image_id, photo_of(rows), zip(kinds.tolist(), boxes.tolist(), more, strict=True))
        for x1, y1, x2, y2, score, kind in rows.tolist():
            item = {"image_id": image_id, "category_id": data.ids[kind], "score": score / 255}
            results.append(item | {"bbox": [x1, y1, x2 - x1, y2 - y1]})
    return data, results


@pytest.fixture
def model(tmp_path):
    return reader_of_pixels(tmp_path / "m.onnx", names=str(NAMES))


@pytest.mark.parametrize("seed", range(6))
def test_random_boxes_with_crowds_ties_and_areas_on_the_edges(tmp_path, model, seed):
    data, results = random_set(tmp_path, seed)
    scores = karat_json("eval", model, data.images, "--annotations", data.annotations)
    assert 0.05 < scores["map"] < 0.95
    assert_as_pycocotools(scores, data.annotations, results)


@pytest.fixture
def pair(tmp_path):
    """Two photos of an ant and a bee. The model misses one bee."""
    data = DataSet(tmp_path, NAMES, [1, 2, 3])
    ant, bee = [16, 16, 48, 80], [128, 64, 192, 96]
    for image_id, rows in enumerate([[[*ant, 200, 0], [*bee, 100, 1]], [[*ant, 150, 0]]]):
        data.add(image_id, photo_of(rows), [(0, ant, {}), (1, bee, {})])
    return data


BEE = 51 / 101  # a precision of 1 at the recalls from 0 to 0.5
BOTH = pytest.approx((1 + BEE) / 2, abs=1e-6)


def test_the_table_and_the_choice_of_classes(pair, model):
    printed = karat_command("eval", model, pair.images, "--per-class").stdout
    rows = [" ".join(line.split()) for line in printed.splitlines()]
    assert {"2 images, 4 objects", "mAP at IoU 0.50:0.95 0.7525", "bee 2 0.5050"} <= set(rows)
    assert karat_json("eval", model, pair.images, "--classes", "ant")["map"] == 1


def test_a_mistyped_folder_is_named(pair, model):
    result = karat_command("eval", model, pair.root / "imgaes", status=2)
    assert f"no photo or folder {pair.root}/imgaes" in result.stderr


def test_yolo_labels_are_found_where_people_keep_them(pair, model):
    assert karat_json("eval", model, pair.root / "images")["map"] == BOTH
    assert karat_json("eval", model, ".", cwd=pair.images)["map"] == BOTH
    elsewhere = (pair.root / "labels").rename(pair.root / "elsewhere")
    assert "give --annotations" in karat_command("eval", model, pair.images, status=2).stderr
    for folder in (elsewhere, elsewhere / "val"):
        assert karat_json("eval", model, pair.images, "--annotations", folder)["map"] == BOTH
    shutil.copytree(elsewhere / "val", pair.images, dirs_exist_ok=True)
    assert karat_json("eval", model, pair.images)["map"] == BOTH


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff0 0.125 0.1875 0.125 0.25\r\n\r\n1.0\t6.25e-1 .3125  0.25 0.125",
        "0 .0625 .0625 .1875 .0625 .125 .3125\n1 .5 .25 .75 .25 .75 .375 .5 .375\n",
    ],
    ids=["from Windows", "outlines"],
)
def test_yolo_labels_in_other_spellings(pair, model, text):
    (pair.labels / "p0.txt").write_bytes(text.encode())
    assert karat_json("eval", model, pair.images)["map"] == BOTH


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("0 32 48 32 64", "not fractions"),
        ("3 0.5 0.5 0.1 0.1", "classes are 0 to 2"),
        ("ant 0.5 0.5 0.1 0.1", "not a number"),
        ("0 0,5 0,5 0,1 0,1", "not a number"),
        ("0 0.5 0.5 0.1 0.1 0.9", "6 numbers"),
    ],
)
def test_a_wrong_label_is_refused_by_file_and_line(pair, model, line, message):
    (pair.labels / "p1.txt").write_text(f"\n{line}\n")
    said = karat_command("eval", model, pair.images, status=2).stderr
    assert "p1.txt, line 2" in said and message in said


def test_two_photos_never_share_their_labels(pair, model):
    shutil.copy(pair.images / "p0.png", pair.images / "p0.jpg")
    assert "would share" in karat_command("eval", model, pair.images, status=2).stderr


def test_classes_without_names_are_matched_only_where_that_is_certain(tmp_path, pair):
    model, coco = reader_of_pixels(tmp_path / "m.onnx"), ["--annotations", pair.annotations]
    assert karat_json("eval", model, pair.images)["map"] == BOTH
    assert "--labels" in karat_command("eval", model, pair.images, *coco, status=2).stderr
    (tmp_path / "names").write_text("Ant\nBee\n")
    named = karat_json("eval", model, pair.images, *coco, "--labels", tmp_path / "names")
    assert named["map"] == BOTH


def test_what_is_left_out_is_said(pair, model):
    arguments = ("eval", model, pair.images, "--annotations", pair.annotations, "--json")
    (pair.images / "p1.png").rename(pair.images / "other.png")
    done = karat_command(*arguments)
    assert "1 photo that" in done.stderr and "1 image of" in done.stderr
    assert json.loads(done.stdout)["map"] == 1
    (pair.images / "p1.png").write_text("damaged")
    assert "p1.png" in karat_command(*arguments, status=2).stderr


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"bbox": [1, 2, 3]}, "bbox"),
        ({"category_id": 9}, "category_id"),
        ({"image_id": "0"}, "image_id"),
    ],
)
def test_a_wrong_annotation_is_refused(pair, model, change, message):
    pair.truth["annotations"][2] |= change
    pair.annotations.write_text(json.dumps(pair.truth))
    done = karat_command("eval", model, pair.images, "--annotations", pair.annotations, status=2)
    assert "item 3" in done.stderr and message in done.stderr


# ---- The demo's detector


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    data = DataSet(tmp_path_factory.mktemp("shapes"), scenes.NAMES, [5, 4, 3, 2, 1])
    for seed in range(8):
        picture, objects = scenes.scene(random.Random(seed), 320, 240, attempts=12)
        data.add(seed, np.asarray(picture), [(kind, box, {}) for kind, box in objects])
    return data


def test_the_demo_scores_as_its_results_do_in_pycocotools(tmp_path, shapes):
    results = tmp_path / "results.json"
    flags = ["--evaluation", "--coco", results, "--coco-ids", shapes.annotations]
    karat_command("detect", DEMO, shapes.images, *flags)
    for truth in (shapes.annotations, shapes.labels):
        scores = karat_json("eval", DEMO, shapes.images, "--annotations", truth)
        scores["classes"].sort(key=lambda each: -scenes.NAMES.index(each["label"]))
        assert_as_pycocotools(scores, shapes.annotations, str(results))
    assert scores["map50"] > 0.95


def test_a_low_precision_is_scored_beside_the_model_s_own(tmp_path):
    """Adding 4096 and taking it away rounds an edge to a multiple of 4 in float16."""
    data = DataSet(tmp_path, NAMES, [1, 2, 3])
    data.add(0, photo_of([[9, 9, 19, 19, 200, 0]]), [(0, [9, 9, 19, 19], {})])
    model = onnx.load(reader_of_pixels(tmp_path / "m.onnx", names=str(NAMES)))
    model.graph.initializer.append(numpy_helper.from_array(np.float32([4096] * 4 + [0, 0]), "far"))
    model.graph.node.extend([node("Add", "out far", "there"), node("Sub", "there far", "back")])
    model.graph.output[0].name = "back"
    onnx.save(model, tmp_path / "m.onnx")
    scores = karat_json("eval", tmp_path / "m.onnx", data.images, "--precision", "f16")
    assert (scores["map"], scores["baseline"]["map"]) == (0.4, 1)  # an IoU of 100 / 144


def test_a_quantised_file_is_scored_beside_its_baseline(tmp_path, shapes):
    model = onnx.load(DEMO)
    output = model.graph.output[0].name
    steps = {"step": np.float32(0.5), "zero": np.int8(0)}
    model.graph.initializer.extend(numpy_helper.from_array(v, name) for name, v in steps.items())
    model.graph.node.append(node("QuantizeLinear", [output, *steps], "bytes"))
    model.graph.node.append(node("DequantizeLinear", ["bytes", *steps], "coarse"))
    model.graph.output[0].name = "coarse"
    onnx.save(model, tmp_path / "qdq.onnx")
    scores = karat_json("eval", tmp_path / "qdq.onnx", shapes.images, "--baseline", DEMO)
    assert scores["baseline"]["map"] == karat_json("eval", DEMO, shapes.images)["map"]
    assert 0 < scores["map"] < scores["baseline"]["map"] - 0.05
