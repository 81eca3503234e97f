"""InferenceSession: runs a model, with ONNX Runtime's interface and a few more settings."""

import copy
import dataclasses
import os
import traceback
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from karat._draws import Draws, followers
from karat._runner import Mode, Precision, Runner, Settings, Step
from karat._trace import Trace
from karat.binding import IOBinding, OrtValue
from karat.devices import CPU_PROVIDER, OrtEpDevice, OrtMemoryInfo
from karat.errors import BadInputError, CancelledError, KaratError, UnsupportedError
from karat.model import Model, ModelMetadata, ModelSource, NodeArg
from karat.options import RunOptions, SessionOptions, defaults

Provider = str | tuple[str, Mapping[str, Any]]

_EXTERNAL_FOLDER = "session.model_external_initializers_file_folder_path"


def _save_copy(model: Model, path: Path) -> None:
    """Karat optimises a model as it plans, so the "optimized model" is the file as it came."""
    stored, _ = model._file()
    try:
        Model(stored, path.parent)
    except KaratError as error:
        raise UnsupportedError(
            f"cannot save the model without its external data: {error}"
        ) from None
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        partial.write_bytes(stored)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _changed_initializers(model: Model, given: Mapping[str, OrtValue]) -> dict[str, OrtValue]:
    """Those that only share the model's own values are left out: a constant runs faster."""
    changed = {}
    for name, value in given.items():
        own = model.initializer(name)
        if own is None:
            warnings.warn(f"the model's main graph has no initializer {name!r}", stacklevel=3)
        elif own.dtype != value.numpy().dtype or not np.array_equal(own, value.numpy()):
            changed[name] = value
    return changed


def _with_sizes(values: Iterable[NodeArg], sizes: Mapping[Any, int]) -> list[NodeArg]:
    """Copies, since programs write to the shapes that they are given."""
    return [
        dataclasses.replace(value, shape=[sizes.get(size, size) for size in value.shape])
        for value in values
    ]


