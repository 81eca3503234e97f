"""Faults that runtimes are known to have, planted in a copy of a model.

A fault is a function of a Site. It changes the node or surrounds it with others, and returns False
where it does not apply. All tensors keep their names."""

import numpy as np
from dumping import copy_of, varying_nodes
from onnx import helper, numpy_helper

FAULTS = {}


class Site:
    def __init__(self, model, output, values):
        self.model = copy_of(model)
        self.index = [node.output[0] for node in self.model.graph.node].index(output)
        self.node = self.model.graph.node[self.index]
        self.values = values  # of the healthy model: inputs and varying tensors
        self.output = values[output]
        self.serial = 0

    def get(self, name, default=None):
        found = [a for a in self.node.attribute if a.name == name]
        return helper.get_attribute_value(found[0]) if found else default

    def set(self, name, value):
        kept = [a for a in self.node.attribute if a.name != name]
        del self.node.attribute[:]
        self.node.attribute.extend([*kept, helper.make_attribute(name, value)])

    def _name(self):
        self.serial += 1
        return f"planted{self.serial}"

    def _node(self, op_type, first, operands, output, attributes):
        names = [self._name() for _ in operands]
        tensors = map(numpy_helper.from_array, map(np.asarray, operands), names)
        self.model.graph.initializer.extend(tensors)
        return helper.make_node(op_type, [first, *names], [output], **attributes)

    def before(self, op_type, *operands, slot=0, **attributes):
        """Passes an input through another node, with constant operands."""
        extra = self._node(op_type, self.node.input[slot], operands, self._name(), attributes)
        self.node.input[slot] = extra.output[0]
        self.model.graph.node.insert(self.index, extra)
        self.index += 1
        self.node = self.model.graph.node[self.index]

    def after(self, op_type, *operands):
        extra = self._node(op_type, self._name(), operands, self.node.output[0], {})
        self.node.output[0] = extra.input[0]
        self.model.graph.node.insert(self.index + 1, extra)

    def reads_image(self):
        inputs = {value.name for value in self.model.graph.input}
        return self.node.input[0] in inputs and 3 in self.values[self.node.input[0]].shape


def fault(*op_types):
    def register(function):
        FAULTS[function.__name__] = (op_types, function)
        return function

    return register


@fault("Conv")
def pad_side(site):
    top, left, bottom, right = site.get("pads", [0] * 4)
    site.set("pads", [0, 0, top + bottom, left + right])
    return top > 0


@fault("Resize")
def resize_mode(site):
    site.set("mode", "linear" if site.get("mode", b"nearest") == b"nearest" else "nearest")


@fault("Concat")
def concat_order(site):
    site.node.input.reverse()


@fault("Conv", "Slice", "Transpose")
def bgr(site):
    if not site.reads_image():
        return False
    axis = site.values[site.node.input[0]].shape.index(3)
    site.before("Gather", [2, 1, 0], axis=axis)


@fault("Conv", "Slice")
def channels_last(site):
    if not site.reads_image():
        return False
    shape = site.values[site.node.input[0]].shape
    site.before("Transpose", perm=[0, 2, 3, 1])
    site.before("Reshape", shape)


@fault("Conv", "ConvTranspose")
def last_column(site):
    mask = np.ones(site.output.shape[-1], np.float32)
    mask[-1] = 0.5
    site.after("Mul", mask)


@fault("Conv", "ConvTranspose")
def one_channel(site):
    gains = np.ones((site.output.shape[1], 1, 1), np.float32)
    gains[np.abs(site.output).mean((0, 2, 3)).argmax()] = 1.05
    site.after("Mul", gains)


@fault("Conv")
def dropped_bias(site):
    applies = len(site.node.input) == 3
    del site.node.input[2:]
    return applies


@fault("Conv")
def transposed_kernel(site):
    site.before("Transpose", slot=1, perm=[0, 1, 3, 2])
    return site.get("kernel_shape")[0] == site.get("kernel_shape")[1] > 1


@fault("DeformConv")
def swapped_offsets(site):
    channels = site.values[site.node.input[2]].shape[1]
    site.before("Gather", np.arange(channels) ^ 1, slot=2, axis=1)


@fault("Gelu")
def tanh_gelu(site):
    site.set("approximate", "tanh")


@fault("Sigmoid")
def hard_sigmoid(site):
    site.node.op_type = "HardSigmoid"


@fault("LayerNormalization", "BatchNormalization")
def large_epsilon(site):
    site.set("epsilon", 1e-3)


@fault("LayerNormalization", "BatchNormalization")
def epsilon_times_ten(site):
    site.set("epsilon", 10 * site.get("epsilon", 1e-5))


@fault("Softmax")
def softmax_axis(site):
    site.set("axis", -2)


@fault("Conv", "MatMul")
def overflow(site):
    gains = np.ones(site.output.shape, np.float32)
    gains.flat[site.output.argmax()] = np.inf
    site.after("Mul", gains)


@fault("DequantizeLinear")
def zero_point(site):
    quantized = site.values[site.node.input[0]]
    site.after("Add", np.abs(site.output).max() / np.abs(quantized.astype(np.float32)).max())


@fault("QuantizeLinear")
def truncation(site):
    scale = site.node.input[1]
    for op_type, inputs in (("Div", [scale]), ("Floor", []), ("Mul", [scale])):
        site.before(op_type)
        site.model.graph.node[site.index - 1].input.extend(inputs)


def plant(kind, model, values, seed=0):
    """The faulty model and the healthy one's node, chosen by `seed`; None if there is no place."""
    op_types, function = FAULTS[kind]
    nodes = [node for node in varying_nodes(model) if node.op_type in op_types]
    for index in np.random.default_rng(seed).permutation(len(nodes)):
        site = Site(model, nodes[index].output[0], values)
        if function(site) is not False:
            return site.model, nodes[index]
    return None
