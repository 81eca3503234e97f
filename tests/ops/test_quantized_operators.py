"""The operators that make or take quantised tensors, one by one, against NumPy."""

import numpy as np
import pytest
from onnx import helper

import karat
from support import (
    assert_close,
    assert_near_peak,
    assert_same_bits,
    node_model,
    random,
    run,
    run_node,
)
from support.quantized import assert_rounds_from, output_parameters, quantize, random_quantized
from support.windows import filter_patches, pad_planes, padding_of, patches, random_window

MICROSOFT = {"domain": "com.microsoft"}
BYTES = [np.uint8, np.int8]
HALF, TEN = np.array(0.5, np.float32), np.array(10, np.uint8)


def test_the_worked_example_in_the_source_is_true(mode):
    q = run_node(
        "QuantizeLinear", [np.float32([-9, 0, 1.2, 1.25, 1.75, 200]), HALF, TEN], mode=mode
    )
    assert_same_bits(q, np.uint8([0, 10, 12, 12, 14, 255]))
    x = run_node("DequantizeLinear", [q, HALF, TEN], mode=mode)
    assert_same_bits(x, np.float32([-5, 0, 1, 1, 2, 122.5]))


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("stored", [np.int8, np.uint8, np.int16])
def test_quantize_divides_in_the_type_of_the_scale(dtype, stored, mode):
    scale, zero_point = np.array(0.0173, dtype), np.array(3, stored)
    x = ((np.arange(-150, 150) + 0.5) * scale).astype(dtype)  # each is all but a tie
    expected = quantize(x, scale, zero_point)
    assert (expected != quantize(x.astype(np.float64), scale, zero_point)).any()
    y = run_node("QuantizeLinear", [x, scale, zero_point], constants=(1, 2), mode=mode)
    assert_same_bits(y, expected)


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("block_size", [0, 2, 3])
def test_scales_apply_along_an_axis_or_to_blocks(axis, block_size, mode):
    x = random(4, 5, 7)
    blocks = np.arange(x.shape[axis]) // max(block_size, 1)
    shape = list(x.shape) if block_size else [1, 1, 1]
    shape[axis] = blocks[-1] + 1
    stored = [abs(random(*shape)) / 50, random(*shape, dtype=np.int8)]
    scale, zero_point = (each.take(blocks, axis) for each in stored)
    stored = stored if block_size else [each.ravel() for each in stored]

    arguments = {"axis": axis, "block_size": block_size, "constants": (1, 2), "mode": mode}
    q = run_node("QuantizeLinear", [x, *stored], **arguments)
    assert_same_bits(q, quantize(x, scale, zero_point))
    y = run_node("DequantizeLinear", [q, *stored], **arguments)
    assert_same_bits(y, (q.astype(np.float32) - zero_point) * scale)


def dynamic_quantize(x):
    lowest = x.min(initial=0)
    scale = np.asarray((x.max(initial=0) - lowest) / np.float32(255) or np.float32(1))
    zero_point = np.asarray(np.rint(-lowest / scale), np.uint8)
    return [quantize(x, scale, zero_point), scale, zero_point]


@pytest.mark.parametrize("x", [random(9, 999), abs(random(7)), -abs(random(7)), random(3) * 0])
def test_dynamic_quantization_covers_the_input_and_zero(x, mode):
    y = run_node("DynamicQuantizeLinear", [x], outputs=3, mode=mode)
    assert_same_bits(y, dynamic_quantize(x))


@pytest.mark.parametrize("seed", range(48))
def test_integer_convolutions(seed, mode):
    generator = np.random.default_rng(seed)
    sizes, window = random_window(generator, generator.choice([1, 2, 2, 2, 3]))
    groups, ins, outs = [(1, 13, 18), (2, 3, 2), (17, 1, 1)][seed % 3]
    x = random_quantized(generator, (2, groups * ins, *sizes), BYTES[seed % 2])
    shape = (groups * outs, ins, *window["kernel_shape"])
    axis = 0 if seed & 4 else None
    w = random_quantized(generator, shape, BYTES[seed >> 1 & 1], axis, symmetric=seed & 8)
    bias = generator.integers(-9999, 9999, groups * outs, np.int32)
    samples = patches(pad_planes(x.centered, padding_of(sizes, window)), window)
    window |= {"group": groups, "mode": mode}

    inputs = [x.values, w.values, x.zero_point, w.zero_point]
    y = run_node("ConvInteger", inputs, constants=(1, 3), **window)
    assert_same_bits(y, filter_patches(samples, w.centered, None, groups).astype(np.int32))

    real = filter_patches(samples, w.real, bias * w.scale.astype(np.float64), groups) * x.scale
    output = output_parameters(real, x.values.dtype)
    inputs = [*x.inputs, *w.inputs, *output, bias]
    assert_rounds_from(
        run_node("QLinearConv", inputs, constants=range(1, 9), **window), real, *output
    )


