"""DequantizeLinear, an operator and perhaps QuantizeLinear, against NumPy. These are the patterns
that quantisers write. The fast mode runs these in integers."""

import numpy as np
import pytest

from support import assert_near_peak, make_model, node, run
from support.quantized import Quantized, assert_rounds_from, output_parameters, random_quantized
from support.windows import extents, filter_patches, pad_planes, padding_of, patches, random_window


class Pattern:
    """The choices that a seed makes for one pattern."""

    def __init__(self, seed):
        self.generator = np.random.default_rng(seed)
        self.dtype = self.choose(np.uint8, np.int8)

    def choose(self, *options):
        return options[self.generator.integers(len(options))]

    def activation(self, *shape):
        return random_quantized(self.generator, shape, self.dtype)

    def weights(self, shape, axis):
        dtype, symmetric = self.choose(np.int8, np.int8, np.uint8), self.choose(True, True, False)
        return random_quantized(self.generator, shape, dtype, self.choose(None, axis), symmetric)

    def bias(self, length, x, weights):
        """Usually with the product of the two scales, but not always."""
        scale = x.scale * weights.scale * np.float32(self.choose(1, 1, 0.37))
        scale = np.asarray(np.resize(scale, length) if scale.ndim else scale)
        values = self.generator.integers(-20000, 20000, length, np.int32)
        return Quantized(values, scale, np.zeros(scale.shape, np.int32))

    def check(self, op_type, operands, expected, mode, fed=1, **attributes):
        """The first `fed` operands are inputs of the model, and the others weights."""
        nodes, constants = [], {}
        for i, operand in enumerate(operands):
            names = [f"q{i}", f"scale{i}", f"zero{i}"]
            constants |= dict(zip(names, operand.inputs, strict=True))
            nodes.append(node("DequantizeLinear", names, f"x{i}", axis=operand.axis))
        feeds = {f"q{i}": constants.pop(f"q{i}") for i in range(fed)}
        nodes.append(node(op_type, [f"x{i}" for i in range(len(operands))], "y", **attributes))
        if self.choose(False, False, True):
            nodes.append(node("Relu", "y", "positive"))
            expected = expected.clip(0)

        parameters = output_parameters(expected, self.choose(*[self.dtype] * 3, np.uint8, np.int8))
        quantized = self.choose(True, True, False)
        if quantized:
            constants |= {"scale": parameters[0], "zero": parameters[1]}
            nodes.append(node("QuantizeLinear", [nodes[-1].output[0], "scale", "zero"], "q"))
        (y,) = run(make_model(nodes, feeds, constants=constants), feeds, mode=mode)
        if quantized:
            assert_rounds_from(y, expected, *parameters)
        else:
            assert_near_peak(y, expected, 1e-5)


def random_layer(p):
    sizes, window = random_window(p.generator, p.choose(1, 2, 2, 2, 2, 3))
    groups, ins, outs = p.choose((1, 3, 17), (1, 16, 8), (1, 37, 33), (2, 5, 3), (19, 1, 1))
    return p.activation(p.choose(1, 2), groups * ins, *sizes), window, groups, ins, outs


@pytest.mark.parametrize("seed", range(80))
def test_conv(seed, mode):
    p = Pattern(seed)
    x, window, groups, ins, outs = random_layer(p)
    weights = p.weights((groups * outs, ins, *window["kernel_shape"]), 0)
    bias = p.choose([], *[[p.bias(groups * outs, x, weights)]] * 3)

    samples = patches(pad_planes(x.real, padding_of(x.values.shape[2:], window)), window)
    expected = filter_patches(samples, weights.real, bias[0].real if bias else None, groups)
    p.check("Conv", [x, weights, *bias], expected, mode, group=groups, **window)


