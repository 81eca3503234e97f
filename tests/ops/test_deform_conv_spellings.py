"""Each toolkit's deformable convolution gives torchvision's result: data/make_deform_conv.py."""

import json

import numpy as np
import pytest
from onnx.helper import make_attribute

import karat
from support import ROOT, assert_near_peak, node_model, random, run, run_node

DATA = dict(np.load(ROOT / "tests/data/deform_conv.npz"))
DATA["packed"] = np.concatenate([DATA["offset"], DATA["logits"]], axis=1)

PAIRS = {"stride": [2, 1], "padding": [1, 2], "dilation": [1, 2]}
PLURALS = {"strides": [2, 1], "dilations": [1, 2], "kernel_shape": [3, 3]}
MMCV = PAIRS | {"groups": 2, "deform_groups": 4}
TENSORRT = PAIRS | {"group": 2, "deformable_group": 4}
DCNV2 = PAIRS | {"deformable_groups": 4}
V1, V2 = "x offset grouped_weights", "x offset mask grouped_weights bias"

SPELLINGS = [
    (
        "::DeformConv",
        "x grouped_weights offset bias mask",
        "version_2",
        PLURALS | {"pads": [1, 2, 1, 2], "group": 2, "offset_group": 4},
    ),
    ("mmcv::MMCVDeformConv2d", V1, "version_1", MMCV | {"bias": 0, "im2col_step": 32}),
    ("mmdeploy::MMCVDeformConv2d", V1, "version_1", MMCV | {"padding": [1, 1, 2, 2]}),
    ("mmcv::MMCVModulatedDeformConv2d", V2, "version_2", MMCV),
    ("mmdeploy::MMCVModulatedDeformConv2d", V2, "version_2", MMCV),
    ("mmdeploy::MMCVModulatedDeformConv2d", V2.removesuffix(" bias"), "version_2_unbiased", MMCV),
    (
        "org.openvinotoolkit::DeformableConv2D",
        V1,
        "version_1",
        PLURALS | {"pads": [1, 1, 2, 2], "groups": 2, "deformable_groups": 4},
    ),
    (
        "org.openvinotoolkit::DeformableConv2D",
        f"{V1} mask",
        "version_2_unbiased",
        PLURALS | {"pads": [1, 2, 1, 2], "group": 2, "deformable_groups": 4},
    ),
    (
        "::DeformableConv2D",
        f"{V1} mask",
        "version_2_unbiased",
        PLURALS | {"pads": [1, 1, 2, 2], "group": 2, "deformable_groups": 4},
    ),
    ("trt.plugins::ModulatedDeformConv2d", V2, "version_2", TENSORRT),
    ("::ModulatedDeformConv2d", V2, "version_2", TENSORRT),
    ("::DCNv2", "x offset mask weights bias", "ungrouped", DCNV2),
    ("::DCNv2Plugin", "x offset mask weights bias", "ungrouped", DCNV2 | {"out_channel": 6}),
]


def run_spelling(spelling, names, mode, numbers=(), **attributes):
    domain, op_type = spelling.split("::")
    inputs = [DATA[name] for name in names.split()] + [np.array(number) for number in numbers]
    constants = [i for i, name in enumerate(names.split()) if name.endswith(("weights", "bias"))]
    constants += range(len(inputs) - len(numbers), len(inputs))
    opset = 19 if op_type == "DeformConv" else 11
    return run_node(
        op_type, inputs, domain=domain, constants=constants, opset=opset, mode=mode, **attributes
    )


@pytest.mark.parametrize(("spelling", "names", "expected", "attributes"), SPELLINGS)
def test_settings_in_attributes(spelling, names, expected, attributes, mode):
    assert_near_peak(run_spelling(spelling, names, mode, **attributes), DATA[expected], 1e-6)


def test_one_number_serves_both_axes(mode):
    offset, logits = np.split(DATA["plain_packed"], [18], axis=1)
    inputs = [DATA["x"], offset, 1 / (1 + np.exp(-logits)), DATA["weights"], DATA["bias"]]
    y = run_node("DCNv2", inputs, stride=1, padding=1, dilation=[1], mode=mode)
    assert_near_peak(y, DATA["plain"], 1e-6)


@pytest.mark.parametrize(
    ("width", "attributes", "pads"),
    [
        (7, {"pads": [0, 0, 1, 1]}, [0, 0, 1, 1]),  # only ONNX's order fits
        (8, {"pads": [1, 0, 1, 0]}, [1, 0, 1, 0]),
        (8, {"pads": [0, 0, 1, 1], "group": 1}, [0, 0, 1, 1]),  # both orders fit
        (8, {"pads": [0, 0, 1, 1], "groups": 1}, [0, 1, 0, 1]),
        (8, {"auto_pad": "SAME_LOWER"}, [1, 1, 1, 0]),
    ],
)
def test_the_order_of_openvino_s_pads_is_found(width, attributes, pads, mode):
    x, weights = random(1, 2, 7, width), random(3, 2, 3, 3)
    expected = run_node("Conv", [x, weights], pads=pads, strides=[2, 2])
    offset = np.zeros((1, 18, *expected.shape[2:]), np.float32)
    attributes = attributes | {"domain": "org.openvinotoolkit", "strides": [2, 2]}
    y = run_node("DeformableConv2D", [x, offset, weights], mode=mode, **attributes)
    assert_near_peak(y, expected, 1e-6)


def test_torchvision_has_its_settings_in_inputs(mode):
    numbers = [2, 1, 1, 2, 1, 2, 2, 4, True]
    y = run_spelling(
        "torchvision::deform_conv2d", "x grouped_weights offset mask bias", mode, numbers
    )
    assert_near_peak(y, DATA["version_2"], 1e-6)


def test_torchvision_ignores_a_mask_that_it_does_not_use(mode):
    numbers = [2, 1, 1, 2, 1, 2, 2, 4, False]
    y = run_spelling("torchvision::deform_conv2d", "x grouped_weights offset x bias", mode, numbers)
    assert_near_peak(y, DATA["version_1"] + DATA["bias"][:, None, None], 1e-6)


def run_plugin(packed, mode, **attributes):
    """onnx.helper takes `name` for the name of the node, so the attributes are added by hand."""
    model, feeds = node_model(
        "Plugin", [DATA[n] for n in ("x", packed, "weights", "bias")], constants=(2, 3), opset=11
    )
    model.graph.node[0].attribute.extend(make_attribute(*item) for item in attributes.items())
    return run(model, feeds, mode=mode)[0]


@pytest.mark.parametrize(
    ("packed", "info", "expected"),
    [("plain_packed", "", "plain"), ("packed", json.dumps(DCNV2), "ungrouped")],
)
def test_the_dcnv2_plugin_unpacks_the_mask_and_takes_its_sigmoid(packed, info, expected, mode):
    assert_near_peak(run_plugin(packed, mode, name="DCNv2", info=info), DATA[expected], 1e-6)


def test_another_plugin_is_refused_by_name(mode):
    with pytest.raises(karat.KaratError, match='plugin "HSwish"'):
        run_plugin("packed", mode, name="HSwish")


def test_an_export_that_lost_its_weights_is_refused_with_the_reason(mode):
    with pytest.raises(karat.KaratError, match="weights are not in the file"):
        run_spelling("custom::deform_conv2d", "x offset", mode)
