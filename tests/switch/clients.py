"""Third-party programs, used as their own manuals show. Nothing here knows of Karat.

Each job opens its models and works through its inputs, which make_inputs.py has put in the working
folder. `clients.py NAME` does the job once for each line of standard input, and answers in JSON.
"""

import json
import os
import re
import sys
import time
from pathlib import Path

import numpy as np

SENTENCES = [
    "The harbour was quiet before the storm.",
    "Please send the invoice by Tuesday.",
    "Three children walked home along the river.",
    "How many engines does this aircraft have?",
    "She planted tomatoes, beans and a small apple tree.",
    "The committee agreed to postpone the vote until spring.",
]
TEXTS = [" ".join((SENTENCES * 2)[start:][: 1 + size]) for start in range(6) for size in range(6)]
PROMPT = "<|im_start|>user\nWhy is the sky blue?<|im_end|>\n<|im_start|>assistant\n"
THREADS = int(os.environ.get("CLIENT_THREADS", "1"))


def optimum_generate():
    from optimum.onnxruntime import ORTModelForCausalLM
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained("smollm2")
    model = ORTModelForCausalLM.from_pretrained("smollm2")
    tokens = model.generate(**tokenizer(PROMPT, return_tensors="pt"), max_new_tokens=40)
    return [tokenizer.decode(tokens[0])]


def optimum_whisper():
    from optimum.onnxruntime import ORTModelForSpeechSeq2Seq
    from transformers import AutoProcessor

    processor = AutoProcessor.from_pretrained("whisper")
    model = ORTModelForSpeechSeq2Seq.from_pretrained("whisper", use_io_binding=True)
    features = processor(np.load("speech/speech.npy"), sampling_rate=16000, return_tensors="pt")
    return processor.batch_decode(model.generate(**features, language="en"), True)


def sentence_transformers():
    from sentence_transformers import SentenceTransformer

    return [SentenceTransformer("minilm", backend="onnx").encode(TEXTS, batch_size=4)]


def fastembed():
    from fastembed import TextEmbedding

    name = "sentence-transformers/all-MiniLM-L6-v2"
    model = TextEmbedding(name, specific_model_path="minilm")
    return [np.stack(list(model.embed(TEXTS, batch_size=4)))]


def rapidocr():
    import rapidocr

    models = Path(rapidocr.__file__).parent / "models"  # so that it does not go to the network
    settings = {
        f"{stage}.model_path": str(next(models.glob(f"*_{stage.lower()}_*.onnx")))
        for stage in ("Det", "Cls", "Rec")
    }
    page = rapidocr.RapidOCR(params=settings)("pictures/page.png")
    return [*page.txts, page.boxes, page.scores]


def ultralytics():
    from ultralytics import YOLO

    photos = sorted(Path("pictures").glob("photo_*.png"))
    model = YOLO("pictures/yolov8n.onnx", task="detect")
    found = np.concatenate([model(photo, verbose=False)[0].boxes.data for photo in photos])
    return [found[:, :4], found[:, 4], found[:, 5]]


def piper_tts():
    from piper import PiperVoice, SynthesisConfig

    steady = SynthesisConfig(noise_scale=0, noise_w_scale=0)  # each engine has its own noise
    chunks = PiperVoice.load("voice/voice.onnx").synthesize(" ".join(SENTENCES), steady)
    return [chunk.audio_float_array for chunk in chunks]


def faster_whisper_vad():
    from faster_whisper import vad

    vad.get_vad_model.cache_clear()
    speech = np.tile(np.load("speech/speech.npy"), 10)
    spans = vad.get_speech_timestamps(speech, min_silence_duration_ms=300)
    return [str(span) for span in spans]


def silero_vad():
    import torch
    from silero_vad import get_speech_timestamps, load_silero_vad

    speech = torch.from_numpy(np.load("speech/speech.npy"))
    return [str(span) for span in get_speech_timestamps(speech, load_silero_vad(onnx=True))]


def magika():
    from magika import Magika

    files = [*sorted(Path("whisper").glob("*.json")), *sorted(Path("pictures").iterdir())]
    results = Magika().identify_paths(files)
    return [*(str(each.output.label) for each in results), [each.score for each in results]]


def ddddocr():
    from ddddocr import DdddOcr

    reader = DdddOcr(show_ad=False)
    words = sorted(Path("pictures").glob("word_*.png"))
    return [reader.classification(word.read_bytes()) for word in words]


