"""InferenceSession: ONNX Runtime's interface, and what Karat adds to it."""

import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper
from small_models import BIAS, X, add_relu, endless_loop

import karat
from support import (
    CASES,
    ROOT,
    SYNTHETIC,
    assert_close,
    assert_same_bits,
    data_sets,
    node_model,
    random,
    run,
)


@pytest.mark.parametrize("form", ["str", "path", "bytes", "proto", "model"])
def test_a_model_opens_from(form, tmp_path):
    path = tmp_path / "modèle 1.onnx"
    onnx.save(add_relu(), path)
    sources = {"str": str(path), "path": path, "bytes": path.read_bytes(), "proto": add_relu()}
    (y,) = run(sources.get(form) or karat.Model(path), {"x": X})
    assert_same_bits(y, np.maximum(X + BIAS, 0))


def test_bytes_reach_external_data_only_through_a_named_folder():
    folder = CASES / "external_data_offsets"
    ((feeds, expected),) = data_sets(folder)
    stored = (folder / "model.onnx").read_bytes()
    assert_close(run(karat.Model(stored, folder), feeds), expected, rtol=1e-4)
    with pytest.raises(karat.KaratError, match="external"):
        karat.Model(stored)


def test_an_onnxruntime_script_sees_the_same_on_karat():
    model = onnx.load(SYNTHETIC / "vitpose_s/model.onnx")
    model.domain, model.doc_string, model.model_version = "org.example", "poses", 7
    helper.set_model_props(model, {"names": "{0: 'pied'}", "stride": "32"})
    feeds, _ = data_sets(SYNTHETIC / "vitpose_s")[1]

    def script(ort):
        options = ort.SessionOptions()
        options.intra_op_num_threads = 1
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        providers = [("CPUExecutionProvider", {})]
        session = ort.InferenceSession(model.SerializeToString(), options, providers=providers)
        values, meta = session.get_inputs() + session.get_outputs(), session.get_modelmeta()
        seen = [(value.name, value.type, value.shape[0]) for value in values]
        seen += [session.get_inputs()[0].shape, session.get_providers(), ort.get_device()]
        seen += [meta.producer_name, meta.graph_name, meta.domain, meta.description, meta.version]
        return [*seen, meta.custom_metadata_map], session.run([values[-1].name], feeds)

    (our_facts, ours), (their_facts, theirs) = script(karat), script(onnxruntime)
    assert our_facts == their_facts
    assert_close(ours, theirs, atol=1e-4)


@pytest.mark.parametrize("ort", [karat, onnxruntime], ids=lambda module: module.__name__)
def test_bound_buffers_are_read_and_written_at_each_run(ort):
    session = ort.InferenceSession(add_relu().SerializeToString())
    x, y = ort.OrtValue.ortvalue_from_numpy(X.copy()), np.zeros_like(X)
    assert (x.shape(), x.data_type(), x.device_name()) == ([2, 3], "tensor(float)", "cpu")
    binding = session.io_binding()
    binding.bind_input("x", "cpu", 0, np.float32, x.shape(), x.data_ptr())
    binding.bind_output("y", "cpu", 0, onnx.TensorProto.FLOAT, y.shape, y.ctypes.data)
    for value in (X, -X):
        x.update_inplace(value)
        session.run_with_iobinding(binding)
        assert_same_bits([y, *binding.copy_outputs_to_cpu()], [np.maximum(value + BIAS, 0)] * 2)
    assert_same_bits(session.run_with_ort_values(None, {"x": x})[0].numpy(), y)

    binding.bind_cpu_input("x", X[:1])
    with pytest.raises(Exception, match=r"buffer|shape"):
        session.run_with_iobinding(binding)
    binding.clear_binding_outputs()
    binding.bind_output("y")
    session.run_with_iobinding(binding)
    assert_same_bits(binding.get_outputs()[0].numpy(), np.maximum(X[:1] + BIAS, 0))


