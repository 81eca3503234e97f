"""Fields that ONNX does not declare are skipped, groups among them."""

import numpy as np
import pytest
from onnx import ModelProto, numpy_helper

import karat
from support import make_model, run
from support.wire import field, group

# A varint, 8 bytes, 4 bytes, bytes that look like the end of group 100, and another group.
MEMBERS = b"\x08\x01" + b"\x11" + bytes(8) + b"\x1d" + bytes(4) + field(7, b"\xa4\x06")
MEMBERS += group(100, group(1, b""))


def model_with(in_model=b"", in_graph=b"", in_tensor=b""):
    tensor = in_tensor + numpy_helper.from_array(np.float32([1, 2]), "w").SerializeToString()
    graph = in_graph + field(5, tensor)
    return make_model([], {}, "w").SerializeToString() + field(7, graph) + in_model


@pytest.mark.parametrize("place", ["in_model", "in_graph", "in_tensor"])
@pytest.mark.parametrize("unknown", [field(100, MEMBERS), group(100, b""), group(100, MEMBERS)])
def test_an_unknown_field_changes_nothing(place, unknown):
    model = model_with(**{place: unknown})
    ModelProto.FromString(model)  # protobuf's own reader takes it
    assert run(model, {})[0].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ({"in_model": group(100, MEMBERS)[:-2]}, "cut short"),
        ({"in_graph": group(100, MEMBERS)[:-2]}, "cut short"),
        ({"in_tensor": group(100, b"")[:-2], "in_model": field(100, b"")}, "past the end"),
        ({"in_model": group(100, MEMBERS, end=101)}, "ends with the tag of another"),
        ({"in_model": group(100, b"")[2:]}, "no protobuf field starts"),
        ({"in_tensor": group(4, b"")}, "cannot be the float_data"),
    ],
)
def test_a_damaged_group_is_named(damage, message):
    with pytest.raises(karat.InvalidModelError, match=message):
        run(model_with(**damage), {})


def test_the_depth_of_groups_is_bounded():
    start, end = group(100, b"")[:2], group(100, b"")[2:]
    assert run(model_with(in_model=start * 100 + end * 100), {})[0].tolist() == [1, 2]
    with pytest.raises(karat.LimitError, match="nested too deeply"):
        run(model_with(in_model=start * 10**6 + end * 10**6), {})
