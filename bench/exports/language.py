"""Pretrained text encoders, and a language model that decodes one token at a time."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import transformers
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from optimum.exporters.onnx import main_export
from torch import Tensor

from bench.exports.common import Recipe, download, export
from bench.testdata import Feeds, run_onnxruntime

BERT, SMOLLM2 = "google-bert/bert-base-uncased", "HuggingFaceTB/SmolLM2-135M-Instruct"
GENAI_BUILDER = "onnxruntime_genai.models.builder"
TEXT = (
    "The committee met on Tuesday to discuss the budget for the coming year, and after a long "
    "debate about roads, schools and the harbour it agreed to postpone the vote until spring. "
)


def _encoded() -> dict[str, Tensor]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(BERT)
    return dict(tokenizer(TEXT * 3, padding="max_length", max_length=128, return_tensors="pt"))


def bert_base(path: Path) -> Feeds:
    model = transformers.AutoModel.from_pretrained(BERT)
    return export(model, _encoded(), ["last_hidden_state", "pooler_output"], False, path)


def minilm(file: str, path: Path) -> Feeds:
    download("Xenova/all-MiniLM-L6-v2", file, path)
    return {name: value.numpy() for name, value in _encoded().items()}


def _next_token(path: Path, past: int = 128) -> Feeds:
    """One token after a real cache."""
    ids = transformers.AutoTokenizer.from_pretrained(SMOLLM2)(TEXT * 5, return_tensors="np")
    names = [value.name for value in onnx.load(path, load_external_data=False).graph.input]
    caches = {name: np.zeros((1, 3, 0, 64), np.float32) for name in names if "past" in name}

    def step(start: int, end: int) -> Feeds:
        feeds = caches | {
            "input_ids": ids.input_ids[:, start:end],
            "attention_mask": np.ones((1, end), np.int64),
            "position_ids": np.arange(start, end)[None],
        }
        return {name: feeds[name] for name in names}

    caches = dict(zip(caches, run_onnxruntime(path, step(0, past))[1:], strict=True))
    return step(past, past + 1)


def smollm2_decode(path: Path) -> Feeds:
    main_export(SMOLLM2, path.parent, task="text-generation-with-past", do_validation=False)
    return _next_token(path)


def smollm2_4bit(path: Path) -> Feeds:
    smollm2_decode(path)
    quantiser = MatMulNBitsQuantizer(str(path), block_size=32, is_symmetric=True)
    quantiser.process()
    onnx.save(quantiser.model.model, path)
    return _next_token(path)


def smollm2_genai(path: Path) -> Feeds:
    """The builder needs a newer transformers than optimum takes, so it has its own packages."""
    with tempfile.TemporaryDirectory() as folder:
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--target", folder]
        subprocess.run([*install, "onnxruntime-genai", "onnx-ir", "transformers>=5"], check=True)
        # PyTorch comes first, since conda's needs a newer libstdc++ than the others would load.
        start = f"import torch, runpy; runpy.run_module('{GENAI_BUILDER}', run_name='__main__')"
        builder = [sys.executable, "-c", start, "-m", SMOLLM2]
        options = ["-p", "int4", "-e", "cpu", "-c", folder, "--extra_options", "hf_token=false"]
        command = [*builder, "-o", str(path.parent), *options]
        subprocess.run(command, check=True, env=os.environ | {"PYTHONPATH": folder})
    return _next_token(path)


RECIPES: dict[str, Recipe] = {
    "bert_base": bert_base,
    "minilm": partial(minilm, "onnx/model.onnx"),
    "minilm_dynamic_int8": partial(minilm, "onnx/model_quantized.onnx"),
    "smollm2_decode": smollm2_decode,
    "smollm2_4bit": smollm2_4bit,
    "smollm2_genai": smollm2_genai,
}
