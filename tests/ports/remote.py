"""A pytest plugin that has the tests' sessions run in another platform's build.

    KARAT_SERVER='wine serve.exe' pytest -p ports.remote tests/backend

It stands in for karat.InferenceSession, as far as running a model goes. serve.c has the protocol.
"""

import functools
import os
import shlex
import struct
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

import karat
from karat._library import _ERROR_OF_STATUS

NativeSession = karat.InferenceSession
SEQUENCE, NONE = 62, 63
PRECISIONS = [None, "f64", "f32", "tf32", "f16", "bf16"]


@functools.cache
def server():
    command = shlex.split(os.environ["KARAT_SERVER"])
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def send(fields):
    for field in fields:
        data = field if isinstance(field, bytes) else os.fsencode(str(field))
        server().stdin.write(struct.pack("<I", len(data)) + data)
    server().stdin.flush()


def receive():
    header = server().stdout.read(4)
    if len(header) < 4:
        status = server().wait()
        server.cache_clear()
        raise RuntimeError(f"the server ended with status {status}")
    return server().stdout.read(*struct.unpack("<I", header))


def encode(value):
    if value is None:
        return NONE, b""
    if isinstance(value, list):
        return SEQUENCE, numpy_helper.from_list(value).SerializeToString()
    return 0, numpy_helper.from_array(np.asarray(value)).SerializeToString()


def decode(kind, data):
    if kind == SEQUENCE:
        return numpy_helper.to_list(onnx.SequenceProto.FromString(data))
    return None if kind == NONE else numpy_helper.to_array(onnx.TensorProto.FromString(data))


class RemoteSession:
    def __init__(self, model, *, mode=None, precision=None, isa=None, threads=None):
        if isinstance(model, onnx.ModelProto):
            self._folder = tempfile.TemporaryDirectory()
            onnx.save(model, path := Path(self._folder.name, "model.onnx"))
            model = path
        self._path = model
        numbers = int(mode == "exact"), PRECISIONS.index(precision)
        self._settings = [model, *numbers, isa or "auto", threads or 0]

    def _ask(self, *fields):
        send([*self._settings, *fields])
        status, said = int(receive()), receive().decode(errors="backslashreplace")
        values = [decode(int(receive()), receive()) for _ in range(int(receive()))]
        if status:
            raise _ERROR_OF_STATUS[status](said)
        return said, values

    @property
    def isa(self):
        return self._ask(-1, 0)[0]

    def get_outputs(self):
        return onnx.load(self._path, load_external_data=False).graph.output

    def run(self, outputs, feeds):
        fields = [field for name, value in feeds.items() for field in (name, *encode(value))]
        return self._ask(len(feeds), *fields, len(outputs or ()), *(outputs or ()))[1]


def pytest_configure():
    karat.InferenceSession = RemoteSession


def pytest_unconfigure():
    if server.cache_info().currsize:
        server().communicate()
