"""What the recipes share: inputs, sane random weights, exporting and quantising."""

import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import skimage.data
import torch
import torch.nn.functional as F
import transformers
from huggingface_hub import hf_hub_download
from onnxruntime import quantization
from torch import Tensor, nn
from torchvision.transforms.functional import normalize

from bench.testdata import Feeds

Recipe = Callable[[Path], Feeds]


def photos(height: int, width: int | None = None, imagenet: bool = False) -> Tensor:
    """Three photos, NCHW from 0 to 1. The first is the test input, and all three calibrate."""
    images = (getattr(skimage.data, name)() for name in ("astronaut", "coffee", "chelsea"))
    planes = (torch.tensor(image).permute(2, 0, 1)[None] / 255 for image in images)
    size = (height, width or height)
    batch = torch.cat([F.interpolate(x, size, mode="bilinear", antialias=True) for x in planes])
    if imagenet:
        batch = normalize(batch, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    return batch.contiguous()


def settle(model: nn.Module, batch: Tensor) -> nn.Module:
    """Keeps the activations of random weights sane, by measuring BatchNorm's statistics."""
    model.eval()
    norms = [m for m in model.modules() if isinstance(m, nn.modules.batchnorm._BatchNorm)]
    for norm in norms:
        norm.train().momentum = 1.0
        norm.weight.data.uniform_(0.4, 0.8)
        norm.bias.data.normal_(0.2, 0.2)
    if norms:
        model(batch)
    for norm in norms:
        norm.running_var.clamp_(min=1e-3)
    return model.eval()


class Fields(nn.Module):
    """A transformers model with positional inputs, and the named fields as its outputs."""

    def __init__(self, model: nn.Module, inputs: Iterable[str], outputs: list[str]) -> None:
        super().__init__()
        self.model, self.inputs, self.outputs = model, list(inputs), outputs

    def forward(self, *values: Tensor) -> tuple[Tensor, ...]:
        result = self.model(**dict(zip(self.inputs, values, strict=True)))
        return tuple(result[name] for name in self.outputs)


def export(
    model: nn.Module, feeds: dict[str, Tensor], outputs: list[str], dynamo: bool, path: Path
) -> Feeds:
    if isinstance(model, transformers.PreTrainedModel):
        model = Fields(model, feeds, outputs)
    options: dict[str, Any] = {"external_data": False} if dynamo else {"opset_version": 17}
    options |= {"input_names": list(feeds), "output_names": outputs, "verbose": False}
    torch.onnx.export(model.eval(), tuple(feeds.values()), str(path), dynamo=dynamo, **options)
    return {name: value.numpy() for name, value in feeds.items()}


def download(repository: str, file: str, path: Path) -> None:
    shutil.copyfile(hf_hub_download(repository, file), path)


def quantise(path: Path, name: str, batch: Tensor, in_float: Iterable[str] = ()) -> None:
    """ONNX Runtime's static quantisation, in place: QDQ, int8, weights by channel."""
    feeds = ({name: x[None].numpy()} for x in batch)

    class Reader:
        def get_next(self) -> Feeds | None:
            return next(feeds, None)

    source = path.rename(path.with_name("float.onnx"))
    quantization.quantize_static(
        source, path, Reader(), per_channel=True, nodes_to_exclude=list(in_float)
    )
    source.unlink()
