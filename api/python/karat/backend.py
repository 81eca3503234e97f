"""Karat as an `onnx.backend`: this module has prepare, run_model, run_node and supports_device.

It needs the onnx package. Keyword arguments are InferenceSession's, such as mode="exact".
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend.base import Backend, BackendRep, namedtupledict

from karat._runner import by_name
from karat.errors import UnsupportedError
from karat.session import InferenceSession

# onnx's test runner passes settings of its own along with the caller's.
_SETTINGS = ("mode", "precision", "isa", "threads", "seed", "time_limit", "winograd")


class KaratRep(BackendRep):
    def __init__(self, session: InferenceSession) -> None:
        self.session = session

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """`inputs` are by name or in order. The result can be indexed both ways."""
        feeds = by_name(inputs, self.session.get_inputs(), "input")
        outputs = namedtupledict("Outputs", [value.name for value in self.session.get_outputs()])
        return outputs(*self.session.run(None, feeds))


class KaratBackend(Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def prepare(cls, model: Any, device: str = "CPU", **kwargs: Any) -> KaratRep:
        if not cls.supports_device(device):
            raise UnsupportedError(f"Karat runs on the CPU, not on {device}")
        if isinstance(model, InferenceSession):  # as ONNX Runtime's backend allows
            return KaratRep(model)
        settings = {name: kwargs[name] for name in _SETTINGS if name in kwargs}
        return KaratRep(InferenceSession(model, **settings))

    @classmethod
    def run_model(
        cls, model: onnx.ModelProto, inputs: Any, device: str = "CPU", **kwargs: Any
    ) -> tuple[Any, ...]:
        return cls.prepare(model, device, **kwargs).run(inputs)

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Any = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Runs one node at `opset_version`, by default the operator's newest."""
        feeds = inputs
        if not isinstance(inputs, Mapping):
            feeds = dict(zip(filter(None, node.input), inputs, strict=True))
        arrays = {name: np.asarray(value) for name, value in feeds.items()}
        declared = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in arrays.items()
        ]
        outputs = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        known = onnx.defs.has(node.op_type, node.domain)
        newest = onnx.defs.get_schema(node.op_type, node.domain).since_version if known else 1
        opset = helper.make_opsetid(node.domain, kwargs.get("opset_version", newest))
        graph = helper.make_graph([node], node.op_type, declared, outputs)
        model = helper.make_model(graph, opset_imports=[opset])
        return cls.run_model(model, arrays, device, **kwargs)


is_compatible = KaratBackend.is_compatible
prepare = KaratBackend.prepare
run_model = run = KaratBackend.run_model
run_node = KaratBackend.run_node
supports_device = KaratBackend.supports_device