@pytest.mark.parametrize("seed", range(32))
def test_integer_products(seed, mode):
    generator = np.random.default_rng(seed)
    shape = (7, 67) if seed & 8 else (2, 7, 67)
    a = random_quantized(generator, shape, BYTES[seed % 2], -2 if seed % 16 > 11 else None)
    axis = 1 if seed & 4 else None
    b = random_quantized(generator, (67, 300), BYTES[seed >> 1 & 1], axis, symmetric=seed & 16)
    real, bias = a.real @ b.real, random(300)

    inputs = [a.values, b.values, a.zero_point, b.zero_point]
    y = run_node("MatMulInteger", inputs, constants=(1, 3), mode=mode)
    assert_same_bits(y, (a.centered @ b.centered).astype(np.int32))

    inputs = [a.values, b.values, a.scale, b.scale, a.zero_point, b.zero_point, bias]
    y = run_node("MatMulIntegerToFloat", inputs, constants=(1, 3, 5, 6), mode=mode, **MICROSOFT)
    assert_near_peak(y, real + bias, 1e-6)

    output = output_parameters(real, a.values.dtype)
    y = run_node("QLinearMatMul", [*a.inputs, *b.inputs, *output], constants=range(1, 8), mode=mode)
    assert_rounds_from(y, real, *output)

    x = random(*shape)
    q, scale, zero_point = dynamic_quantize(x)
    inputs = [x, *b.inputs, bias]
    y = run_node("DynamicQuantizeMatMul", inputs, constants=range(1, 5), mode=mode, **MICROSOFT)
    assert_near_peak(y, (q.astype(np.float64) - zero_point) * scale @ b.real + bias, 1e-6)


def test_each_matrix_of_a_batch_may_have_its_own_zero_points(mode):
    a, a_zero = random(2, 3, 4, dtype=np.uint8), random(2, 3, 1, dtype=np.uint8)
    b, b_zero = random(2, 4, 5, dtype=np.int8), random(2, 1, 5, dtype=np.int8)
    y = run_node("MatMulInteger", [a, b, a_zero, b_zero], mode=mode)
    assert_same_bits(y, (a.astype(np.int32) - a_zero) @ (b.astype(np.int32) - b_zero))


@pytest.mark.parametrize(("flip_a", "flip_b"), list(np.ndindex(2, 2)))
def test_qgemm_scales_its_addend_with_the_sum(flip_a, flip_b, mode):
    generator = np.random.default_rng(0)
    a = random_quantized(generator, (9, 4) if flip_a else (4, 9), np.uint8)
    b = random_quantized(generator, (6, 9) if flip_b else (9, 6), np.int8, 1 - flip_b)
    c = generator.integers(-9999, 9999, 6, np.int32)
    product = (a.real.T if flip_a else a.real) @ (b.real.T if flip_b else b.real)
    real = 0.5 * (product + c * b.scale.astype(np.float64) * a.scale)

    arguments = {"transA": flip_a, "transB": flip_b, "alpha": 0.5, "mode": mode} | MICROSOFT
    inputs, output = [*a.inputs, *b.inputs, c], output_parameters(real, np.uint8)
    assert_near_peak(run_node("QGemm", inputs, constants=range(1, 7), **arguments), real, 1e-6)
    y = run_node("QGemm", inputs + output, constants=range(1, 9), **arguments)
    assert_rounds_from(y, real, *output)


def softmax(x, axes):
    return np.exp(x) / np.exp(x).sum(axes, keepdims=True)


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize(
    ("name", "shapes", "attributes", "formula"),
    [
        ("Add", [(2, 3, 4, 4), (2, 3, 4, 4)], {}, np.add),
        ("Add", [(3, 1, 1), (2, 3, 4, 4)], {}, np.add),
        ("Mul", [(2, 3, 4, 4), (2, 3, 1, 1)], {}, np.multiply),
        ("Sigmoid", [(300,)], {}, lambda x: 1 / (1 + np.exp(-x))),
        ("LeakyRelu", [(300,)], {"alpha": 0.25}, lambda x: np.maximum(x, x / 4)),
        ("Softmax", [(2, 3, 4)], {"axis": 1, "opset": 13}, lambda x: softmax(x, 1)),
        ("Softmax", [(2, 3, 4)], {"axis": 1, "opset": 11}, lambda x: softmax(x, (1, 2))),
        ("ReduceMean", [(2, 3, 4)], {"axes": [1], "keepdims": 0}, lambda x: x.mean(1)),
        ("GlobalAveragePool", [(2, 3, 9)], {}, lambda x: x.mean(2, keepdims=True)),
        (
            "AveragePool",
            [(2, 3, 9)],
            {"kernel_shape": [2]},
            lambda x: (x[..., 1:] + x[..., :-1]) / 2,
        ),
    ],
)
def test_qlinear_operators_mean_their_float_operator(
    name, shapes, attributes, formula, dtype, mode
):
    generator = np.random.default_rng(0)
    operands = [random_quantized(generator, shape, dtype) for shape in shapes]
    real = formula(*(operand.real for operand in operands))
    output = output_parameters(real, dtype)
    inputs = [each for operand in operands for each in operand.inputs] + output
    constants = [i for i in range(len(inputs)) if i % 3 or i == len(inputs) - 2]

    model, feeds = node_model(f"QLinear{name}", inputs, constants=constants, **MICROSOFT)
    for key, value in attributes.items():
        model.graph.node[0].attribute.append(helper.make_attribute(key, value))
    assert_rounds_from(run(model, feeds, mode=mode)[0], real, *output)


