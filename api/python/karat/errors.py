"""The exceptions: one for each status of the library, carrying its message."""


class KaratError(RuntimeError):
    """The base of everything that the library refuses."""


class InvalidModelError(KaratError):
    """The file is no model, or breaks a rule of ONNX."""


class UnsupportedError(KaratError):
    """The model is valid, but needs an operator or a type that Karat lacks."""


class BadInputError(KaratError, ValueError):
    """An input or a setting does not fit the model."""


class LimitError(KaratError):
    """A limit on size, nesting, memory or time was passed."""


class OutOfMemoryError(KaratError, MemoryError):
    """An allocation failed."""


class FileError(KaratError, OSError):
    """A file could not be read or written."""


class CancelledError(KaratError):
    """The run was stopped by its caller."""