def test_asking_only_for_a_gpu_warns():
    with pytest.warns(UserWarning, match="not on CUDAExecutionProvider"):
        karat.InferenceSession(add_relu(), providers=["CUDAExecutionProvider"])


def test_session_options_set_the_threads():
    options = karat.SessionOptions(intra_op_num_threads=3)
    assert karat.InferenceSession(add_relu(), options).threads == 3
    assert karat.InferenceSession(add_relu(), options, threads=2).threads == 2


def test_intermediates_are_selected_and_fed_for_one_run_only(mode):
    session = karat.InferenceSession(add_relu(), mode=mode)
    assert_same_bits(session.run(["y", "sum"], {"x": X}), [np.maximum(X + BIAS, 0), X + BIAS])
    assert_same_bits(session.run(None, {"sum": X}), [np.maximum(X, 0)])
    for bias in (-BIAS, 2 * BIAS):
        assert_same_bits(session.run(["sum"], {"x": X, "bias": bias}), [X + bias])
    assert_same_bits(session.run([], {"x": X}), [np.maximum(X + BIAS, 0)])
    with pytest.raises(karat.BadInputError, match='"x"'):
        session.run(None, {})


def test_precision_holds_floats_in_that_type():
    model, feeds = node_model("Mul", [np.float32([300, 1 / 3]), np.float32([300, 1])])
    (half,) = run(model, feeds, precision="f16")
    assert half.tolist() == [np.inf, float(np.float16(1 / 3))]


def test_results_outlive_the_next_run_and_the_session(mode):
    session = karat.InferenceSession(add_relu(), mode=mode)
    (first,) = session.run(["sum"], {"x": X})
    session.run(["sum"], {"x": -X})
    del session
    first += 1
    assert_same_bits(first, X + BIAS + 1)


AWKWARD = {
    "fortran": np.asfortranarray(X),
    "strided": np.repeat(X, 2, axis=1)[:, ::2],
    "big-endian": X.astype(">f4"),
    "unaligned and read-only": np.frombuffer(b"\0" + X.tobytes(), "f4", offset=1).reshape(X.shape),
    "list": X.tolist(),
}


@pytest.mark.parametrize("form", AWKWARD)
def test_any_memory_layout_gives_the_same_result(form):
    assert_same_bits(run(add_relu(), {"x": AWKWARD[form]}), run(add_relu(), {"x": X}))


def test_a_list_is_not_truncated_to_fit_an_integer_input():
    model, _ = node_model("Neg", [np.int32([0, 0])])
    assert_same_bits(run(model, {"x0": [1, 2]}), [np.int32([-1, -2])])
    for misfit in ([1.5, 2], [2**40, 0]):
        with pytest.raises(karat.BadInputError, match="int32"):
            run(model, {"x0": misfit})


def test_a_contiguous_input_is_not_copied():
    model, feeds = node_model("ReduceMax", [np.ones(1_000_000, np.float32)])
    session = karat.InferenceSession(model)
    tracemalloc.start()
    session.run(None, feeds)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < feeds["x0"].nbytes / 10


@pytest.mark.parametrize("shape", [(), (0, 3), (1,) * 12])
def test_scalars_and_empty_arrays_keep_their_shape(shape, mode):
    model, feeds = node_model("Neg", [random(*shape)])
    assert_same_bits(run(model, feeds, mode=mode), [-feeds["x0"]])


@pytest.mark.parametrize(
    ("name", "widened"), [("bfloat16", "float32"), ("float8_e5m2", "float32"), ("int4", "int8")]
)
def test_types_that_numpy_lacks_use_ml_dtypes_or_are_widened(name, widened, monkeypatch):
    x = np.float32([-3, 0, 2]).astype(getattr(ml_dtypes, name))
    model, feeds = node_model("Identity", [x])
    assert_same_bits(run(model, feeds), [x])
    monkeypatch.setitem(sys.modules, "ml_dtypes", None)
    assert_same_bits(run(model, feeds), [x.astype(widened)])


