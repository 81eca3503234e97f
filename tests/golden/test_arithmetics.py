"""Honest arithmetics pass under their own names, and hide no fault. NumPy plays their part."""

import numpy as np
import pytest

import karat
from support import make_model, node, random

X = random(96, 256)
WEIGHTS = [random(256, 256, seed=seed) / 16 for seed in range(1, 5)]
BIAS = random(256, seed=9) / 4
NETWORK = make_model(
    [
        each
        for number, source in enumerate(["x", "relu0", "relu1", "relu2"])
        for each in (
            node("Gemm", f"{source} w{number} bias", f"dense{number}", name=f"gemm{number}"),
            node("Relu", f"dense{number}", f"relu{number}"),
        )
    ],
    {"x": X},
    constants={f"w{number}": w for number, w in enumerate(WEIGHTS)} | {"bias": BIAS},
)


def network(*layers, store=lambda y: y):
    """Each of `layers` computes x @ w + bias in its own way. The last also does the rest."""
    theirs, x = {}, X
    for number, weights in enumerate(WEIGHTS):
        y = theirs[f"dense{number}"] = store(layers[min(number, len(layers) - 1)](x, weights))
        x = theirs[f"relu{number}"] = store(np.maximum(y, 0))
    return theirs


def judge(theirs, model=NETWORK, x=X, **options):
    return karat.diff(model, x, theirs, threads=1, **options)


def ran_in(report):
    return [tensor.precision for tensor in report.tensors if tensor.op == "Gemm"]


def f32(x, w):
    return x.astype(np.float32) @ w + BIAS


def tf32_with(added):
    def narrow(x):
        return ((x.view(np.uint32) + np.uint32(added)) & np.uint32(0xFFFFE000)).view(np.float32)

    return lambda x, w: narrow(x.astype(np.float32)) @ narrow(w) + BIAS


tf32 = tf32_with(0x1000)


def f16(x, w):
    x, w = (a.astype(np.float16).astype(np.float32) for a in (x, w))
    return f32(x, w).astype(np.float16).astype(np.float32)


def f16_sums(x, w):
    total = np.zeros((len(x), w.shape[1]), np.float16)
    for column, row in zip(x.T.astype(np.float16), w.astype(np.float16), strict=True):
        total += np.outer(column, row)
    return total + BIAS.astype(np.float16)


@pytest.mark.parametrize("added", [0x1000, 0xFFF, 0])
def test_each_layer_gets_the_narrowest_arithmetic_that_fits(added):
    report = judge(network(f32, tf32_with(added), f16, f32))
    assert (report.verdict, ran_in(report)) == ("rounding", ["f32", "tf32", "f16", "f32"])


def test_the_given_precision_is_the_coarsest_allowed():
    theirs = network(f32, tf32, f16_sums, f32)
    faults = {p: judge(theirs, precision=p).faults for p in ("f32", "tf32", "f16acc", "bf16")}
    assert {"dense1", "dense2"} <= set(faults["f32"])
    assert (faults["tf32"][:1], faults["f16acc"], faults["bf16"]) == (["dense2"], [], [])


def with_last_column_scaled(y):
    return y * np.where(np.arange(256) == 255, np.float32(1.004), 1)


@pytest.mark.parametrize("precision", [None, "tf32"])
@pytest.mark.parametrize("layer", [f32, tf32])
@pytest.mark.parametrize(
    "fault", [lambda y: y + BIAS / 500, lambda y: y * np.float32(1.0005), with_last_column_scaled]
)
def test_tf32_hides_no_bias_of_its_own_size(fault, layer, precision):
    report = judge(network(tf32, lambda x, w: fault(layer(x, w)), tf32), precision=precision)
    assert report.faults == ["dense1"], str(report)


def test_noise_of_tf32s_size_is_a_bug_where_no_layer_shows_tf32():
    report = judge(network(f32, lambda x, w: f32(x, w) + random(96, 256, seed=5) / 4000, f32))
    assert report.faults == ["dense1"]


