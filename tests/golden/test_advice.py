"""Which layers to keep in float32, and what quantising each layer costs."""

import shlex

import numpy as np
import pytest
from fixtures import saved

import karat
from support import karat_command, karat_json, make_model, node, random

X, FIRST, SECOND = random(16, 32), random(32, 32, seed=1) / 6, random(32, 32, seed=2) / 6
CANCELLING = make_model(
    [
        node("MatMul", "x first", "a", name="first"),
        node("Add", "a big", "b", name="lift"),
        node("Sub", "b big", "c", name="it's back"),
        node("Tanh", "c", "d", name="squash"),
        node("MatMul", "d second", "y", name="second"),
    ],
    {"x": X},
    constants={"first": FIRST, "second": SECOND, "big": np.float32(2000)},
)


def half(x):
    return x.astype(np.float16).astype(float)


def test_the_list_is_short_and_its_error_is_that_of_numpy():
    advice = karat.advise(CANCELLING, [X], "f16")
    assert [layer.node for layer in advice.layers] == ["lift", "it's back"]
    a = half(half(X) @ half(FIRST))
    y, expected = half(half(np.tanh(a)) @ half(SECOND)), np.tanh(X.astype(float) @ FIRST) @ SECOND
    error = np.linalg.norm(y - expected) / np.linalg.norm(expected)
    assert advice.error_after == pytest.approx(error, rel=0.1)
    assert advice.reached
    assert advice.error_before > 0.1


@pytest.mark.parametrize(
    ("options", "count", "reached"),
    [({"tolerance": 1}, 0, True), ({"atol": 0.01}, 2, True), ({"tolerance": 1e-9}, 5, False)],
)
def test_the_list_follows_the_tolerance(options, count, reached):
    advice = karat.advise(CANCELLING, [X], "f16", **options)
    assert (len(advice.layers), advice.reached) == (count, reached)


def test_the_command_prints_json_and_flags_for_trtexec(tmp_path):
    command = ["diff", saved(tmp_path / "m.onnx", CANCELLING), "-i", saved(tmp_path / "x.npy", X)]
    keep = karat_json(*command, "--precision", "f16")["keep"]
    assert "--layerPrecisions=lift:fp32,it's back:fp32" in shlex.split(keep["trtexec"])
    text = karat_command(*command, "--precision", "bf16", "--tolerance", 0.05).stdout
    assert text.startswith("Keep 2 layers in float32")
    assert "trtexec --bf16" in text
    karat_command(*command, "--tolerance", 0.05, status=2)


def test_every_set_of_inputs_counts():
    nodes = [node("Mul", "x x", "s", name="square"), node("Sqrt", "s", "y", name="root")]
    model = make_model(nodes, {"x": X})
    assert karat.advise(model, [X], "f16").layers == []
    assert [each.node for each in karat.advise(model, [X, X * 300], "f16").layers] == [
        "square",
        "root",
    ]


def test_a_weight_that_overflows_is_seen_though_no_tensor_does():
    divide = node("Div", "x big", "y", name="divide")
    model = make_model([divide], {"x": X}, constants={"big": np.float32(1e5)})
    first = karat.check_precision(model, X * 1000, "f16").first_overflow
    assert (first.node, first.overflow, first.largest) == ("divide", "a weight", 1e5)


def test_quantised_layers_are_ranked_by_what_each_costs_alone(tmp_path):
    def layer(source, step, weights, result):
        return [
            node("QuantizeLinear", f"{source} {step} zero", f"{source}_q"),
            node("DequantizeLinear", f"{source}_q {step} zero", f"{source}_d"),
            node("MatMul", f"{source}_d {weights}", result, name=weights),
        ]

    constants = {"first": FIRST, "second": SECOND, "zero": np.int8(0)}
    constants |= {"fine": np.float32(1 / 32), "coarse": np.float32(1 / 4)}
    nodes = layer("x", "fine", "first", "a") + layer("a", "coarse", "second", "y")
    model = saved(tmp_path / "m.onnx", make_model(nodes, {"x": X}, constants=constants))
    report = karat_json("diff", model, "-i", saved(tmp_path / "x.npy", X), "--precision", "int8")
    expected = X @ FIRST @ SECOND
    alone = {
        "second": np.rint(X @ FIRST * 4) / 4 @ SECOND,
        "first": np.rint(X * 32) / 32 @ FIRST @ SECOND,
    }
    costs = [
        (name, np.linalg.norm(y - expected) / np.linalg.norm(expected)) for name, y in alone.items()
    ]
    found = [(each["node"], each["cost"]) for each in report["costs"]["layers"]]
    assert found == [(name, pytest.approx(cost, rel=1e-3)) for name, cost in costs]