def test_a_sequence_is_a_list():
    model, feeds = node_model("SequenceInsert", [[X, BIAS], -X])
    assert karat.Model(model).inputs[0].type == "seq(tensor(float))"
    assert_same_bits(run(model, feeds), [[X, BIAS, -X]])


@pytest.mark.parametrize(
    ("error", "message", "action"),
    [
        (OSError, "absent.onnx", lambda: karat.Model("absent.onnx")),
        (karat.InvalidModelError, "HTML", lambda: karat.Model(b"<!DOCTYPE html><html></html>")),
        (karat.UnsupportedError, "Frobnicate", lambda: run(*node_model("Frobnicate", [X]))),
        (ValueError, "3x2", lambda: run(add_relu(), {"x": X.T})),
        (ValueError, "float64", lambda: run(add_relu(), {"x": X.astype(float)})),
        (ValueError, "complex64", lambda: run(add_relu(), {"x": X * 1j})),
        (ValueError, "nope", lambda: run(add_relu(), {"x": X, "nope": X})),
        (ValueError, r"\\x1b", lambda: run(add_relu(), {"x": X}, ["\x1b[2J"])),
        (ValueError, "NUL", lambda: run(add_relu(), {"x\0y": X})),
        (ValueError, "fast, exact", lambda: run(add_relu(), {"x": X}, mode="quick")),
        (ValueError, "exact", lambda: run(add_relu(), {"x": X}, mode="fast", precision="f16")),
        (ValueError, "threads", lambda: run(add_relu(), {"x": X}, threads=-(2**32))),
        (TypeError, "list of names", lambda: run(add_relu(), {"x": X}, "y")),
        (karat.LimitError, "time", lambda: run(endless_loop(), {"x": X}, time_limit=0.01)),
    ],
)
def test_an_error_is_an_exception_that_names_the_cause(error, message, action):
    with pytest.raises(error, match=message):
        action()


def test_the_memory_limit_refuses_a_run_and_leaves_the_session_usable():
    model, feeds = node_model("ConstantOfShape", [np.int64([10_000_000])])
    session = karat.InferenceSession(model)
    karat.set_memory_limit(10_000_000)
    try:
        with pytest.raises(MemoryError, match="memory limit"):
            session.run(None, feeds)
    finally:
        karat.set_memory_limit(0)
    assert_same_bits(session.run(None, {"x0": np.int64([2])}), [np.zeros(2, np.float32)])


def test_another_thread_can_cancel_a_run_since_the_gil_is_released():
    options = karat.RunOptions()
    session = karat.InferenceSession(endless_loop(), time_limit=60)
    threading.Timer(0.1, setattr, (options, "terminate", True)).start()
    with pytest.raises(karat.CancelledError):
        session.run(None, {"x": X}, options)


def test_threads_share_a_session(mode):
    session = karat.InferenceSession(SYNTHETIC / "vitpose_s/model.onnx", mode=mode, threads=1)
    batches = [{"input_0": random(1 + index % 2, 3, 64, 48, seed=index)} for index in range(12)]
    serial = [session.run(None, feeds) for feeds in batches]
    with ThreadPoolExecutor(4) as pool:
        assert_same_bits(list(pool.map(session.run, [None] * len(batches), batches)), serial)


def test_profile_and_macs_describe_a_product():
    model, feeds = node_model("MatMul", [random(5, 7), random(7, 3)], constants=[1])
    session = karat.InferenceSession(model)
    assert session.count_macs(feeds) == 5 * 7 * 3
    assert "MatMul" in [step.op_type for step in session.profile(feeds)]


def test_importing_karat_brings_in_only_numpy():
    script = """import sys, numpy
before = set(sys.modules)
import karat
print(*{name.split(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)"""
    imported = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT / "api/python")
    assert set(imported.split()) - {b"numpy"} == {b"karat"}


def test_the_package_has_the_version_of_the_header():
    assert f'KARAT_VERSION "{karat.__version__}"' in (ROOT / "api/karat.h").read_text()
