"""An opened model, and what its file declares."""

import ctypes
import os
from collections.abc import Callable, Mapping
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_void_p
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import zip_longest
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from karat import _tensor
from karat._exchange import ArrayRecord
from karat._library import Handle, Status, declare, decode, encode, encode_path
from karat.errors import FileError


class _ValueInfo(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("type", c_int),
        ("is_sequence", c_int),
        ("is_optional", c_int),
        ("rank", c_int),
        ("dims", POINTER(c_int64)),
        ("dim_names", POINTER(c_char_p)),
    )


class _NodeInfo(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("op_type", c_char_p),
        ("domain", c_char_p),
        ("opset", c_int),
        ("supported", c_int),
        ("input_count", c_size_t),
        ("output_count", c_size_t),
        ("inputs", POINTER(c_char_p)),
        ("outputs", POINTER(c_char_p)),
    )


class _ModelInfo(ctypes.Structure):
    _fields_ = (
        ("ir_version", c_int64),
        ("model_version", c_int64),
        ("opset", c_int),
        ("producer", c_char_p),
        ("producer_version", c_char_p),
        ("graph_name", c_char_p),
        ("domain", c_char_p),
        ("description", c_char_p),
        ("parameters", c_int64),
        ("unsupported", c_char_p),
    )


_open = declare("model_open", Status, c_char_p, c_void_p)
_open_memory = declare("model_open_memory", Status, c_char_p, c_size_t, c_char_p, c_void_p)
_free = declare("model_free", None, c_void_p)
_describe = declare("model_describe", POINTER(_ModelInfo), c_void_p)
_input = declare("model_input", POINTER(_ValueInfo), c_void_p, c_size_t)
_default_input = declare("model_default_input", POINTER(_ValueInfo), c_void_p, c_size_t)
_output = declare("model_output", POINTER(_ValueInfo), c_void_p, c_size_t)
_infer_outputs = declare(
    "model_infer_outputs", None, c_void_p, c_void_p, c_void_p, c_size_t, c_void_p
)
_node = declare("model_node", POINTER(_NodeInfo), c_void_p, c_size_t)
_initializer = declare("model_initializer", c_void_p, c_void_p, c_char_p)
_metadata_count = declare("model_metadata_count", c_size_t, c_void_p)
_metadata_key = declare("model_metadata_key", c_char_p, c_void_p, c_size_t)
_metadata = declare("model_metadata", c_char_p, c_void_p, c_char_p)


@dataclass(frozen=True)
class NodeArg:
    """An input or an output, in ONNX Runtime's terms."""

    name: str
    type: str  # "tensor(float)", "seq(tensor(int64))"
    shape: list[int | str | None] = field(hash=False)  # an open size is its name, or None
    dtype: np.dtype[Any] | None = field(repr=False)  # of the elements; None if NumPy lacks it


@dataclass(frozen=True)
class Node:
    """A node of the main graph. An input or output that is left out is ""."""

    name: str
    op_type: str
    domain: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]


@dataclass(frozen=True)
class ModelMetadata:
    """What a file says about itself, under ONNX Runtime's names."""

    producer_name: str
    graph_name: str
    domain: str
    description: str
    version: int
    custom_metadata_map: dict[str, str] = field(hash=False)
    graph_description: str = ""  # Karat does not read it


def _node_arg(info: _ValueInfo) -> NodeArg:
    kind = _tensor.tensor_type_text(decode(_tensor.type_name(info.type)))
    kind = f"seq({kind})" if info.is_sequence else kind
    kind = f"optional({kind})" if info.is_optional else kind
    shape = [
        info.dims[axis] if info.dims[axis] >= 0 else decode(info.dim_names[axis]) or None
        for axis in range(info.rank)
    ]
    return NodeArg(decode(info.name), kind, shape, _tensor.dtype_of(info.type))


def _node_of(info: _NodeInfo) -> Node:
    inputs = tuple(map(decode, info.inputs[: info.input_count]))
    outputs = tuple(map(decode, info.outputs[: info.output_count]))
    return Node(decode(info.name), decode(info.op_type), decode(info.domain), inputs, outputs)


def _file_identity(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_size, path.stat().st_mtime_ns) if path.is_file() else None


