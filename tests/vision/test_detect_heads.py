"""Each form of head is recognised, and decoded as its formula says."""

import numpy as np
import pytest
from vision_helpers import (
    P5_ANCHORS,
    P6_ANCHORS,
    assert_same_boxes,
    constant_model,
    decode_yolov5,
    decode_yolox,
    detect,
    final_boxes,
    noise,
    save_image,
    save_model,
    sigmoid,
)

from support import SYNTHETIC, karat_command, node, random

SIZE = (64, 128)


@pytest.fixture
def photo(tmp_path):
    return save_image(tmp_path / "photo.png", noise(*SIZE))


@pytest.fixture
def model(tmp_path):
    return lambda outputs, **options: constant_model(tmp_path / "m.onnx", outputs, SIZE, **options)


def yolov5_maps(levels=3, anchors=3, classes=4):
    strides = (8, 16, 32, 64)[:levels]
    return [random(1, anchors, SIZE[0] // s, SIZE[1] // s, 5 + classes) for s in strides]


def yolox_rows(strides=(8, 16, 32), classes=4):
    rows = random(sum(SIZE[0] * SIZE[1] // s**2 for s in strides), 5 + classes, dtype=float)
    return np.hstack([rows[:, :4], sigmoid(rows[:, 4:])])


def named(maps):
    return {f"map{index}": value for index, value in enumerate(maps)}


def channels_first(raw):
    return raw.transpose(0, 1, 4, 2, 3).reshape(1, -1, *raw.shape[2:4])


def channels_last(raw):
    return channels_first(raw).transpose(0, 2, 3, 1)


def without_objectness(rows):
    return np.hstack([rows[:, :4], rows[:, 4:5] * rows[:, 5:]])


DECODED = decode_yolov5(yolov5_maps(), P5_ANCHORS)
BOXES = final_boxes(DECODED, SIZE)
EVALUATION = {"conf": 0.001, "overlap": 0.65, "multi_label": True}


@pytest.mark.parametrize("last", ["Identity", "Sigmoid"])
@pytest.mark.parametrize("layout", [np.asarray, channels_first, channels_last])
@pytest.mark.parametrize("anchors", [P5_ANCHORS, P6_ANCHORS], ids=["P5", "P6"])
def test_yolov5_maps_in_any_layout_and_order(model, photo, last, layout, anchors):
    maps = yolov5_maps(len(anchors))
    path = model(named(map(layout, maps[::-1])), last=last)
    assert_same_boxes(detect(path, photo), final_boxes(decode_yolov5(maps, anchors), SIZE))


def test_given_anchors_replace_the_defaults_in_size_and_number(model, photo):
    anchors = [[5, 7, 20, 9], [30, 31, 12, 40]]
    maps = yolov5_maps(levels=2, anchors=2)
    path = model(named(map(channels_first, maps)))
    found = detect(path, photo, "--anchors", anchors)
    assert_same_boxes(found, final_boxes(decode_yolov5(maps, anchors), SIZE))


def test_two_grids_have_no_default_anchors(model, photo):
    path = model(named(yolov5_maps(levels=2)))
    assert "give --anchors" in karat_command("detect", path, photo, status=2).stderr


def test_decoded_yolov5_is_preferred_to_the_raw_maps_beside_it(model, photo):
    assert_same_boxes(detect(model(named([*yolov5_maps(), DECODED[None]])), photo), BOXES)


def test_decoded_yolov5_of_one_class_is_not_taken_for_a_list_of_boxes(model, photo):
    rows = DECODED[:, :6]
    assert_same_boxes(detect(model(rows[None]), photo), final_boxes(rows, SIZE))


@pytest.mark.parametrize(
    ("head", "rows", "expected"),
    [
        ([], DECODED, BOXES),
        (["--head", "yolov5-decoded"], DECODED[:100], final_boxes(DECODED[:100], SIZE)),
        ([], yolox_rows(), final_boxes(decode_yolox(yolox_rows(), SIZE), SIZE)),
    ],
    ids=["yolov5", "unknown grids", "yolox"],
)
def test_mask_weights_of_a_segmentation_model_are_not_classes(model, photo, head, rows, expected):
    rows = np.hstack([rows, np.full((len(rows), 32), 3.0)])
    outputs = {"rows": rows[None], "masks": np.zeros((1, 32, 16, 32))}
    assert_same_boxes(detect(model(outputs), photo, *head), expected)


@pytest.mark.parametrize("strides", [(8, 16, 32), (8, 16, 32, 64)])
def test_raw_yolox(model, photo, strides):
    rows = yolox_rows(strides)
    expected = final_boxes(decode_yolox(rows, SIZE, strides), SIZE)
    assert_same_boxes(detect(model(rows[None]), photo), expected)


def test_decoded_yolox_is_known_by_its_exp(tmp_path, photo):
    rows = decode_yolox(yolox_rows(), SIZE)
    rows[:, :2] = np.abs(rows[:, :2])
    constants = {"logarithm": np.log(rows[None]).astype(np.float32)}
    nodes = [node("Exp", "logarithm", "out")]
    path = save_model(tmp_path / "m.onnx", nodes, (1, 3, *SIZE), constants=constants)
    assert_same_boxes(detect(path, photo), final_boxes(rows, SIZE))
    assert "head yolox-decoded" in karat_command("detect", path, photo).stderr


def test_pixels_are_not_decoded_a_second_time(model, photo):
    rows = decode_yolox(yolox_rows(), SIZE)
    path = model(rows[None])
    assert "--head yolox-decoded" in karat_command("detect", path, photo, status=2).stderr
    assert_same_boxes(detect(path, photo, "--head", "yolox-decoded"), final_boxes(rows, SIZE))


@pytest.mark.parametrize("classes", [1, 2, 3, 80, 200])
def test_yolov8(model, photo, classes):
    rows = decode_yolox(yolox_rows(classes=classes), SIZE)
    found = detect(model(without_objectness(rows).T[None]), photo)
    assert_same_boxes(found, final_boxes(rows, SIZE))


def test_an_ambiguous_head_names_the_flag_that_settles_it(model, photo):
    rows = decode_yolox(yolox_rows(classes=80), SIZE)
    path = model(without_objectness(rows)[None])  # YOLOv8 on its side, or YOLOX of 79 classes
    message = karat_command("detect", path, photo, status=2).stderr
    assert "ambiguous" in message and "--head yolov8" in message
    assert_same_boxes(detect(path, photo, "--head", "yolov8"), final_boxes(rows, SIZE))


def test_boxes_in_fractions_of_the_input_need_saying(model, photo):
    rows = DECODED.copy()
    rows[:, 2:4] = rows[:, 2:4].clip(0, 60)
    expected = final_boxes(rows, SIZE)
    rows[:, :4] /= SIZE[::-1] * 2
    path = model(rows[None])
    assert "--box-units" in karat_command("detect", path, photo, status=2).stderr
    assert_same_boxes(detect(path, photo, "--box-units", "fractions"), expected)


FEW = BOXES[:9]
PADDED = np.vstack([FEW, np.zeros((11, 6))])
LISTS = {
    "six columns": {"out": PADDED[None]},
    "seven columns": {"out": np.column_stack([np.zeros(9), FEW[:, [0, 1, 2, 3, 5, 4]]])},
    "named columns": {
        "batchno_classid_score_x1y1x2y2": np.column_stack([np.zeros(9), FEW[:, [5, 4, 0, 1, 2, 3]]])
    },
    "dets and labels": {"dets": FEW[None, :, :5], "labels": FEW[None, :, 5].astype(np.int64)},
    "unnamed": {"a": FEW[:, :4], "b": FEW[:, 5].astype(np.int64), "c": FEW[:, 4]},
    "with a count": {
        "num_dets": np.array([[9]], np.int32),
        "det_boxes": BOXES[None, :20, :4],
        "det_scores": BOXES[None, :20, 4],
        "det_classes": BOXES[None, :20, 5],
    },
}


@pytest.mark.parametrize("form", LISTS)
def test_models_with_nms_inside(model, photo, form):
    assert_same_boxes(detect(model(LISTS[form]), photo), FEW)


@pytest.mark.parametrize("count", [0, 1, 5])
def test_a_list_may_be_shorter_than_it_is_wide(model, photo, count):
    np.testing.assert_allclose(detect(model(FEW[None, :count]), photo), FEW[:count], atol=0.01)


def test_columns_in_another_order_are_refused_until_named(model, photo):
    path = model(FEW[:, [5, 4, 0, 1, 2, 3]])
    assert "--columns" in karat_command("detect", path, photo, status=2).stderr
    assert_same_boxes(detect(path, photo, "--columns", "class,score,x1,y1,x2,y2"), FEW)


@pytest.mark.parametrize("columns", ["cx,cy,w,h", "x1,y1,w,h"])
def test_sizes_are_not_taken_for_corners(model, photo, columns):
    boxes = np.array(
        [[40.0, 30, 60, 50, 0.9, 1], [90, 20, 100, 60, 0.8, 0], [0, 0, 50, 50, 0.7, 1]]
    )
    sizes = boxes[:, 2:4] - boxes[:, :2]
    path = model(np.hstack([boxes[:, :2] + sizes / 2 * ("cx" in columns), sizes, boxes[:, 4:]]))
    assert "end before they start" in karat_command("detect", path, photo, status=2).stderr
    assert_same_boxes(detect(path, photo, "--columns", f"{columns},score,class"), boxes)


@pytest.mark.parametrize(
    ("flags", "rule"),
    [
        (["--conf", 0.6], {"conf": 0.6}),
        (["--iou", 0.1], {"overlap": 0.1}),
        (["--iou", 0], {"overlap": 0}),
        (["--top-k", 7], {"top_k": 7}),
        (["--agnostic"], {"agnostic": True}),
        (["--multi-label"], {"multi_label": True}),
        (["--multi-label", "--agnostic"], {"agnostic": True}),
        # Up to 64 candidates go through the plain loop, and more through the one with blocks.
        (["--max-candidates", 64], {"most": 64}),
        (["--max-candidates", 65], {"most": 65}),
        (["--evaluation"], EVALUATION),
        (["--evaluation", "--single-label"], EVALUATION | {"multi_label": False}),
        (
            ["--evaluation", "--max-candidates", 500, "--top-k", 400],
            EVALUATION | {"most": 500, "top_k": 400},
        ),
        (
            ["--conf", 0.001, "--iou", 0.65, "--top-k", 3000],
            {"conf": 0.001, "overlap": 0.65, "top_k": 3000},
        ),
    ],
)
def test_thresholds(model, photo, flags, rule):
    found = detect(model(DECODED[None]), photo, *flags)
    assert_same_boxes(found, final_boxes(DECODED, SIZE, **rule))


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("yolov5s", "--iou 0.65 --multi-label --max-candidates 30000"),
        ("yolov5s_kneron", "--iou 0.65 --multi-label --max-candidates 3000"),
        ("yolox_s", "--iou 0.65 --single-label"),
    ],
)
def test_each_family_has_its_own_thresholds_for_evaluation(photo, name, flags):
    said = karat_command("detect", SYNTHETIC / name / "model.onnx", photo, "--evaluation").stderr
    assert f"--conf 0.001 {flags} --top-k 300" in said


def test_classes_are_chosen_by_name_or_number(model, photo):
    path = model(DECODED[None], names="['ant', 'bee', 'cow', 'dog']")
    boxes = final_boxes(DECODED, SIZE, top_k=len(DECODED))
    assert_same_boxes(detect(path, photo, "--classes", "bee,3"), boxes[boxes[:, 5] % 2 == 1])
    refusal = karat_command("detect", path, photo, "--classes", "eel", status=2)
    assert 'no class "eel"' in refusal.stderr


def test_predictions_that_are_not_finite_are_dropped(model, photo):
    rows = DECODED.copy()
    rows[0::4, 2], rows[1::4, 0], rows[2::4, 4] = np.inf, np.nan, np.nan
    assert_same_boxes(detect(model(rows[None]), photo), final_boxes(rows[3::4], SIZE))


@pytest.mark.parametrize(
    ("preset", "offset"), [("yolov5", (32, 0)), ("yolox", (0, 0)), ("kneron", (0, 0))]
)
def test_boxes_return_to_the_photo(model, tmp_path, preset, offset):
    square = save_image(tmp_path / "square.png", noise(256, 256))
    path = model(np.array([[40.0, 10, 60, 70, 0.9, 0]]))
    expected = [[(40 - offset[0]) * 4, 40, (60 - offset[0]) * 4, 256, 0.9, 0]]
    assert_same_boxes(detect(path, square, "--preprocess", preset), np.array(expected))


@pytest.mark.parametrize(
    ("name", "head", "preset"),
    [
        ("yolov5s", "yolov5 ", "yolov5"),
        ("yolov5s_2020", "yolov5 ", "yolov5"),
        ("yolov5s_decode", "yolov5-decoded", "yolov5"),
        ("yolov5s_kneron", "yolov5-sigmoid", "kneron"),
        ("yolox_s", "yolox;", "yolox"),
    ],
)
def test_exports_are_recognised(photo, name, head, preset):
    said = karat_command("detect", SYNTHETIC / name / "model.onnx", photo).stderr
    assert f"head {head}" in said and f"preprocess {preset} " in said


@pytest.mark.parametrize(
    ("imgsz", "flags", "size"),
    [("[96, 160]", [], "96x160"), ("[96, 160]", ["--size", 32], "32x32"), ("1e99", [], "640x640")],
)
def test_an_open_size_is_the_one_in_the_metadata(tmp_path, photo, imgsz, flags, size):
    head = {"head": np.zeros((1, 7, 40), np.float32)}
    nodes, shape = [node("Identity", "head", "out")], (1, 3, "height", "width")
    path = save_model(tmp_path / "m.onnx", nodes, shape, ["out"], head, imgsz=imgsz)
    assert f"({size}, " in karat_command("detect", path, photo, *flags).stderr


def test_an_empty_handed_yolox_suggests_the_legacy_preprocessing(model, photo):
    said = karat_command("detect", model(yolox_rows()[None]), photo, "--conf", 1).stderr
    assert "--preprocess yolox-legacy" in said


@pytest.mark.parametrize("shapes", [[(1, 1000)], [(1, 1, 64, 128)], [(1, 144, 8, 16)] * 3, [()]])
def test_other_models_are_refused(model, photo, shapes):
    path = model(named(np.zeros(shape) for shape in shapes))
    assert "no detection head" in karat_command("detect", path, photo, status=2).stderr
    for head in ("yolov5", "yolox", "yolov8"):
        if len(shapes) == 1:
            assert "needs" in karat_command("detect", path, photo, "--head", head, status=2).stderr
