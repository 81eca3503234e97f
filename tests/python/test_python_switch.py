"""Programs written for ONNX Runtime, unchanged, on Karat."""

import inspect
import json
import os
import queue
import subprocess
import sys
from importlib.metadata import PathDistribution
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from small_models import BIAS, X, add_relu

import karat
from karat import absent, switch
from support import BUILD, CASES, ROOT, assert_same_bits, node_model

BOTH = pytest.mark.parametrize("ort", [karat, onnxruntime], ids=lambda module: module.__name__)
Y = np.maximum(X + BIAS, 0)

CLIENT = """
import importlib.metadata, importlib.util, multiprocessing, os, sys
import onnxruntime as ort

def engine():
    return ort.InferenceSession.__module__

if __name__ == "__main__":
    import beside
    from onnxruntime.capi._pybind_state import EPFail, InvalidProtobuf, get_available_providers
    from onnxruntime.capi.onnxruntime_inference_collection import InferenceSession, Session
    from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_dynamic
    from onnxruntime.transformers.io_binding_helper import TypeHelper

    assert "beside.py" in os.listdir(sys.path[0])
    assert importlib.util.find_spec("onnxruntime")
    assert importlib.metadata.version("onnxruntime") == ort.__version__ == "1.32.0"
    assert QuantType.QUInt8.value == 1
    assert TypeHelper.ort_type_to_numpy_type("tensor(double)").__name__ == "float64"
    try:
        InferenceSession(b"no model")
    except ort.capi.onnxruntime_pybind11_state.InvalidProtobuf:
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            print(engine(), pool.apply(engine), *sys.argv[1:])
"""


def python(*arguments, cwd=None, packages=None, status=0):
    """With `packages`, a folder, Python sees only those and Karat."""
    path = os.pathsep.join(map(str, filter(None, [ROOT / "api/python", packages])))
    done = subprocess.run(
        [sys.executable, *["-S"] * bool(packages), *map(str, arguments)],
        cwd=cwd, env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True,
    )  # fmt: skip
    assert done.returncode == status, done.stderr
    return done.stderr if status else done.stdout


@pytest.fixture
def only_numpy(tmp_path):
    (folder := tmp_path / "packages").mkdir()
    for part in Path(np.__file__).parents[1].glob("numpy*"):
        (folder / part.name).symlink_to(part)
    return folder


@pytest.mark.parametrize("form", [["app/client.py"], ["-m", "client"]], ids=["script", "module"])
def test_a_program_and_its_workers_switch_with_no_onnxruntime_installed(form, tmp_path, only_numpy):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/client.py").write_text(CLIENT)
    (tmp_path / "app/beside.py").touch()
    cwd = tmp_path / "app" if "-m" in form else tmp_path
    printed = python("-m", "karat", *form, "-m", "a b", cwd=cwd, packages=only_numpy)
    assert printed == "karat.session karat.session -m a b\n"


def test_an_onnxruntime_beside_the_script_is_passed_over(tmp_path):
    (tmp_path / "onnxruntime.py").write_text("raise SystemExit(1)")
    (tmp_path / "script.py").write_text("from onnxruntime import InferenceSession")
    python("-m", "karat", tmp_path / "script.py")


def test_the_launcher_passes_on_the_exit_status_and_names_a_missing_script():
    python("-m", "karat", "-c", "import onnxruntime, sys; sys.exit(int(sys.argv[1]))", 7, status=7)
    assert "no script 'absent.py'" in python("-m", "karat", "absent.py", status=2)


def test_an_installed_onnxruntime_is_replaced_and_its_quantiser_runs_on_karat(tmp_path):
    model, _ = node_model("MatMul", [X, X.T.copy()], constants=[1], opset=17)
    onnx.save(model, tmp_path / "in.onnx")
    script = """
import karat, numpy, sys
karat.replace_onnxruntime()
import onnxruntime
karat.replace_onnxruntime()
assert sys.modules["onnxruntime"] is onnxruntime and onnxruntime.OrtValue is karat.OrtValue
from onnxruntime.quantization import CalibrationDataReader, quantize_static
class Reader(CalibrationDataReader):
    batches = iter([{"x0": numpy.ones((2, 3), "f")}])
    def get_next(self): return next(self.batches, None)
quantize_static("in.onnx", "out.onnx", Reader())
assert "onnxruntime_pybind11_state" not in open("/proc/self/maps").read()
"""
    python("-c", script, cwd=tmp_path)
    assert "QuantizeLinear" in {each.op_type for each in karat.Model(tmp_path / "out.onnx").nodes}


def test_compiled_packages_find_the_shim_where_onnxruntime_has_its_library():
    script = """
import importlib.util, os, onnxruntime
print(os.path.dirname(onnxruntime.__file__))
print(importlib.util.find_spec("onnxruntime").submodule_search_locations[0])
"""
    folders = python("-m", "karat", "-c", script).splitlines()
    found = {Path(folder, "capi/libonnxruntime.so").resolve(strict=True) for folder in folders}
    assert found == {(BUILD / "onnxruntime/libonnxruntime.so").resolve()}


