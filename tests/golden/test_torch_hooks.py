"""karat.diff_module. `make check-hooks` runs these, since `make test` has no PyTorch."""

import pytest

import karat

torch = pytest.importorskip("torch")
torchvision = pytest.importorskip("torchvision")
pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(scope="module", params=[False, True], ids=["torchscript", "dynamo"])
def exported(request, tmp_path_factory):
    torch.manual_seed(0)
    module, x = torchvision.models.resnet18(num_classes=10), torch.randn(2, 3, 96, 96)
    module(x * 3 + 1)  # gives its BatchNorms statistics
    path = tmp_path_factory.mktemp("hooks") / "model.onnx"
    torch.onnx.export(module.eval(), (x[:1],), path, dynamo=request.param)
    return module, path, x[:1]


@pytest.mark.parametrize("precision", ["f32", "bf16"])
def test_a_healthy_module_is_rounding_and_keeps_no_hook(exported, precision):
    module, path, x = exported
    with torch.autocast("cpu", enabled=precision == "bf16"):
        report = karat.diff_module(module, path, x)
    assert (report.verdict, report.precision) == ("rounding", precision), str(report)
    assert len(report.tensors) > 30
    assert not any(part._forward_hooks for part in module.modules())


def test_a_layer_that_differs_from_its_export_is_named(exported, monkeypatch):
    module, path, x = exported
    monkeypatch.setattr(module.layer2[1].conv1, "padding_mode", "reflect")
    report = karat.diff_module(module, path, x.numpy())
    (faulty,) = (tensor for tensor in report.tensors if tensor.verdict == "bug")
    assert (faulty.their_name, faulty.op) == ("layer2.1.bn1", "Conv")


def test_a_module_in_training_is_refused(exported, monkeypatch):
    monkeypatch.setattr(exported[0], "training", True)
    with pytest.raises(karat.BadInputError, match="eval"):
        karat.diff_module(*exported)
