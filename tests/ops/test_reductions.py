"""Operators that work along axes: reductions, rankings, running sums and losses, against NumPy."""

import itertools

import numpy as np
import pytest

from karat import BadInputError, InvalidModelError
from support import assert_close, assert_same_bits, random, run_node

REDUCTIONS = {
    "ReduceSum": np.sum,
    "ReduceMean": np.mean,
    "ReduceProd": np.prod,
    "ReduceMax": np.max,
    "ReduceMin": np.min,
    "ReduceL1": lambda x, **how: np.sum(abs(x), **how),
    "ReduceL2": lambda x, **how: np.sqrt(np.sum(x * x, **how)),
    "ReduceSumSquare": lambda x, **how: np.sum(x * x, **how),
    "ReduceLogSum": lambda x, **how: np.log(np.sum(x, **how)),
    "ReduceLogSumExp": lambda x, **how: np.log(np.sum(np.exp(x), **how)),
}


@pytest.mark.parametrize("op", REDUCTIONS)
def test_reduction_over_every_set_of_axes(op, mode):
    x = 1 + random(2, 3, 1, 4) / 4
    for count in range(5):
        for axes in itertools.combinations(range(4), count):
            keep = sum(axes) % 2
            expected = REDUCTIONS[op](np.float64(x), axis=axes, keepdims=bool(keep))
            inputs = [x, np.int64(axes) - 4]
            y = run_node(
                op, inputs, constants=[1], keepdims=keep, noop_with_empty_axes=1, mode=mode
            )
            assert_close(y, expected, name=str(axes))
            if axes:
                assert_close(
                    run_node(op, [x], axes=axes, keepdims=keep, opset=11, mode=mode), expected
                )


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.int64, np.uint8, np.uint64])
def test_integer_reductions_wrap_and_keep_every_bit(dtype):
    x = random(5, 7, dtype=dtype) | 1
    for op in ["ReduceSum", "ReduceProd", "ReduceMax", "ReduceMin", "ReduceL1", "ReduceSumSquare"]:
        y = run_node(op, [x, np.int64([0])], keepdims=0)
        assert_close(y, REDUCTIONS[op](x, axis=0).astype(dtype), name=op)


@pytest.mark.parametrize(
    ("dtype", "lowest", "highest"),
    [
        (np.float32, -np.inf, np.inf),
        (np.int32, -(2**31), 2**31 - 1),
        (np.uint8, 0, 255),
        (bool, 0, 1),
    ],
)
def test_the_extreme_of_nothing_is_the_other_end_of_the_type(dtype, lowest, highest, mode):
    inputs = [np.zeros((2, 0), dtype), np.int64([1])]
    assert_close(run_node("ReduceMax", inputs, mode=mode), np.full((2, 1), lowest, dtype))
    assert_close(run_node("ReduceMin", inputs, mode=mode), np.full((2, 1), highest, dtype))


def test_log_sum_exp_does_not_overflow():
    x = np.float32([[1e4, 1e4], [-np.inf, -np.inf], [np.inf, 0], [np.nan, 0]])
    y = run_node("ReduceLogSumExp", [x, np.int64([1])], keepdims=0)
    assert_close(y, np.float64([1e4 + np.log(2), -np.inf, np.inf, np.nan]), rtol=1e-7)


def test_a_reduction_has_the_same_bits_at_any_thread_count():
    inputs = [random(50, 61, 70, dtype=np.float64), np.int64([0, 2])]
    assert_same_bits(run_node("ReduceSum", inputs, threads=3), run_node("ReduceSum", inputs))


def with_ties(dtype):
    if np.issubdtype(dtype, np.integer):
        limits = np.iinfo(dtype)
        values = [limits.min, limits.min + 1, 3, limits.max - 1, limits.max]
    else:
        values = [-np.inf, -1, -0.0, 0, 2, np.inf, np.nan]
    return np.random.default_rng(0).choice(np.array(values, dtype), (3, 23, 4))


