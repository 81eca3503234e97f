"""karat.export and docs/exporting.md. They need PyTorch: see `make check-exports`."""

import onnx
import pytest

import karat
from support.pages import python_example

torch = pytest.importorskip("torch")
torchvision = pytest.importorskip("torchvision")


def deformable(modulated):
    """A layer with no two settings alike, and inputs for it."""
    torch.manual_seed(0)
    layer = torchvision.ops.DeformConv2d(6, 4, (3, 2), (2, 1), (1, 2), (1, 3), 2, bias=modulated)
    inputs = (torch.randn(2, 6, 9, 8), 2 * torch.randn(2, 36, 5, 9), torch.rand(2, 18, 5, 9))
    return layer.eval(), inputs[: 2 + modulated]


@pytest.mark.parametrize("modulated", [False, True])
@pytest.mark.parametrize("dynamo", [False, True])
def test_deform_conv2d_exports_as_one_deform_conv(dynamo, modulated, tmp_path):
    layer, inputs = deformable(modulated)
    path = tmp_path / "model.onnx"
    karat.export.to_onnx(layer, inputs, path, dynamo=dynamo)
    onnx.checker.check_model(path)
    assert [node.op_type for node in karat.Model(path).nodes].count("DeformConv") == 1
    karat.testing.assert_matches(path, inputs, layer(*inputs))


@pytest.mark.parametrize("dynamo", [False, True])
def test_an_opset_without_deform_conv_is_refused(dynamo, tmp_path):
    with pytest.raises(RuntimeError, match="opset_version=19"):
        karat.export.to_onnx(
            *deformable(True), tmp_path / "a.onnx", dynamo=dynamo, opset_version=17
        )


@pytest.mark.filterwarnings("ignore")  # the tracer warns about every shape it freezes
@pytest.mark.parametrize(
    ("heading", "name", "full"),
    [
        ("YOLOv5", "yolov5s", False),
        ("YOLOv5", "yolov5s_decode", False),
        ("YOLOX", "yolox_s", False),
        ("ViTPose", "vitpose_s", True),
        ("int8 QDQ", "depthnet_qdq", False),
        ("Deformable convolution", "dcnv2_block", True),
    ],
)
def test_the_documented_recipe_runs(heading, name, full, tmp_path, monkeypatch):
    from bench.make_models import catalogue, randomise

    torch.manual_seed(0)
    spec = catalogue(full)[name]
    model = spec.build()
    with torch.no_grad():
        randomise(model, [spec.sample((2, *spec.shape[1:]))])
    monkeypatch.chdir(tmp_path)
    preamble = python_example("exporting.md", "Exporting from PyTorch")
    exec(preamble + python_example("exporting.md", heading), {"model": model})
    assert list(tmp_path.glob("*.onnx"))