def test_qlinear_concat_and_where_requantise_each_input(mode):
    generator = np.random.default_rng(0)
    parts = [random_quantized(generator, (2, 3), np.uint8) for _ in range(12)]
    inputs = [each for part in parts for each in part.inputs]
    real = np.hstack([part.real for part in parts])
    output = output_parameters(real, np.uint8)
    y = run_node("QLinearConcat", output + inputs, axis=1, mode=mode, **MICROSOFT)
    assert_rounds_from(y, real, *output)

    condition = random(2, 1, 3) > 0
    y = run_node("QLinearWhere", [condition, *inputs[:6], *output], mode=mode, **MICROSOFT)
    assert_rounds_from(y, np.where(condition, parts[0].real, parts[1].real), *output)


def pack(values, bits):
    """Along the last axis, the first value in the lowest bits."""
    planes = values[..., None] >> np.arange(bits) & 1
    return np.packbits(planes.reshape(*values.shape[:-1], -1), axis=-1, bitorder="little")


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("zeros", ["middle", "packed", "float"])
@pytest.mark.parametrize("shuffled", [False, True])
def test_packed_weights_are_dequantised_by_block(bits, zeros, shuffled, mode):
    generator, depth = np.random.default_rng(0), 41  # three blocks, the last of them short
    q, zero_points = (
        generator.integers(0, 2**bits, (19, 48)),
        generator.integers(0, 2**bits, (19, 3)),
    )
    given = {"packed": pack(zero_points, bits), "float": zero_points.astype(np.float32)}.get(zeros)
    if given is None:
        zero_points[:] = 2 ** (bits - 1)
    blocks = np.arange(48, dtype=np.int32) // 16
    blocks = generator.permutation(blocks) if shuffled else blocks
    a, scales, bias = random(2, 3, depth), random(19, 3), random(19)
    weights = (q - zero_points[:, blocks]) * scales[:, blocks]

    arguments = {"bits": bits, "block_size": 16, "mode": mode} | MICROSOFT
    groups = blocks[:depth] if shuffled else None
    inputs = [a, pack(q, bits).reshape(19, 3, -1), scales, given, groups, bias]
    y = run_node("MatMulNBits", inputs, constants=range(1, 6), K=depth, N=19, **arguments)
    assert_near_peak(y, a @ weights[:, :depth].T + bias, 1e-6)

    if zeros != "float" and not shuffled:
        rows = np.array([[3, -1], [0, 3]])
        y = run_node("GatherBlockQuantized", [pack(q, bits), rows, scales, given], **arguments)
        assert_close(y, weights[rows])


Q = random(2, 3, dtype=np.uint8)
NBITS = {"K": 16, "N": 2, "block_size": 16} | MICROSOFT
PACKED = [random(1, 16), random(2, 1, 8, dtype=np.uint8), random(2)]


@pytest.mark.parametrize(
    ("op_type", "inputs", "attributes", "message"),
    [
        ("QuantizeLinear", [random(2, 3), random(2)], {}, "the scale"),
        ("QuantizeLinear", [random(2, 3), random(2, 1)], {"block_size": 2}, "the scale"),
        ("QuantizeLinear", [random(2, 3), random(3)], {"block_size": -1}, "block_size"),
        ("QuantizeLinear", [random(2, 3), HALF, TEN], {"output_dtype": 3}, "the zero point"),
        ("DequantizeLinear", [Q, random(3), Q[:, 0]], {}, "the zero point"),
        ("DequantizeLinear", [Q, HALF, np.array(0, np.int8)], {}, "the zero point"),
        ("MatMulInteger", [Q, Q], {}, "cannot multiply"),
        ("MatMulInteger", [Q, Q.T, Q[0]], {}, "a zero point has shape 3"),
        ("ConvInteger", [Q[None], Q[None], Q[:, 0]], {}, "a zero point"),
        ("QLinearAdd", [Q, HALF, TEN, Q, None, TEN, HALF], MICROSOFT, "a scale, is missing"),
        ("QLinearAdd", [Q, HALF, TEN], MICROSOFT, "missing"),
        ("QLinearSigmoid", [Q, HALF, TEN], MICROSOFT, "output's scale"),
        ("QLinearSigmoid", [Q, random(3), TEN, HALF], MICROSOFT, "a scale"),
        ("MatMulNBits", PACKED, NBITS | {"N": 3}, "the weights"),
        ("MatMulNBits", PACKED, NBITS | {"K": 32}, "K must be"),
        ("MatMulNBits", PACKED, NBITS | {"bits": 3}, "bits is 3"),
        ("MatMulNBits", [*PACKED, None, np.ones(16, np.int32)], NBITS, "block number 1"),
    ],
)
def test_bad_arguments_are_named(op_type, inputs, attributes, message, mode):
    with pytest.raises(karat.KaratError, match=message):
        run_node(op_type, inputs, mode=mode, **attributes)