@pytest.mark.parametrize("dtype", [np.float32, np.int64, np.uint64])
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_arg_extreme_picks_the_first_or_the_last_of_equals(dtype, axis):
    x = with_ties(dtype)
    for op, find in [("ArgMax", np.argmax), ("ArgMin", np.argmin)]:
        assert_close(run_node(op, [x], axis=axis, keepdims=0), find(x, axis))
        last = x.shape[axis] - 1 - find(np.flip(x, axis), axis, keepdims=True)
        assert_close(run_node(op, [x], axis=axis, select_last_index=1), last)


@pytest.mark.parametrize("dtype", [np.float32, np.int64, np.uint64])
@pytest.mark.parametrize("k", [0, 1, 6, 23])
@pytest.mark.parametrize("largest", [0, 1])
def test_top_k_is_a_stable_sort(dtype, k, largest):
    x = with_ties(dtype)
    rank = np.searchsorted(np.unique(x), x)
    order = np.argsort(-rank if largest else rank, axis=1, kind="stable")[:, :k]
    results = run_node("TopK", [x, np.int64([k])], outputs=2, axis=1, largest=largest)
    assert_close(results, [np.take_along_axis(x, order, 1), order], rtol=0, atol=0)


def test_top_k_takes_k_as_an_attribute_before_opset_10():
    results = run_node("TopK", [np.float32([1, 3, 2])], outputs=2, k=2, opset=9)
    assert_close(results, [np.float32([3, 2]), np.int64([1, 2])])


@pytest.mark.parametrize("dtype", [np.float64, np.int64])
@pytest.mark.parametrize(("exclusive", "reverse"), [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_running_sums_and_products(dtype, exclusive, reverse):
    x = random(2, 5, 3, dtype=dtype)
    order = slice(None, None, -1 if reverse else 1)
    for op, accumulate in [("CumSum", np.cumulative_sum), ("CumProd", np.cumulative_prod)]:
        totals = accumulate(x[:, order], axis=1, include_initial=True)
        expected = (totals[:, :-1] if exclusive else totals[:, 1:])[:, order]
        y = run_node(op, [x, np.int32(-2)], exclusive=exclusive, reverse=reverse, opset=26)
        assert_close(y, expected, rtol=0, atol=0)


def test_cross_entropy_is_weighted_and_skips_ignored_targets():
    x, weights = 100 * random(2, 3, 2, dtype=np.float64), np.float64([1, 2, 4])
    log_p = x - np.logaddexp.reduce(x, axis=1, keepdims=True)
    inputs = [x, np.int64([[0, -100], [2, 1]]), weights]
    mean = -(log_p[0, 0, 0] + 4 * log_p[1, 2, 0] + 2 * log_p[1, 1, 1]) / 7
    results = run_node("SoftmaxCrossEntropyLoss", inputs, outputs=2, ignore_index=-100)
    assert_close(results, [mean, log_p], rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize("target", [-1, 3])
def test_a_target_that_is_no_class_is_refused(target):
    with pytest.raises(BadInputError, match="3 classes"):
        run_node("NegativeLogLikelihoodLoss", [random(1, 3), np.int64([target])])


X = random(2, 3)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("ReduceSum", [X, np.int64([2])], {}, "axis 2 is out of range"),
        ("ArgMax", [random(0, 3)], {}, "axis 0 is empty"),
        ("TopK", [X, np.int64([4])], {"outputs": 2}, "k is 4"),
        ("TopK", [X, np.int64([-1])], {"outputs": 2}, "k is -1"),
        ("CumSum", [X, np.int64([0, 1])], {}, "the axis"),
        (
            "NegativeLogLikelihoodLoss",
            [X, np.int64([0, 0, 0])],
            {},
            "the target must have the shape 2",
        ),
        ("NegativeLogLikelihoodLoss", [X, np.int64([0, 0]), random(2)], {}, "weights must have 3"),
    ],
)
def test_a_bad_node_is_refused_with_the_reason(op, inputs, attributes, message):
    with pytest.raises(InvalidModelError, match=message):
        run_node(op, inputs, **attributes)
