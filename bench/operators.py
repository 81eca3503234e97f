"""Times each operator alone beside ONNX Runtime, on one thread: python -m bench.operators [NAME...]

A ratio is ONNX Runtime's time over Karat's, each the least of alternating runs from Python.
"""

import sys
import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper

import karat
from bench import report
from bench.testdata import Array

RNG = np.random.default_rng(0)
IMAGE, TOKENS = (1, 64, 56, 56), (4, 128, 384)
OPSET, TURNS = 21, 7


class Fixed:
    """An input that is a constant of the model."""

    def __init__(self, values: Any, dtype: Any = np.int64) -> None:
        self.array = np.asarray(values, dtype)


Inputs = Sequence[Array | Fixed | None]
Case = tuple[str, Inputs, dict[str, Any]]


def reals(shape: tuple[int, ...] = IMAGE, low: float = -3, high: float = 3) -> Array:
    return RNG.uniform(low, high, shape).astype(np.float32)


def whole(shape: tuple[int, ...] = IMAGE, high: int = 50, dtype: Any = np.int64) -> Array:
    return RNG.integers(1, high, shape).astype(dtype)


def truths(shape: tuple[int, ...] = IMAGE) -> Array:
    return np.asarray(RNG.random(shape) < 0.5)


def weights(*shape: int) -> Fixed:
    return Fixed(reals(shape, 0.01, 0.1), np.float32)


def elementwise() -> Iterator[Case]:
    anywhere = """Abs Neg Ceil Floor Round Sign Exp Erf Sin Cos Tan Atan Sinh Cosh Tanh Asinh Relu
        LeakyRelu ThresholdedRelu Elu Selu Celu Gelu Mish Sigmoid HardSigmoid HardSwish Softplus
        Softsign Shrink IsNaN IsInf"""
    yield from ((name, [reals()], {}) for name in anywhere.split())
    for name in ("Log", "Sqrt", "Reciprocal", "Asin", "Acos", "Atanh"):
        yield name, [reals(low=0.01, high=0.99)], {}
    yield "Acosh", [reals(low=1, high=9)], {}
    for name in ("Add", "Sub", "Mul", "Div", "Max", "Min", "Equal", "Less", "GreaterOrEqual"):
        yield name, [reals(), reals()], {}
        yield f"{name} int64", [whole(), whole()], {}
    yield from ((name, [reals(), reals(), reals()], {}) for name in ("Sum", "Mean"))
    yield from ((name, [truths(), truths()], {}) for name in ("And", "Or", "Xor"))
    yield "Not", [truths()], {}
    yield "Pow", [reals(low=0.1), reals()], {}
    yield "Pow of a constant", [Fixed(10000, np.float32), reals()], {}
    yield "Mod", [reals(), reals(low=1)], {"fmod": 1}
    yield "Mod int64", [whole(), whole()], {}
    yield "BitwiseAnd", [whole(dtype=np.int32), whole(dtype=np.int32)], {}
    yield "PRelu", [reals(), weights(64, 1, 1)], {}
    yield "Clip", [reals(), Fixed(0, np.float32), Fixed(1, np.float32)], {}
    yield "Where", [truths(), reals(), reals()], {}
    yield "Where int64", [truths(), whole(), whole()], {}
    sources = {"float": reals(), "int64": whole(), "bool": truths(), "uint8": whole(dtype=np.uint8)}
    for name, x in sources.items():
        for to in ("float16", "int32", "int64", "bool") if name == "float" else ("float32",):
            yield f"Cast {name} to {to}", [x], {"to": helper.np_dtype_to_tensor_dtype(np.dtype(to))}
    grid = [Fixed(0.03, np.float32), Fixed(128, np.uint8)]
    yield "QuantizeLinear", [reals(), *grid], {}
    yield "DequantizeLinear", [whole(dtype=np.uint8), *grid], {}
    yield "RandomNormalLike", [reals()], {}
    yield "RandomUniformLike", [reals()], {}


def rows() -> Iterator[Case]:
    for kind in ("Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSumExp"):
        yield f"Reduce{kind}", [reals(TOKENS, 0.9, 1.1), Fixed([2])], {}
    yield "ReduceSum over channels", [reals(), Fixed([1])], {}
    yield "ReduceSum int64", [whole(TOKENS), Fixed([2])], {}
    for name in ("Softmax", "LogSoftmax", "Hardmax", "ArgMax", "LpNormalization"):
        yield name, [reals(TOKENS)], {"axis": -1}
    yield "ArgMax over channels", [reals()], {"axis": 1}
    yield "CumSum", [reals(TOKENS), Fixed(1)], {}
    yield "TopK", [reals((1, 200_000)), Fixed([300])], {}
    yield "TopK of rows", [reals(TOKENS), Fixed([5])], {}
    yield "LayerNormalization", [reals(TOKENS), weights(384), weights(384)], {}
    yield "BatchNormalization", [reals(), *(weights(64) for _ in range(4))], {}
    yield "InstanceNormalization", [reals(), weights(64), weights(64)], {}
    yield "GroupNormalization", [reals(), weights(64), weights(64)], {"num_groups": 8}
    yield "MeanVarianceNormalization", [reals()], {}
    yield "LRN", [reals()], {"size": 5}


