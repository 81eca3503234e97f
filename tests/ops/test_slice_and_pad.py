"""Slice, Split, Pad and their relatives, against NumPy."""

import numpy as np
import pytest

import karat
from support import assert_same_bits, make_model, node, random, run, run_node

INT64 = np.iinfo(np.int64)
DTYPES = [np.float32, np.float32, np.float16, np.float64, np.uint8, np.int64]


def ints(*values):
    return np.array(values, np.int64)


def random_case(seed):
    """A generator, a tensor, and some of its axes in any order and of either sign."""
    generator = np.random.default_rng(seed)
    shape = generator.integers(1, 7, generator.integers(1, 5))
    x = random(*shape, dtype=DTYPES[seed % len(DTYPES)], seed=seed)
    axes = generator.permutation(x.ndim)[: generator.integers(1, x.ndim + 1)]
    return generator, x, axes - x.ndim * generator.integers(0, 2, len(axes))


@pytest.mark.parametrize("seed", range(150))
def test_slice_is_numpy_indexing(seed, mode):
    generator, x, axes = random_case(seed)
    bounds = [*range(-8, 9), INT64.min, INT64.max]
    steps = generator.choice([1, 1, 1, 2, 3, -1, -1, -2, INT64.min, INT64.max], len(axes))
    starts, ends = np.sort(generator.choice(bounds, (2, len(axes))), axis=0)
    if seed % 2:  # otherwise most results are empty
        starts, ends = np.where(steps > 0, seed % 3, -1), np.where(steps > 0, 99, -99)

    index = [slice(None)] * x.ndim
    for axis, start, end, step in np.transpose([axes, starts, ends, steps]).tolist():
        # Going backwards from before the first element, NumPy takes nothing and ONNX takes it.
        index[axis] = slice(max(start, -x.shape[axis]), end, step)
    constants = range(1, 5) if seed % 4 else ()
    y = run_node("Slice", [x, starts, ends, axes, steps], constants=constants, mode=mode)
    assert_same_bits(y, x[tuple(index)].copy())


@pytest.mark.parametrize("seed", range(160))
def test_pad_crops_and_then_pads_as_numpy_does(seed, mode):
    generator, x, axes = random_case(seed)
    kind = ["constant", "reflect", "edge", "wrap"][seed % 4]
    amounts = generator.integers(-2, 9, (2, len(axes)))
    value = x.dtype.type(7 if seed % 8 else 0)

    expected = x
    for axis, (before, after) in zip(axes, amounts.T, strict=True):
        kept = np.arange(max(-before, 0), x.shape[axis] - max(-after, 0))
        if len(kept) == 0:
            amounts[:, axes == axis] = 0
            continue
        widths = np.zeros((x.ndim, 2), int)
        widths[axis] = max(before, 0), max(after, 0)
        options = {"constant_values": value} if kind == "constant" else {}
        expected = np.pad(expected.take(kept, axis), widths, kind, **options)
    inputs = [x, amounts.ravel(), np.asarray(value) if value else None, axes]
    constants = range(1, 4) if seed % 5 else ()
    assert_same_bits(run_node("Pad", inputs, constants=constants, mode_=kind, mode=mode), expected)


def test_pad_may_crop_past_the_data(mode):
    y = run_node("Pad", [ints(1, 2, 3), ints(-4, 3), np.array(9)], mode=mode)
    assert_same_bits(y, ints(9, 9))


def test_pad_fills_an_empty_tensor(mode):
    y = run_node("Pad", [random(0, 2), ints(1, 0, 1, 1)], mode=mode)
    assert_same_bits(y, np.zeros((2, 3), np.float32))


@pytest.mark.parametrize("seed", range(20))
def test_tile_is_numpy_tile(seed, mode):
    generator, x, _ = random_case(seed)
    repeats = generator.integers(0 if seed % 5 == 0 else 1, 4, x.ndim)
    assert_same_bits(run_node("Tile", [x, repeats], mode=mode), np.tile(x, repeats))


@pytest.mark.parametrize("seed", range(20))
def test_concat_undoes_split(seed, mode):
    generator, x, axes = random_case(seed)
    axis = int(axes[0])
    cuts = np.sort(generator.integers(0, x.shape[axis] + 1, 2))
    nodes = [
        node("Split", "x lengths", "a b c", axis=axis),
        node("Concat", "a b c", "y", axis=axis),
    ]
    lengths = np.diff([0, *cuts, x.shape[axis]])
    model = make_model(nodes, {"x": x}, "a b c y", {"lengths": lengths})
    assert_same_bits(run(model, {"x": x}, mode=mode), [*np.split(x, cuts, axis), x])