def test_sums_kept_in_f16_are_named_and_hide_no_wrong_gain():
    assert "f16acc" in ran_in(report := judge(network(f16_sums)))
    assert report.verdict == "rounding"
    assert "f16acc" in judge(network(f16_sums), precision="f16").first_fault.cause
    wrong = network(f16, lambda x, w: (f16(x, w) * 1.004).astype(np.float16), f16)
    assert judge(wrong).faults == ["dense1"]


def test_the_worst_fault_is_named_beside_the_first():
    report = judge(network(lambda x, w: f32(x, w) + BIAS / 100, f32, lambda x, w: -f32(x, w), f32))
    assert (report.first_fault.node, report.worst_fault.node) == ("gemm0", "gemm2")
    assert report.faults == ["dense2", "dense0"]
    assert 'a worse one follows in "gemm2"' in report.headline


def test_a_long_coarse_segment_is_undecided_and_says_what_would_decide_it():
    report = judge({"relu3": network(int8_weights, store=on_grid)["relu3"]})
    assert (report.verdict, report.remedy) == ("undecided", "dump tensors between those nodes")
    assert report.dump_next


def test_flushing_subnormal_values_is_a_habit():
    x = (np.abs(random(64, 64)) / 100).astype(np.float16).astype(np.float32)
    model = make_model([node("Mul", "x x", "y")], {"x": x})
    y = (x * x).astype(np.float16)
    report = judge({"y": np.where(y < 2**-14, 0, y)}, model, x)
    assert (report.verdict, "flush" in report.text) == ("rounding", True)
    assert judge({"y": np.where(y < 2**-11, 0, y)}, model, x).verdict == "bug"


def test_a_real_value_that_saturates_is_no_mask():
    x = random(64) * 200
    model = make_model([node("Mul", "x x", "square"), node("Neg", "square", "y")], {"x": x})
    assert judge({"y": np.maximum(-x * x, -65504).astype(np.float16)}, model, x).verdict == "bug"


def test_a_mistake_under_the_noise_shows_in_a_replay():
    x = random(64, 64).astype(np.float16).astype(np.float32) * 2
    model = make_model([node("Gelu", "x", "y")], {"x": x}, opset=20)
    y = x / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3)))
    assert "approximate = tanh" in judge({"y": y.astype(np.float16)}, model, x).first_fault.cause


def sample_rows(image, columns):
    return np.stack([np.interp(at, np.arange(len(image)), image) for at in columns])


def test_grid_sample_may_round_its_coordinates_but_not_take_the_nearest():
    image = random(1, 1, 1, 400).astype(np.float16)
    grid = np.zeros((1, 16, 64, 2), np.float16)
    grid[..., 0] = np.random.default_rng(0).uniform(-1, 1, (16, 64))
    feeds = {"image": image.astype(np.float32), "grid": grid.astype(np.float32)}
    model = make_model([node("GridSample", "image grid", "y", align_corners=1)], feeds, opset=20)
    columns = (grid[0, ..., 0] + np.float16(1)) / np.float16(2) * np.float16(399)

    def judge_at(places):
        y = sample_rows(image.ravel(), places)[None, None]
        return judge({"y": y.astype(np.float16)}, model, feeds)

    assert "sampling coordinates" in judge_at(columns).text
    assert judge_at(columns).verdict == "rounding"
    nearest = np.rint((feeds["grid"][0, ..., 0] + 1) / 2 * 399)
    assert "nearest for bilinear" in judge_at(nearest).first_fault.cause


def test_nearest_for_bilinear_in_a_resize_gets_its_hint():
    x, scales = random(1, 2, 8, 8), np.float32([1, 1, 3, 3])
    resize = node("Resize", ["x", "", "scales"], "y", mode="linear")
    model = make_model([resize], {"x": x}, constants={"scales": scales})
    report = judge({"y": x.repeat(3, 2).repeat(3, 3)}, model, x)
    assert "nearest for bilinear" in report.headline


