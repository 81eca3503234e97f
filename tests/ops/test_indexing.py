"""Gather, Scatter and the other operators that pick or place elements, against NumPy."""

import numpy as np
import pytest

import karat
from support import assert_close, assert_same_bits, random, run_node

REDUCTIONS = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}


def ints(*values):
    return np.array(values, np.int64)


def random_indices(generator, length, shape):
    return generator.integers(-length, length, shape, generator.choice([np.int32, np.int64]))


def scatter(data, where, updates, reduction):
    """One update after another, with floats in float64."""
    result = data.astype(np.float64) if data.dtype.kind == "f" else data.copy()
    if reduction == "none":
        for position in np.ndindex(where[0].shape):
            result[tuple(index[position] for index in where)] = updates[position]
    else:
        REDUCTIONS[reduction].at(result, where, updates)
    return result.astype(data.dtype)


@pytest.mark.parametrize("axis", range(-3, 3))
@pytest.mark.parametrize("shape", [(), (0,), (5,), (2, 3)])
def test_gather_is_numpy_take(axis, shape, mode):
    x = random(3, 4, 5, dtype=np.int16)
    indices = np.asarray(random_indices(np.random.default_rng(axis + 3), x.shape[axis], shape))
    assert_same_bits(run_node("Gather", [x, indices], axis=axis, mode=mode), x.take(indices, axis))


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("reduction", ["none", *REDUCTIONS])
@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.uint64])
def test_element_indices_may_repeat_and_cover_part_of_the_data(axis, reduction, dtype, mode):
    x, updates = random(4, 5, 6, dtype=dtype), random(3, 5, 4, dtype=dtype)
    indices = random_indices(np.random.default_rng(1), x.shape[axis], updates.shape)
    where = list(np.indices(indices.shape))
    where[axis] = indices
    y = run_node("GatherElements", [x, indices], axis=axis, mode=mode)
    assert_same_bits(y, x[tuple(where)])
    y = run_node(
        "ScatterElements", [x, indices, updates], axis=axis, reduction=reduction, mode=mode
    )
    assert_same_bits(y, scatter(x, tuple(where), updates, reduction))


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("reduction", ["none", "add", "max"])
def test_scatter_nd_applies_repeated_updates_in_order(threads, reduction, mode):
    x, updates = random(7, 5, 1000), random(20, 30, 1000)
    indices = random_indices(np.random.default_rng(2), 5, (20, 30, 2))
    y = run_node(
        "ScatterND", [x, indices, updates], reduction=reduction, threads=threads, mode=mode
    )
    assert_same_bits(y, scatter(x, tuple(np.moveaxis(indices, -1, 0)), updates, reduction))


def test_gather_nd_keeps_batches_apart(mode):
    x, indices = random(2, 3, 4, 5, 6), random_indices(np.random.default_rng(3), 4, (2, 3, 7, 2))
    first, second, _ = np.indices((2, 3, 7))
    expected = x[first, second, indices[..., 0], indices[..., 1]]
    assert_same_bits(run_node("GatherND", [x, indices], batch_dims=2, mode=mode), expected)


@pytest.mark.parametrize("op_type", ["ScatterND", "ScatterElements"])
def test_scatter_of_nothing_is_a_copy(op_type, mode):
    x = random(3, 1)
    y = run_node(op_type, [x, np.zeros((0, 1), np.int64), random(0, 1)], mode=mode)
    assert_same_bits(y, x)


@pytest.mark.parametrize("index", [3, -4, 2**62, -(2**63)])
@pytest.mark.parametrize(
    "op_type", ["Gather", "GatherElements", "GatherND", "ScatterElements", "ScatterND"]
)
def test_an_index_out_of_range_is_refused(op_type, index, mode):
    inputs = [random(3, 1), ints([0], [index])] + [random(2, 1)] * op_type.startswith("Scatter")
    with pytest.raises(karat.BadInputError, match=f"index {index} is out of range"):
        run_node(op_type, inputs, mode=mode)


@pytest.mark.parametrize(("kind", "order"), [("DCR", "nijcyx"), ("CRD", "ncijyx")])
def test_depth_to_space_interleaves_channels(kind, order, mode):
    x = random(2, 27, 4, 5)
    wide = np.einsum(f"{order}->ncyixj", x.reshape(2, 3, 3, 3, 4, 5)).reshape(2, 3, 12, 15)
    assert_same_bits(run_node("DepthToSpace", [x], blocksize=3, mode_=kind, mode=mode), wide)
    if kind == "DCR":
        assert_same_bits(run_node("SpaceToDepth", [wide], blocksize=3, mode=mode), x)


