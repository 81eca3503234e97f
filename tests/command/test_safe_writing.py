"""Outputs land where the user said, whole or not at all."""

import resource
import signal
import subprocess
import time

import numpy as np
import onnx
import pytest
from command_helpers import X, chain_model, error_of, files_in, identity_model, load_pb, save_model

from support import BUILD, karat_command, karat_json, node

DESTINATIONS = ["out.npz", "out.npy", "out.pb", "folder"]


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize(("form", "load"), [("npy", np.load), ("pb", load_pb)])
def test_a_tensors_name_never_steers_where_a_file_is_written(tmp_path, form, load):
    names = ["../escape", "../../escape", str(tmp_path / "absolute"), "..", ".", ".hidden", "-rf"]
    names += ["a/b", "a\\b", "a_b", "A_B", "a\nb", "output_0", "ü" * 300, "ü" * 301, "last"]
    constants = {f"c{index}": np.float32(index) for index in range(len(names))}
    nodes = [node("Add", ["x", f"c{index}"], [name]) for index, name in enumerate(names)]
    model = save_model(tmp_path, nodes, {"x": X}, names[::-2], constants)
    np.save(tmp_path / "x.npy", X)
    out = tmp_path / "deep/down/out"
    report = karat_json("run", model, "-i", tmp_path / "x.npy", "-o", out, "--format", form,
                        *(f"--tensor={name}" for name in names))  # fmt: skip

    files = {each["name"]: each["file"] for each in report["outputs"] + report["tensors"]}
    assert len({file.lower() for file in files.values()}) == len(names)
    assert not any(file.startswith((".", "-")) for file in files.values())
    expected = {tmp_path / "x.npy", model, *(out / file for file in files.values())}
    assert {path for path in tmp_path.rglob("*") if path.is_file()} == expected
    for index, name in enumerate(names):
        assert (out / files[name]).parent == out
        np.testing.assert_array_equal(load(out / files[name]), X + index)


def test_an_archive_keeps_the_exact_names(tmp_path):
    names = ["/head/Conv_output_0", "onnx::Add 1", "größe", "a.npy"]
    model = save_model(tmp_path, [node("Neg", "x", [name]) for name in names], {"x": X}, names)
    karat_command("run", model, "--random", 1, "-o", tmp_path / "out.npz")
    with np.load(tmp_path / "out.npz") as results:
        assert list(results) == names


def test_a_link_in_the_folder_is_replaced_and_other_files_stay(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/notes.txt").write_text("mine")
    (tmp_path / "victim").write_text("mine")
    (tmp_path / "out/y.npy").symlink_to("../victim")
    karat_command("run", chain_model(tmp_path), "-i", "x.npy", "-o", "out", cwd=tmp_path)
    assert files_in(tmp_path / "out") == ["notes.txt", "y.npy"]
    assert (tmp_path / "victim").read_text() == "mine"


@pytest.mark.parametrize("earlier", [False, True])
@pytest.mark.parametrize("destination", DESTINATIONS)
def test_a_full_disk_leaves_no_partial_output_and_spares_an_earlier_one(
    tmp_path, destination, earlier
):
    def limit_files():  # writes past it fail as on a full disk
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    arguments = ["run", identity_model(tmp_path, shape=[10_000]), "-o", tmp_path / destination]
    if earlier:
        karat_command(*arguments, "--random", 1)
    before = contents(tmp_path)
    message = error_of(*arguments, "--random", 2, preexec_fn=limit_files)
    assert f"cannot write {tmp_path / destination}: File too large" in message
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("command", "destination"),
    [*(("run", name) for name in DESTINATIONS), ("compile", "out.karat"), ("golden", "bundle")],
)
def test_an_output_keeps_the_permissions_of_the_one_that_it_replaces(
    tmp_path, command, destination
):
    out = tmp_path / "results" / destination
    out.parent.mkdir()
    arguments = [command, identity_model(tmp_path, shape=[3]), "--random", 1, "-o", out]

    def modes():
        return {path: path.stat().st_mode & 0o777 for path in out.parent.rglob("*")}

    karat_command(*arguments, umask=0o022)
    assert set(modes().values()) <= {0o644, 0o755}
    private = {path: 0o700 if path.is_dir() else 0o600 for path in modes()}
    for path, mode in private.items():
        path.chmod(mode)
    karat_command(*arguments, umask=0o022)
    assert modes() == private


def test_a_full_device_is_reported(tmp_path):
    (tmp_path / "y.npy").symlink_to("/dev/full")
    message = error_of("run", chain_model(tmp_path), "-i", "x.npy", "-o", "y.npy", cwd=tmp_path)
    assert "No space left" in message


def endless_model(folder):
    """It makes one tensor to dump, and then loops for ever."""
    body = onnx.parser.parse_graph(
        "body (int64 i, bool go, float[2, 3] a) => (bool on, float[2, 3] b)"
        "{ on = Identity(go)  b = Neg(a) }"
    )
    nodes = [node("Neg", "x", "early"), node("Loop", ["", "yes", "early"], "y", body=body)]
    return save_model(folder, nodes, {"x": X}, constants={"yes": True})


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT], ids=lambda how: how.name)
@pytest.mark.parametrize("destination", ["out.npz", "folder"])
def test_a_kill_leaves_no_partial_output_and_spares_an_earlier_one(tmp_path, destination, how):
    flags = ["--random", "1", "--all-tensors", "-o", tmp_path / destination]
    karat_command("run", chain_model(tmp_path), *flags)
    command = [BUILD / "karat", "run", endless_model(tmp_path), "--time-limit", "60", *flags]
    before = contents(tmp_path)

    def listen():  # a shell has its background jobs ignore Ctrl-C
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(command, stderr=subprocess.PIPE, preexec_fn=listen) as process:
        while not any(p.is_file() and p.stat().st_size for p in tmp_path.rglob(".karat-*/**/*")):
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.01)
        process.send_signal(how)
        process.communicate()  # the pipe closes once the sweeper too has ended
    assert process.returncode == -how
    assert contents(tmp_path) == before


def test_a_run_that_fails_halfway_writes_nothing(tmp_path):
    flags = ["--random", 1, "--all-tensors", "--time-limit", 0.05, "-o", tmp_path / "out"]
    assert "time limit" in error_of("run", endless_model(tmp_path), *flags)
    assert files_in(tmp_path) == ["model.onnx"]