def onnxruntime_genai():
    import onnxruntime_genai as genai

    model = genai.Model("smollm2")
    settings, tokenizer = genai.GeneratorParams(model), genai.Tokenizer(model)
    settings.set_search_options(max_length=55)
    generator = genai.Generator(model, settings)
    generator.append_tokens(tokenizer.encode(PROMPT))
    while not generator.is_done():
        generator.generate_next_token()
    return [tokenizer.decode(generator.get_sequence(0))]


def embed_anything():
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-THREADS:])  # it has no other setting
    from embed_anything import EmbeddingModel, WhichModel, embed_query

    model = EmbeddingModel.from_pretrained_onnx(
        WhichModel.Bert, hf_model_id="Xenova/all-MiniLM-L6-v2", path_in_repo="onnx/model.onnx"
    )
    return [[each.embedding for each in embed_query(TEXTS, model)]]


def sherpa_onnx_vad():
    import sherpa_onnx as sherpa

    settings = sherpa.VadModelConfig(num_threads=THREADS)
    settings.silero_vad.model = "speech/silero_vad.onnx"
    detector, speech = sherpa.VoiceActivityDetector(settings, 60), np.load("speech/speech.npy")
    for start in range(0, len(speech), 512):
        detector.accept_waveform(speech[start : start + 512])
    spans = []
    while not detector.empty():
        spans.append(f"{detector.front.start} + {len(detector.front.samples)}")
        detector.pop()
    return spans


def sherpa_onnx_tts():
    import sherpa_onnx as sherpa

    vits = sherpa.OfflineTtsVitsModelConfig(
        model="voice/voice.onnx", tokens="voice/tokens.txt", noise_scale=0, noise_scale_w=0
    )
    model = sherpa.OfflineTtsModelConfig(vits=vits, num_threads=THREADS)
    speaker = sherpa.OfflineTts(sherpa.OfflineTtsConfig(model=model))
    request = sherpa.GenerationConfig()
    request.phoneme_codepoints = json.loads(Path("voice/phonemes.json").read_text())
    request.silence_scale = 1
    return [speaker.generate(" ".join(SENTENCES), request).samples]


JOBS = {
    optimum_generate: "optimum: SmolLM2-135M generates 40 tokens",
    optimum_whisper: "optimum: whisper-tiny transcribes, with I/O binding",
    sentence_transformers: "sentence-transformers: MiniLM embeds 36 texts",
    fastembed: "fastembed: MiniLM embeds 36 texts",
    rapidocr: "rapidocr: reads a page",
    ultralytics: "ultralytics: YOLOv8n looks at 8 photos",
    piper_tts: "piper-tts: speaks 6 sentences",
    faster_whisper_vad: "faster-whisper: finds speech in 225 s of sound",
    silero_vad: "silero-vad: finds speech in a stream",
    magika: "magika: names the types of files",
    ddddocr: "ddddocr: reads single words",
    onnxruntime_genai: "onnxruntime-genai (C API): SmolLM2-135M generates 40 tokens",
    embed_anything: "embed-anything (C API, from Rust's ort): MiniLM embeds 36 texts",
    sherpa_onnx_vad: "sherpa-onnx (C API): finds speech in a stream",
    sherpa_onnx_tts: "sherpa-onnx (C API): speaks 6 sentences",
}


def set_the_threads_of_all_sessions():
    """Few clients have a setting for it."""
    import onnxruntime

    open_session = onnxruntime.InferenceSession.__init__

    def open_with_threads(self, path_or_bytes, sess_options=None, *arguments, **keywords):
        options = sess_options or onnxruntime.SessionOptions()
        options.intra_op_num_threads = THREADS
        open_session(self, path_or_bytes, options, *arguments, **keywords)

    onnxruntime.InferenceSession.__init__ = open_with_threads


def loaded_engines():
    pattern = r"/.*(?:libkarat|libonnxruntime|onnxruntime_pybind11_state[^/]*)\.so.*"
    return sorted(set(re.findall(pattern, Path("/proc/self/maps").read_text())))


def serve(name):
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # some clients print
    if "C API" not in JOBS[job := globals()[name]]:
        set_the_threads_of_all_sessions()
    for _ in sys.stdin:
        cpu, wall = time.process_time(), time.perf_counter()
        parts = job()
        times = {"cpu": time.process_time() - cpu, "wall": time.perf_counter() - wall}
        parts = [part if isinstance(part, str) else np.asarray(part).tolist() for part in parts]
        answer = {"parts": parts, "engines": loaded_engines(), **times}
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    serve(sys.argv[1])
