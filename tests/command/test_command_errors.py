"""A mistake gets one clear line on standard error and exit status 2, from each subcommand."""

import re

import numpy as np
import pytest
from command_helpers import X, chain_model, error_of, identity_model, save_model

from support import SYNTHETIC, karat_command, karat_json, node

WHOLE = (SYNTHETIC / "deform_rpn/model.onnx").read_bytes()


@pytest.mark.parametrize("command", ["info", "run", "bench"])
@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, "No such file"),
        (b"", "empty"),
        (WHOLE[: len(WHOLE) // 2], "cut"),
        (b"<!DOCTYPE html><html><body>Not found</body></html>", "HTML"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "LFS"),
    ],
    ids=["missing", "empty", "cut", "page", "pointer"],
)
def test_a_file_that_is_no_model_is_named_for_what_it_is(tmp_path, command, content, words):
    if content is not None:
        (tmp_path / "m.onnx").write_bytes(content)
    message = error_of(command, "m.onnx", "--json", cwd=tmp_path)
    assert "m.onnx" in message
    assert words in message


def test_every_unsupported_operator_is_named_and_info_still_works(tmp_path):
    nodes = [node("Frobnicate", "x", "t"), node("Plugin", "t", "y", domain="vendor")]
    model = save_model(tmp_path, nodes, {"x": X})
    for text in (
        error_of("run", model, "--random", 1),
        error_of("bench", model),
        karat_json("info", model)["unsupported"],
    ):
        assert "Frobnicate" in text
        assert "Plugin" in text


@pytest.mark.parametrize(
    ("array", "words"),
    [
        (np.zeros((1, 8, 8, 3), np.float32), "1x8x8x3, but the model takes 1x3x8x8 (is it chan"),
        (np.zeros((3, 8, 8), np.float32), "batch dimension missing"),
        (np.zeros((1, 3, 8, 8), np.uint8), "has type uint8, but the model takes float32"),
        (np.full((1, 3, 8, 8), 1e300), "1e+300 does not fit in float32"),
    ],
)
def test_a_wrong_input_is_set_beside_what_the_model_takes(tmp_path, array, words):
    np.save(tmp_path / "x.npy", array)
    model = identity_model(tmp_path, shape=[1, 3, 8, 8])
    assert words in error_of("run", model, "-i", tmp_path / "x.npy")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("runn", "did you mean run?"),
        ("run", "run needs MODEL"),
        ("run model.onnx", 'input "x" (float32 2x3) is missing'),
        ("run model.onnx x.npy", 'unexpected argument "x.npy"'),
        ("run model.onnx -i", "--input needs a value"),
        ("run model.onnx -i absent.npy", "cannot read absent.npy"),
        ("run model.onnx -i z=x.npy", 'no input named "z"; it takes "x"'),
        ("run model.onnx -i x.npy x.npy", "no input is left"),
        ("run model.onnx -i x=x.npy x=x.npy", "given twice"),
        ("run model.onnx -i model.onnx", "not a tensor file"),
        ("run model.onnx -i x.npy --tensor negate", "did you mean negated?"),
        ("run model.onnx -i x.npy --tensor second", 'a node, and its output is "clipped"'),
        ("run model.onnx -i x.npy --tensor negated -o y.npy", "can hold one tensor"),
        ("run model.onnx -i x.npy -o y.json", "tensors go to .npz"),
        ("run model.onnx -i x.npy --format pb", "--format needs -o"),
        ("run model.onnx -i x.npy -o y.npz --format pb", "--format disagrees"),
        ("run model.onnx -i x.npy -o absent/y.npz", "cannot write absent/y.npz"),
        ("run model.onnx -i x.npy --mode slow", "--mode takes fast|exact"),
        ("run model.onnx -i x.npy --mode fast --precision f16", "cannot go with --mode fast"),
        ("run model.onnx -i x.npy --isa sse", "not an instruction set"),
        ("run model.onnx -i x.npy --thread 2", "did you mean --threads?"),
        ("run model.onnx -i x.npy --threads -1", "--threads takes a whole number"),
        ("run model.onnx -i x.npy --memory-limit 1K", "memory"),
        ("run model.onnx -i x.npy --memory-limit lots", "takes a size such as 500M"),
        ("bench model.onnx --runs 0", "--runs takes a whole number from 1"),
        ("bench model.onnx --shape 2x4", "takes 2x3"),
        ("info model.onnx --shape z=2x3", "no input of that name"),
        ("test absent", "cannot read the folder absent"),
        ("test model.onnx", "is not a folder"),
        ("test .", "holds no test"),
        ("ops Convv", "did you mean Conv?"),
    ],
)
def test_a_slip_on_the_command_line_is_explained(tmp_path, arguments, words):
    chain_model(tmp_path)
    assert words in error_of(*arguments.split(), cwd=tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.onnx", "x.npy"]


def test_open_sizes_must_be_chosen_for_generated_inputs(tmp_path):
    model = identity_model(tmp_path, shape=["batch", 3, "height", "width"])
    assert "--shape x=" in error_of("bench", model)


def test_a_failure_to_print_is_an_error(tmp_path):
    with open("/dev/full", "w") as full:
        done = karat_command("ops", stdout=full, stderr=-1, capture_output=False, status=2)
    assert "cannot write to standard output" in done.stderr


@pytest.mark.parametrize(
    "arguments",
    ["info --graph", "info --graph --json", "run --random 1 --all-tensors", "run",
     "run --random 1 --precision f16", "run --random 1 --json", "bench --runs 1 --profile"],
)  # fmt: skip
def test_names_in_a_model_cannot_drive_the_terminal(tmp_path, arguments):
    def name(word):
        return f"{word}\x1b[2J\x07\r\nforged\x9b\u202e@"

    nodes = [node("Exp", [name("in")], [name("mid")], name=name("node"))]
    nodes += [node("Neg", [name("mid")], [name("out")], name=name("last"))]
    model = save_model(tmp_path, nodes, {name("in"): X})
    model.write_bytes(model.read_bytes().replace(b"\xae@", b"\xae\xff"))  # not even UTF-8
    done = karat_command(*arguments.split(), model, status=None, text=False, errors=None)
    text = (done.stdout + done.stderr).decode()
    assert done.returncode == (2 if arguments == "run" else 0)
    assert "forged" in text
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]|\nforged", text)
