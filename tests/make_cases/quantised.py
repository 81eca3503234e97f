"""Cases about quantised arithmetic."""

import numpy as np
import torch.nn.functional as F

from make_cases.case import Case, Rng, case, f32, i64, in64


def quantize(x: np.ndarray, scale: np.ndarray, zero: np.ndarray, ties: bool = False) -> np.ndarray:
    """QuantizeLinear. Unless ties are the point, none may lie within float32 noise."""
    steps = np.float64(x) / np.float64(scale)
    assert ties or np.abs(steps % 1 - 0.5).min() > 1e-3
    limits = np.iinfo(zero.dtype)
    return np.clip(np.rint(steps) + int(zero), limits.min, limits.max).astype(zero.dtype)


@case
def quantize_ties_saturation(rng: Rng) -> Case:
    # Odd zero points tell "round, then add" from "add, then round".
    steps = [*np.arange(-8.5, 9), -131.5, -130.5, 123.5, 124.5, 125.5, -700, 700, -4e9, 4e9]
    x, scale = f32(steps) / 8, f32(0.125)
    zeros = {"zu": np.array(131, np.uint8), "zs": np.array(3, np.int8)}
    outputs = {"y" + name[1]: quantize(x, scale, z, ties=True) for name, z in zeros.items()}
    nodes = "yu = QuantizeLinear(x, scale, zu)  ys = QuantizeLinear(x, scale, zs)"
    return Case(nodes, {"x": x}, {"scale": scale} | zeros, outputs)


def qdq_conv(x: np.ndarray, w: np.ndarray, b: np.ndarray, bs: float, ys: float) -> Case:
    """uint8 x (scale 1/32), int8 w (scale 1/64), int32 b (scale bs), uint8 y (scale ys)."""
    yz = np.array(128, np.uint8)
    return Case(
        """xf = DequantizeLinear(x, xs, xz)
           wf = DequantizeLinear(w, ws, wz)
           bf = DequantizeLinear(b, bs)
           yf = Conv(xf, wf, bf)
           y = QuantizeLinear(yf, ys, yz)""",
        {"x": np.uint8(x)},
        {"xs": f32(1 / 32), "xz": np.array(0, np.uint8), "b": np.int32(b), "bs": f32(bs)}
        | {"w": np.int8(w), "ws": f32(1 / 64), "wz": np.array(0, np.int8)}
        | {"ys": f32(ys), "yz": yz},
        {"y": quantize(in64(F.conv2d, x / 32, w / 64, b * bs), f32(ys), yz)},
    )


@case
def qdq_conv_u8s8_extremes(rng: Rng) -> Case:
    # The sum of any two neighbouring products overflows int16.
    x = rng.integers(200, 256, (1, 16, 4, 4))
    w = rng.integers(100, 128, (4, 16, 3, 3)) * i64([1, -1, 1, -1])[:, None, None, None]
    return qdq_conv(x, w, rng.integers(-90000, 90000, 4), 1 / 2048, 17.0)


@case
def qdq_conv_bias_scale(rng: Rng) -> Case:
    x, w = rng.integers(0, 64, (1, 3, 5, 5)), rng.integers(-32, 32, (4, 3, 3, 3))
    return qdq_conv(x, w, i64([37, -52, 80, -11]), 1 / 16, 0.13)
