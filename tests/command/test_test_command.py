"""karat test: what passes, what fails, and how it says so."""

import numpy as np
import pytest
from command_helpers import X, identity_model, save_model, save_pb

from support import CASES, karat_command, karat_json, node


def make_case(folder, given=X, expected=X, data_json=None):
    identity_model(folder, given.dtype)
    save_pb(folder / "test_data_set_0/input_0.pb", given)
    save_pb(folder / "test_data_set_0/output_0.pb", expected)
    if data_json:
        (folder / "data.json").write_bytes(data_json)
    return folder


def test_the_regression_cases_pass(mode):
    count = len(list(CASES.glob("*/model.onnx")))
    done = karat_command("test", CASES, "--mode", mode)
    assert done.stdout.splitlines()[-1] == f"{count} passed, 0 failed"


def floats(*values):
    return np.array(values, np.float32)


@pytest.mark.parametrize(
    ("given", "expected", "flags", "reason"),
    [
        (floats(1000.9), floats(1000), "", None),
        (floats(0, 1001.1), floats(0, 1000), "", "1 of 2 elements differ; the worst, at [1]"),
        (floats(1001.1), floats(1000), "--rtol 0.002", None),
        (floats(9e-8), floats(0), "", None),
        (floats(2e-7), floats(0), "", "differ"),
        (floats(2e-7), floats(0), "--atol 1e-6", None),
        (floats(0.09, -1000), floats(0, -1000), "--peak-tol 1e-4", None),
        (floats(0.11, -1000), floats(0, -1000), "--peak-tol 1e-4", "differ"),
        (floats(1, np.inf), floats(0, np.inf), "--peak-tol 1e-4", "differ"),
        (floats(np.nan, -np.inf), floats(np.nan, -np.inf), "", None),
        (floats(np.nan), floats(1), "--atol 1e9", "differ"),
        (floats(1), floats(np.nan), "--atol 1e9", "differ"),
        (floats(1), floats(np.inf), "", "differ"),
        (floats(-np.inf), floats(np.inf), "", "differ"),
        (np.int32([5001]), np.int32([5000]), "", "differ"),
        (np.int64([2**60 + 1]), np.int64([2**60]), "", "differ"),
        (np.uint8([7]), np.uint8([8]), "--atol 1", None),
        (X, X.reshape(3, 2), "", "the shape is 2x3, and 3x2 was expected"),
        (X, X.astype(np.float64), "", "the type is float32, and float64 was expected"),
        (X, X, "--precision f64", None),
    ],
)
def test_an_output_is_held_to_its_tolerance(tmp_path, given, expected, flags, reason):
    make_case(tmp_path, given, expected)
    done = karat_command("test", tmp_path, *flags.split(), status=1 if reason else 0)
    assert done.stdout.endswith("0 passed, 1 failed\n" if reason else "1 passed, 0 failed\n")
    assert reason is None or reason in done.stdout


@pytest.mark.parametrize(
    ("data_json", "flags", "status"),
    [
        (b'{"atol": 1, "model_name": "m"}', "", 0),
        (b'\xef\xbb\xbf{\r\n"rtol": 0.6\r\n}\r\n\r\n', "", 0),
        (b'{"atol": 1}', "--atol 0.1", 1),
        (b'{"atol": "1"}', "", 2),
        (b'{"atol": -1}', "", 2),
        (b'{"atol": 1,}', "", 2),
        (b"[1]", "", 2),
    ],
)
def test_data_json_sets_the_tolerance_unless_a_flag_does(tmp_path, data_json, flags, status):
    make_case(tmp_path, X + 0.5, X, data_json)
    done = karat_command("test", tmp_path, *flags.split(), status=status)
    assert ("data.json" in done.stderr) == (status == 2)


def test_folders_are_searched_and_one_that_cannot_run_does_not_stop_the_rest(tmp_path):
    (make_case(tmp_path / "a/broken") / "model.onnx").write_bytes(b"")
    (make_case(tmp_path / "a/deep/no_output") / "test_data_set_0/output_0.pb").unlink()
    (make_case(tmp_path / "b_renamed") / "model.onnx").rename(tmp_path / "b_renamed/net.onnx")
    make_case(tmp_path / "c_second_set")
    save_pb(tmp_path / "c_second_set/test_data_set_1/input_0.pb", X)
    save_pb(tmp_path / "c_second_set/test_data_set_1/output_0.pb", -X)
    save_pb(make_case(tmp_path / "d_no_input") / "test_data_set_1/output_0.pb", X)
    (tmp_path / "a/cycle").symlink_to(tmp_path)

    report = karat_json("test", tmp_path, status=2)
    assert (report["passed"], report["failed"]) == (1, 4)
    results = [case["result"] for case in report["cases"]]
    assert results == ["error", "error", "passed", "different", "error"]
    assert report["cases"][3]["reason"].startswith('test_data_set_1: output "y"')
    assert karat_command("test", tmp_path, status=2).stdout.endswith("1 passed, 4 failed\n")


@pytest.mark.parametrize("named", [False, True])
def test_files_go_by_their_stored_names_or_else_by_their_numbers(tmp_path, named):
    names = [f"x{index}" for index in range(12)]
    values = {name: floats(index) for index, name in enumerate(names)}
    save_model(tmp_path, [node("Concat", names, "y", axis=0)], values)
    for index, name in enumerate(reversed(names) if named else names):
        save_pb(tmp_path / f"test_data_set_0/input_{index}.pb", values[name], name * named)
    save_pb(tmp_path / "test_data_set_0/output_0.pb", floats(*range(12)))
    assert karat_json("test", tmp_path)["passed"] == 1
