"""The random operators: their distributions, and what decides their draws."""

import math

import numpy as np
import pytest
from onnx import TensorProto

import karat
from support import assert_close, assert_same_bits, make_model, node, run, run_node

COUNT = 100_000


def distance_from(draws, distribution):
    """Kolmogorov's statistic. True draws pass 1.95 once in a thousand seeds."""
    shares = np.vectorize(distribution)(np.sort(np.float64(draws)))
    return abs(shares - np.arange(COUNT) / COUNT).max() * math.sqrt(COUNT)


def test_uniform_draws_fill_their_interval_evenly():
    y = run_node("RandomUniform", [], shape=[COUNT], low=-1.0, high=3.0)
    assert distance_from(y, lambda x: (x + 1) / 4) < 1.95


def test_normal_draws_are_normal_and_unrelated_to_their_neighbours():
    like = np.zeros(COUNT, np.int8)
    y = run_node("RandomNormalLike", [like], mean=1.0, scale=2.0, dtype=TensorProto.DOUBLE)
    assert distance_from(y, lambda x: math.erfc((1 - x) / math.sqrt(8)) / 2) < 1.95
    assert abs(np.corrcoef(y[1:], y[:-1])[0, 1]) < 4 / math.sqrt(COUNT)


def test_rounding_never_lifts_a_uniform_draw_to_the_upper_bound():
    assert run_node("RandomUniformLike", [np.zeros(COUNT, np.float16)]).max() < 1


def test_bernoulli_and_multinomial_follow_their_probabilities():
    shares = np.float32([0, 0.1, 0.6, 0.3, 0])
    coins = run_node("Bernoulli", [np.tile(shares, (COUNT, 1))], dtype=TensorProto.BOOL)
    with np.errstate(divide="ignore"):
        classes = run_node("Multinomial", [np.log(shares[None]) + 90], sample_size=COUNT)
    for counts in coins.sum(0), np.bincount(classes[0], minlength=5):
        assert_close(counts / COUNT, np.float64(shares), rtol=0.04, atol=0)


def two_draws(**attributes):
    nodes = [node("RandomNormal", [], name, shape=[5000], **attributes) for name in "ab"]
    return make_model(nodes, {}, "a b")


def test_the_seed_of_the_session_decides_in_any_mode_and_at_any_thread_count(mode):
    a, b = run(two_draws(), {}, mode="exact", seed=1)
    assert_same_bits(run(two_draws(), {}, mode=mode, seed=1, threads=3), [a, b])
    assert (a != b).all()
    assert (a != run(two_draws(), {}, mode=mode, seed=2)[0]).all()


def test_the_seed_of_a_node_overrides_that_of_the_session(mode):
    a, b = run(two_draws(seed=7.0), {}, mode=mode, seed=1)
    assert_same_bits(run(two_draws(seed=7.0), {}, mode=mode, seed=2), [b, a])
    assert (a != run(two_draws(seed=8.0), {}, mode=mode, seed=1)[0]).all()


@pytest.mark.parametrize("seed", [None, 7.0])
def test_each_turn_of_a_loop_draws_anew(seed, mode):
    nodes = [
        node("Identity", "go", "more"),
        node("RandomUniform", [], "draw", shape=[4], seed=seed),
    ]
    body = make_model(nodes, {"turn": np.int64(0), "go": np.True_}, "more draw").graph
    feeds = {"turns": np.array(5)}
    model = make_model([node("Loop", ["turns", ""], "draws", body=body)], feeds)
    (draws,) = run(model, feeds, mode=mode)
    assert len(np.unique(draws)) == 20


@pytest.mark.parametrize(
    ("mean", "scale"),
    [(0.0, 1.0), (-1.5, 0.7), (-0.0, 0.0), (0.0, 1e-44), (3e38, 3e38), (np.nan, 1.0)],
)
def test_the_quick_normal_draws_have_the_bits_of_the_plain_ones(mean, scale, isa):
    attributes = {"shape": [COUNT], "mean": mean, "scale": scale}
    plain = run_node("RandomNormal", [], isa="portable", **attributes)
    assert_same_bits(run_node("RandomNormal", [], isa=isa, mode="fast", **attributes), plain)


@pytest.mark.parametrize("seed", [None, 7])
def test_dropout_in_training_mode_draws_anew_in_each_run_even_from_a_constant(seed, mode):
    constants = {"x": np.full(COUNT, 3, np.float32), "ratio": np.float32(0.25), "on": np.True_}
    model = make_model(
        [node("Dropout", "x ratio on", "y mask", seed=seed)], {}, "y mask", constants
    )
    session = karat.InferenceSession(model, mode=mode)
    (y, mask), (_, later) = session.run(None, {}), session.run(None, {})
    assert_same_bits(y, np.where(mask, np.float32(4), np.float32(0)))
    assert abs(mask.mean() - 0.75) < 0.01
    assert abs((mask & later).mean() - 0.75**2) < 0.01
    assert_same_bits(run(model, {}, mode="exact"), [y, mask])