def test_karat_itself_can_be_put_in_sys_modules(only_numpy):
    script = """
import sys, karat
sys.modules["onnxruntime"] = karat
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
import onnxruntime.transformers.io_binding_helper
assert InvalidArgument is karat.BadInputError
"""
    python("-c", script, packages=only_numpy)


def test_the_metadata_has_the_version_of_the_module():
    (folder,) = Path(switch.FOLDER).glob(f"onnxruntime-{switch.ONNXRUNTIME_VERSION}.dist-info")
    assert PathDistribution(folder).version == karat.get_version_string()


@pytest.mark.parametrize(
    ("name", "left_out"),
    [
        ("", "cuda_version import_capi_exception package_name version"),
        ("InferenceSession", "get_provider_graph_assignment_info"),
        ("IOBinding", ""),
        ("ModelMetadata", ""),
        ("NodeArg", ""),
        ("OrtArenaCfg", ""),
        ("OrtDevice", ""),
        ("OrtDeviceVendorId", ""),
        ("OrtEpDevice", "create_sync_stream"),
        ("OrtHardwareDevice", ""),
        ("OrtMemoryInfo", ""),
        ("OrtValue", "as_sparse_tensor ort_value_from_sparse_tensor"),
        ("RunOptions", ""),
        ("SessionOptions", ""),
    ],
)
def test_the_public_names_of_onnxruntime_are_there(name, left_out):
    ours, theirs = (getattr(module, name, module) for module in (karat, onnxruntime))
    public = {
        each
        for each in dir(theirs)
        if each[0] != "_" and not inspect.ismodule(getattr(theirs, each))
    }
    present = {*dir(ours), *getattr(ours, "__annotations__", ()), *absent.__all__}
    assert public - present <= set(left_out.split())


@BOTH
@pytest.mark.parametrize("bias", [BIAS, -BIAS])
def test_an_added_initializer_takes_the_place_of_the_models(ort, bias):
    options, value = ort.SessionOptions(), ort.OrtValue.ortvalue_from_numpy(bias)
    options.add_initializer("bias", value)
    session = ort.InferenceSession(add_relu().SerializeToString(), options)
    assert_same_bits(session.run(None, {"x": X}), [np.maximum(X + bias, 0)])


@BOTH
def test_overridden_sizes_and_overridable_initializers_are_listed(ort, tmp_path):
    model = add_relu()
    model.graph.input.append(onnx.helper.make_tensor_value_info("bias", 1, [3]))
    onnx.save(model, tmp_path / "model.onnx")
    options = ort.SessionOptions()
    options.add_free_dimension_override_by_name("batch", 2)
    session = ort.InferenceSession(tmp_path / "model.onnx", options)
    values = session.get_inputs() + session.get_overridable_initializers()
    assert [(value.name, value.shape) for value in values] == [("x", [2, 3]), ("bias", [3])]
    assert session._model_path == str(tmp_path / "model.onnx")


@BOTH
@pytest.mark.parametrize("batch", ["2", "n"])
def test_output_sizes_that_follow_from_the_inputs_are_filled_in(ort, batch):
    model = onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["": 18]>
    g (float[{batch}, 3, 8, 8] x) => (float[{batch}, c, h, w] y, float[] flat, int64[4, k] found) {{
        y = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (x)
        flat = Flatten (y)
        found = NonZero (y)
    }}""")
    y, flat, found = ort.InferenceSession(model.SerializeToString()).get_outputs()
    assert y.shape == [2 if batch == "2" else "n", 3, 4, 4]
    assert (flat.shape[1], flat.shape[0] == 2, found.shape) == (48, batch == "2", [4, "k"])


def test_an_output_size_stays_open_if_an_input_could_change_it():
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 18]>
    g (float[n, 6] x, float[1, m] z, int64[2] shape = {3, -1})
        => (float[a, b] capped, float[c, d] shaped, float[e, f] same)
        <int64[1] start = {0}, int64[1] end = {100}> {
        capped = Slice (x, start, end)
        shaped = Reshape (x, shape)
        same = Neg (z)
    }""")

    def shapes(**sizes):
        options = karat.SessionOptions()
        for name, size in sizes.items():
            options.add_free_dimension_override_by_name(name, size)
        return [each.shape for each in karat.InferenceSession(model, options).get_outputs()]

    assert shapes() == [["a", "b"], ["c", "d"], ["e", "f"]]
    assert shapes(m=5) == [["a", 6], ["c", "d"], [1, 5]]
    assert shapes(m=5, n=200) == [[100, 6], ["c", "d"], [1, 5]]


@BOTH
def test_what_a_session_describes_can_be_edited_and_used_as_a_key(ort):
    options = ort.SessionOptions()
    session = ort.InferenceSession(add_relu().SerializeToString(), options)
    session.get_inputs()[0].shape[0] = 1
    (x,) = session.get_inputs()
    assert str(x) == "NodeArg(name='x', type='tensor(float)', shape=['batch', 3])"
    assert len({x, options, ort.RunOptions(), session.get_modelmeta()}) == 4
    with pytest.raises(RuntimeError, match="absent"):
        options.get_session_config_entry("absent")


