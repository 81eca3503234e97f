"""karat verify, on copies of the version 1 bundle."""

import hashlib
import json
import shutil

import numpy as np
import pytest
from fixtures import DATA, NET

from support import karat_command, karat_json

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


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m.update(version=2), "format version 2"),
        (lambda m: m.update(format="other"), "not the manifest"),
        (lambda m: m.update(data_sets=[]), "no data set"),
        (lambda m: m.pop("options"), "options"),
        (lambda m: m["options"].update(precision="f8"), '"f8"'),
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
