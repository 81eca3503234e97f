"""Sessions in other processes: pickle, fork, and the Dask recipe of docs/python.md."""

import multiprocessing
import os
import pickle
import shutil

import numpy as np
import pytest
from distributed import Client, LocalCluster

import karat
from support import CASES, SYNTHETIC, assert_same_bits, data_sets, karat_command, random
from support.pages import python_example

MODEL = SYNTHETIC / "yolox_s/model.onnx"
FEEDS = data_sets(MODEL.parent)[0][0]


def test_a_pickle_keeps_the_settings_and_does_not_need_the_file(tmp_path):
    path = shutil.copy(MODEL, tmp_path / "model.onnx")
    session = karat.InferenceSession(path, precision="bf16", threads=1)
    expected, stored = session.run(None, FEEDS), pickle.dumps(session)
    path.unlink()
    revived = pickle.loads(pickle.dumps(pickle.loads(stored)))
    assert (revived.mode, revived.threads) == ("exact", 1)
    assert_same_bits(revived.run(None, FEEDS), expected)
    with pytest.raises(karat.FileError, match="changed or gone"):
        pickle.dumps(session)


def test_a_pickle_finds_external_data_from_another_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(CASES)
    session = karat.InferenceSession("external_data_offsets/model.onnx")
    feeds, _ = data_sets(CASES / "external_data_offsets")[0]
    monkeypatch.chdir(tmp_path)
    assert_same_bits(pickle.loads(pickle.dumps(session)).run(None, feeds), session.run(None, feeds))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_session_that_has_used_threads_runs_in_a_forked_child(mode):
    session = karat.InferenceSession(MODEL, mode=mode, threads=2)
    expected = session.run(None, FEEDS)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: assert_same_bits(session.run(None, FEEDS), expected), daemon=True
    )
    child.start()
    child.join(120)
    child.kill()
    assert child.exitcode == 0


def test_the_documented_dask_recipe_gives_the_bits_of_a_serial_run(tmp_path):
    recipe = {"__name__": "recipe"}
    exec(python_example("python.md", "Other processes, and Dask"), recipe)
    inputs, results, bundles = (tmp_path / name for name in ("inputs", "results", "bundles"))
    inputs.mkdir()
    sets = {f"frame.{index}": {"images": random(1, 3, 96, 128, seed=index)} for index in range(6)}
    for name, feeds in sets.items():
        np.savez(inputs / f"{name}.npz", **feeds)

    session = karat.InferenceSession(MODEL, mode="exact", threads=1)
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )
    with cluster, Client(cluster) as client:
        assert len(set(client.run(os.getpid).values())) == 2
        recipe["over_folder"](client, recipe["infer"], session, inputs, results)
        recipe["over_folder"](client, recipe["write_golden"], session, inputs, bundles)

    for name, feeds in sets.items():
        assert_same_bits([np.load(results / f"{name}.npz")["output"]], session.run(None, feeds))
        karat_command("verify", bundles / name)
