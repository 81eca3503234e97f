"""ONNX Runtime's settings, so that scripts written for it run unchanged.

A setting that changes what a program sees either acts or raises. The rest tune machinery that Karat
does not have, and have no effect.
"""

import enum
import os
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from karat._draws import followers
from karat.devices import CPU_PROVIDER
from karat.errors import BadInputError, UnsupportedError

if TYPE_CHECKING:
    from karat._runner import Runner
    from karat.binding import OrtValue

_CANCEL_REPEAT_SECONDS = 0.001


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


class _MissingEntryError(BadInputError, KeyError):
    """A RuntimeError too, as ONNX Runtime's is."""


class _Entries(dict[str, str]):
    def __missing__(self, key: str) -> str:
        raise _MissingEntryError(f"the options have no entry {key!r}")


@dataclass(slots=True)
class SessionOptions:
    intra_op_num_threads: int = 0  # 0: all the CPUs that the process may use
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    enable_profiling: bool = False
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    optimized_model_filepath: str = ""
    profile_file_prefix: str = ""
    _entries: _Entries = field(default_factory=_Entries, repr=False)
    _initializers: dict[str, "OrtValue"] = field(default_factory=dict, repr=False)
    _sizes: dict[str, int] = field(default_factory=dict, repr=False)

    __hash__ = object.__hash__  # programs keep sessions in caches, under their options

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return self._entries[key]

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        """`get_inputs` and `get_outputs` then give `size` in the place of `name`."""
        self._sizes[name] = size

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> None:
        """Has no effect: Karat always plans for the shapes that are fed."""

    def add_initializer(self, name: str, ort_value: "OrtValue") -> None:
        """Each run is fed `ort_value` in the place of the model's initializer."""
        self._initializers[name] = ort_value

    def add_external_initializers(self, names: Sequence[str], values: Sequence["OrtValue"]) -> None:
        self._initializers.update(zip(names, values, strict=True))

    def add_external_initializers_from_files_in_memory(self, *files: Any) -> None:
        raise UnsupportedError("Karat reads external data from files only")

    def register_custom_ops_library(self, path: str | os.PathLike[str]) -> None:
        """The library is not loaded. A session names any operator that Karat then lacks."""

    def add_provider(self, provider_name: str, provider_options: Any = None) -> None:
        if provider_name not in (CPU_PROVIDER, "CPU"):
            raise UnsupportedError(f"Karat runs on the CPU, not on {provider_name}")

    def has_providers(self) -> bool:
        return False

    def _has_no_effect(self, *arguments: Any, **keywords: Any) -> None:
        """There is one provider, and opening a model takes too little time to cancel."""

    add_provider_for_devices = set_provider_selection_policy = _has_no_effect
    set_ep_context_data_read_func = clear_ep_context_data_read_func = _has_no_effect
    set_provider_selection_policy_delegate = set_load_cancellation_flag = _has_no_effect


@dataclass(slots=True)
class RunOptions:
    terminate: bool = False  # set it, from any thread, to cancel the runs given these options
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    only_execute_path_to_fetches: bool = False  # Karat always does
    _entries: _Entries = field(default_factory=_Entries, repr=False)
    _running: set["Runner"] = field(default_factory=set, repr=False, compare=False)

    __hash__ = object.__hash__

    def __setattr__(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)
        if name == "terminate" and value and getattr(self, "_running", None):
            threading.Thread(target=self._cancel_runs, daemon=True).start()

    def _cancel_runs(self) -> None:
        """A run forgets a cancellation that came just before it, so this keeps repeating it."""
        while self.terminate and (runners := self._running.copy()):
            for runner in runners:
                runner.cancel()
            time.sleep(_CANCEL_REPEAT_SECONDS)

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return self._entries[key]

    def add_active_adapter(self, adapter: object) -> None:
        raise UnsupportedError("Karat has no LoRA adapters: feed their weights as inputs")


@dataclass
class Defaults:
    """For the sessions that are made from now on."""

    seed: int = 0
    shared_threads: int = 0  # for those that set use_per_session_threads to False


defaults = Defaults()


def set_seed(seed: int) -> None:
    """Starts the random operators again, in every session that has no seed of its own."""
    defaults.seed = seed
    for draws in list(followers):
        draws.restart(seed)


def set_global_thread_pool_sizes(
    intra_op_num_threads: int = 0, inter_op_num_threads: int = 0
) -> None:
    defaults.shared_threads = intra_op_num_threads


def get_available_providers() -> list[str]:
    return [CPU_PROVIDER]


get_all_providers = get_available_providers


def get_device() -> str:
    return "CPU"


def has_collective_ops() -> bool:
    return False


def set_default_logger_severity(severity: int) -> None:
    """Has no effect: Karat never prints."""


set_default_logger_verbosity = set_default_logger_severity


def _has_no_effect(*arguments: Any, **keywords: Any) -> None:
    """Karat has no telemetry, no log, no GPU libraries and no allocators to choose among."""


disable_telemetry_events = enable_telemetry_events = set_default_logger_callback = _has_no_effect
preload_dlls = create_and_register_allocator = create_and_register_allocator_v2 = _has_no_effect
