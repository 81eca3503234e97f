"""Every way in which a file may store a tensor gives the same elements."""

import struct

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import karat
from support import assert_same_bits, make_model, node, random, run
from support.wire import field

DTYPES = [
    *(np.float32, np.float64, np.float16, np.bool_),
    *(np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64),
    *(ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e4m3fnuz),
    *(ml_dtypes.float8_e5m2, ml_dtypes.float8_e5m2fnuz, ml_dtypes.float4_e2m1fn),
    *(ml_dtypes.int4, ml_dtypes.uint4, ml_dtypes.int2, ml_dtypes.uint2),
]


def model_of(*initializers, sparse=()):
    model = make_model([], {}, "w", opset=25)
    model.graph.initializer.extend(initializers)
    model.graph.sparse_initializer.extend(sparse)
    return model


def sample(dtype, count):
    if "float" in np.dtype(dtype).name:
        return random(count).astype(dtype)
    if dtype is np.bool_:
        return random(count) > 0
    return random(count, dtype=np.int64).astype(dtype)


@pytest.mark.parametrize("count", [0, 7, 70_001], ids=["empty", "small", "large"])
@pytest.mark.parametrize("dtype", DTYPES)
def test_raw_data_and_typed_fields_agree(dtype, count):
    values = sample(dtype, count)
    raw = numpy_helper.from_array(values, "w")
    typed = helper.make_tensor("w", raw.data_type, values.shape, values)
    assert not typed.HasField("raw_data")
    for stored in (raw, typed):
        assert_same_bits(run(model_of(stored), {})[0], values)


@pytest.mark.parametrize("shift", range(4))
def test_large_weights_work_at_any_alignment(shift, mode):
    weights, x = random(128, 64), random(3, 128)
    model = make_model([node("MatMul", "x w", "y")], {"x": x}, constants={"w": weights})
    expected = run(model, {"x": x}, mode=mode)
    model.producer_name = "p" * (shift + 1)
    assert_same_bits(run(model, {"x": x}, mode=mode), expected)


def test_float_data_may_come_unpacked_and_in_several_runs():
    tensor = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[4]).SerializeToString()
    single = b"\x25" + struct.pack("<f", 3)
    tensor += field(4, struct.pack("<2f", 1, 2)) + single + field(4, struct.pack("<f", 4))
    model = model_of().SerializeToString() + field(7, field(5, tensor))
    assert run(model, {})[0].tolist() == [1, 2, 3, 4]


FLOAT6 = {27: ml_dtypes.float6_e2m3fn, 28: ml_dtypes.float6_e3m2fn}


@pytest.mark.parametrize("count", [0, 1, 2, 3, 64, 65])
@pytest.mark.parametrize("number", FLOAT6)
def test_float6_is_a_stream_of_bits_in_raw_data_and_one_to_an_entry(number, count):
    codes = [(37 * i + 21) % 64 for i in range(count)]
    stream = sum(code << 6 * i for i, code in enumerate(codes))
    header = {"name": "w", "data_type": number, "dims": [count]}
    raw = TensorProto(**header, raw_data=stream.to_bytes(-(-6 * count // 8), "little"))
    for stored in (raw, TensorProto(**header, int32_data=codes)):
        assert_same_bits(run(model_of(stored), {})[0], np.uint8(codes).view(FLOAT6[number]))


@pytest.mark.parametrize("number", FLOAT6)
def test_float6_rounds_to_even_and_saturates(number, mode):
    x = np.float32([*np.arange(-32, 32, 1 / 64), -0.0, np.inf, -np.inf])
    nodes = [node("Cast", "x", "small", to=number), node("Cast", "small", "y", to=1)]
    small, y = run(make_model(nodes, {"x": x}, "small y", opset=25), {"x": x}, mode=mode)
    assert_same_bits(small, x.astype(FLOAT6[number]))
    assert_same_bits(y, small.astype(np.float32))


def test_any_nonzero_byte_is_true():
    stored = helper.make_tensor("w", TensorProto.BOOL, [3], b"\x00\x02\xff", raw=True)
    assert run(model_of(stored), {})[0].view(np.uint8).tolist() == [0, 1, 1]


def sparse_tensor(indices):
    values = numpy_helper.from_array(np.float32([5, 6]), "w")
    return helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64(indices)), [2, 3])


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_tensors_arrive_dense(indices):
    as_constant = helper.make_node("Constant", [], ["w"], sparse_value=sparse_tensor(indices))
    for model in (model_of(sparse=[sparse_tensor(indices)]), make_model([as_constant], {})):
        assert run(model, {})[0].tolist() == [[0, 5, 0], [0, 0, 6]]


@pytest.mark.parametrize("indices", [[1, 6], [-1, 2], [[0, 3], [1, 2]], [1], [[0], [1]]])
def test_bad_sparse_indices_are_refused(indices):
    with pytest.raises(karat.InvalidModelError, match=r'initializer "w".*sparse ind'):
        run(model_of(sparse=[sparse_tensor(indices)]), {})


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"dims": [4], "raw_data": bytes(12)}, "holds 12 bytes, and float32 of shape 4 needs 16"),
        ({"dims": [4], "raw_data": bytes(20)}, "holds 20 bytes"),
        ({"dims": [4], "float_data": [1, 2, 3]}, "holds 12 bytes"),
        ({"dims": [4], "int32_data": [1, 2, 3, 4]}, "holds 0 bytes"),
        ({"dims": [2**39]}, "holds 0 bytes"),
        ({"dims": [4], "data_type": TensorProto.INT64, "int64_data": [1]}, "holds 1 values"),
        ({"dims": [-4]}, "negative dimension"),
        ({"dims": [2**32, 2**32]}, "past the limit"),
        ({"dims": [1] * 13, "float_data": [1]}, "12 dimensions"),
        ({"dims": [0], "data_type": 0}, "no element type"),
    ],
)
def test_data_that_does_not_fit_its_shape_is_refused(fields, message):
    stored = TensorProto(name="w", **({"data_type": TensorProto.FLOAT} | fields))
    with pytest.raises(karat.KaratError, match=f'initializer "w".*{message}'):
        run(model_of(stored), {})


def test_a_repeated_initializer_must_agree_with_the_first():
    one, two = (numpy_helper.from_array(np.float32([value]), "w") for value in (1, 2))
    assert run(model_of(one, one), {})[0].tolist() == [1]
    with pytest.raises(karat.InvalidModelError, match="twice, with different contents"):
        run(model_of(one, two), {})
