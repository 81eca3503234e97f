"""make_inputs.py FOLDER: downloads or exports the models of clients.py, and makes their inputs."""

import json
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import onnx
import piper
import scipy.signal
import skimage.data
from clients import SENTENCES
from huggingface_hub import hf_hub_download
from optimum.exporters.onnx import main_export
from PIL import Image, ImageDraw, ImageFont

SHARED_VAD = Path(__file__).parents[3] / "shared/models/real/silero_vad/model.onnx"


def shipped(package, file):
    return Path(find_spec(package).origin).parent / file


def minilm(folder):
    tokenizer = ["tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"]
    for file in map(Path, ["onnx/model.onnx", "config.json", *tokenizer]):
        shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", str(file)), folder / file.name)


def smollm2(folder):
    name, task = "HuggingFaceTB/SmolLM2-135M-Instruct", "text-generation-with-past"
    main_export(name, folder, task, do_validation=False)
    config = json.loads((folder / "config.json").read_text())
    decoder = {key: config[key] for key in config if key.startswith(("num_", "hidden_size"))}
    decoder |= {"filename": "model.onnx", "head_size": config["head_dim"]}
    decoder["session_options"] = {"intra_op_num_threads": 1}
    model = {key: config[key] for key in ("vocab_size", "eos_token_id", "pad_token_id")}
    model |= {"type": "llama", "context_length": 2048, "decoder": decoder}
    (folder / "genai_config.json").write_text(json.dumps({"model": model}))


def whisper(folder):
    task = "automatic-speech-recognition-with-past"
    main_export("openai/whisper-tiny", folder, task, do_validation=False)


def voice(folder):
    """As piper takes it, and with the metadata, tokens and phonemes that sherpa-onnx needs."""
    name = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    model, settings = (hf_hub_download("rhasspy/piper-voices", name + end) for end in ("", ".json"))
    shutil.copyfile(settings, folder / "voice.onnx.json")
    settings, model = json.loads(Path(settings).read_text("utf-8")), onnx.load(model)
    facts = {"model_type": "vits", "comment": "piper", "language": "English", "voice": "en-us"}
    facts |= {"has_espeak": "1", "n_speakers": "1", "sample_rate": "22050"}
    onnx.helper.set_model_props(model, facts)
    onnx.save(model, folder / "voice.onnx")
    tokens = (f"{token} {number}\n" for token, (number,) in settings["phoneme_id_map"].items())
    (folder / "tokens.txt").write_text("".join(tokens), "utf-8")
    sentences = piper.PiperVoice.load(folder / "voice.onnx").phonemize(" ".join(SENTENCES))
    (folder / "phonemes.json").write_text(json.dumps([list(map(ord, each)) for each in sentences]))


def speech(folder):
    """Six sentences at 16 kHz, with a second of faint noise after each."""
    speaker = piper.PiperVoice.load(folder.parent / "voice/voice.onnx")
    steady = piper.SynthesisConfig(noise_scale=0, noise_w_scale=0)
    hiss, parts = np.random.default_rng(0).normal(0, 1e-3, 16000), []
    for chunk in speaker.synthesize(" ".join(SENTENCES), steady):
        parts += [scipy.signal.resample_poly(chunk.audio_float_array, 320, 441) / 2, hiss]
    np.save(folder / "speech.npy", np.concatenate(parts).astype(np.float32))
    vad = SHARED_VAD if SHARED_VAD.exists() else shipped("silero_vad", "data/silero_vad.onnx")
    shutil.copyfile(vad, folder / "silero_vad.onnx")


def pictures(folder):
    font, page = ImageFont.load_default(24), Image.new("RGB", (800, 360), "white")
    ImageDraw.Draw(page).multiline_text((20, 20), "\n".join(SENTENCES), "black", font, spacing=30)
    page.save(folder / "page.png")
    for word in " ".join(SENTENCES).split():
        tag = Image.new("RGB", (14 * len(word) + 16, 40), "white")
        ImageDraw.Draw(tag).text((6, 4), word, "black", font)
        tag.save(folder / f"word_{word.strip('.,?')}.png")
    for turn in range(8):
        portrait = Image.fromarray(skimage.data.astronaut()).rotate(4 * turn - 16)
        portrait.crop((0, 0, 512 - 24 * turn, 400)).save(folder / f"photo_{turn}.png")
    shutil.copyfile(shipped("nudenet", "320n.onnx"), folder / "yolov8n.onnx")  # it finds faces


if __name__ == "__main__":
    for make in (minilm, smollm2, whisper, voice, speech, pictures):
        if not (done := Path(sys.argv[1], make.__name__)).exists():
            shutil.rmtree(partial := done.with_suffix(".partial"), ignore_errors=True)
            partial.mkdir(parents=True)
            make(partial)
            partial.rename(done)
