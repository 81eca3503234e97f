"""InferenceSession: runs a model, with ONNX Runtime's interface and a few more settings."""

import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from karat._runner import Mode, Precision, Runner, Settings, Step
from karat.binding import IOBinding, OrtValue, as_ort_value
from karat.errors import BadInputError, CancelledError
from karat.model import Model, ModelMetadata, ModelSource, NodeArg, as_model
from karat.options import CPU_PROVIDER, RunOptions, SessionOptions

Provider = str | tuple[str, Mapping[str, Any]]

_CANCEL_POLL_SECONDS = 0.01


def _run_cancellably(runner: Runner, options: RunOptions) -> list[Any]:
    """A run forgets a cancellation that came just before it, so a thread keeps repeating it."""
    if options.terminate:
        raise CancelledError("the run was cancelled")
    finished = threading.Event()

    def watch() -> None:
        while not finished.wait(_CANCEL_POLL_SECONDS):
            if options.terminate:
                runner.cancel()

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        return runner.run()
    finally:
        finished.set()
        watcher.join()


class InferenceSession:
    """A model ready to run. Any number of threads may run it at once; it pickles and forks.

    mode: "fast", or "exact" for the same bits on every machine.
    precision: the type in which floats are held between nodes; it implies "exact".
    isa: caps the instruction set: "auto", "avx512", "avx2", "neon" or "portable".
    threads: for each run; by default, all the CPUs that the process may use.
    seed: of the random operators.
    time_limit: in seconds, after which a run raises LimitError; 0 is no limit.
    """

    def __init__(
        self,
        path_or_bytes: ModelSource,
        sess_options: SessionOptions | None = None,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        *,
        mode: Mode | None = None,
        precision: Precision | None = None,
        isa: str | None = None,
        threads: int | None = None,
        seed: int | None = None,
        time_limit: float = 0,
        disabled_optimizers: Sequence[str] | None = None,
        enable_fallback: bool = True,
    ) -> None:
        if precision and mode == "fast":
            raise BadInputError(f'precision={precision!r} needs mode="exact"')
        self.model: Model = as_model(path_or_bytes)
        self._options = sess_options or SessionOptions()
        self.set_providers(providers, provider_options)
        if threads is None:
            threads = max(self._options.intra_op_num_threads, 0)
        mode = mode or ("exact" if precision else "fast")
        self._settings = Settings(mode, precision, isa, threads, seed, time_limit)
        self._idle = [Runner(self.model, self._settings)]

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_idle": []}

    @contextmanager
    def _runner(self) -> Iterator[Runner]:
        """Lends a C session to one caller. pop and append are atomic, so no lock can be left held
        in a forked child."""
        try:
            runner = self._idle.pop()
        except IndexError:
            runner = Runner(self.model, self._settings)
        try:
            yield runner
        finally:
            self._idle.append(runner)

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        """The named values, or with no names the model's outputs, as new arrays.

        Any value of the graph may be named, and any may be fed in place of its node or
        initializer. A sequence is a list of arrays, and an empty optional is None.
        """
        if isinstance(output_names, str):
            raise TypeError(f"output_names is a list of names: pass [{output_names!r}]")
        with self._runner() as runner:
            runner.select(() if output_names is None else list(output_names))
            runner.feed(input_feed)
            return runner.run() if run_options is None else _run_cancellably(runner, run_options)

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        names = output_names or [output.name for output in self.model.outputs]
        return list(map(as_ort_value, self.run(names, input_dict_ort_values, run_options), names))

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        iobinding._deliver(self.run(*iobinding._request(), run_options))

    def profile(self, input_feed: Mapping[str, Any]) -> list[Step]:
        """Runs once, and gives the kernel and the time of each step."""
        with self._runner() as runner:
            runner.select(())
            runner.feed(input_feed)
            return runner.profile()

    def count_macs(self, input_feed: Mapping[str, Any]) -> float:
        """The multiply-adds of a run on inputs of these shapes, without running."""
        with self._runner() as runner:
            runner.select(())
            runner.feed(input_feed)
            return runner.count_macs()

    @property
    def mode(self) -> Mode:
        return self._settings.mode

    @property
    def threads(self) -> int:
        with self._runner() as runner:
            return runner.threads

    @property
    def isa(self) -> str:
        """The instruction set in use."""
        with self._runner() as runner:
            return runner.isa

    def get_inputs(self) -> list[NodeArg]:
        return list(self.model.inputs)

    def get_outputs(self) -> list[NodeArg]:
        return list(self.model.outputs)

    def get_modelmeta(self) -> ModelMetadata:
        return self.model.metadata

    def get_session_options(self) -> SessionOptions:
        return self._options

    def get_providers(self) -> list[str]:
        return [CPU_PROVIDER]

    def get_provider_options(self) -> dict[str, dict[str, Any]]:
        return {CPU_PROVIDER: {}}

    def set_providers(
        self,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        """Karat runs on the CPU whatever is asked for, and warns if the CPU was not offered."""
        names = [entry if isinstance(entry, str) else entry[0] for entry in providers or ()]
        if names and CPU_PROVIDER not in names:
            warnings.warn(f"Karat runs on the CPU, not on {', '.join(names)}", stacklevel=2)

    def disable_fallback(self) -> None:
        """Has no effect: there is one provider."""

    enable_fallback = disable_fallback
