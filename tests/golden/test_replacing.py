"""A bundle replaces only an earlier bundle, and that one is never lost to a failure."""

import json
import os
import shutil
import signal
import subprocess
import sys

import onnx
import pytest
from fixtures import DATA, IMAGE, NET

import karat
from support import BUILD, CASES, ROOT, karat_command


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture
def bundle(tmp_path):
    return shutil.copytree(DATA / "version_1", tmp_path / "bundle")


def assert_refused(folder, message):
    before = contents(folder)
    assert message in karat_command("golden", NET, "--random", 0, "-o", folder, status=2).stderr
    with pytest.raises(karat.KaratError, match=message):
        karat.golden(NET, {"images": IMAGE}, folder)
    assert contents(folder) == before


@pytest.mark.parametrize(
    "own",
    [
        "mine.txt",
        ".hidden",
        "random 1",  # the label of a set
        "images",  # the name of a tensor
        "model.onnx.data",
        "notes/model.onnx",
        "test_data_set_0/input_0.bin",
        "test_data_set_0/input_0",
        "test_data_set_0/output_1.pb",
        "test_data_set_0/tensors/0004_mine.npy",
        "test_data_set_2/input_0.pb",
    ],
)
def test_a_file_of_the_user_is_never_replaced_however_it_is_named(bundle, own):
    (bundle / own).parent.mkdir(exist_ok=True)
    (bundle / own).write_text("mine")
    assert_refused(bundle, f'holds "{own}"')


def test_test_data_with_no_manifest_of_ours_is_never_replaced(bundle):
    (bundle / "manifest.json").write_text('{"about": "not karat-golden"}')
    assert_refused(bundle, "nor a bundle")
    (bundle / "manifest.json").unlink()
    assert_refused(bundle, "nor a bundle")


def test_a_damaged_bundle_or_one_saved_on_windows_is_replaced(bundle):
    text = json.dumps(json.loads((bundle / "manifest.json").read_text()), sort_keys=True, indent=1)
    (bundle / "manifest.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    (bundle / "model.onnx").write_text("damaged")
    (bundle / "test_data_set_0/input_0.pb").unlink()
    karat.golden(NET, {"images": IMAGE}, bundle)
    assert sorted(os.listdir(bundle)) == ["manifest.json", "model.onnx", "test_data_set_0"]


@pytest.mark.parametrize("location", ['größe "1".bin', "./weights.bin", "data/weights.bin"])
def test_a_bundle_with_external_data_is_replaced(tmp_path, location):
    case = CASES / "external_data_offsets"
    model = onnx.load(case / "model.onnx", load_external_data=False)
    for entry in (entry for tensor in model.graph.initializer for entry in tensor.external_data):
        entry.value = location if entry.key == "location" else entry.value
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    (tmp_path / "data").mkdir()
    shutil.copy(case / "weights.bin", tmp_path / location)
    for _ in range(2):
        karat_command("golden", tmp_path / "model.onnx", "-i", case, "-o", tmp_path / "bundle")
    karat_command("verify", tmp_path / "bundle")


@pytest.fixture(scope="module")
def replace_on_nfs(plain_build, tmp_path_factory):
    """Replaces a bundle through the command or the library, with failing_renames.c preloaded."""
    library = tmp_path_factory.mktemp("preload") / "failing_renames.so"
    source = ROOT / "tests/golden/failing_renames.c"
    subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", source, "-o", library], check=True)
    script = "import sys, numpy, karat; x = numpy.zeros((1, 3, 6, 8), 'f'); "
    script += "karat.golden(sys.argv[1], {'images': x}, sys.argv[2], threads=1)"
    commands = {
        "command": [BUILD / "karat", "golden", NET, "--random=0", "--threads=1", "-o"],
        "library": [sys.executable, "-c", script, NET],
    }

    def replace(bundle, renames, through="command"):
        more = {"LD_PRELOAD": library, "RENAMES": renames, "PYTHONPATH": ROOT / "api/python"}
        command = [*commands[through], bundle]
        return subprocess.run(command, env=os.environ | more, capture_output=True, text=True)

    return replace


def test_a_file_system_that_cannot_exchange_names_will_do(bundle, replace_on_nfs):
    assert replace_on_nfs(bundle, "").returncode == 0
    assert not (bundle / "test_data_set_1").exists()
    assert list(bundle.parent.iterdir()) == [bundle]


def test_after_a_failed_swap_the_earlier_bundle_is_restored(bundle, replace_on_nfs):
    assert f"cannot write {bundle}: Input/output error" in replace_on_nfs(bundle, "f").stderr
    assert contents(bundle) == contents(DATA / "version_1")
    assert list(bundle.parent.iterdir()) == [bundle]


@pytest.mark.parametrize("through", ["command", "library"])
def test_after_a_failed_restore_the_only_copy_is_kept_and_named(bundle, replace_on_nfs, through):
    done = replace_on_nfs(bundle, "ff", through)
    (kept,) = bundle.parent.iterdir()
    assert done.returncode != 0
    assert f"what was there is now in {kept}" in done.stderr
    assert contents(kept) == contents(DATA / "version_1")


def test_a_kill_between_the_two_renames_leaves_the_only_copy(bundle, replace_on_nfs):
    assert replace_on_nfs(bundle, "k").returncode == -signal.SIGKILL
    (kept,) = bundle.parent.iterdir()
    assert contents(kept) == contents(DATA / "version_1")