class Model(Handle):
    """An ONNX or compiled model. Sessions made from one Model share its packed weights.

    `source` is a path, the bytes of a file, or an onnx.ModelProto. For the last two, `folder` is
    where external data may be read from.
    """

    def __init__(self, source: Any, folder: str | os.PathLike[str] | None = None) -> None:
        self.path: Path | None = None
        if isinstance(source, str | os.PathLike):
            super().__init__(_open, _free, encode_path(source))
            self.path = Path(source).absolute()
            self._identity = _file_identity(self.path)
            return
        if hasattr(source, "SerializeToString"):
            source = source.SerializeToString()
        if not isinstance(source, bytes | bytearray | memoryview):
            raise TypeError(
                f"a model is a path, bytes or a ModelProto, not {type(source).__name__}"
            )
        self._bytes = bytes(source)
        self._folder = None if folder is None else Path(folder).absolute()
        where = self._folder and encode_path(self._folder)
        super().__init__(_open_memory, _free, self._bytes, len(self._bytes), where)

    def __reduce__(self) -> tuple[type["Model"], tuple[bytes, Path | None]]:
        """A pickle holds the model's file, so it opens on a machine that lacks that file."""
        return Model, self._file()

    def _file(self) -> tuple[bytes, Path | None]:
        """The file that was opened, and the folder of its external data."""
        if self.path is None:
            return self._bytes, self._folder
        if self._identity is None or _file_identity(self.path) != self._identity:
            raise FileError(f"{self.path} has changed or gone since the model was opened")
        return self.path.read_bytes(), self.path.parent

    def _list(self, getter: Callable[..., Any]) -> list[Any]:
        items: list[Any] = []
        while item := getter(self, len(items)):
            items.append(item)
        return items

    @cached_property
    def inputs(self) -> tuple[NodeArg, ...]:
        """The inputs that must be fed: those without an initializer."""
        return tuple(_node_arg(info.contents) for info in self._list(_input))

    @cached_property
    def default_inputs(self) -> tuple[NodeArg, ...]:
        """The inputs that have an initializer, and so need not be fed."""
        return tuple(_node_arg(info.contents) for info in self._list(_default_input))

    @cached_property
    def outputs(self) -> tuple[NodeArg, ...]:
        return tuple(_node_arg(info.contents) for info in self._list(_output))

    def _inferred_outputs(self, sizes: Mapping[str, int]) -> list[NodeArg]:
        """`outputs`, with the open sizes filled in that follow from the inputs and `sizes`."""
        names = (c_char_p * len(sizes))(*map(encode, sizes))
        found = (ArrayRecord * len(self.outputs))()
        _infer_outputs(self, names, (c_int64 * len(sizes))(*sizes.values()), len(sizes), found)
        outputs = []
        for declared, layout in zip(self.outputs, found, strict=True):
            axes = zip_longest(layout.dims[: max(layout.rank, 0)], declared.shape)
            outputs.append(replace(declared, shape=[n if n >= 0 else name for n, name in axes]))
        return outputs

    @cached_property
    def nodes(self) -> tuple[Node, ...]:
        """The nodes of the main graph, each after its producers."""
        return tuple(_node_of(info.contents) for info in self._list(_node))

    @property
    def metadata(self) -> ModelMetadata:
        info = _describe(self).contents
        keys = [_metadata_key(self, index) for index in range(_metadata_count(self))]
        return ModelMetadata(
            producer_name=decode(info.producer),
            graph_name=decode(info.graph_name),
            domain=decode(info.domain),
            description=decode(info.description),
            version=info.model_version,
            custom_metadata_map={decode(key): decode(_metadata(self, key)) for key in keys},
        )

    @property
    def ir_version(self) -> int:
        return int(_describe(self).contents.ir_version)

    @property
    def unsupported(self) -> str | None:
        """Names all that Karat cannot run in this model."""
        return decode(_describe(self).contents.unsupported) or None

    def initializer(self, name: str) -> _tensor.Array | None:
        """A copy of the initializer with this name, if there is one and its file is unchanged."""
        tensor = _initializer(self, encode(name))
        return _tensor.to_python(tensor) if tensor else None


ModelSource: TypeAlias = Model | str | os.PathLike[str] | bytes | Any
"""Wherever a model is asked for: a Model, a path, bytes, or (the Any) an onnx.ModelProto."""


def as_model(source: ModelSource) -> Model:
    return source if isinstance(source, Model) else Model(source)