def test_concat_skips_an_empty_tensor_of_another_rank(mode):
    x = random(2, 3)
    y = run_node("Concat", [random(0), x, x], axis=1, mode=mode)
    assert_same_bits(y, np.hstack([x, x]))


X = random(2, 1, 6)


@pytest.mark.parametrize(
    ("op_type", "opset", "attributes", "expected"),
    [
        ("Slice", 9, {"starts": [1, -4], "ends": [9, -1], "axes": [0, 2]}, X[1:, :, -4:-1]),
        ("Slice", 6, {"starts": [1], "ends": [2]}, X[1:]),
        ("Pad", 10, {"pads": [1] * 6, "value": 1.5}, np.pad(X, 1, constant_values=1.5)),
        ("Pad", 1, {"paddings": [1] * 6, "mode_": "edge"}, np.pad(X, 1, "edge")),
        ("Split", 11, {"split": [1, 5], "axis": -1, "outputs": 2}, [X[..., :1], X[..., 1:]]),
        ("Split", 6, {"outputs": 2}, [X[:1], X[1:]]),
        ("Reshape", 4, {"shape": [0, -1]}, X.reshape(2, 6)),
        ("Squeeze", 11, {"axes": [-2]}, X[:, 0]),
        ("Squeeze", 6, {}, X[:, 0]),
        ("Unsqueeze", 11, {"axes": [-1, 0]}, X[None, ..., None]),
        ("Dropout", 7, {"ratio": 0.5, "outputs": 2}, [X, np.ones_like(X)]),
    ],
)
def test_old_opsets_take_attributes(op_type, opset, attributes, expected, mode):
    assert_same_bits(run_node(op_type, [X], opset=opset, mode=mode, **attributes), expected)


@pytest.mark.parametrize(
    ("op_type", "inputs", "attributes", "message"),
    [
        ("Slice", [ints(0), ints(1), ints(0), ints(0)], {}, "step along axis 0 is 0"),
        ("Slice", [ints(0, 0), ints(1, 1), ints(2, -1)], {}, "axis 2 is listed twice"),
        ("Slice", [ints(0, 0), ints(1)], {}, "differ in length"),
        ("Slice", [ints(0, 0, 0, 0), ints(1, 1, 1, 1)], {}, "4 starts"),
        ("Split", [ints(1, 2)], {"outputs": 2}, "does not fit"),
        ("Split", [ints(-1, 3)], {"outputs": 2}, "does not fit"),
        ("Split", [ints(1, 0)], {"outputs": 2}, "add up to 1"),
        ("Split", [], {"outputs": 3, "opset": 13}, "no 3 equal parts"),
        ("Split", [], {"outputs": 2, "num_outputs": 3}, "3 parts are asked for"),
        ("Pad", [ints(1, 1)], {}, "2 pads for 3 axes"),
        ("Pad", [ints(-2, 0, 0, -1, 0, 0)], {}, "more than all of axis 0"),
        ("Pad", [ints(INT64.max, 0, 0, INT64.max, 0, 0)], {}, "out of range"),
        ("Pad", [ints(-2, 0, 0, 1, 0, 0)], {"mode_": "edge"}, "no elements to pad with"),
        ("Pad", [ints(0, 0, 0, 0, 0, 0)], {"mode_": "mirror"}, "mirror"),
        ("Tile", [ints(1, -1, 1)], {}, "negative"),
        ("Tile", [ints(2)], {}, "1 repeats for 3 axes"),
        ("Concat", [random(2, 2, 6)], {"axis": 0}, "cannot join the shapes 2x1x6 and 2x2x6"),
        ("Concat", [X], {}, '"axis" is missing'),
        ("Reshape", [ints(5, -1)], {}, r"cannot reshape 2x1x6 \(12 elements\) to 5x-1"),
        ("Reshape", [ints(-1, -1)], {}, "more than one -1"),
        ("Reshape", [ints(2, 6, 1, 0)], {}, "dimension 3"),
        ("Reshape", [ints(0, -1)], {"allowzero": 1}, "cannot reshape"),
        ("Squeeze", [ints(0)], {}, "its length is not 1"),
        ("Transpose", [], {"perm": [0, 1]}, "perm lists 2 axes"),
        ("Transpose", [], {"perm": [0, 1, 1]}, "listed twice"),
    ],
)
def test_bad_arguments_are_named(op_type, inputs, attributes, message, mode):
    with pytest.raises(karat.KaratError, match=message):
        run_node(op_type, [X, *inputs], mode=mode, **attributes)