@pytest.mark.parametrize("shape", [(0, 3), (7,), (30, 9, 11)])
def test_non_zero_is_numpy_nonzero(shape, mode):
    x = np.round(random(*shape))  # with negative zeros
    assert_same_bits(run_node("NonZero", [x], mode=mode), np.array(np.nonzero(x)))


@pytest.mark.parametrize("axis", [None, 0, -1])
@pytest.mark.parametrize("dtype", [np.float16, np.int8, np.uint64])
def test_unique_is_numpy_unique(axis, dtype, mode):
    x = random(2, dtype=dtype)[np.random.default_rng(4).integers(0, 2, (9, 3))]
    expected = np.unique(x, True, True, True, axis)
    y = run_node("Unique", [x], outputs=4, axis=axis, mode=mode)
    assert_same_bits(y, [expected[0], *(each.ravel() for each in expected[1:])])


def test_unique_joins_the_zeros_and_the_nans(mode):
    x = np.float32([np.nan, 0, -1, -0.0, np.nan, -np.inf])
    y, _, _, counts = run_node("Unique", [x], outputs=4, mode=mode)
    assert_close([y, counts], [np.float32([-np.inf, -1, 0, np.nan]), ints(1, 1, 2, 2)])


@pytest.mark.parametrize(("opset", "last_row"), [(9, [0, 0, 0]), (11, [0, 0, 1])])
def test_one_hot_counts_from_the_end_since_opset_11(opset, last_row, mode):
    y = run_node("OneHot", [ints(1, 3, -1), np.array(3), ints(0, 1)], opset=opset, mode=mode)
    assert_same_bits(y, ints([0, 1, 0], [0, 0, 0], last_row))


@pytest.mark.parametrize("k", [-(2**63), -2, 0, 3, 2**63 - 1])
def test_diagonals_may_lie_anywhere(k, mode):
    x, near = random(3, 5), int(np.clip(k, -9, 9))
    assert_same_bits(run_node("Trilu", [x, np.array(k)], mode=mode), np.triu(x, near))
    assert_same_bits(run_node("Trilu", [x, np.array(k)], upper=0, mode=mode), np.tril(x, near))
    assert_same_bits(run_node("EyeLike", [x], k=k, mode=mode), np.eye(3, 5, near, np.float32))


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (ints(-(2**63), 2**63 - 1, 2**62), ints(-(2**63), -(2**62), 0, 2**62)),
        (ints(5, 0, -2), ints(5, 3, 1)),
        (ints(5, 0, 2), ints()),
        (np.float32([0, 0.3, 0.1]), np.float32([0, 0.1, 0.2])),
    ],
)
def test_range_stops_before_the_limit(arguments, expected, mode):
    assert_close(run_node("Range", list(map(np.asarray, arguments)), mode=mode), expected)


@pytest.mark.parametrize(
    ("op_type", "inputs", "attributes", "message"),
    [
        ("Gather", [random(3), random(1)], {}, "the indices"),
        ("GatherElements", [random(3, 1), ints([0, 0])], {}, "longer than the data"),
        ("GatherND", [random(3), ints([0, 0])], {}, "more axes than the data"),
        ("GatherND", [random(3, 2), ints([0])], {"batch_dims": 1}, "batch axes"),
        ("ScatterND", [random(3, 2), ints([0]), random(1, 3)], {}, "the updates"),
        ("Compress", [random(2), np.array([False, False, True])], {}, "position 2 of 2"),
        ("DepthToSpace", [random(1, 6, 2, 2)], {"blocksize": 2}, "6 channels"),
        ("SpaceToDepth", [random(1, 1, 2, 2)], {"blocksize": 0}, "blocksize"),
        ("OneHot", [ints(0), np.array(-1), ints(0, 1)], {}, "depth is negative"),
        ("ReverseSequence", [random(2, 1), ints(3)], {}, "length 3 is not between 0 and 2"),
        ("TensorScatter", [random(1, 4, 2), random(1, 2, 2), ints(3)], {"opset": 24}, "index 3"),
        ("Range", [np.array(0)] * 3, {}, "delta is 0"),
        ("Range", [np.array(0.0), np.array(np.inf), np.array(1.0)], {}, "inf elements"),
        ("ConstantOfShape", [ints(2, -1)], {}, "negative"),
        ("Dropout", [random(2), np.array(1.0), np.array(True)], {}, "ratio is 1"),
    ],
)
def test_bad_arguments_are_named(op_type, inputs, attributes, message, mode):
    with pytest.raises(karat.KaratError, match=message):
        run_node(op_type, inputs, mode=mode, **attributes)
