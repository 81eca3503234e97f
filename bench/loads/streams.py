"""The calls of each load. A stream yields feeds without end, and is sent each call's outputs."""

import itertools
from collections.abc import Callable, Generator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from bench.testdata import Array, Feeds

Stream = Generator[Feeds, list[Array], None]


def _noise(*shape: int) -> Array:
    return np.random.default_rng(0).random(shape, np.float32)


def _shuffled(values: Any) -> list[Any]:
    return list(np.random.default_rng(0).permutation(list(values)).tolist())


def repeated(inputs: list[Any]) -> Stream:
    """One shape. An open size is 1."""
    feeds = {
        each.name: _noise(*(n if isinstance(n, int) else 1 for n in each.shape)) for each in inputs
    }
    while True:
        yield feeds


def texts(_: list[Any]) -> Stream:
    for length in itertools.cycle(_shuffled(range(5, 41))):
        ids = np.arange(2000, 2000 + length)[None]
        yield {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}


def phrases(_: list[Any]) -> Stream:
    """With no noise, so that both engines make speech of the same length."""
    for length in itertools.cycle(_shuffled(range(11, 83, 2))):
        phonemes = np.zeros((1, length), np.int64)
        phonemes[0, ::2] = np.random.default_rng(length).integers(14, 39, length // 2 + 1)
        scales = np.array([0, 1, 0], np.float32)
        yield {"input": phonemes, "input_lengths": np.array([length]), "scales": scales}


def _empty_caches(inputs: list[Any]) -> Feeds:
    head_size = 64
    caches = (each for each in inputs if each.name.startswith("past"))
    return {each.name: np.zeros((1, each.shape[1], 0, head_size), np.float32) for each in caches}


def tokens(inputs: list[Any], prompt: int = 100) -> Stream:
    """A prompt, and then one token at a time, each after a longer cache."""
    names = {each.name for each in inputs}
    caches, start = _empty_caches(inputs), 0
    for end in itertools.count(prompt):
        places = np.arange(start, end)[None]
        feeds = {
            "input_ids": 1000 + places,
            "attention_mask": np.ones((1, end), np.int64),
            "position_ids": places,
        }
        outputs = yield {name: feeds[name] for name in names & set(feeds)} | caches
        # The presents come in the order of the pasts.
        caches, start = dict(zip(caches, outputs[1:], strict=True)), end


def transcripts(inputs: list[Any], longest: int = 400) -> Stream:
    """The first call attends to the audio, and gives its keys and values for all the others."""
    while True:
        feeds = {"encoder_hidden_states": _noise(1, 1500, 384), **_empty_caches(inputs)}
        names = [name for name in feeds if name.startswith("past")]
        for place in range(longest):
            step = {
                "input_ids": np.array([[1000 + place]]),
                "use_cache_branch": np.array([place > 0]),
            }
            outputs = yield feeds | step
            presents = zip(names, outputs[1:], strict=True)
            feeds |= {name: new for name, new in presents if place == 0 or "decoder" in name}


def photos(inputs: list[Any]) -> Stream:
    sides = range(256, 673, 32)
    pixels = _noise(3 * max(sides) ** 2)
    for height, width in itertools.cycle(_shuffled(itertools.product(sides, sides))):
        yield {inputs[0].name: pixels[: 3 * height * width].reshape(1, 3, height, width)}


def crops(inputs: list[Any]) -> Stream:
    batch = _noise(8, *inputs[0].shape[1:])
    for count in itertools.cycle(_shuffled(range(1, 9))):
        yield {inputs[0].name: batch[:count]}


def audio(_: list[Any]) -> Stream:
    feeds = {
        "input": _noise(1, 576),
        "state": np.zeros((2, 1, 128), np.float32),
        "sr": np.array(16000),
    }
    while True:
        feeds["state"] = (yield feeds)[1]


@dataclass(frozen=True)
class Load:
    model: str
    stream: Callable[[list[Any]], Stream]
    calls: int  # in one turn
    workers: int = 1  # processes of the engine, all running at once
    threads: int = 1
    busy: bool = False  # another process spins meanwhile


def _sharing(model: str, calls: int) -> dict[str, Load]:
    load = partial(Load, model, repeated, calls, threads=2)
    return {
        f"{model}, idle machine": load(),
        f"{model}, beside a busy process": load(busy=True),
        f"{model}, 2 workers": load(workers=2),
        f"{model}, 4 workers": load(workers=4),
    }


ROUNDS = 5  # a stream has enough shapes for this many turns, and one call before them

TABLES = {
    "Shared cores": _sharing("yolox_nano", 10)
    | _sharing("mobilenet_v2", 20)
    | _sharing("vitpose_s", 3),
    "Changing shapes": {
        "MiniLM, 5 to 40 tokens": Load("minilm", texts, 7),
        "MiniLM int8, 5 to 40 tokens": Load("minilm_dynamic_int8", texts, 7),
        "piper, 11 to 81 phonemes": Load("piper_ljspeech", phrases, 3),
        "SmolLM2-135M, a token": Load("smollm2_decode", tokens, 6),
        "SmolLM2-135M 4-bit, a token": Load("smollm2_4bit", tokens, 10),
        "SmolLM2-135M genai int4, a token": Load("smollm2_genai", tokens, 10),
        "whisper-tiny merged decoder, a token": Load("whisper_decoder", transcripts, 12),
        "ppocr_v3_det, sides of 256 to 672": Load("ppocr_v3_det", photos, 6),
        "vitpose_s, batches of 1 to 8": Load("vitpose_s", crops, 1),
    },
    "Tiny calls": {
        "Two small layers": Load("tiny_network", repeated, 3000),
        "mnist_cntk": Load("mnist_cntk", repeated, 1000),
        "silero_vad": Load("silero_vad", audio, 300),
    },
}
LOADS = {name: load for table in TABLES.values() for name, load in table.items()}
