"""Downloads or exports the zoo's models, with ONNX Runtime's outputs as the expected values.

A model that is already in OUT_DIR is kept. One that an exporter cannot write is reported.
"""

import argparse
import json
import shutil
import sys
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
import transformers
from huggingface_hub import hf_hub_download
from torch import Tensor, nn

from bench.families.common import normalised
from bench.families.vitpose import ViTPose
from bench.make_models import randomise, write_tolerance
from bench.testdata import Feeds, building, run_onnxruntime, write_data_set

SENTENCE = (
    "A fallback engine has to run the model that people really have, on the computer that they "
    "really own, and it has to give the answer that the model's authors saw."
)
PHONEMES = "ðə kwˈɪk bɹˈaʊn fˈɑːks dʒˈʌmps ˌoʊvɚ ðə lˈeɪzi dˈɑːɡ."  # noqa: RUF001 - IPA


def minilm(file: str, path: Path) -> Feeds:
    repository = "Xenova/all-MiniLM-L6-v2"
    shutil.copyfile(hf_hub_download(repository, file), path)
    tokenizer = transformers.AutoTokenizer.from_pretrained(repository)
    tokens = tokenizer([SENTENCE * 2, SENTENCE], padding=True, return_tensors="np")
    return {name: tokens[name] for name in ("input_ids", "attention_mask", "token_type_ids")}


def piper(path: Path) -> Feeds:
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    shutil.copyfile(hf_hub_download("rhasspy/piper-voices", voice), path)
    settings = Path(hf_hub_download("rhasspy/piper-voices", f"{voice}.json")).read_bytes()
    id_of = json.loads(settings)["phoneme_id_map"]
    ids = [id_of[symbol][0] for symbol in "_".join(f"^{PHONEMES}$")]
    return {
        "input": np.array([ids], np.int64),
        "input_lengths": np.array([len(ids)], np.int64),
        "scales": np.array([0, 1, 0], np.float32),  # with no noise, the voice is repeatable
    }


class Picked(nn.Module):
    """A transformers model that returns the named fields of its result as plain tensors."""

    def __init__(self, model: nn.Module, fields: list[str]) -> None:
        super().__init__()
        self.model, self.fields = model, fields

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        result = self.model(x)
        return tuple(result[field] for field in self.fields)


def export(module: nn.Module, x: Tensor, outputs: list[str], dynamo: bool, path: Path) -> Feeds:
    options: dict[str, Any] = {"verbose": False, "input_names": ["input"], "output_names": outputs}
    torch.onnx.export(module.eval(), (x,), str(path), dynamo=dynamo, **options)
    return {"input": x.numpy()}


def vit(dynamo: bool, path: Path) -> Feeds:
    model = transformers.ViTForImageClassification.from_pretrained("google/vit-base-patch16-224")
    return export(Picked(model, ["logits"]), normalised((1, 3, 224, 224)), ["logits"], dynamo, path)


def dinov2(dynamo: bool, path: Path) -> Feeds:
    model = transformers.AutoModel.from_pretrained("facebook/dinov2-small")
    fields = ["last_hidden_state", "pooler_output"]
    return export(Picked(model, fields), normalised((1, 3, 224, 224)), fields, dynamo, path)


def detr(dynamo: bool, path: Path) -> Feeds:
    model = transformers.DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    fields = ["logits", "pred_boxes"]
    return export(Picked(model, fields), normalised((1, 3, 480, 640)), fields, dynamo, path)


def speech_spectrogram(repository: str) -> Tensor:
    """Of the piper voice. Noise would be a poor input: with it, changing only the input's last
    bits can move ONNX Runtime's own result by 1e-4 of its peak."""
    with tempfile.TemporaryDirectory() as folder:
        voice = Path(folder, "voice.onnx")
        (speech,) = run_onnxruntime(voice, piper(voice))
    extractor = transformers.WhisperFeatureExtractor.from_pretrained(repository)
    samples = np.resize(speech, extractor.n_samples)
    features = extractor(samples, sampling_rate=extractor.sampling_rate, return_tensors="pt")
    return features["input_features"]


def whisper_encoder(dynamo: bool, path: Path) -> Feeds:
    repository, fields = "openai/whisper-tiny", ["last_hidden_state"]
    model = transformers.WhisperModel.from_pretrained(repository).get_encoder()
    return export(Picked(model, fields), speech_spectrogram(repository), fields, dynamo, path)


def vitpose_h(path: Path) -> Feeds:
    """Random weights at ViTPose-H's size: 2.5 GB, and so external data."""
    model, x = (
        ViTPose(dim=1280, depth=32, heads=16, width=256, tokens=192),
        normalised((1, 3, 256, 192)),
    )
    randomise(model, [x])
    return export(model, x, ["heatmaps"], False, path)


# Each writes a model to the path that it is given, and returns inputs for it.
MAKERS: dict[str, Callable[[Path], Feeds]] = {
    "minilm": partial(minilm, "onnx/model.onnx"),
    "minilm_quantized": partial(minilm, "onnx/model_quantized.onnx"),
    "piper": piper,
    **{
        f"{maker.__name__}_{exporter}": partial(maker, exporter == "dynamo")
        for exporter in ("torchscript", "dynamo")
        for maker in (vit, dinov2, detr, whisper_encoder)
    },
    "vitpose_h": vitpose_h,
}

# For tests/models: see tests/data/tolerances/README.md.
TOLERANCES = {
    "piper": {
        "why": "The expected values are 9e-5 from float64's, which leaves fast no room to round.",
        "fast_against": "f64",
    },
}


def make(name: str, folder: Path) -> None:
    torch.manual_seed(0)
    path = folder / "model.onnx"
    with torch.no_grad():
        feeds = MAKERS[name](path)
    names = [output.name for output in onnx.load(path, load_external_data=False).graph.output]
    write_data_set(folder, 0, feeds, dict(zip(names, run_onnxruntime(path, feeds), strict=True)))
    write_tolerance(folder, TOLERANCES.get(name))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out_dir", type=Path)
    parser.add_argument("names", nargs="*", help=f"default: all of {', '.join(MAKERS)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(MAKERS):
        parser.error(f"unknown models: {', '.join(sorted(unknown))}")
    warnings.simplefilter("ignore")  # the tracer warns about every shape it freezes

    failures = 0
    for name in arguments.names or MAKERS:
        if (arguments.out_dir / name).exists():
            continue
        print(f"making {name}", flush=True)
        try:
            with building(arguments.out_dir / name) as folder:
                make(name, folder)
        except Exception as error:  # the hub and the exporters raise all kinds
            print(f"{name} could not be made: {error}", file=sys.stderr, flush=True)
            failures += 1
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
