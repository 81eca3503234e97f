"""A graph under construction, and the table of the layers that can be added to one."""

import math
import random
from typing import NamedTuple

import numpy as np
from onnx import helper, numpy_helper

MICROSOFT = "com.microsoft"

# Around the widths of the vectors (4, 8, 16) and of the panels (16, 64).
CHANNELS = (1, 2, 3, 3, 4, 5, 7, 8, 9, 12, 15, 16, 16, 17, 23, 24, 31, 32, 32, 33, 48, 63, 64, 65)
MANY_CHANNELS = (64, 80, 96, 127, 128, 130, 200, 257, 520)

LAYERS = {}


def layer(weight):
    """Enters a function (graph, x) -> the result, or None if it does not suit `x`."""

    def enter(function):
        LAYERS[function] = weight
        return function

    return enter


class Value(NamedTuple):
    name: str
    shape: tuple
    dtype: np.dtype

    @property
    def rank(self):
        return len(self.shape)

    @property
    def size(self):
        return math.prod(self.shape)


class Graph:
    def __init__(self, seed):
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.opset = self.choice(13, 17, 21, 24, 24)
        self.dtype = np.dtype(self.choice(*["float32"] * 17, "float16", "float16", "float64"))
        self.large = self.chance(0.08)
        self.most_elements = 200_000 if self.large else 30_000
        self.most_macs = 30_000_000 if self.large else 2_000_000
        self.style = None  # of quantisation: "tensorrt" or "onnxruntime"
        self.nodes, self.inputs, self.constants = [], [], []
        self.floats = []  # all that a later layer may read, the insides of patterns too
        self.integers = {}  # what each DequantizeLinear read, by the name of its output
        self.shared = {}  # weights by shape
        self.rounded, self.outputs = [], []

    def choice(self, *options):
        return self.random.choice(options)

    def chance(self, probability):
        return self.random.random() < probability

    def between(self, lowest, highest):
        return self.random.randint(lowest, highest)

    def channels(self):
        return self.choice(*(MANY_CHANNELS if self.large and self.chance(0.6) else CHANNELS))

    def divisor(self, number):
        return self.choice(*(d for d in range(1, number + 1) if number % d == 0))

    def fits(self, shape, macs_each=1):
        size = math.prod(shape)
        return (
            min(shape, default=1) > 0
            and size <= self.most_elements
            and size * macs_each <= self.most_macs
        )

    def input(self, shape, dtype=None):
        """The checker feeds floats between -2 and 2, any bytes, and other integers of 0 or 1."""
        self.inputs.append(
            Value(f"x{len(self.inputs)}", tuple(shape), np.dtype(dtype or self.dtype))
        )
        return self.inputs[-1]

    def constant(self, values, dtype=None):
        array = np.asarray(values, dtype or self.dtype)
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(array, name))
        return Value(name, array.shape, array.dtype)

    def ints(self, *values):
        return self.constant(values, np.int64)

    def uniform(self, shape, lowest=-1.0, highest=1.0):
        return self.numbers.uniform(lowest, highest, shape)

    def parameter(self, shape, lowest=-1.0, highest=1.0):
        return self.constant(self.uniform(shape, lowest, highest))

    def operand(self, shape):
        """A constant or, less often, an input."""
        return self.input(shape) if self.chance(0.15) else self.parameter(shape)

    def weights(self, shape, depth):
        """Such that a sum of `depth` products is as large as its inputs. Some are shared."""
        if self.chance(0.06):
            return self.op("Mul", self.input(shape), depth**-0.5, hidden=True)
        if shape not in self.shared or self.chance(0.3):
            self.shared[shape] = self.constant(self.uniform(shape) * math.sqrt(3 / depth))
        return self.shared[shape]

    def like(self, x):
        """An earlier value of the same shape, if there is one."""
        earlier = [v for v in self.floats if v.shape == x.shape and v != x]
        return self.choice(*earlier) if earlier and self.chance(0.85) else self.input(x.shape)

    def node(self, op_type, inputs, results, hidden=False, **attributes):
        """`results` has a (shape, dtype) for each output. No other layer reads a `hidden` one."""
        number = len(self.nodes)
        outputs = [
            Value(f"{op_type}{number}" + "'" * index, tuple(map(int, shape)), np.dtype(dtype))
            for index, (shape, dtype) in enumerate(results)
        ]
        names = [value.name if value else "" for value in inputs]
        self.nodes.append(
            helper.make_node(
                op_type, names, [v.name for v in outputs], outputs[0].name, **attributes
            )
        )
        if not hidden:
            self.floats += [v for v in outputs if v.dtype == self.dtype and v.shape]
        return outputs

    def op(self, op_type, *inputs, shape=None, dtype=None, **attributes):
        """A node with one output, by default of the first input's shape and the graph's type.
        A number among the inputs becomes a constant."""
        inputs = [self.constant(v) if isinstance(v, int | float) else v for v in inputs]
        result = (inputs[0].shape if shape is None else shape, dtype or self.dtype)
        return self.node(op_type, inputs, [result], **attributes)[0]

    def either_way(self, op_type, x, other):
        return self.op(op_type, *self.choice((x, other), (other, x)), shape=x.shape)

    def reshape(self, x, shape):
        """Written, where it can be, so that it holds at another batch size too."""
        target = list(shape)
        if shape[:1] == x.shape[:1] and len(shape) > 1:
            target[0] = 0
        if self.chance(0.5):
            target[self.between(0, len(shape) - 1)] = -1
        return self.op("Reshape", x, self.ints(*target), shape=shape, dtype=x.dtype)

    def transpose(self, x, *order):
        shape = [x.shape[axis] for axis in order]
        return self.op("Transpose", x, perm=order, shape=shape, dtype=x.dtype)

    def pin(self, x):
        """For the input of a hidden rounding: both modes are to go on from the same bits."""
        if x not in self.inputs and x not in self.rounded:
            self.rounded.append(x)
            self.outputs.append(x)
        return x

    def _declare(self, x, other_sizes):
        """An open size is named for the two that the checker is to try: "1|3"."""
        dims = list(x.shape)
        for axis, size in enumerate(dims):
            if other := other_sizes.get((axis, size)):
                dims[axis] = f"{size}|{other}"
        return helper.make_tensor_value_info(x.name, helper.np_dtype_to_tensor_dtype(x.dtype), dims)

    def model(self, other_sizes):
        read = {name for node in self.nodes for name in node.input}
        names = [x.name for x in self.outputs] + [
            node.output[0] for node in self.nodes if read.isdisjoint(node.output)
        ]
        graph = helper.make_graph(
            self.nodes,
            "random",
            [self._declare(x, other_sizes) for x in self.inputs],
            [helper.make_empty_tensor_value_info(name) for name in dict.fromkeys(names)],
            self.constants,
        )
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid(MICROSOFT, 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
        helper.set_model_props(model, {f"rounded {x.name}": x.name for x in self.rounded})
        return model
