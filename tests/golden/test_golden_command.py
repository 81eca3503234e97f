"""karat golden. The reader here follows docs/golden.md."""

import hashlib
import json
import re
import resource
import shutil
import subprocess
import time

import numpy as np
import onnx
import pytest
from fixtures import DATA, HEAD, IMAGE, NET, healthy, saved, saved_model
from onnx import numpy_helper
from PIL import Image

import karat
from support import (
    BUILD,
    CASES,
    ROOT,
    assert_near_peak,
    assert_same_bits,
    available_isas,
    data_sets,
    karat_command,
    karat_json,
    node,
    random,
)


def golden(folder, model, *arguments):
    """Writes a bundle, which must verify, and returns its manifest."""
    karat_command("golden", model, *arguments, "-o", folder)
    karat_command("verify", folder)
    return json.loads((folder / "manifest.json").read_text())


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def fed(folder):
    return [[value.tolist() for value in feeds.values()] for feeds, _ in data_sets(folder)]


@pytest.mark.parametrize("kind", ["pb", "npy", "raw"])
def test_a_bundle_is_test_data_whose_hashes_are_of_the_elements(tmp_path, kind):
    bundle, image = tmp_path / "bundle", saved(tmp_path / "x.npy", IMAGE)
    manifest = golden(bundle, NET, "-i", image, "--all-tensors", "--format", kind)
    assert manifest["version"] == 1
    assert manifest["model"]["sha256"] == hashlib.sha256(NET.read_bytes()).hexdigest()
    ((feeds, (scores,)),) = data_sets(bundle)
    assert_same_bits(feeds["images"], IMAGE)
    assert_near_peak(scores, healthy()["scores"])

    (listed,) = manifest["data_sets"]
    entries = listed["outputs"] + listed["intermediates"]
    assert {entry["name"] for entry in entries} == set(healthy())
    for entry in entries:
        path = bundle / entry["files"][-1]
        value = {
            "pb": lambda path, _: numpy_helper.to_array(onnx.load_tensor(path)),
            "npy": lambda path, _: np.load(path),
            "raw": lambda path, entry: np.fromfile(path, entry["type"]).reshape(entry["shape"]),
        }[kind](path, entry)
        assert_near_peak(value, healthy()[entry["name"]])
        assert hashlib.sha256(value.tobytes()).hexdigest() == entry["sha256"]


def test_a_bundle_is_the_same_bytes_on_any_machine_and_in_any_release(tmp_path):
    expected = contents(DATA / "version_1")
    manifest = next(path for path in expected if path.name == "manifest.json")
    expected[manifest] = expected[manifest].replace(b"0.1.0", karat.__version__.encode())
    for threads, isa in enumerate(available_isas(), 1):
        options = ["--random", 1, "--sets", 2, "--all-tensors", "--format", "npy"]
        golden(tmp_path / isa, NET, *options, "--isa", isa, "--threads", threads)
        assert contents(tmp_path / isa) == expected


def test_the_examples_of_the_guide_print_what_it_shows(tmp_path):
    (tmp_path / "build").mkdir()
    (tmp_path / "tests").symlink_to(ROOT / "tests")
    page = (ROOT / "docs/golden.md").read_text("utf-8").replace("\\\n", "")
    examples = re.findall(r"```sh\nbuild/karat (.*?)\n```\n```\n(.*?)```", page, re.S)
    assert len(examples) == 4
    for command, shown in examples:
        assert karat_command(*command.split(), cwd=tmp_path, status=None).stdout == shown


def test_several_files_or_a_folder_make_a_set_each(tmp_path):
    model = saved_model(tmp_path, [node("Neg", "x", "y")], {"x": (np.float32, [])})
    files = [saved(tmp_path / f"in/{n}.npy", np.float32(n)) for n in (1, 2, 10)]
    (tmp_path / "in/notes.txt").write_text("not an input")
    for inputs in (files, [tmp_path / "in"], [f"x={tmp_path / 'in'}"], [tmp_path / "bundle"]):
        golden(tmp_path / "bundle", model, "-i", *inputs)
        assert fed(tmp_path / "bundle") == [[1], [2], [10]]


def test_the_ways_to_give_sets_of_two_inputs(tmp_path):
    model = saved_model(tmp_path, [node("Sub", "a b", "y")], dict.fromkeys("ab", (np.int32, [])))
    sets = [{"b": np.int32(2), "a": np.int32(1)}, {"b": np.int32(4), "a": np.int32(3)}]
    for k, arrays in enumerate(sets):
        saved(tmp_path / f"archives/{k}.npz", arrays)
        for name, value in arrays.items():
            saved(tmp_path / f"by_set/{k}/{name}.npy", value)
            saved(tmp_path / f"{name}/{k}.npy", value)
    loose = ["a/0.npy", "b/0.npy", "a/1.npy", "b/1.npy"]
    for inputs, expected in [
        (["archives"], [[1, 2], [3, 4]]),
        (["by_set"], [[1, 2], [3, 4]]),
        (["b=b", "a=a"], [[1, 2], [3, 4]]),
        (loose, [[1, 2], [3, 4]]),
        (["a=a/0.npy", "b"], [[1, 2], [1, 4]]),
        (["a=a", "b/1.npy"], [[1, 4], [3, 4]]),
    ]:
        karat_command("golden", model, "-i", *inputs, "-o", "bundle", cwd=tmp_path)
        assert fed(tmp_path / "bundle") == expected, inputs
    for inputs, message in [
        (["a"], "not clear which takes 0.npy"),
        (loose[:3], "3 files do not make whole sets"),
        (["a=a", "b=b", "b=b/0.npy"], "has 3 files, and another has 2"),
    ]:
        done = karat_command("golden", model, "-i", *inputs, "-o", "no", cwd=tmp_path, status=2)
        assert message in done.stderr