@pytest.mark.parametrize("seed", range(40))
def test_conv_transpose(seed, mode):
    p = Pattern(seed)
    x, window, groups, ins, outs = random_layer(p)
    kernel, strides, dilations = window["kernel_shape"], window["strides"], window["dilations"]
    weights = p.weights((groups * ins, outs, *kernel), p.choose(1, 1, 0))
    bias = p.bias(groups * outs, x, weights)

    # A Conv with the filters flipped, over the input with zeros between its pixels.
    spread = np.zeros((*x.values.shape[:2], *extents(x.values.shape[2:], strides)))
    spread[(..., *(slice(None, None, stride) for stride in strides))] = x.real
    reach = np.subtract(extents(kernel, dilations), 1)
    crop = np.minimum(reach, 1)
    padded = pad_planes(spread, np.transpose([reach - crop, reach]))
    filters = weights.real.reshape(groups, ins, outs, -1).swapaxes(1, 2)[..., ::-1]
    samples = patches(padded, window | {"strides": [1] * len(kernel)})
    expected = filter_patches(samples, filters.reshape(-1, ins, *kernel), bias.real, groups)

    attributes = {"strides": strides, "dilations": dilations, "pads": [*crop, *0 * crop]}
    p.check("ConvTranspose", [x, weights, bias], expected, mode, group=groups, **attributes)


@pytest.mark.parametrize("seed", range(40))
def test_matmul(seed, mode):
    p = Pattern(seed)
    rows, depth, columns = p.choose(1, 7, 20), p.choose(1, 6, 64, 131), p.choose(1, 16, 45)
    a = p.activation(*p.choose((), (2,), (2, 3)), rows, depth)
    fed = p.choose(1, 1, 2)
    if fed == 2:
        b = p.activation(*a.values.shape[:-2], depth, columns)
    else:
        b = p.weights((depth, columns), p.choose(1, 1, 0))
    p.check("MatMul", [a, b], a.real @ b.real, mode, fed)


@pytest.mark.parametrize("seed", range(40))
def test_gemm(seed, mode):
    p = Pattern(seed)
    flip_a, flip_b = p.choose(0, 0, 1), p.choose(0, 1)
    alpha, beta = p.choose((1.0, 1.0), (1.0, 1.0), (0.5, -2.0))
    a = p.activation(*(5, 70)[:: -1 if flip_a else 1])
    b = p.weights((70, 21)[:: -1 if flip_b else 1], 1 - flip_b)
    c = p.bias(21, a, b)
    product = (a.real.T if flip_a else a.real) @ (b.real.T if flip_b else b.real)
    attributes = {"transA": flip_a, "transB": flip_b, "alpha": alpha, "beta": beta}
    p.check("Gemm", [a, b, c], alpha * product + beta * c.real, mode, **attributes)


@pytest.mark.parametrize("seed", range(30))
def test_add_mul_and_concat(seed, mode):
    p = Pattern(seed)
    a, same = p.activation(2, 19, 3, 5), p.activation(2, 19, 3, 5)
    b = p.choose(same, same, p.activation(19, 1, 1), p.activation(5))
    p.check("Add", [a, b], a.real + b.real, mode, p.choose(1, 2))
    p.check("Mul", [a, b], a.real * b.real, mode, p.choose(1, 2))
    p.check("Concat", [a, same], np.hstack([a.real, same.real]), mode, 2, axis=1)


@pytest.mark.parametrize("seed", range(30))
def test_pools(seed, mode):
    p = Pattern(seed)
    x = p.activation(2, p.choose(3, 35), 7, 8)
    window = {"kernel_shape": [3, p.choose(2, 3)], "strides": [p.choose(1, 2)] * 2}
    window |= {"dilations": [1, 1], "pads": [p.choose(0, 1) for _ in range(4)]}

    def pool(reduce, pad_value):
        padded = pad_planes(x.real, padding_of((7, 8), window), pad_value)
        return reduce(patches(padded, window), axis=(-2, -1))

    p.check("MaxPool", [x], pool(np.nanmax, np.nan), mode, **window)
    p.check("AveragePool", [x], pool(np.nanmean, np.nan), mode, **window)
    p.check("AveragePool", [x], pool(np.mean, 0), mode, count_include_pad=1, **window)
    p.check("GlobalAveragePool", [x], x.real.mean((2, 3), keepdims=True), mode)
