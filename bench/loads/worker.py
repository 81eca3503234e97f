"""One engine under one load: python -m bench.loads.worker ENGINE MODEL LOAD.

It prints a line after its first call. Then, for each number that it reads, it makes that many calls
and prints their mean time in milliseconds.
"""

import importlib
import sys
import time

from bench.loads.streams import LOADS


def main() -> None:
    name, model, load = sys.argv[1], sys.argv[2], LOADS[sys.argv[3]]
    engine = importlib.import_module(name)  # the two have the same interface
    options = engine.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = load.threads, 4
    session = engine.InferenceSession(model, options, ["CPUExecutionProvider"])
    stream = load.stream(session.get_inputs())
    outputs = session.run(None, next(stream))
    print(0, flush=True)
    for line in sys.stdin:
        seconds = 0.0
        for _ in range(int(line)):
            feeds = stream.send(outputs)
            begun = time.perf_counter()
            outputs = session.run(None, feeds)
            seconds += time.perf_counter() - begun
        print(1e3 * seconds / int(line), flush=True)


if __name__ == "__main__":
    main()