def test_a_folder_of_images_is_preprocessed(tmp_path):
    pixels = random(6, 8, 3, dtype=np.uint8)
    (tmp_path / "photos").mkdir()
    Image.fromarray(pixels).save(tmp_path / "photos/café 1.PNG")
    manifest = golden(tmp_path / "bundle", NET, "-i", tmp_path / "photos", "--preprocess", "raw")
    assert manifest["data_sets"][0]["label"] == "café 1.PNG"
    assert fed(tmp_path / "bundle") == [[pixels.transpose(2, 0, 1)[None].tolist()]]


def test_the_precision_and_the_seed_are_recorded_and_used(tmp_path):
    def outputs(model, *options):
        manifest = golden(tmp_path / "bundle", model, "--random", 0, *options)
        return manifest["data_sets"][0]["outputs"][0]["sha256"]

    assert len({outputs(NET, "--precision", p) for p in ("f64", "f32", "tf32", "f16", "bf16")}) == 5
    assert len({outputs(DATA / "random/model.onnx", "--seed", s) for s in (0, 1, 2**64 - 1)}) == 3
    report = karat_json("golden", NET, "--random", 0, "--precision", "f16", "-o", tmp_path / "half")
    assert (report["data_sets"], report["first_overflow"], len(report["losses"])) == (1, None, 5)


@pytest.mark.parametrize("kind", ["pb", "npy", "raw"])
def test_values_that_are_no_plain_arrays(tmp_path, kind):
    nodes = [
        node("SplitToSequence", "x", ["../../parts"]),
        node("Cast", "x", "brain", to=onnx.TensorProto.BFLOAT16),
        node("Cast", "x", "nibbles", to=onnx.TensorProto.INT4),
        node("Cast", "x", "eighths", to=onnx.TensorProto.FLOAT8E4M3FN),
        node("Slice", "x one one", "empty"),
        node("Identity", "x", "unused"),
        node("Optional", ["../../parts"], "y"),
    ]
    model = saved_model(tmp_path, nodes, {"x": random(2, 3)}, constants={"one": [1]})
    wanted = [word for each in nodes[:-1] for word in ("--tensor", each.output[0])]
    manifest = golden(tmp_path / "a/b", model, "--random", 0, "--format", kind, *wanted)
    assert len(manifest["data_sets"][0]["intermediates"]) == len(nodes) - 1
    assert karat_json("verify", tmp_path / "a/b")["tensors"] == len(nodes)
    assert [path.name for path in (tmp_path / "a").iterdir()] == ["b"]


def test_external_data_goes_into_the_bundle_even_from_a_compiled_model(tmp_path):
    case = CASES / "external_data_offsets"
    karat_command("compile", case / "model.onnx", "-o", tmp_path / "model.karat")
    for model in (case / "model.onnx", tmp_path / "model.karat"):
        manifest = golden(tmp_path / "bundle", model, "-i", case)
        assert [each["file"] for each in manifest["model"]["external_data"]] == ["weights.bin"]
        for name in ("model.onnx", "weights.bin"):
            assert (tmp_path / "bundle" / name).read_bytes() == (case / name).read_bytes()


def test_a_failure_leaves_the_earlier_bundle_and_nothing_else(tmp_path):
    bundle = shutil.copytree(DATA / "version_1", tmp_path / "out/bundle")
    good, bad = saved(tmp_path / "good.npy", IMAGE), saved(tmp_path / "bad.npy", IMAGE[0])
    done = karat_command("golden", NET, "-i", good, bad, "-o", bundle, status=2)
    assert "bad.npy" in done.stderr

    def fill_disk():
        # With less, Clang's OpenMP could not write the file by which it registers itself.
        resource.setrlimit(resource.RLIMIT_FSIZE, (1024, 1024))

    done = karat_command("golden", NET, "-i", good, "-o", bundle, status=2, preexec_fn=fill_disk)
    assert f"cannot write {bundle}" in done.stderr
    assert contents(bundle) == contents(DATA / "version_1")
    assert list(bundle.parent.iterdir()) == [bundle]


def test_a_kill_leaves_nothing(tmp_path):
    def wait_until(condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)

    command = [BUILD / "karat", "golden", NET, "--random=0", "--sets=1000000", "-o", tmp_path / "b"]
    with subprocess.Popen(command) as process:
        try:
            wait_until(lambda: any(tmp_path.rglob("output_0.pb")))
        finally:
            process.kill()
    wait_until(lambda: not any(tmp_path.iterdir()))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--random", 0, "--mode", "fast"], "exact"),
        (["--random", 0, "--tensor", HEAD[:-1]], HEAD[:-1]),
        (["--sets", 2], "--random"),
        ([], '"images"'),
    ],
)
def test_mistakes_are_named(tmp_path, options, message):
    done = karat_command("golden", NET, *options, "-o", tmp_path / "bundle", status=2)
    assert message in done.stderr
    assert not any(tmp_path.iterdir())
