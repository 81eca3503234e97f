"""Activations, broadcasting arithmetic, comparisons and casts, against NumPy and Python."""

import itertools
import math
import operator

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper

from karat import InvalidModelError, UnsupportedError
from support import assert_close, assert_same_bits, random, run_node

INTEGERS = [np.int8, np.int32, np.int64, np.uint8, np.uint32, np.uint64]
erfc = np.vectorize(math.erfc)


def sigmoid(x):
    return np.exp(-np.logaddexp(0, -x))


ACTIVATIONS = [
    ("Relu", {}, lambda x: np.maximum(x, 0)),
    ("LeakyRelu", {"alpha": 0.25}, lambda x: np.where(x < 0, x / 4, x)),
    ("ThresholdedRelu", {"alpha": 0.5}, lambda x: x * (x > 0.5)),
    ("Elu", {"alpha": 2.0}, lambda x: np.where(x < 0, 2 * np.expm1(x), x)),
    ("Selu", {"alpha": 2.0, "gamma": 3.0}, lambda x: 3 * np.where(x < 0, 2 * np.expm1(x), x)),
    ("Celu", {"alpha": 2.0}, lambda x: np.maximum(x, 0) + np.minimum(2 * np.expm1(x / 2), 0)),
    ("Sigmoid", {}, sigmoid),
    ("Tanh", {}, np.tanh),
    ("HardSigmoid", {"alpha": 0.5, "beta": 0.25}, lambda x: np.clip(x / 2 + 0.25, 0, 1)),
    ("HardSwish", {}, lambda x: x * np.clip(x + 3, 0, 6) / 6),
    ("Swish", {"alpha": 0.5}, lambda x: x * sigmoid(x / 2)),
    ("Softplus", {}, lambda x: np.logaddexp(0, x)),
    ("Softsign", {}, lambda x: x / (1 + abs(x))),
    ("Mish", {}, lambda x: x * np.tanh(np.logaddexp(0, x))),
    ("Shrink", {"bias": 0.25, "lambd": 1.5}, lambda x: (x - np.sign(x) / 4) * (abs(x) > 1.5)),
    ("Gelu", {}, lambda x: x * erfc(-x / math.sqrt(2)) / 2),
    (
        "Gelu",
        {"approximate": "tanh"},
        lambda x: x * sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3)),
    ),
]


@pytest.mark.parametrize(("op", "attributes", "formula"), ACTIVATIONS)
def test_activation_keeps_its_relative_accuracy_in_both_tails(op, attributes, formula):
    magnitudes = np.geomspace(1e-20, 700, 400)
    x = np.concatenate([-magnitudes, [0], magnitudes])
    assert_close(run_node(op, [x], opset=24, **attributes), formula(x), rtol=1e-12, atol=1e-300)


@pytest.mark.parametrize("op", sorted({a[0] for a in ACTIVATIONS} - {"ThresholdedRelu", "Shrink"}))
def test_activation_passes_nan_on(op):
    assert np.isnan(run_node(op, [np.float32([np.nan])], opset=24)).all()


@pytest.mark.parametrize("op", ["Max", "Min"])
def test_extreme_of_a_nan_is_nan_on_either_side(op):
    assert np.isnan(run_node(op, [np.float32([np.nan, 1]), np.float32([1, np.nan])])).all()


SHAPES = [(), (1,), (5,), (3, 1), (2, 1, 5), (2, 3, 5), (0, 1, 1, 1)]


@pytest.mark.parametrize(("left", "right"), list(itertools.product(SHAPES, SHAPES)))
def test_operands_broadcast_both_ways(left, right, mode):
    a, b = random(*left), random(*right, seed=1)
    assert_same_bits(run_node("Sub", [a, b], mode=mode), a - b)
    chosen = np.asarray(b > 0)
    assert_same_bits(run_node("Where", [chosen, a, b], mode=mode), np.where(chosen, a, b))