class InferenceSession:
    """A model ready to run. Any number of threads may run it at once; it pickles and forks.

    mode: "fast", or "exact" for the same bits on every machine.
    precision: the type in which floats are held between nodes; it implies "exact".
    isa: caps the instruction set: "auto", "avx512", "avx2", "neon" or "portable".
    threads: for each run; by default, all the CPUs that the process may use.
    seed: of the random operators, which draw new numbers at each run.
    time_limit: in seconds, after which a run raises LimitError; 0 is no limit.
    winograd: whether "fast" may use Winograd convolution.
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
        winograd: bool = True,
        disabled_optimizers: Sequence[str] | None = None,
        enable_fallback: bool = True,
        **unknown: Any,
    ) -> None:
        if unknown:  # ONNX Runtime ignores them in silence, so programs do pass some
            warnings.warn(f"InferenceSession ignores {', '.join(unknown)}", stacklevel=2)
        if precision and mode == "fast":
            raise BadInputError(f'precision={precision!r} needs mode="exact"')
        self._options = options = sess_options or SessionOptions()
        model = path_or_bytes
        if not isinstance(model, Model):
            model = Model(model, options._entries.get(_EXTERNAL_FOLDER))
        self.model: Model = model
        self._model = model  # a subclass may have its own use for `model`
        self.set_providers(providers, provider_options)

        if threads is None:
            own_threads = options.use_per_session_threads
            threads = max(
                options.intra_op_num_threads if own_threads else defaults.shared_threads, 0
            )
        mode = mode or ("exact" if precision else "fast")
        self._settings = Settings(mode, precision, isa, threads, None, time_limit, winograd)
        self._draws = Draws(defaults.seed if seed is None else seed)
        if seed is None:
            followers.add(self._draws)
        self._initializers = _changed_initializers(model, options._initializers)
        self._trace = Trace(options.profile_file_prefix) if options.enable_profiling else None
        self._workers: dict[int, ThreadPoolExecutor] = {}  # of run_async, by process
        self._idle = [Runner(model, self._settings)]
        if options.optimized_model_filepath:
            _save_copy(model, Path(options.optimized_model_filepath))

        # Private to ONNX Runtime, but its clients read them.
        self._model_path = model.path and os.fspath(model.path)
        self._model_bytes = None if model.path else model._bytes
        self._sess_options = options
        self._providers, self._provider_options = self.get_providers(), self.get_provider_options()
        self._model_meta = model.metadata
        self._inputs_meta = _with_sizes(model.inputs, options._sizes)
        self._outputs_meta = (
            _with_sizes(model.outputs, options._sizes)  # an initializer may decide a shape
            if self._initializers
            else model._inferred_outputs(options._sizes)
        )

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_idle": [], "_workers": {}, "_trace": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._idle = [Runner(self._model, self._settings)]

    def set_seed(self, seed: int) -> None:
        """Starts the random operators' sequence again, as in a new session with this seed."""
        followers.discard(self._draws)
        self._draws.restart(seed)

    @contextmanager
    def _runner(self) -> Iterator[Runner]:
        """Lends a C session to one caller. pop and append are atomic, so no lock can be left held
        in a forked child."""
        try:
            runner = self._idle.pop()
        except IndexError:
            runner = Runner(self._model, self._settings)
        try:
            yield runner
        finally:
            self._idle.append(runner)

    def _run_to_the_end(
        self, runner: Runner, feeds: Mapping[str, Any], options: RunOptions | None
    ) -> list[Any]:
        """Ctrl-C cancels a run. If the program's handler raises nothing, the run starts again."""
        feeds = {**self._initializers, **feeds} if self._initializers else feeds
        seed, run_numbers = self._draws.sequence
        if runner.seed != seed:
            runner.set_seed(seed)
        run_number = next(run_numbers)
        while not (options and options.terminate):
            try:
                return runner.run(feeds, run_number)
            except CancelledError:
                continue
        raise CancelledError("the run was cancelled")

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
        try:  # as `_runner` does, in a fifth of the time
            runner = self._idle.pop()
        except IndexError:
            runner = Runner(self._model, self._settings)
        try:
            runner.select(() if output_names is None else tuple(output_names))
            if run_options:
                run_options._running.add(runner)
            if trace := self._trace:
                with trace.recording(runner):
                    return self._run_to_the_end(runner, input_feed, run_options)
            return self._run_to_the_end(runner, input_feed, run_options)
        finally:
            if run_options:
                run_options._running.discard(runner)
            self._idle.append(runner)

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Runs in another thread, which then calls `callback(results, user_data, error)`.

        `error` is a message, or "" after a run that succeeded.
        """
        names, feeds = copy.copy(output_names), dict(input_feed)

        def work() -> None:
            results, message = [], ""
            try:
                results = self.run(names, feeds, run_options)
            except Exception as error:
                message = str(error) or repr(error)
            try:
                callback(results, user_data, message)
            except Exception:  # the pool would hide it
                traceback.print_exc()

        self._workers.setdefault(os.getpid(), ThreadPoolExecutor(os.cpu_count())).submit(work)

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        return list(map(OrtValue, self.run(output_names, input_dict_ort_values, run_options)))

    def run_with_ortvaluevector(
        self,
        run_options: RunOptions | None,
        feed_names: Sequence[str],
        feeds: Sequence[OrtValue],
        fetch_names: Sequence[str],
        fetches: list[OrtValue],
        fetch_devices: object,
    ) -> None:
        """Values that `fetches` holds already are written to."""
        binding = IOBinding()
        for name, value in zip(feed_names, feeds, strict=True):
            binding.bind_ortvalue_input(name, value)
        for name in fetch_names:
            binding.bind_output(name)
        for name, value in zip(fetch_names, fetches, strict=False):
            binding.bind_ortvalue_output(name, value)
        self.run_with_iobinding(binding, run_options)
        fetches[:] = binding.get_outputs()

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        iobinding._deliver(self.run(*iobinding._request(), run_options))

    def profile(self, input_feed: Mapping[str, Any]) -> list[Step]:
        """Runs once, and gives the kernel and the time of each step."""
        steps: list[Step] = []
        with self._runner() as runner, runner.reporting(steps.append):
            runner.select(())
            self._run_to_the_end(runner, input_feed, None)
        return steps

    def end_profiling(self) -> str:
        """Writes the runs so far as a Chrome trace, if `enable_profiling` was set, and gives the
        file's name."""
        trace, self._trace = self._trace, None
        return trace.write() if trace else ""

    def get_profiling_start_time_ns(self) -> int:
        return self._trace.start_ns if self._trace else 0

    def count_macs(self, input_feed: Mapping[str, Any]) -> float:
        """The multiply-adds of a run on inputs of these shapes, without running."""
        with self._runner() as runner:
            runner.select(())
            runner.feed({**self._initializers, **input_feed})
            try:
                return runner.count_macs()
            finally:
                runner.feed({})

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
        return _with_sizes(self._inputs_meta, {})

    def get_outputs(self) -> list[NodeArg]:
        return _with_sizes(self._outputs_meta, {})

    def get_overridable_initializers(self) -> list[NodeArg]:
        """Before version 4 of the file format, every initializer had to be listed as an input."""
        return list(self._model.default_inputs) if self._model.ir_version >= 4 else []

    def get_input_memory_infos(self) -> list[OrtMemoryInfo]:
        return [OrtMemoryInfo() for _ in self._inputs_meta]

    def get_output_memory_infos(self) -> list[OrtMemoryInfo]:
        return [OrtMemoryInfo() for _ in self._outputs_meta]

    def get_input_epdevices(self) -> list[OrtEpDevice]:
        return [OrtEpDevice() for _ in self._inputs_meta]

    def get_tuning_results(self) -> list[Any]:
        return []

    def get_modelmeta(self) -> ModelMetadata:
        return self._model.metadata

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
        providers = [providers] if isinstance(providers, str) else providers
        names = [entry if isinstance(entry, str) else entry[0] for entry in providers or ()]
        if names and CPU_PROVIDER not in names:
            warnings.warn(f"Karat runs on the CPU, not on {', '.join(names)}", stacklevel=2)

    def _has_no_effect(self, *arguments: Any, **keywords: Any) -> None:
        """There is one provider, and it has nothing to tune."""

    enable_fallback = disable_fallback = release_captured_graph = _has_no_effect
    set_ep_dynamic_options = set_tuning_results = _has_no_effect
    create_ortvalue_from_shape_and_type = OrtValue.ortvalue_from_shape_and_type
