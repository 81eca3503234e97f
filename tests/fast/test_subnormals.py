"""`fast` counts subnormal floats as zero, on each of its threads. Nothing else does."""

import numpy as np

import karat
from support import assert_close, make_model, node, run

TINY = np.float32(1e-40)


def still_has_subnormals():
    return np.float32(1e-30) * np.float32(1e-10) != 0


def product():
    x = np.full((256, 64), 1e20, np.float32)
    constants = {"w": np.full((64, 256), TINY)}
    return make_model([node("MatMul", "x w", "y")], {"x": x}, constants=constants), {"x": x}


def test_fast_flushes_them_and_exact_keeps_them(isa):
    for threads in 1, 3:
        assert not run(*product(), threads=threads, isa=isa)[0].any()
        (kept,) = run(*product(), threads=threads, isa=isa, mode="exact")
        assert_close(kept, np.full((256, 256), 64e20 * float(TINY)), atol=0)
    assert still_has_subnormals()


def test_the_mode_comes_back_after_a_run_that_fails():
    feeds = {"x": np.ones(4, np.float32), "i": np.array([9])}
    model = make_model([node("Relu", "x", "r"), node("Gather", "r i", "y")], feeds)
    with np.testing.assert_raises(karat.BadInputError):
        run(model, feeds)
    assert still_has_subnormals()


def test_a_subnormal_epsilon_still_guards_a_division(isa):
    feeds = {"x": np.zeros(40, np.float32)}
    nodes = [node("Add", "x epsilon", "d"), node("Div", "x d", "y")]
    assert not run(make_model(nodes, feeds, None, {"epsilon": TINY}), feeds, isa=isa)[0].any()
