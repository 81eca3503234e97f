"""The engines behind one interface. Each imports its package only when it is made."""

import ctypes
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from bench.testdata import Array


class Engine(ABC):
    version: str

    @abstractmethod
    def open(self, path: Path, inputs: list[Array], threads: int) -> Callable[[], Any]:
        """Gives a function that runs the model on `inputs` and returns the list of outputs."""

    def describe(self) -> dict[str, Any]:
        """What else the engine can tell about the opened model."""
        return {}


def _feeds(session: Any, inputs: list[Array]) -> dict[str, Array]:
    return {value.name: array for value, array in zip(session.get_inputs(), inputs, strict=True)}


class Karat(Engine):
    def __init__(self, isa: str) -> None:
        import karat
        from karat._library import library_path

        self.karat, self.isa, self.version = karat, isa, karat.__version__
        self.library = ctypes.CDLL(library_path())

    def open(self, path: Path, inputs: list[Array], threads: int) -> Callable[[], Any]:
        self.session = self.karat.InferenceSession(path, threads=threads, isa=self.isa)
        self.feeds = _feeds(self.session, inputs)
        return partial(self.session.run, None, self.feeds)

    def describe(self) -> dict[str, Any]:
        steps = self.session.profile(self.feeds)
        total = sum(step.seconds for step in steps)
        shares: dict[str, float] = {}
        for step in steps:
            if step.reference:
                shares[step.op_type] = shares.get(step.op_type, 0) + step.seconds / total
        return {
            "isa": self.session.isa,
            "openblas_kernel": self._openblas_kernel(),
            "gflop": 2 * self.session.count_macs(self.feeds) / 1e9,
            "reference_shares": shares,
        }

    def _openblas_kernel(self) -> str:
        if not hasattr(self.library, "openblas_get_corename"):
            return "none"
        self.library.openblas_get_corename.restype = ctypes.c_char_p
        return str(self.library.openblas_get_corename().decode())


class OnnxRuntime(Engine):
    def __init__(self) -> None:
        import onnxruntime

        self.runtime, self.version = onnxruntime, onnxruntime.__version__

    def open(self, path: Path, inputs: list[Array], threads: int) -> Callable[[], Any]:
        options = self.runtime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 4
        session = self.runtime.InferenceSession(path, options, ["CPUExecutionProvider"])
        return partial(session.run, None, _feeds(session, inputs))


class OpenVino(Engine):
    def __init__(self, precision: str) -> None:
        self.precision = precision  # by default it is bfloat16 where the CPU has that
        sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # keeps it from loading
        import openvino

        self.core, self.version = openvino.Core(), openvino.__version__.split("-")[0]
        self.core.get_property("CPU", "FULL_DEVICE_NAME")  # loads the plugin, outside the timing

    def open(self, path: Path, inputs: list[Array], threads: int) -> Callable[[], Any]:
        model = self.core.read_model(path)
        if model.is_dynamic():  # fixed shapes are its fastest way
            model.reshape({index: list(array.shape) for index, array in enumerate(inputs)})
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": self.precision,
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_HYPER_THREADING": True,  # or it may use fewer threads than it is given
        }
        request = self.core.compile_model(model, "CPU", settings).create_infer_request()
        return lambda: list(request.infer(inputs, share_inputs=True).to_tuple())


ENGINES: dict[str, Callable[[], Engine]] = {
    "karat": partial(Karat, "auto"),
    "onnxruntime": OnnxRuntime,
    "openvino": partial(OpenVino, "f32"),
    "openvino-bf16": partial(OpenVino, "bf16"),
    "karat-avx2": partial(Karat, "avx2"),
    "karat-bf16": partial(Karat, "avx512-bf16"),
    "karat-portable": partial(Karat, "portable"),
}
