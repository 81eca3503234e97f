"""Nodes that do the same to tensors of the same shapes share only their preparation."""

import numpy as np
import onnx
import pytest
from plans import microsoft
from test_breadth import CONSTANTS, FEEDS, TUNED, UNTUNED, op_type

from support import assert_near_peak, make_model, node, random, run

TENSORS = FEEDS | {
    "regions": np.array([[0, 0, 3, 4], [1, 2, 3, 5]], np.float32),
    "images": np.array([1, 0]),
    "positions": np.arange(10).reshape(2, 5),
    "cosines": random(10, 2),
    "sines": random(10, 2, seed=1),
    "last_keys": np.array([7, 5], np.int32),
    "total": np.array(8, np.int32),
    "lengths": np.array([1, 2, 2, 1, 2], np.int32),
    "ends": np.array([2, 3]),
    "token": random(2, 1, 8),
    "cache": random(2, 1, 7, 8),
}
# Their steps read the node's inputs through its call.
READ_THEIR_CALLS = [
    node("RoiAlign", "image regions images", "y"),
    node("RotaryEmbedding", "tokens cosines sines positions", "y", num_heads=2),
    node("GRU", ["tokens", "w3", "r3", "", "lengths"], "y", hidden_size=6),
    node("Gather", "tokens images", "y", axis=1),
    node("Slice", "image images ends", "y"),
    microsoft(
        "GroupQueryAttention",
        "token token token cache cache last_keys total",
        "y k v",
        num_heads=1,
        kv_num_heads=1,
    ),
]


def other_data(name, value):
    """Valid wherever `value` is."""
    if np.issubdtype(value.dtype, np.floating):
        return value * value.dtype.type(0.75)
    return value if "pads" in name else np.flip(value).copy()


def renamed(original):
    copy = onnx.NodeProto()
    copy.CopyFrom(original)
    for names in (copy.input, copy.output):
        names[:] = [name and f"{name}'" for name in names]
    return copy


def doubled(tensors, names):
    read = {name: value for name, value in tensors.items() if name in names}
    return read | {f"{name}'": other_data(name, value) for name, value in read.items()}


@pytest.mark.parametrize("all_constant", [False, True])
@pytest.mark.parametrize("first", TUNED + UNTUNED + READ_THEIR_CALLS, ids=op_type)
def test_each_of_two_like_nodes_reads_its_own_data(first, all_constant):
    """With `all_constant`, only the first input is fed."""
    second = renamed(first)
    fed = first.input[:1] if all_constant else first.input
    feeds = doubled(TENSORS, fed)
    constants = doubled(TENSORS | CONSTANTS, set(first.input) - set(feeds))
    outputs = [name for name in (*first.output, *second.output) if name]
    model = make_model([first, second], feeds, outputs, constants)
    assert_near_peak(run(model, feeds), run(model, feeds, mode="exact"), 1e-5)
