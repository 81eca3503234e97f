"""Opsets 28 and 29, where the backend tests leave off: larger shapes, extremes and bad models."""

from fractions import Fraction

import numpy as np
import pytest

import karat
from support import assert_close, assert_near_peak, assert_same_bits, random, run_node


def run_newest(op_type, inputs, **arguments):
    return run_node(op_type, inputs, opset=29, **arguments)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("constants", [(), (1, 2)])
@pytest.mark.parametrize("transposed", [0, 1])
@pytest.mark.parametrize(
    ("rows", "addend"),
    [
        ((), (17,)),
        ((3, 9), (17,)),
        ((3, 9), (9, 1)),
        ((3, 9), (3, 9, 17)),
        ((2, 3, 9), (2, 1, 1, 17)),
    ],
)
def test_gemm_takes_a_batch_or_a_vector(rows, addend, transposed, constants, dtype, mode):
    a, b, c = (random(*shape, dtype=dtype) for shape in ((*rows, 20), (20, 17), addend))
    stored = [a.swapaxes(-1, -2) if rows else a, b.T, c] if transposed else [a, b, c]
    flags = {"transA": transposed, "transB": transposed, "alpha": 0.5, "beta": 1.0 + transposed}
    y = run_newest("Gemm", stored, constants=constants, mode=mode, **flags)
    assert_near_peak(y, 0.5 * a.astype(np.float64) @ b + flags["beta"] * c, 1e-6)


@pytest.mark.parametrize("dtype", [np.int8, np.int64, np.uint64])
def test_the_mean_of_scattered_integers_is_rounded_down_and_cannot_overflow(dtype, mode):
    data, updates = random(4, 3, dtype=dtype), random(9, 3, dtype=dtype)
    rows = np.int32([0, 2, -2, 2, 0, 1, 2, 2, 0])
    terms = [[data[row].tolist(), *updates[rows % 4 == row].tolist()] for row in range(4)]
    means = [[sum(column) // len(column) for column in zip(*each, strict=True)] for each in terms]
    for op_type, width in (("ScatterND", 1), ("ScatterElements", 3)):
        indices = rows[:, None].repeat(width, axis=1)
        y = run_newest(op_type, [data, indices, updates], reduction="mean", mode=mode)
        assert_close(y, np.array(means, dtype))


def test_the_mean_of_scattered_floats_is_exact_and_survives_a_sum_that_overflows(mode):
    data, indices = np.float64([1, 1e308, np.inf, 5e-324]), np.int64([0] * 40 + [1, 1, 2])
    updates = np.float64([1] * 40 + [1.5e308, 1.7e308, 3])
    y = run_newest("ScatterElements", [data, indices, updates], reduction="mean", mode=mode)
    huge = float(sum(map(Fraction, (1e308, 1.5e308, 1.7e308))) / 3)
    assert_close(y, np.float64([1, huge, np.inf, 5e-324]), rtol=1e-15, atol=0)
    assert y[0] == 1


@pytest.mark.parametrize(("word", "number"), [(np.uint8, 2), (np.uint32, 12)])
@pytest.mark.parametrize(("radix", "group_size"), [(8, 1), (256, 7), (3, 5), (3, 39), (2, 62)])
def test_packed_lines_are_streams_of_numbers_in_the_radix(radix, group_size, word, number, mode):
    codes = (random(2, 83, 3, dtype=np.uint16) % radix).astype(np.uint8)
    width, groups = (radix**group_size - 1).bit_length(), -(-83 // group_size)

    def pack(line):
        digits = enumerate(line.tolist())
        stream = sum(d * radix ** (i % group_size) << width * (i // group_size) for i, d in digits)
        size = np.dtype(word).itemsize
        return np.frombuffer(
            stream.to_bytes(-(-groups * width // (8 * size)) * size, "little"), word
        )

    settings = {"radix": radix, "group_size": group_size, "axis": 1, "mode": mode}
    words = run_newest("Pack", [codes], output_type=number, **settings)
    assert_same_bits(words, np.apply_along_axis(pack, 1, codes))
    assert_same_bits(run_newest("Unpack", [words, np.array(83)], **settings), codes)


X, BYTES = random(2, 4), np.arange(18, dtype=np.uint8)
EXPERTS, PICKS = random(3, 4, 5), np.int64([[0], [2]])


@pytest.mark.parametrize(
    ("op_type", "inputs", "attributes", "message"),
    [
        ("Gemm", [random(2, 2, 4), X.T], {"opset": 28}, "must have 2 dimensions"),
        ("Gemm", [np.float32(1), X], {}, "at least 1 dimensions"),
        ("SwiGLU", [X, X[0]], {}, "the value must have the shape 2x4"),
        ("GeGLU", [X, X], {"approximate": "fast"}, "must be one of: none, tanh"),
        ("GroupedMatMul", [X, EXPERTS, PICKS + 1], {}, "group index 3 is not between 0 and 2"),
        ("GroupedMatMul", [X, EXPERTS, PICKS - 1], {}, "group index -1"),
        ("GroupedMatMul", [X, EXPERTS, PICKS], {"transB": 1}, "weights must have the shape 3x4x4"),
        ("GroupedMatMul", [X, EXPERTS, PICKS[:1]], {}, "indices must have the shape 2x1"),
        ("Pack", [BYTES], {"bits": 4}, "code 16 is not between 0 and 15"),
        ("Pack", [BYTES], {"bits": 5, "radix": 32}, "either bits, or both"),
        ("Pack", [BYTES], {"bits": 9}, "must be 1 to 8"),
        ("Pack", [BYTES], {"radix": 2, "group_size": 63}, "do not fit in an int64"),
        ("Unpack", [BYTES, np.array(37)], {"bits": 4}, "the words must have the shape 19"),
        ("Unpack", [BYTES, np.array(-1)], {"bits": 4}, "negative"),
        ("DequantizePacked", [BYTES], {"format": "gguf:q9", "shape": [32]}, 'format "gguf:q9"'),
        ("DequantizePacked", [BYTES], {"format": "gguf:q4_0", "shape": [2, 16]}, "blocks of 32"),
        ("DequantizePacked", [BYTES], {"format": "gguf:q4_1", "shape": [32]}, "the shape 20"),
        ("ScatterElements", [X > 0, PICKS * 0, X[:, :1] > 0], {"reduction": "mean"}, "type bool"),
        ("CausalConvWithState", [X[None], X[:, None]], {"dilation": 0}, "must be positive"),
        ("Attention", [X[None, None]] * 3, {"left_window_size": -2}, "must be -1 or more"),
    ],
)
def test_bad_models_are_named(op_type, inputs, attributes, message, mode):
    with pytest.raises(karat.KaratError, match=message):
        run_node(op_type, inputs, mode=mode, **({"opset": 29} | attributes))
