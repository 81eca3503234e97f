"""karat run: what it prints and writes, and the intermediates that it returns."""

import numpy as np
import pytest
from command_helpers import X, chain_model, files_in, identity_model, load_pb, save_model

from support import SYNTHETIC, assert_near_peak, assert_same_bits, karat_command, karat_json, node

VALUES = {"negated": -X, "clipped": np.maximum(-X, 0), "y": np.maximum(X, 0)}


def run_chain(folder, *arguments):
    return karat_command("run", chain_model(folder), "-i", "x.npy", *arguments, cwd=folder)


def test_it_prints_shape_range_and_mean(tmp_path):
    lines = run_chain(tmp_path).stdout.splitlines()
    assert [line.split() for line in lines] == [
        ["tensor", "type", "shape", "min", "max", "mean"],
        ["y", "float32", "2x3", "0", "5", "1.5"],
    ]


def test_nan_and_infinity_are_counted_apart(tmp_path):
    np.save(tmp_path / "x.npy", np.array([1, np.nan, 2, -np.inf, np.inf], np.float32))
    arguments = ["run", identity_model(tmp_path), "-i", tmp_path / "x.npy"]
    assert "1 NaN, 2 infinite" in karat_command(*arguments).stdout
    assert karat_json(*arguments)["outputs"] == [
        {"name": "y", "type": "float32", "shape": [5], "min": 1, "max": 2, "mean": 1.5}
        | {"nans": 1, "infinities": 2}
    ]


@pytest.mark.parametrize(
    ("flags", "names"),
    [
        ("", "y"),
        ("--tensor negated --tensor y --tensor negated", "y negated"),
        ("--all-tensors", "negated clipped y"),
        ("--all-tensors --tensor clipped", "negated clipped y"),
    ],
)
def test_intermediates_come_beside_the_outputs(tmp_path, mode, flags, names):
    run_chain(tmp_path, "--mode", mode, "-o", "out.npz", *flags.split())
    with np.load(tmp_path / "out.npz") as results:
        assert sorted(results) == sorted(names.split())
        for name in results:
            np.testing.assert_array_equal(results[name], VALUES[name], strict=True)


def test_both_modes_return_every_tensor_of_a_real_graph(tmp_path):
    folder = SYNTHETIC / "vitpose_s_opset14"
    given = [folder / "model.onnx", "-i", folder / "test_data_set_0/input_0.pb", "--all-tensors"]
    for mode in ("fast", "exact"):
        karat_command("run", *given, "--mode", mode, "-o", tmp_path / f"{mode}.npz")
    graph = karat_json("info", folder / "model.onnx", "--graph")["graph"]
    with np.load(tmp_path / "fast.npz") as fast, np.load(tmp_path / "exact.npz") as exact:
        assert set(fast) == set(exact) == {name for each in graph for name in each["outputs"]}
        for name in exact:
            assert_near_peak(fast[name], exact[name])


def test_a_dump_streams_to_disk_within_a_small_memory_limit(tmp_path, mode):
    nodes = [node("Neg", f"t{index}", f"t{index + 1}") for index in range(24)]
    model = save_model(tmp_path, nodes, {"t0": (np.float32, [1 << 18])})  # 1 MiB each
    karat_command("run", model, "--random", 1, "--all-tensors", "--mode", mode, "--threads", 1,
                  "--memory-limit", "12M", "-o", tmp_path / "out.npz")  # fmt: skip
    assert (tmp_path / "out.npz").stat().st_size > 24 << 20


@pytest.mark.parametrize(
    ("form", "files", "load"),
    [
        ("npy", ["y.npy", "negated.npy"], np.load),
        ("pb", ["output_0.pb", "negated.pb"], load_pb),
        ("raw", ["y.bin", "negated.bin"], lambda path: np.fromfile(path, "f4").reshape(X.shape)),
    ],
)
def test_a_folder_gets_a_file_for_each_tensor(tmp_path, form, files, load):
    run_chain(tmp_path, "--tensor", "negated", "-o", "new/out", "--format", form)
    assert files_in(tmp_path / "new/out") == sorted(files)
    for file, name in zip(files, ["y", "negated"], strict=True):
        np.testing.assert_array_equal(load(tmp_path / "new/out" / file), VALUES[name], strict=True)


def test_a_sequence_is_written_item_by_item(tmp_path):
    model = save_model(tmp_path, [node("SplitToSequence", "x", "parts", keepdims=0)], {"x": X})
    np.save(tmp_path / "x.npy", X)
    assert "2 items" in karat_command("run", model, "-i", tmp_path / "x.npy").stdout
    karat_command("run", model, "-i", tmp_path / "x.npy", "-o", tmp_path / "out.npz")
    with np.load(tmp_path / "out.npz") as results:
        assert list(results) == ["parts.0", "parts.1"]
        assert_same_bits(results["parts.1"], X[1])


def test_a_seed_decides_the_generated_inputs(tmp_path):
    model = identity_model(tmp_path, shape=["batch", "length"])
    first, again, other = (
        karat_json("run", model, "--shape", "x=2x50", "--random", seed)["outputs"][0]
        for seed in (1, 1, 2)
    )
    assert first == again != other
    assert first["shape"] == [2, 50]
    assert 0 <= first["min"] < first["max"] < 1


def test_a_low_precision_names_the_first_overflow(tmp_path):
    nodes = [node("Mul", "x x", "square", name="squaring"), node("Sqrt", "square", "y")]
    model = save_model(tmp_path, nodes, {"x": X})
    np.save(tmp_path / "x.npy", X * 100)  # float16 ends at 65504
    arguments = ["run", model, "-i", tmp_path / "x.npy", "--precision"]
    assert "squaring" in karat_command(*arguments, "f16").stdout
    assert karat_json(*arguments, "f16")["outputs"][0]["infinities"] == 4
    assert karat_json(*arguments, "bf16")["outputs"][0]["infinities"] == 0
