"""A pretrained voice, and both halves of a pretrained transcriber."""

import json
import shutil
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import transformers
from huggingface_hub import hf_hub_download
from optimum.exporters.onnx import main_export
from torch import Tensor

from bench.exports.common import Recipe, download, export
from bench.testdata import Feeds, run_onnxruntime

WHISPER = "openai/whisper-tiny"
PHONEMES = "ðə kwˈɪk bɹˈaʊn fˈɑːks dʒˈʌmps ˌoʊvɚ ðə dˈɑːɡ."  # noqa: RUF001 - IPA


def piper_ljspeech(path: Path) -> Feeds:
    voices, voice = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    download(voices, voice, path)
    settings = json.loads(Path(hf_hub_download(voices, f"{voice}.json")).read_bytes())
    ids = [settings["phoneme_id_map"][symbol][0] for symbol in "_".join(f"^{PHONEMES}$")]
    return {
        "input": np.array([ids], np.int64),
        "input_lengths": np.array([len(ids)], np.int64),
        "scales": np.array([0, 1, 0], np.float32),  # with no noise, the voice is repeatable
    }


def _spectrogram() -> Tensor:
    """Of the piper voice. Noise would be a poor input: with it, changing only the input's last
    bits can move ONNX Runtime's own result by 1e-4 of its peak."""
    with tempfile.TemporaryDirectory() as folder:
        voice = Path(folder, "voice.onnx")
        (speech,) = run_onnxruntime(voice, piper_ljspeech(voice))
    extractor = transformers.WhisperFeatureExtractor.from_pretrained(WHISPER)
    samples = np.resize(speech, extractor.n_samples)
    features = extractor(samples, sampling_rate=extractor.sampling_rate, return_tensors="pt")
    return features["input_features"]


def whisper_encoder(dynamo: bool, path: Path) -> Feeds:
    model = transformers.WhisperModel.from_pretrained(WHISPER).get_encoder()
    return export(model, {"input_features": _spectrogram()}, ["last_hidden_state"], dynamo, path)


def whisper_decoder(path: Path) -> Feeds:
    """Optimum's merged decoder: one If chooses between the first token and the later ones."""
    with tempfile.TemporaryDirectory() as folder:
        task = "automatic-speech-recognition-with-past"
        main_export(WHISPER, folder, task=task, do_validation=False)
        shutil.move(Path(folder, "decoder_model_merged.onnx"), path)
        audio = {"input_features": _spectrogram().numpy()}
        (encoded,) = run_onnxruntime(Path(folder, "encoder_model.onnx"), audio)
    feeds = {
        "input_ids": np.array([[50258, 50259, 50359]]),  # start, English, transcribe
        "encoder_hidden_states": encoded,
        "use_cache_branch": np.array([False]),
    }
    empty = np.zeros((1, 6, 0, 64), np.float32)
    return {value.name: feeds.get(value.name, empty) for value in onnx.load(path).graph.input}


RECIPES: dict[str, Recipe] = {
    "piper_ljspeech": piper_ljspeech,
    "whisper_encoder_torchscript": partial(whisper_encoder, False),
    "whisper_encoder_dynamo": partial(whisper_encoder, True),
    "whisper_decoder": whisper_decoder,
}
