"""One call: who owns its results, what it feeds, and Ctrl-C."""

import os
import pickle
import signal
import threading
import time
import tracemalloc

import numpy as np
import pytest
from small_models import BIAS, X, add_relu, endless_loop

import karat
from support import assert_same_bits, make_model, node, node_model, random

SIZES = pytest.mark.parametrize("size", [5, 50_000], ids=["copied", "handed over"])


@SIZES
def test_kept_results_survive_later_runs_and_the_session(size, mode):
    model = make_model([node("Neg", "x", "y")], {"x": (np.float32, ["n"])})
    session = karat.InferenceSession(model, mode=mode, threads=1)
    inputs = [random(size + turn // 3, seed=turn) for turn in range(9)]
    views = [session.run(None, {"x": x})[0][1:] for x in inputs]
    del session
    assert_same_bits(views, [-x[1:] for x in inputs])


@SIZES
def test_writing_to_a_result_changes_no_input_constant_or_other_result(size, mode):
    x, weights = random(size), random(size, seed=1)
    nodes = [
        node("Neg", "x", "computed"),
        node("Identity", "computed", "twin"),
        node("Identity", "x", "input"),
        node("Identity", "weights", "constant"),
        node("Neg", "weights", "folded"),
        node("Shape", "x", "shape"),
        node("ConstantOfShape", "shape", "zeros"),
    ]
    expected = {"computed": -x, "twin": -x, "input": x.copy(), "constant": weights}
    expected |= {"weights": weights, "folded": -weights, "zeros": np.zeros_like(x)}
    model = make_model(nodes, {"x": x}, list(expected), {"weights": weights})
    session = karat.InferenceSession(model, mode=mode, threads=1)
    for names in [list(expected), ["computed"] * 2, *([name] for name in expected)]:
        for _ in range(2):
            for name, result in zip(names, session.run(names, {"x": x}), strict=True):
                assert_same_bits(result, expected[name])
                result[:] = 7


def test_a_large_result_is_not_copied(mode):
    model = make_model([node("Concat", "x x", "y", axis=0)], feeds := {"x": random(1_000_000)})
    session = karat.InferenceSession(model, mode=mode, threads=1)
    tracemalloc.start()
    address = session.run(None, feeds)[0].ctypes.data
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < feeds["x"].nbytes / 10
    with session._runner() as runner:
        assert address == karat._tensor._data(karat._exchange._output(runner, 0))


def test_a_large_result_is_freed_with_its_last_view():
    model, feeds = node_model("Neg", [random(1_000_000)])
    session = karat.InferenceSession(model, threads=1)
    kept = []
    karat.set_memory_limit(400_000_000)
    try:
        for _ in range(110):
            session.run(None, feeds)
        with pytest.raises(MemoryError):
            kept.extend(session.run(None, feeds)[0][:1] for _ in range(110))
    finally:
        karat.set_memory_limit(0)


def test_a_cache_grows_when_results_are_fed_back(mode):
    names = [f"past{index}" for index in range(60)]
    nodes = [node("Concat", f"{name} new", f"{name}.next", axis=0) for name in names]
    inputs = dict.fromkeys([*names, "new"], (np.float32, ["length", 1024]))
    model = make_model(nodes, inputs, [f"{name}.next" for name in names])
    session = karat.InferenceSession(model, mode=mode, threads=1)
    first = [random(index % 3, 1024, seed=index) for index in range(60)]
    cache, rows = first, random(6, 1024)
    for row in rows:
        cache = session.run(None, dict(zip(names, cache, strict=True), new=row[None]))
    assert_same_bits(cache, [np.concatenate([start, rows]) for start in first])


def test_arrays_that_a_mapping_makes_on_demand_are_fed(tmp_path):
    model, feeds = node_model("Sub", [random(300), random(300, seed=1)])
    np.savez(tmp_path / "feeds.npz", **feeds)
    with np.load(tmp_path / "feeds.npz") as stored:
        (difference,) = karat.InferenceSession(model).run(None, stored)
    assert_same_bits(difference, feeds["x0"] - feeds["x1"])


def test_an_unaligned_array_that_can_be_written_is_fed():
    x = np.frombuffer(bytearray(b"\0" + X.tobytes()), "f4", offset=1).reshape(X.shape)
    (y,) = karat.InferenceSession(add_relu()).run(None, {"x": x})
    assert_same_bits(y, np.maximum(X + BIAS, 0))


def test_a_list_of_one_stands_for_a_scalar():
    model, _ = node_model("Neg", [np.float32(0)])
    session = karat.InferenceSession(model)
    assert_same_bits(session.run(None, {"x0": np.float32([2])}), [np.float32([-2])])
    with pytest.raises(karat.BadInputError, match="takes scalar"):
        session.run(None, {"x0": np.float32([2, 3])})
    with pytest.raises(karat.KaratError, match=r'"x0".* rank of 13'):
        session.run(None, {"x0": np.zeros((1,) * 13, np.float32)})


@pytest.fixture
def ctrl_c():
    """Presses it soon, with the given handler in place."""
    before = signal.getsignal(signal.SIGINT)
    timer = threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT))

    def press(handler):
        signal.signal(signal.SIGINT, handler)
        timer.start()

    yield press
    timer.cancel()
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_stops_a_run_and_leaves_the_session_usable(ctrl_c, mode):
    session = karat.InferenceSession(endless_loop(), mode=mode, time_limit=20)
    assert_same_bits(session.run(None, {"x": X, "turns": np.int64(1)}), [-X])
    began = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        ctrl_c(signal.default_int_handler)
        session.run(None, {"x": X})
    assert time.monotonic() - began < 20, "it was the time limit that stopped the run"
    assert_same_bits(session.run(None, {"x": X, "turns": np.int64(3)}), [-X])


def test_a_handler_that_raises_nothing_is_called_and_the_run_goes_on(ctrl_c):
    session = karat.InferenceSession(endless_loop(), time_limit=20)
    turns = np.array(2**62)
    ctrl_c(lambda *_: turns.fill(3))
    assert_same_bits(session.run(None, {"x": X, "turns": turns}), [-X])


def test_an_ignored_ctrl_c_stays_ignored(ctrl_c):
    session = karat.InferenceSession(endless_loop(), time_limit=0.3)
    session.run(None, {"x": X, "turns": np.int64(1)})
    ctrl_c(signal.SIG_IGN)
    with pytest.raises(karat.LimitError):
        session.run(None, {"x": X})
    os.kill(os.getpid(), signal.SIGINT)


def test_winograd_can_be_switched_off():
    weights = {"w": random(64, 64, 3, 3)}
    feeds = {"x": random(1, 64, 32, 32)}
    model = make_model([node("Conv", "x w", "y", pads=[1] * 4)], feeds, constants=weights)

    def uses_winograd(**settings):
        session = pickle.loads(pickle.dumps(karat.InferenceSession(model, threads=1, **settings)))
        return any("winograd" in step.kernel for step in session.profile(feeds))

    if karat.InferenceSession(model).isa == "portable":
        pytest.skip("the portable kernels have no Winograd convolution")
    assert uses_winograd()
    assert not uses_winograd(winograd=False)
