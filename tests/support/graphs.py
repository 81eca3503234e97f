"""Small ONNX models, built from arrays."""

import numpy as np
from onnx import helper, numpy_helper

DEFAULT_OPSET = 23


def random(*shape, dtype=np.float32, seed=0):
    """Standard normal floats, or integers over the whole range of their type. The values are
    decided by the shape and the seed."""
    generator = np.random.default_rng([seed, *shape])
    if np.issubdtype(dtype, np.integer):
        limits = np.iinfo(dtype)
        return generator.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    return np.asarray(generator.standard_normal(shape)).astype(dtype)


def node(op_type, inputs, outputs, **attributes):
    """node("Add", "a b", "sum"). Names come in a list or a string; `domain` and `name` are as in
    onnx.helper.make_node; an array becomes a tensor attribute, and None no attribute."""
    inputs, outputs = (n.split() if isinstance(n, str) else n for n in (inputs, outputs))
    attributes = {
        key: numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
        for key, value in attributes.items()
    }
    return helper.make_node(op_type, inputs, outputs, **attributes)


def _declare(name, value):
    """A list of arrays is a sequence; a (dtype, shape) pair may have open sizes."""
    if isinstance(value, list):
        dtype = value[0].dtype if value else np.dtype(np.float32)
        element_type = helper.np_dtype_to_tensor_dtype(dtype)
        return helper.make_tensor_sequence_value_info(name, element_type, None)
    dtype, shape = value if isinstance(value, tuple) else (value.dtype, value.shape)
    element_type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, element_type, shape)


def make_model(nodes, inputs, outputs=None, constants=None, opset=DEFAULT_OPSET):
    """A ModelProto. `inputs` and `constants` map names to arrays (an input may instead be a
    (dtype, shape) pair). `outputs` are names, by default those of the last node."""
    outputs = outputs.split() if isinstance(outputs, str) else outputs or nodes[-1].output
    graph = helper.make_graph(
        nodes,
        "test",
        [_declare(name, value) for name, value in inputs.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs if name],
        [numpy_helper.from_array(np.asarray(v), name) for name, v in (constants or {}).items()],
    )
    opsets = dict.fromkeys((each.domain for each in nodes), 1) | {"": opset}
    imports = [helper.make_opsetid(*entry) for entry in opsets.items()]
    return helper.make_model(graph, opset_imports=imports, ir_version=10)


def node_model(op_type, inputs, outputs=1, constants=(), opset=DEFAULT_OPSET, **attributes):
    """A model of one node, and its feeds. `inputs` are arrays, with None for one that is left out;
    those whose positions are in `constants` become initializers. `outputs` is a count."""
    names = ["" if value is None else f"x{index}" for index, value in enumerate(inputs)]
    feeds = {name: value for name, value in zip(names, inputs, strict=True) if name}
    weights = {names[index]: feeds.pop(names[index]) for index in constants if names[index]}
    only = node(op_type, names, [f"y{index}" for index in range(outputs)], **attributes)
    return make_model([only], feeds, constants=weights, opset=opset), feeds
