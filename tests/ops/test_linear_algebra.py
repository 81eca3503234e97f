"""MatMul, Gemm, Einsum and Det, against NumPy."""

import itertools

import numpy as np
import pytest

from karat import InvalidModelError
from support import assert_close, assert_same_bits, random, run_node


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((4,), (4,)),
        ((4,), (2, 4, 3)),
        ((2, 3, 4), (4,)),
        ((2, 1, 3, 4), (5, 4, 2)),
        ((2, 7), (7, 600)),
        ((3, 0), (0, 2)),
        ((0, 3, 4), (4, 2)),
    ],
)
def test_matmul_follows_numpy(left, right, dtype, mode):
    a, b = random(*left, dtype=dtype), random(*right, dtype=dtype, seed=1)
    assert_close(run_node("MatMul", [a, b], mode=mode), a @ b, atol=1e-5)


@pytest.mark.parametrize("transpose", [0, 1])
def test_an_exact_product_adds_by_rising_depth(transpose):
    a, b = random(3, 50, dtype=np.float64), random(50, 300, dtype=np.float64)
    expected = sum(np.outer(a[:, k], b[k]) for k in range(50))
    y = run_node("Gemm", [a, b.T if transpose else b], transB=transpose, threads=2)
    assert_same_bits(y, expected)


@pytest.mark.parametrize("c_shape", [(), (300,), (3, 1), (3, 300)])
def test_gemm_transposes_scales_and_broadcasts(c_shape, mode):
    a, b, c = random(3, 4), random(4, 300), random(*c_shape)
    for trans_a, trans_b in itertools.product([0, 1], repeat=2):
        inputs = [a.T if trans_a else a, b.T if trans_b else b, c]
        y = run_node("Gemm", inputs, transA=trans_a, transB=trans_b, alpha=0.5, beta=2.0, mode=mode)
        assert_close(y, np.float64(a) @ b / 2 + 2 * c, atol=1e-5)


def test_gemm_of_integers():
    a, b, c = (random(3, 3, dtype=np.int64, seed=seed) for seed in range(3))
    assert_close(run_node("Gemm", [a, b, c]), a @ b + c)
    a, b, c = a % 99, b % 99, c % 99
    assert_close(run_node("Gemm", [a, b, c], alpha=2.0, beta=-1.0), 2 * a @ b - c)


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("ij->ji", [(2, 3)]),
        ("ba", [(2, 3)]),
        ("aB", [(2, 3)]),
        ("ii", [(3, 3)]),
        ("...iji -> j...i", [(2, 3, 4, 3)]),
        (",i->i", [(), (3,)]),
        ("i,j", [(2,), (3,)]),
        ("ij,ij->j", [(1, 3), (2, 3)]),
        ("...ij,...jk", [(2, 1, 3, 4), (5, 4, 2)]),
        ("bhid,bhjd->bhij", [(2, 3, 17, 8), (2, 3, 19, 8)]),
        ("bij,jk->bik", [(2, 3, 4), (4, 5)]),
        ("bqc,bchw->bqhw", [(2, 3, 4), (2, 4, 5, 6)]),
        ("ijk,lkj->li", [(2, 3, 4), (5, 4, 3)]),
        ("ij,jk,kl,li->", [(2, 3), (3, 4), (4, 5), (5, 2)]),
        ("ij,ij,ij->i", [(2, 1), (2, 1), (2, 4)]),
        ("ij,jk->ik", [(2, 0), (0, 3)]),
    ],
)
def test_einsum_follows_numpy(equation, shapes, dtype, mode):
    inputs = [random(*shape, dtype=dtype, seed=seed) for seed, shape in enumerate(shapes)]
    y = run_node("Einsum", inputs, equation=equation, mode=mode)
    assert_close(y, np.einsum(equation, *inputs), atol=1e-5)


def test_einsum_of_a_long_chain_costs_one_product_for_each_matrix():
    """All letters at once would take 30^13 steps."""
    matrices = [random(30, 30, dtype=np.float64, seed=seed) / 5 for seed in range(12)]
    equation = ",".join(map("".join, itertools.pairwise("abcdefghijklm")))
    y = run_node("Einsum", matrices, equation=equation, threads=2)
    assert_close(y, np.linalg.multi_dot(matrices), rtol=0, atol=1e-12)


@pytest.mark.parametrize("size", [0, 1, 2, 9])
def test_det_follows_numpy(size):
    x = random(2, 3, size, size, dtype=np.float64)
    x[0, :, :1, :1] = 0  # needs a pivot
    x[1, 0, :, -1:] = 0  # singular
    assert_close(run_node("Det", [x]), np.linalg.det(x), rtol=1e-11, atol=0)


X = random(2, 3)


@pytest.mark.parametrize(
    ("op", "inputs", "equation", "message"),
    [
        ("MatMul", [X, X], None, "3 columns, and the second 2 rows"),
        ("MatMul", [X, random()], None, "scalar"),
        ("Gemm", [X, random(3)], None, "second factor must have 2 dimensions"),
        ("Gemm", [X, X.T, random(3)], None, "addend has shape 3"),
        ("Det", [X], None, "not square"),
        ("Einsum", [X], None, "missing"),
        ("Einsum", [X], "ijk", "3 axes"),
        ("Einsum", [X], "ii", "differ in size"),
        ("Einsum", [X], "i.j", "only letters"),
        ("Einsum", [X], "......", "only letters"),
        ("Einsum", [X], "ij->ii", "repeats"),
        ("Einsum", [X], "ij->k", "no input has"),
        ("Einsum", [X], "ij,jk", "one term for each"),
        ("Einsum", [X, X], "ij", "one term for each"),
        ("Einsum", [X, X], "ij,jk", "has size 2"),
    ],
)
def test_a_bad_node_is_refused_with_the_reason(op, inputs, equation, message):
    with pytest.raises(InvalidModelError, match=message):
        run_node(op, inputs, equation=equation)
