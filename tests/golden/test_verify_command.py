"""karat verify, on copies of the version 1 bundle."""

import hashlib
import json
import shutil

import numpy as np
import pytest
from fixtures import DATA, NET, saved_model

from support import CASES, karat_command, karat_json, node, random

FIXTURE = DATA / "version_1"


@pytest.fixture
def bundle(tmp_path):
    return shutil.copytree(FIXTURE, tmp_path / "bundle")


def edit_manifest(bundle, change):
    manifest = json.loads((bundle / "manifest.json").read_text())
    change(manifest)
    (bundle / "manifest.json").write_text(json.dumps(manifest))


def test_the_version_1_bundle_still_verifies(isa):
    result = karat_json("verify", FIXTURE, "--isa", isa)
    assert result == {"ok": True, "kind": "bundle", "data_sets": 2, "tensors": 10, "problems": []}


def test_one_flipped_bit_a_cut_or_a_loss_in_any_file_is_found(bundle):
    for path in [bundle / "model.onnx", *bundle.glob("test_data_set_1/**/*.*")]:
        whole = path.read_bytes()
        middle = len(whole) * 3 // 4
        flipped = whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :]
        for damaged in (flipped, whole[:middle], None):
            path.unlink() if damaged is None else path.write_bytes(damaged)
            (problem,) = karat_json("verify", bundle, status=1)["problems"]
            assert str(path) in problem
        path.write_bytes(whole)


@pytest.mark.parametrize("role", ["outputs", "intermediates"])
def test_a_wrong_result_with_a_matching_hash_is_found_by_the_new_run(bundle, role):
    def forge(manifest):
        entry = manifest["data_sets"][1][role][0]
        entry["files"] = entry["files"][-1:]
        value = np.load(bundle / entry["files"][0])
        value.view(np.uint32).flat[5] ^= 1
        np.save(bundle / entry["files"][0], value)
        entry["sha256"] = hashlib.sha256(value.tobytes()).hexdigest()

    edit_manifest(bundle, forge)
    done = karat_command("verify", bundle, status=1)
    assert "test_data_set_1" in done.stdout
    assert done.stdout.count("comes out differently") == 1


def first_set(manifest):
    return manifest["data_sets"][0]


def problems(bundle):
    return "\n".join(karat_json("verify", bundle, status=1)["problems"])


def test_a_change_to_any_byte_of_any_kind_of_file_is_found(tmp_path):
    """Each data set has one byte changed in each file, so that one run of verify tries them all."""
    nodes = [node("Neg", "x", "inner"), node("SplitToSequence", "inner", "y")]
    model, bundle = saved_model(tmp_path, nodes, {"x": random(1, 2)}), tmp_path / "bundle"
    flags = ["--random", 0, "--sets", 136, "--all-tensors", "--format", "npy"]
    karat_command("golden", model, *flags, "-o", bundle)
    for names in (["input_0.pb"], ["input_0.npy", "output_0.pb", "tensors/0000_inner.npy"]):
        paths = [(at, bundle / f"test_data_set_{at}" / name) for name in names for at in range(136)]
        whole = [(at, path, path.read_bytes()) for at, path in paths if at < path.stat().st_size]
        assert max(len(content) for _, _, content in whole) <= 136
        for at, path, content in whole:
            path.write_bytes(content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :])
        found = problems(bundle)
        assert [path for _, path, _ in whole if f"{path} has changed" not in found] == []
        for _, path, content in whole:
            path.write_bytes(content)


def test_files_that_numpy_saved_again_and_files_of_the_user_pass(bundle):
    for path in bundle.rglob("*.npy"):
        np.save(path, np.load(path))
    for name in ("notes.txt", "test_data_set_0/theirs.npz", "test_data_set_0/input_0.bin"):
        (bundle / name).write_text("mine")
    karat_command("verify", f"{bundle}/")