def test_threads_may_split_a_broadcast_inside_a_row():
    a, b, c = (random(*shape, dtype=np.float64) for shape in [(7, 1, 1013), (29, 1), (1013,)])
    assert_same_bits(run_node("Div", [a, b], threads=3), a / b)
    assert_same_bits(run_node("Mean", [c, a, b], threads=3), (c + a + b) / 3)


@pytest.mark.parametrize(
    ("shape", "axis", "aligned"),
    [((3, 4), 1, (3, 4, 1)), ((2,), 0, (2, 1, 1, 1)), ((4, 5), None, (4, 5)), ((1, 1), 3, ())],
)
def test_opset_6_places_the_second_operand_at_axis(shape, axis, aligned, mode):
    a, b = random(2, 3, 4, 5), random(*shape)
    y = run_node("Mul", [a, b], opset=6, broadcast=1, axis=axis, mode=mode)
    assert_same_bits(y, a * b.reshape(aligned))


@pytest.mark.parametrize(("opset", "aligned"), [(6, (3, 1, 1)), (7, (3,))])
def test_a_vector_of_prelu_slopes_follows_the_channels_until_opset_7(opset, aligned, mode):
    x, slope = random(2, 3, 3, 3), random(3)
    y = run_node("PRelu", [x, slope], opset=opset, mode=mode)
    assert_close(y, np.where(x < 0, x * slope.reshape(aligned), x))


def edge_values(dtype):
    limits = np.iinfo(dtype)
    values = {limits.min, limits.min + 1, -7, -1, 0, 1, 2, 7, 63, 64, limits.max - 1, limits.max}
    return sorted(value for value in values if value >= limits.min)


def wrapped(values, dtype):
    return (np.array(values, object) % 2**64).astype(np.uint64).astype(dtype)


def truncated(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1) if b else 0


def power(a, b):
    return pow(a, abs(b), 2**64) if b >= 0 or abs(a) == 1 else 0


INTEGER_RULES = [
    ("Add", {}, operator.add),
    ("Sub", {}, operator.sub),
    ("Mul", {}, operator.mul),
    ("Div", {}, truncated),
    ("Mod", {}, lambda a, b: a % b if b else 0),
    ("Mod", {"fmod": 1}, lambda a, b: a - b * truncated(a, b) if b else 0),
    ("Pow", {}, power),
    ("Max", {}, max),
    ("Min", {}, min),
    ("PRelu", {}, lambda a, b: a * b if a < 0 else a),
    ("Less", {}, operator.lt),
    ("GreaterOrEqual", {}, operator.ge),
    ("Equal", {}, operator.eq),
    ("BitwiseXor", {}, operator.xor),
    ("BitShift", {"direction": "LEFT"}, lambda a, b: a << min(b, 64)),
    ("BitShift", {"direction": "RIGHT"}, lambda a, b: a >> min(b, 64)),
]


@pytest.mark.parametrize(("op", "attributes", "rule"), INTEGER_RULES)
def test_integer_arithmetic_is_defined_at_every_edge(op, attributes, rule, mode):
    for dtype in {"Pow": INTEGERS[:3], "BitShift": INTEGERS[3:]}.get(op, INTEGERS):
        pairs = list(itertools.product(edge_values(dtype), repeat=2))
        results = [rule(*pair) for pair in pairs]
        expected = wrapped(results, bool if isinstance(results[0], bool) else dtype)
        y = run_node(op, list(np.array(pairs, dtype).T), mode=mode, **attributes)
        assert_close(y, expected, name=dtype.__name__)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_unary_operators_keep_every_bit_of_an_integer(dtype):
    x = np.array(edge_values(dtype), dtype)
    assert_close(run_node("Abs", [x]), abs(x))
    assert_close(run_node("Sign", [x]), np.sign(x))
    assert_close(run_node("BitwiseNot", [x]), ~x)
    assert_close(run_node("Clip", [x, x[1], x[-2]]), np.clip(x, x[1], x[-2]))
    if x[0] < 0:
        assert_close(run_node("Neg", [x]), -x)
        assert_close(run_node("Relu", [x]), np.maximum(x, 0))


