"""karat info and karat bench: their figures, and the keys of their JSON."""

import numpy as np
import pytest
from command_helpers import save_model

from support import karat_command, karat_json, node, random


@pytest.fixture
def model(tmp_path):
    nodes = [
        node("Conv", "x w", "features", name="conv"),
        node("Relu", "features", "positive"),
        node("Relu", "positive", "again"),
        node("Det", "again", "y", name="rare"),
    ]
    inputs = {"x": (np.float32, ["batch", 3, "side", "side"])}
    return save_model(tmp_path, nodes, inputs, constants={"w": random(4, 3, 3, 3)})


def conv_macs(batch, side):
    return batch * 4 * (side - 2) ** 2 * 3 * 3 * 3


def test_info_describes_the_model(model):
    info = karat_json("info", model, "--shape", "2x3x10x10", "--graph")
    assert (info["opset"], info["nodes"], info["parameters"]) == (23, 4, 108)
    assert (info["macs"], info["unsupported"]) == (conv_macs(2, 10), None)
    assert info["inputs"] == [
        {"name": "x", "type": "float32", "shape": [None, 3, None, None]}
        | {"dim_names": ["batch", None, "side", "side"], "sequence": False, "optional": False}
    ]
    assert [output["name"] for output in info["outputs"]] == ["y"]
    uses = [(use["op"], use["count"]) for use in info["operators"]]
    assert uses == [("Relu", 2), ("Conv", 1), ("Det", 1)]
    assert (info["graph"][0]["node"], info["graph"][0]["inputs"]) == ("conv", ["x", "w"])


def test_info_says_what_it_needs_to_count_the_macs(model):
    assert karat_json("info", model)["macs"] is None
    text = karat_command("info", model, "--graph").stdout
    assert "batch x 3 x side x side" in text
    assert "--shape x=" in text
    assert "x, w -> features" in text


def test_info_describes_a_model_whose_input_is_too_large_to_hold(model):
    assert karat_json("info", model, "--shape", f"1x3x{2**40}x{2**40}")["macs"] is None


def test_bench_reports_its_settings_and_times(model, isa):
    flags = ["--shape", "1x3x8x8", "--runs", 5, "--threads", 2, "--isa", isa]
    report = karat_json("bench", model, *flags)
    assert (report["runs"], report["threads"]) == (5, 2)
    assert report["isa"] in (isa, f"{isa}-vnni", f"{isa}-dot")
    assert report["inputs"] == [{"name": "x", "shape": [1, 3, 8, 8]}]
    assert 0 < report["min_ms"] <= report["median_ms"] <= report["max_ms"]
    assert min(report["load_ms"], report["first_run_ms"], report["peak_memory_mb"]) > 0


def test_a_profile_marks_the_steps_on_reference_kernels(model, mode):
    arguments = ["bench", model, "--shape", "1x3x8x8", "--runs", 3, "--profile", "--mode", mode]
    steps = karat_json(*arguments)["steps"]
    (conv,) = (step for step in steps if step["flops"] and step["op"] == "Conv")
    assert (conv["node"], conv["reference"]) == ("conv", mode == "exact")
    assert conv["flops"] == 2 * conv_macs(1, 8)
    assert conv["gflops_per_s"] == pytest.approx(conv["flops"] / conv["ms"] / 1e6)
    assert any(step["reference"] for step in steps if step["node"] == "rare")

    lines = karat_command(*arguments).stdout.splitlines()
    assert any("*" in line and line.endswith("rare") for line in lines)


def test_winograd_can_be_switched_off(tmp_path):
    nodes = [node("Conv", "x w", "y", pads=[1] * 4)]
    feeds, weights = (
        {"x": np.ones((1, 64, 32, 32), np.float32)},
        np.ones((64, 64, 3, 3), np.float32),
    )
    model = save_model(tmp_path, nodes, feeds, constants={"w": weights})

    def uses_winograd(*flags):
        steps = karat_json("bench", model, "--runs", 1, "--profile", *flags)["steps"]
        return any("winograd" in step["kernel"] for step in steps)

    if not uses_winograd():
        pytest.skip("this CPU does not use Winograd's algorithm here")
    assert not uses_winograd("--no-winograd")