def swap_names(entries):
    entries[0]["name"], entries[1]["name"] = entries[1]["name"], entries[0]["name"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: first_set(m)["outputs"][0].update(name="other"), 'names output 0 "other"'),
        (lambda m: first_set(m)["inputs"][0].update(name="w1"), 'names input 0 "w1"'),
        (lambda m: swap_names(first_set(m)["intermediates"]), "other files than tensors/0000"),
        (lambda m: first_set(m)["outputs"][0].update(type="int32"), "has int32"),
        (lambda m: first_set(m)["inputs"][0].update(shape=[1, 3, 8, 6]), "1x3x8x6"),
        (lambda m: first_set(m)["outputs"][0]["files"].pop(), "output_0.pb and output_0.npy"),
        (lambda m: first_set(m).update(folder="test_data_set_1"), "other files"),
        (lambda m: m["options"].update(format="raw"), "output_0.bin"),
        (lambda m: m["options"].update(precision="f16"), "comes out differently"),
        (lambda m: m["data_sets"].pop(), "test_data_set_1/input_0.pb is not in the manifest"),
        (lambda m: first_set(m)["intermediates"].pop(), "Relu_7.npy is not in the manifest"),
        (lambda m: m["model"]["external_data"].append(dict(m["model"], external_data=0)), "twice"),
    ],
)
def test_each_field_of_the_manifest_is_checked(bundle, change, message):
    edit_manifest(bundle, change)
    assert message in problems(bundle)


def test_external_data_that_the_manifest_leaves_out_is_found(tmp_path):
    case = CASES / "external_data_offsets"
    karat_command("golden", case / "model.onnx", "-i", case, "-o", tmp_path)
    edit_manifest(tmp_path, lambda manifest: manifest["model"].update(external_data=[]))
    assert 'leaves out "weights.bin"' in problems(tmp_path)


def test_names_that_are_not_utf8_verify(tmp_path):
    model = saved_model(
        tmp_path, [node("Neg", "größe_in", "größe_out")], {"größe_in": random(2)}, ["größe_out"]
    )
    model.write_bytes(model.read_bytes().replace("ö".encode(), b"\xf6\xf6"))
    karat_command("golden", model, "--random", 0, "-o", tmp_path / "bundle")
    karat_command("verify", tmp_path / "bundle")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m.update(version=2), "format version 2"),
        (lambda m: m.update(format="other"), "not the manifest"),
        (lambda m: m.update(data_sets=[]), "no data set"),
        (lambda m: m.pop("options"), "options"),
        (lambda m: m["options"].update(precision="f8"), '"f8"'),
        (lambda m: m["options"].update(format="csv"), '"csv"'),
        (lambda m: m.pop("written_by"), "written_by"),
        (lambda m: m["model"].update(file="../model.onnx"), "inside the bundle"),
        (lambda m: first_set(m)["inputs"][0].update(files=[str(NET)]), "inside the bundle"),
        (lambda m: first_set(m)["inputs"][0].update(shape=[1] * 13), "more than 12"),
        (lambda m: first_set(m).update(outputs=[]), "0 outputs"),
        (lambda m: first_set(m).update(inputs=[]), '"images"'),
        (lambda m: first_set(m)["intermediates"][0].update(name="w1"), '"w1"'),
    ],
)
def test_a_manifest_that_cannot_be_checked_is_an_error(bundle, change, message):
    edit_manifest(bundle, change)
    assert message in karat_command("verify", bundle, status=2).stderr


def test_a_manifest_may_be_saved_on_windows_and_gain_keys(bundle):
    edit_manifest(bundle, lambda manifest: manifest.update(later={"key": 1}))
    text = json.dumps(json.loads((bundle / "manifest.json").read_text()), indent=1)
    (bundle / "manifest.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    karat_command("verify", bundle)


@pytest.mark.parametrize(
    ("path", "message"),
    [(DATA, "no manifest.json"), (NET, "no checksums"), (DATA / "absent", "absent")],
)
def test_what_is_neither_a_bundle_nor_a_compiled_model(path, message):
    assert message in karat_command("verify", path, status=2).stderr