def windows() -> Iterator[Case]:
    window = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4}
    yield from ((name, [reals()], window) for name in ("MaxPool", "AveragePool", "LpPool"))
    yield from ((f"Global{kind}Pool", [reals()], {}) for kind in ("Max", "Average"))
    yield "Conv", [reals(), weights(64, 64, 3, 3)], window
    yield "ConvTranspose", [reals(), weights(64, 32, 3, 3)], window
    yield "MatMul", [reals(TOKENS), weights(384, 384)], {}
    yield "Einsum", [reals(TOKENS), reals(TOKENS)], {"equation": "bik,bjk->bij"}
    for name, gates in (("LSTM", 4), ("GRU", 3)):
        matrices = [weights(1, gates * 128, 384), weights(1, gates * 128, 128)]
        yield name, [reals((128, 1, 384)), *matrices], {"hidden_size": 128}
    for mode in ("nearest", "linear", "cubic"):
        yield f"Resize {mode}", [reals(), None, Fixed([1, 1, 2, 2], np.float32)], {"mode": mode}
    yield "GridSample", [reals(), reals((1, 56, 56, 2), -1, 1)], {}
    yield "GridSample of a photo", [reals((1, 3, 256, 256)), reals((1, 256, 256, 2), -1, 1)], {}
    corners = reals((2000, 2), 0, 40)
    boxes = np.hstack([corners, corners + reals((2000, 2), 2, 15)])
    bins = {"output_height": 7, "output_width": 7, "sampling_ratio": 2}
    yield "RoiAlign", [reals(), boxes[:100], Fixed([0] * 100)], bins
    limits = [Fixed([300]), Fixed([0.5], np.float32)]
    yield "NonMaxSuppression", [boxes[None], reals((1, 1, 2000)), *limits], {}


def moves() -> Iterator[Case]:
    yield "Transpose", [reals()], {"perm": [0, 2, 3, 1]}
    yield "Concat", [reals(), reals()], {"axis": 1}
    yield "Slice", [reals(), Fixed([1, 0]), Fixed([56, 56]), Fixed([2, 3]), Fixed([2, 2])], {}
    yield "Expand", [reals((1, 64, 1, 1)), Fixed(IMAGE)], {}
    yield "Tile", [reals((1, 64, 28, 28)), Fixed([1, 1, 2, 2])], {}
    for mode in ("constant", "reflect"):
        yield f"Pad {mode}", [reals(), Fixed([0, 0, 1, 1] * 2)], {"mode": mode}
    yield from ((name, [reals()], {"blocksize": 2}) for name in ("DepthToSpace", "SpaceToDepth"))
    yield "Trilu", [reals(TOKENS)], {}
    yield "OneHot", [whole((2000,)), Fixed(100), Fixed([0, 1], np.float32)], {}
    yield "Gather of rows", [weights(5000, 384), whole((4, 128), 5000)], {}
    yield "Gather of elements", [reals(TOKENS), whole((300,), 384)], {"axis": 2}
    yield "GatherElements", [reals(TOKENS), whole(TOKENS, 128)], {"axis": 1}
    yield "GatherND", [reals((5000, 4)), whole((20_000, 1), 5000)], {}
    yield "ScatterElements", [reals(TOKENS), whole(TOKENS, 128), reals(TOKENS)], {"axis": 1}
    yield "ScatterND", [reals((5000, 64)), whole((2000, 1), 5000), reals((2000, 64))], {}
    yield "NonZero", [np.asarray(RNG.random((400, 500)) < 0.1)], {}
    yield "Compress", [reals((20_000, 4)), truths((20_000,))], {"axis": 0}


def best_times(title: str, inputs: Inputs, attributes: Any) -> list[float]:
    op_type = title.split()[0]
    names = ["" if x is None else f"x{i}" for i, x in enumerate(inputs)]
    named = list(zip(names, inputs, strict=True))
    feeds = {name: x for name, x in named if isinstance(x, np.ndarray)}
    outputs = ["y", "indices"] if op_type == "TopK" else ["y"]
    graph = helper.make_graph(
        [helper.make_node(op_type, names, outputs, **attributes)],
        title,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in feeds.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(x.array, name) for name, x in named if isinstance(x, Fixed)],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=10)
    sessions = []
    for engine in (karat, onnxruntime):
        options = engine.SessionOptions()
        options.intra_op_num_threads = 1
        sessions.append(engine.InferenceSession(model.SerializeToString(), options))
    times = np.zeros((TURNS, len(sessions), 3))
    for turn, index, repeat in np.ndindex(times.shape):
        begun = time.perf_counter()
        sessions[index].run(None, feeds)
        times[turn, index, repeat] = time.perf_counter() - begun
    return list(1e3 * times.min(axis=(0, 2)))


def main() -> None:
    cases = [case for family in (elementwise, rows, windows, moves) for case in family()]
    chosen = [case for case in cases if case[0].split()[0] in sys.argv[1:] or not sys.argv[1:]]
    timed = sorted(
        ((best_times(*case), case[0]) for case in chosen), key=lambda t: t[0][1] / t[0][0]
    )
    cells = ([title, f"{a:.3f}", f"{b:.3f}", f"{b / a:.2f}"] for (a, b), title in timed)
    print(report.table(["Operator", "Karat, ms", "ONNX Runtime, ms", "Ratio"], cells))


if __name__ == "__main__":
    main()
