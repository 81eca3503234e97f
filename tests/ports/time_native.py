"""python time_native.py FOLDER: what time_wasm.mjs measures, in the library for this machine."""

import sys
import time
import timeit
from functools import partial
from pathlib import Path

import karat
from support import available_isas, data_sets

folder = Path(sys.argv[1])
feeds, _ = data_sets(folder)[0]
for mode, runs in (("fast", 15), ("exact", 3)):
    for isa in available_isas():
        session = karat.InferenceSession(folder / "model.onnx", mode=mode, isa=isa, threads=1)
        run = partial(session.run, None, feeds)
        least = min(timeit.repeat(run, timer=time.thread_time, repeat=runs, number=1))
        print(f"{mode}, {isa}: {1000 * least:.1f} ms of CPU time, the least of {runs} runs")
