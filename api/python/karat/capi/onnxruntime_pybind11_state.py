"""ONNX Runtime's classes, and its names for the exceptions that Karat raises."""

from karat import *
from karat import errors
from karat.absent import *
from karat.binding import OrtValueVector as OrtValueVector

Fail = RuntimeException = errors.KaratError
InvalidArgument = errors.BadInputError
InvalidGraph = InvalidProtobuf = errors.InvalidModelError
NoSuchFile = errors.FileError
NotImplemented = errors.UnsupportedError