def test_pow_takes_the_type_of_its_base():
    assert_close(
        run_node("Pow", [np.int32([5, 2, 9]), np.float32([3, -1, 0.5])]), np.int32([125, 0, 3])
    )
    assert_close(run_node("Pow", [np.float16([-2, 4]), np.int64([3, -1])]), np.float16([-8, 0.25]))


def test_clip_gives_the_upper_bound_where_the_bounds_cross(mode):
    y = run_node("Clip", [np.float32([-5, 0, 5]), np.float32(2), np.float32(1)], mode=mode)
    assert_close(y, np.float32([1, 1, 1]))


def cast(x, dtype, **attributes):
    to = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return run_node("Cast", [x], to=to, opset=25, **attributes)


def test_cast_rounds_once():
    """Through the next wider type, each of these would land on a tie and go down."""
    assert cast(np.float64([1 + 2**-11 + 2**-40]), np.float16) == np.float16(1 + 2**-10)
    assert cast(np.int64([2**60 + 2**36 + 1]), np.float32) == np.float32(2**60 + 2**37)


def test_cast_to_an_integer_truncates_and_saturates():
    y = cast(np.float32([-2.9, 2.9, 1e20, -np.inf, np.nan]), np.int32)
    assert_close(y, np.int32([-2, 2, 2**31 - 1, -(2**31), 0]))


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({"round_mode": "up"}, [2**-127, 1, 2, 2, 2**127]),
        ({"round_mode": "down"}, [2**-127, 1, 1, 1, 2**127]),
        ({"round_mode": "nearest", "saturate": 0}, [np.nan, 1, 1, 2, np.nan]),
    ],
)
def test_cast_to_a_power_of_two_follows_round_mode(attributes, expected):
    y = cast(np.float32([0, 1, 1.25, 1.5, np.inf]), ml_dtypes.float8_e8m0fnu, **attributes)
    assert_close(y, np.float64(expected), rtol=0, atol=0)


def test_bit_cast_keeps_the_bits_of_nans_and_of_narrow_types():
    bits = np.uint32([0x7F800001, 0xFFC12345])
    y = run_node("BitCast", [bits], to=TensorProto.FLOAT, opset=26)
    assert_same_bits(y, bits.view(np.float32))
    y = run_node("BitCast", [np.array([15, 7], ml_dtypes.uint4)], to=TensorProto.INT4, opset=26)
    assert y.astype(int).tolist() == [-1, 7]


X = random(2, 3)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("Add", [X, random(2)], {}, "2x3 and 2 do not broadcast"),
        ("Add", [X, X.astype(np.float64)], {}, "must have type float32"),
        ("Add", [X, X], {"opset": 6, "broadcast": 1, "axis": 1}, "does not fit"),
        ("Sum", [X, None, X], {}, "input 1 is left out"),
        ("Exp", [X.astype(np.int32)], {}, "cannot have type int32"),
        ("PRelu", [random(3), X], {}, "does not broadcast"),
        ("Clip", [X, X], {}, "lower bound must have 1 element"),
        ("Gelu", [X], {"approximate": "cubic"}, "approximate"),
        ("LeakyRelu", [X], {"alpha": "big"}, "wrong type"),
        ("BitShift", [np.uint8([1])] * 2, {}, "direction"),
        ("Cast", [X], {}, '"to" is missing'),
        ("Cast", [X], {"to": 2**40 + 1}, "names no type"),
        ("BitCast", [X], {"to": TensorProto.INT64, "opset": 26}, "32 bits"),
    ],
)
def test_a_bad_node_is_refused_with_the_reason(op, inputs, attributes, message):
    with pytest.raises(InvalidModelError, match=message):
        run_node(op, inputs, **attributes)


def test_cast_to_strings_is_refused_by_name():
    with pytest.raises(UnsupportedError, match="string"):
        run_node("Cast", [X], to=TensorProto.STRING)