def test_a_wrong_int8_scale_gets_its_hint():
    constants = {"step": np.float32(0.03), "zero": np.int8(0)}
    model = make_model([node("QuantizeLinear", "x step zero", "q")], {"x": X}, constants=constants)
    report = judge({"q": np.rint(X / 0.036).clip(-128, 127).astype(np.int8)}, model)
    assert "wrong int8 scale: theirs is 1.2 times" in report.headline


def test_either_of_two_equal_values_may_be_the_largest():
    x = np.float32([[1, 3, 3, 0], [5, 5, 2, 1]])
    model = make_model([node("ArgMax", "x", "y", axis=1)], {"x": x})
    assert judge({"y": np.int64([[2], [1]])}, model, x).verdict == "rounding"
    assert judge({"y": np.int64([[2], [2]])}, model, x).verdict == "bug"


# ---- An NPU, whose scales are not in the graph


def on_grid(x, share=1, axis=None, power_of_two=False):
    step = share * np.abs(x).max(axis) / 127
    step = 2 ** np.ceil(np.log2(step)) if power_of_two else step
    return (np.rint(x / step).clip(-128, 127) * step).astype(np.float32)


def int8_weights(x, w, **options):
    return f32(on_grid(x) if x is X else x, on_grid(w, **({"axis": 0} | options)))


@pytest.mark.parametrize("options", [{}, {"axis": None}, {"power_of_two": True}])
def test_an_npu_passes_as_int8_and_its_fault_is_pinned(options):
    def layer(x, w):
        return int8_weights(x, w, **options)

    def store(y):
        return on_grid(y, **options)

    report = judge(network(layer, store=store))
    assert (report.verdict, report.precision) == ("rounding", "int8"), str(report)
    report = judge(network(layer, lambda x, w: layer(x, w) - BIAS, layer, store=store))
    assert (report.faults, "no bias" in report.headline) == (["dense1"], True), str(report)


def test_each_channel_may_have_a_grid_of_its_own():
    x = random(1, 8, 24, 24) * np.arange(1, 9, dtype=np.float32).reshape(8, 1, 1)
    model = make_model([node("Abs", "x", "y")], {"x": x})
    y = np.stack([on_grid(channel) for channel in np.abs(x[0])])[None]
    assert judge({"y": y}, model, x).precision == "int8"
    y[0, 3] *= 1.5
    assert judge({"y": y}, model, x).verdict == "bug"


def test_clipping_is_told_from_a_bug():
    report = judge(network(int8_weights, store=lambda y: on_grid(y, 0.6)))
    assert (report.verdict, "calibration and no bug" in report.text) == ("rounding", True)
    assert 0 < report.tensors[0].clipped < 0.05

    def wrapped(y):
        step = 0.6 * np.abs(y).max() / 127
        return np.rint(y / step).astype(int).astype(np.int8) * np.float32(step)

    assert judge(network(int8_weights, store=wrapped)).first_fault.tensor == "dense0"
    assert "clipped" in judge(network(int8_weights, store=lambda y: on_grid(y, 0.1))).headline


def test_values_far_from_zero_may_be_clipped_too():
    x = 1 + random(64, 64) / 20
    model = make_model([node("Identity", "x", "y")], {"x": x})
    assert judge({"y": on_grid(x, 0.95)}, model, x).verdict == "rounding"


def test_integers_with_no_scale_are_fitted():
    def integers(theirs):
        return {
            name: np.rint(y / np.abs(y).max() * 127).astype(np.int8) for name, y in theirs.items()
        }

    report = judge(integers(network(int8_weights, store=on_grid)))
    assert (report.verdict, report.precision) == ("rounding", "int8"), str(report)
    wrong = network(int8_weights, lambda x, w: int8_weights(x, w.T), int8_weights, store=on_grid)
    assert judge(integers(wrong)).first_fault.tensor == "dense1"