@BOTH
def test_the_cpu_is_chosen_as_a_device_and_vectors_of_values_run(ort):
    options = ort.SessionOptions()
    devices = [each for each in ort.get_ep_devices() if each.ep_name == "CPUExecutionProvider"]
    assert devices[0].device.type == ort.OrtHardwareDeviceType.CPU
    options.add_provider_for_devices(devices[:1], {})
    session = ort.InferenceSession(add_relu().SerializeToString(), options)
    feeds, fetches = (ort.capi._pybind_state.OrtValueVector() for _ in range(2))
    feeds.push_back(ort.OrtValue.ortvalue_from_numpy(X)._get_c_value())
    cpu = ort.OrtDevice.make("cpu", 0)._get_c_device()
    session.run_with_ortvaluevector(ort.RunOptions(), ["x"], feeds, ["y"], fetches, [cpu])
    assert_same_bits(fetches[0].numpy(), Y)


@BOTH
def test_run_async_reports_results_and_errors_to_its_callback(ort):
    options, told = ort.SessionOptions(), queue.Queue()
    options.intra_op_num_threads = 2  # ONNX Runtime has no thread for it otherwise
    session = ort.InferenceSession(add_relu().SerializeToString(), options)
    session.run_async(["y"], {"x": X}, lambda *arguments: told.put(arguments), "first")
    results, user_data, error = told.get(timeout=60)
    assert (user_data, error) == ("first", "")
    assert_same_bits(results, [Y])
    session.run_async(["y"], {"x": X.T.copy()}, lambda *arguments: told.put(arguments), "second")
    results, user_data, error = told.get(timeout=60)
    assert (results, user_data, bool(error)) == ([], "second", True)


@BOTH
def test_profiling_writes_a_trace_and_the_optimized_model_runs(ort, tmp_path):
    options = ort.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "trace")
    options.optimized_model_filepath, options.log_severity_level = str(tmp_path / "saved.onnx"), 3
    session = ort.InferenceSession(add_relu().SerializeToString(), options)
    for _ in range(2):
        session.run(None, {"x": X})
    events = json.loads(Path(session.end_profiling()).read_text())
    assert [event["name"] for event in events].count("model_run") == 2
    assert {event["args"].get("op_name") for event in events} & {"Add", "Relu"}
    assert_same_bits(ort.InferenceSession(tmp_path / "saved.onnx").run(None, {"x": X}), [Y])


def test_external_data_is_found_through_the_options_and_never_saved_without(tmp_path):
    folder, options = CASES / "external_data_offsets", karat.SessionOptions()
    key = "session.model_external_initializers_file_folder_path"
    options.add_session_config_entry(key, str(folder))
    karat.InferenceSession((folder / "model.onnx").read_bytes(), options)
    options.optimized_model_filepath = str(tmp_path / "saved.onnx")
    with pytest.raises(karat.UnsupportedError, match="external data"):
        karat.InferenceSession(folder / "model.onnx", options)
    assert not list(tmp_path.iterdir())


def test_a_library_of_custom_operators_is_accepted_and_missing_operators_are_named():
    options = karat.SessionOptions()
    options.register_custom_ops_library("libmmdeploy_onnxruntime_ops.so")
    assert_same_bits(karat.InferenceSession(add_relu(), options).run(None, {"x": X}), [Y])
    with pytest.raises(karat.UnsupportedError, match="Frobnicate"):
        karat.InferenceSession(node_model("Frobnicate", [X], domain="acme")[0], options)


@BOTH
def test_values_share_memory_by_dlpack_and_carry_sequences(ort):
    x = X.copy()
    value = ort.OrtValue.from_dlpack(x)
    assert (value.data_ptr(), value.element_type()) == (x.ctypes.data, onnx.TensorProto.FLOAT)
    assert np.from_dlpack(value).ctypes.data == x.ctypes.data
    split = ort.InferenceSession(node_model("SequenceConstruct", [X, X])[0].SerializeToString())
    (sequence,) = split.run_with_ort_values(None, {"x0": value, "x1": value})
    assert (sequence.is_tensor_sequence(), sequence.is_tensor()) == (True, False)
    join, _ = node_model("ConcatFromSequence", [[X]], axis=0)
    joined = ort.InferenceSession(join.SerializeToString()).run(None, {"x0": sequence})
    assert_same_bits(joined, [np.concatenate([X, X])])


@pytest.mark.parametrize(
    "action",
    [
        lambda: karat.RunOptions().add_active_adapter(None),
        lambda: karat.SessionOptions().add_provider("CUDAExecutionProvider", {}),
        lambda: karat.SessionOptions().add_external_initializers_from_files_in_memory([], [], []),
        lambda: karat.OrtValue.ortvalue_from_numpy(X, "cuda"),
        lambda: karat.IOBinding().bind_input("x", "cpu", 0, onnx.TensorProto.INT4, [2], 1),
        lambda: absent.LoraAdapter(),
    ],
)
def test_what_would_change_results_and_cannot_raises(action):
    with pytest.raises(karat.UnsupportedError):
        action()
