"""The vector twins give the bits of the reference kernels, which `portable` runs."""

import numpy as np
import pytest

from support import assert_same_bits, available_isas, random, run_node

# float32 is fused, float64 is not, and float16 is widened first.
TYPES = (np.float32, np.float64, np.float16)
SPECIAL = [0.0, -0.0, np.inf, -np.inf, np.nan, 1e-45, -1e-40, 3e38, -3e38, 0.75, -0.75, 746, -746]


def assert_twins_agree(op_type, inputs, **attributes):
    expected = run_node(op_type, inputs, isa="portable", **attributes)
    for isa in available_isas()[1:]:
        for threads in (1, 5):
            actual = run_node(op_type, inputs, isa=isa, threads=threads, **attributes)
            assert_same_bits(actual, expected, f"{op_type} {attributes} on {isa}")


def random_convolution(seed, transposed):
    choose = np.random.default_rng(seed).choice
    rank, group = choose([1, 2, 2, 2, 3]), choose([1, 1, 2, 3])
    inputs, outputs = choose([1, 3, 8, 131 if rank < 3 else 2]), choose([1, 5, 13])
    kernel = choose([1, 2, 3], rank)
    strides, dilations = choose([1, 1, 2, 3], rank), choose([1, 1, 2], rank)
    size = kernel * dilations + 2 + choose({1: 450, 2: 18, 3: 5}[rank], rank)
    channels = (group * inputs, outputs) if transposed else (group * outputs, inputs)
    shapes = [(choose([1, 2]), group * inputs, *size), (*channels, *kernel), (group * outputs,)]
    attributes = {"group": int(group), "strides": strides.tolist(), "dilations": dilations.tolist()}
    attributes["pads"] = choose(2 if transposed else 3, 2 * rank).tolist()
    if transposed:
        attributes["output_padding"] = [int(choose(stride)) for stride in strides]
    dtype = TYPES[seed % len(TYPES)]
    return [random(*shape, dtype=dtype, seed=seed) for shape in shapes[: 2 + seed % 2]], attributes


@pytest.mark.parametrize("op_type", ["Conv", "ConvTranspose"])
def test_convolutions_of_any_geometry(op_type):
    for seed in range(60):
        inputs, attributes = random_convolution(seed, op_type == "ConvTranspose")
        assert_twins_agree(op_type, inputs, **attributes)


def test_more_channels_than_one_block_holds():
    assert_twins_agree("Conv", [random(1, 9, 5, 5), random(530, 9, 3, 3)], pads=[1] * 4)


def test_a_stride_beyond_the_output_of_a_transposed_convolution():
    assert_twins_agree("ConvTranspose", [random(1, 4, 1, 1), random(4, 3, 2, 3)], strides=[9, 7])


def test_an_infinite_weight_does_not_meet_the_padding():
    weights = random(4, 3, 3, 3)
    weights[1, 0, 0, 0] = np.inf
    assert_twins_agree("Conv", [random(1, 3, 6, 6), weights], pads=[1] * 4)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(
    ("a", "b"),
    [((7, 300), (300, 201)), ((2, 1, 9, 17), (3, 17, 33)), ((130,), (130, 400)), ((270, 5), (5,))],
)
def test_matrix_products(a, b, dtype):
    assert_twins_agree("MatMul", [random(*a, dtype=dtype), random(*b, dtype=dtype)])


@pytest.mark.parametrize("addend", [(), (31,), (13, 1), (13, 31)])
@pytest.mark.parametrize("transposed", [0, 1])
def test_gemm(addend, transposed):
    a, b = random(13, 140), random(140, 31)
    inputs = [a.T.copy(), b.T.copy(), random(*addend)] if transposed else [a, b, random(*addend)]
    assert_twins_agree("Gemm", inputs, transA=transposed, transB=transposed, alpha=0.3, beta=1.7)


def wide_range(dtype):
    with np.errstate(over="ignore"):
        values = [SPECIAL, *(random(997, dtype=np.float64) * scale for scale in (1e-9, 1, 10, 400))]
        return np.concatenate(values).astype(dtype)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("op_type", ["Sigmoid", "Gelu", "Relu", "Softplus"])
def test_activations(op_type, dtype):
    assert_twins_agree(op_type, [wide_range(dtype)])


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("op_type", ["Add", "Mul", "Div"])
def test_broadcasting_arithmetic(op_type, dtype):
    x = wide_range(dtype)
    assert_twins_agree(op_type, [x, x[::-1].copy()])
    assert_twins_agree(op_type, [x[:20, None], x[:600]])


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("axis", [0, 1])
def test_softmax(axis, dtype):
    assert_twins_agree("Softmax", [wide_range(dtype)[:3999].reshape(43, 93)], axis=axis)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(("group", "channels"), [(1, 270), (2, 14)])
def test_deformable_convolutions(dtype, group, channels):
    shapes = [
        (2, 20, 9, 7),
        (channels, 20 // group, 3, 3),
        (2, 36, 9, 7),
        (channels,),
        (2, 18, 9, 7),
    ]
    inputs = [random(*shape, dtype=dtype, seed=seed) for seed, shape in enumerate(shapes)]
    attributes = {"group": group, "offset_group": 2, "pads": [1] * 4}
    assert_twins_agree("DeformConv", inputs[: 3 if group == 1 else 5], **attributes)
