"""The domain com.microsoft has no specification but what ONNX Runtime does on a CPU."""

import numpy as np
import onnxruntime
from onnx import helper

from support.compare import assert_near_peak
from support.graphs import node_model
from support.running import MODES, run


def run_peer(model, feeds):
    """ONNX Runtime's outputs, on one thread and with the nodes as they stand."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)


def microsoft_model(op_type, inputs, **arguments):
    """As node_model. An output whose position is in `unwanted` is left out, and the attribute
    "opset" is spelled `opset_`."""
    unwanted = arguments.pop("unwanted", ())
    opset = arguments.pop("opset_", None)
    model, feeds = node_model(op_type, inputs, **{"domain": "com.microsoft"} | arguments)
    if opset:
        model.graph.node[0].attribute.append(helper.make_attribute("opset", opset))
    for index in sorted(unwanted, reverse=True):
        model.graph.node[0].output[index] = ""
        del model.graph.output[index]
    return model, feeds


def _run_all(op_type, inputs, arguments):
    model, feeds = microsoft_model(op_type, inputs, **arguments)
    ours = {mode: run(model, feeds, mode=mode) for mode in MODES}
    for output, value in zip(model.graph.output, ours["exact"], strict=True):
        output.type.tensor_type.elem_type = helper.np_dtype_to_tensor_dtype(value.dtype)
    return ours, run_peer(model, feeds)


def check_against_peer(op_type, inputs, share=1e-5, specified=None, **arguments):
    """Both modes give ONNX Runtime's outputs, within `share` of each one's peak. `specified` picks
    the parts of a list of outputs that are to be compared. Returns those of `exact`."""
    ours, theirs = _run_all(op_type, inputs, arguments)
    pick = specified or list
    for mode in MODES:
        assert_near_peak(pick(ours[mode]), pick(theirs), share, name=mode)
    return ours["exact"]


def check_steps_against_peer(op_type, inputs, **arguments):
    """The same for one quantised output, where a value near a tie may be rounded either way."""
    ours, (theirs,) = _run_all(op_type, inputs, arguments)
    for mode, (y,) in ours.items():
        assert (y.dtype, y.shape) == (theirs.dtype, theirs.shape), mode
        steps = np.abs(np.int32(y) - theirs)
        assert steps.max() <= 1, mode
        assert steps.sum() <= 1 + steps.size / 100, mode
    return ours["exact"]


class Draws:
    """The seeded choices of one case of a sweep."""

    def __init__(self, seed):
        self.generator = np.random.default_rng(seed)

    def integer(self, least, most):
        return int(self.generator.integers(least, most, endpoint=True))

    def integers(self, least, most, *shape, dtype=np.int32):
        return self.generator.integers(least, most, shape, endpoint=True).astype(dtype)

    def floats(self, *shape, dtype=np.float32):
        return np.asarray(self.generator.standard_normal(shape)).astype(dtype)

    def scales(self, *shape, typical=0.02):
        return np.asarray(self.generator.uniform(0.5, 1.5, shape) * typical, np.float32)

    def choice(self, *options):
        return options[self.integer(0, len(options) - 1)]

    def maybe(self, value, chance=0.5):
        return value if self.generator.random() < chance else None
