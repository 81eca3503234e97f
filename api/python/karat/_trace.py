"""What `SessionOptions.enable_profiling` records: a Chrome trace, laid out as ONNX Runtime's."""

import itertools
import json
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from karat._runner import Runner, Step


class Trace:
    def __init__(self, prefix: str) -> None:
        self.start_ns = time.time_ns()
        self._stem = f"{prefix or 'onnxruntime_profile_'}_{time.strftime('%Y-%m-%d_%H-%M-%S')}"
        self._events: list[dict[str, Any]] = []

    def _add(self, category: str, name: str, seconds: float, details: dict[str, str]) -> None:
        """An event that has just ended. Times are in microseconds."""
        duration, now = round(seconds * 1e6), (time.time_ns() - self.start_ns) // 1000
        place = {"pid": os.getpid(), "tid": threading.get_native_id()}
        span = {"ph": "X", "ts": now - duration, "dur": duration}
        self._events.append({"cat": category, "name": name, **place, **span, "args": details})

    def _add_step(self, step: Step) -> None:
        details = {
            "op_name": step.op_type,
            "provider": "CPUExecutionProvider",
            "kernel": step.kernel,
        }
        self._add("Node", f"{step.node}_kernel_time", step.seconds, details)

    @contextmanager
    def recording(self, runner: Runner) -> Iterator[None]:
        start = time.perf_counter()
        with runner.reporting(self._add_step):
            yield
        self._add("Session", "model_run", time.perf_counter() - start, {})

    def write(self) -> str:
        """Sessions made in the same second get a file each."""
        names = (f"{self._stem}{f'_{n}' if n else ''}.json" for n in itertools.count())
        name = next(name for name in names if not os.path.exists(name))
        with open(name, "x") as file:
            json.dump(self._events, file, indent=0)
        return name
