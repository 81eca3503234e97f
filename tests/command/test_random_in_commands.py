"""A session draws new numbers in each run, so a command that compares runs starts each anew."""

import numpy as np
import pytest
from command_helpers import X, load_pb, save_model

from support import karat_command, make_model, node

DRAWS = "uniform normal coins classes turns"


@pytest.fixture
def model(tmp_path):
    turn = [node("Identity", "go", "more"), node("RandomNormal", [], "draw", shape=[4])]
    body = make_model(turn, {"turn": np.int64(0), "go": np.True_}, "more draw").graph
    nodes = [
        node("RandomUniformLike", "x", "uniform"),
        node("RandomNormalLike", "x", "normal", seed=5.0),
        node("RandomUniform", [], "unused", shape=[3]),
        node("Bernoulli", "halves", "coins"),
        node("Multinomial", "x", "classes", sample_size=40),
        node("Loop", ["three", ""], "turns", body=body),
    ]
    constants = {"halves": np.full(64, 0.5, np.float32), "three": np.int64(3)}
    return save_model(tmp_path, nodes, {"x": X}, DRAWS.split(), constants)


def test_every_set_of_a_bundle_verifies_and_passes_as_test_data(model, tmp_path, mode):
    bundle = tmp_path / "bundle"
    flags = ["--random", 1, "--sets", 3, "--seed", 9, "--tensor", "unused"]
    karat_command("golden", model, *flags, "-o", bundle)
    karat_command("verify", bundle)
    karat_command("test", bundle, "--seed", 9, "--mode", mode, "--rtol", 0, "--atol", 0)
    karat_command("test", bundle, "--seed", 8, "--mode", mode, status=1)


def test_a_run_and_a_compiled_model_draw_what_a_bundle_holds(model, tmp_path):
    flags = ["--random", 1, "--seed", 9]
    karat_command("golden", model, *flags, "-o", tmp_path / "bundle")
    karat_command("compile", model, "-o", tmp_path / "model.karat")
    for path in model, tmp_path / "model.karat":
        karat_command("run", path, *flags, "-o", tmp_path / "out.npz")
        for index, drawn in enumerate(np.load(tmp_path / "out.npz").values()):
            stored = load_pb(tmp_path / f"bundle/test_data_set_0/output_{index}.pb")
            np.testing.assert_array_equal(drawn, stored)
