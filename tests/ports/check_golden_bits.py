"""`exact` in another platform's build, against what Linux wrote and computes. See remote.py."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest

import karat
from ports.remote import NativeSession, RemoteSession
from support import CASES, ROOT, SYNTHETIC, assert_same_bits, data_sets, karat_command

NODE_TESTS = Path(onnx.__file__).parent / "backend/test/data/node"


def assert_reproduces(bundle, isa):
    """Every output and every intermediate of each data set."""
    manifest = json.loads((bundle / "manifest.json").read_text())
    session = RemoteSession(bundle / "model.onnx", mode="exact", isa=isa, threads=3)

    def read(entries):
        return {each["name"]: np.load(bundle / each["files"][-1]) for each in entries}

    assert manifest["data_sets"]
    for data in manifest["data_sets"]:
        expected = read(data["outputs"] + data["intermediates"])
        assert data["intermediates"]
        results = session.run(list(expected), read(data["inputs"]))
        assert_same_bits(results, list(expected.values()))


def test_the_bundle_of_the_first_release_is_reproduced(isa):
    assert_reproduces(ROOT / "tests/data/golden/version_1", isa)


def test_the_compiled_model_of_the_first_release_opens_and_agrees_with_linux():
    path = ROOT / "tests/data/compiled/version_1.karat"
    stored = np.load(path.with_suffix(".npz"))
    native = NativeSession(path, mode="exact")
    feeds = {each.name: stored[each.name] for each in native.get_inputs()}
    assert_same_bits(RemoteSession(path, mode="exact").run(None, feeds), native.run(None, feeds))


@pytest.mark.parametrize("name", ["yolox_s", "vitpose_s", "depthnet_qdq", "dcnv2_block"])
def test_a_bundle_that_linux_writes_now_is_reproduced(name, tmp_path):
    flags = "--random", "1", "--all-tensors", "--format", "npy"
    karat_command("golden", SYNTHETIC / name / "model.onnx", *flags, "-o", tmp_path / "bundle")
    assert_reproduces(tmp_path / "bundle", "auto")


@pytest.mark.parametrize("suite", [NODE_TESTS, CASES], ids=["node", "regression"])
def test_each_small_case_has_the_bits_that_it_has_on_linux(suite):
    compared, differing = 0, []
    paths = sorted(suite.glob("*/model.onnx"))
    for path in paths:
        try:
            native = NativeSession(path, mode="exact", threads=1)
            feeds, _ = data_sets(path.parent)[0]
            expected = native.run(None, feeds)
        except karat.UnsupportedError:
            continue
        results = RemoteSession(path, mode="exact").run(None, feeds)
        compared += 1
        try:
            assert_same_bits(results, expected)
        except AssertionError:
            differing.append(path.parent.name)
    assert not differing
    assert compared > 0.9 * len(paths)
