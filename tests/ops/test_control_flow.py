"""If, Loop, Scan, and sequences."""

import numpy as np
import pytest
from onnx import TensorProto, helper

import karat
from support import assert_close, assert_same_bits, make_model, node, random, run, run_node

TRUE = np.array(True)


def graph(nodes, inputs, outputs):
    """A subgraph. Its inputs and outputs are names in a string, or a list of declarations."""
    inputs, outputs = (
        list(map(helper.make_empty_tensor_value_info, v.split())) if isinstance(v, str) else v
        for v in (inputs, outputs)
    )
    return helper.make_graph(nodes, "body", inputs, outputs)


def run_nodes(nodes, feeds, mode, outputs=None, **settings):
    return run(make_model(nodes, feeds, outputs), feeds, mode=mode, **settings)


@pytest.mark.parametrize("constant", [False, True])
def test_if_leaves_the_other_branch_alone(constant, mode):
    good = graph([node("Neg", "x", "a")], "", "a")
    bad = graph([node("Squeeze", "x axes", "b")], "", "b")
    values = {"x": random(3), "axes": np.array([0])}
    constants = {"c": TRUE} if constant else {}
    feeds = values if constant else values | {"c": TRUE}
    model = make_model(
        [node("If", "c", "y", then_branch=good, else_branch=bad)], feeds, "y", constants
    )
    assert_same_bits(run(model, feeds, mode=mode), [-values["x"]])


def doubling_loop(inputs):
    """Doubles x while it is under `limit`, and stacks the values before each doubling."""
    row = helper.make_tensor_value_info("row", TensorProto.FLOAT, [1])
    nodes = [
        node("Add", "v v", "next"),
        node("Less", "next limit", "more"),
        node("Identity", "v", "row"),
    ]
    outputs = [*map(helper.make_empty_tensor_value_info, ["more", "next"]), row]
    return [node("Loop", inputs, "last rows", body=graph(nodes, "i c v", outputs))]


@pytest.mark.parametrize(
    ("trips", "condition", "turns"),
    [(3, True, 3), (99, True, 7), (None, True, 7), (99, None, 7), (0, True, 0), (5, False, 0)],
)
def test_loop_ends_at_the_count_or_the_condition(trips, condition, turns, mode):
    given = {"n": trips, "go": condition}
    feeds = {name: np.array(value) for name, value in given.items() if value is not None}
    nodes = doubling_loop([name if name in feeds else "" for name in given] + ["x"])
    y = run_nodes(nodes, feeds | {"x": np.float32([1]), "limit": np.float32([100])}, mode)
    powers = 2 ** np.arange(turns + 1, dtype=np.float32)[:, None]
    assert_same_bits(y, [powers[-1], powers[:-1]])


def test_an_endless_loop_stops_at_the_time_limit(mode):
    feeds = {"x": np.float32([0]), "limit": np.float32([1])}
    with pytest.raises(karat.LimitError):
        run_nodes(doubling_loop(["", "", "x"]), feeds, mode, time_limit=0.02)


def growing_loop(outputs):
    body = graph([node("Concat", "v x", "next", axis=0)], "i c v", "c next next")
    return [node("Loop", ["n", "", "x"], outputs, body=body)], {"n": np.array(12), "x": random(2)}


def test_a_carried_value_may_change_its_shape(mode):
    nodes, feeds = growing_loop("y")
    assert_same_bits(run_nodes(nodes, feeds, mode), [np.tile(feeds["x"], 13)])


def test_a_stacked_value_may_not_change_its_shape(mode):
    with pytest.raises(karat.KaratError, match="float32 6 in turn 1"):
        run_nodes(*growing_loop("y rows"), mode)


def test_an_inner_loop_reads_values_from_two_levels_up(mode):
    inner = graph([node("Add", "w x", "sum")], "j d w", "d sum")
    outer = graph([node("Loop", "i c v", "next", body=inner)], "i c v", "c next")
    feeds = {"n": np.array(5), "x": np.array([1, 10])}
    y = run_nodes([node("Loop", ["n", "", "x"], "y", body=outer)], feeds, mode)
    assert_same_bits(y, [feeds["x"] * (1 + sum(range(5)))])


RUNNING_SUM = graph([node("Add", "s x", "t")], "s x", "t t")


@pytest.mark.parametrize(("x_axis", "y_axis"), [(0, 0), (1, 2), (-1, 1), (2, -1)])
@pytest.mark.parametrize(("x_back", "y_back"), [(0, 0), (1, 0), (0, 1)])
def test_scan_follows_its_axes_and_directions(x_axis, y_axis, x_back, y_back, mode):
    x = random(3, 4, 5, dtype=np.int16).astype(np.int64)
    sums = np.moveaxis(x, x_axis, 0)[:: -1 if x_back else 1].cumsum(0)
    y = run_node(
        "Scan",
        [np.zeros_like(sums[0]), x],
        outputs=2,
        body=RUNNING_SUM,
        num_scan_inputs=1,
        scan_input_axes=[x_axis],
        scan_output_axes=[y_axis],
        scan_input_directions=[x_back],
        scan_output_directions=[y_back],
        mode=mode,
    )
    assert_close(y, [sums[-1], np.moveaxis(sums[:: -1 if y_back else 1], 0, y_axis)])


@pytest.mark.parametrize("backwards", [0, 1])
def test_scan_of_opset_8_gives_each_batch_entry_its_length(backwards, mode):
    x, lengths = np.arange(24).reshape(3, 4, 2), np.array([0, 4, 2])
    states, rows = np.ones((3, 2), np.int64), np.zeros_like(x)
    attributes = {"body": RUNNING_SUM, "num_scan_inputs": 1, "directions": [backwards]}
    y = run_node("Scan", [lengths, states, x], outputs=2, opset=8, mode=mode, **attributes)
    for entry, length in enumerate(lengths):
        steps = x[entry, :length][:: -1 if backwards else 1]
        rows[entry, :length] = 1 + steps.cumsum(0)
        states[entry] += steps.sum(0)
    assert_close(y, [states, rows])


def test_a_sequence_grows_in_a_loop(mode):
    body = graph([node("SequenceInsert", "list i", "longer")], "i c list", "c longer")
    nodes = [
        node("SequenceEmpty", [], "empty", dtype=TensorProto.INT64),
        node("Loop", ["n", "", "empty"], "full", body=body),
        node("ConcatFromSequence", "full", "y", axis=0, new_axis=1),
    ]
    session = karat.InferenceSession(make_model(nodes, {"n": np.array(0)}), mode=mode)
    for length in (20000, 3):
        assert_same_bits(session.run(None, {"n": np.array(length)}), [np.arange(length)])


def test_sequences_made_from_one_another_stay_apart(mode):
    a, b, c = random(1), random(2), random(3)
    nodes = [
        node("SequenceConstruct", "a", "one"),
        node("SequenceInsert", "one b", "two"),
        node("SequenceInsert", "two c", "with_c"),
        node("SequenceInsert", "two a", "with_a"),
        node("SequenceErase", "with_c", "popped"),
        node("SequenceInsert", "popped b", "with_b"),
        node("SequenceErase", "with_c zero", "shifted"),
        node("SequenceInsert", "shifted a", "rotated"),
    ]
    feeds = {"a": a, "b": b, "c": c, "zero": np.array(0)}
    y = run_nodes(nodes, feeds, mode, "two with_c with_a with_b rotated")
    assert_same_bits(y, [[a, b], [a, b, c], [a, b, a], [a, b, b], [b, c, a]])


@pytest.mark.parametrize(
    ("op_type", "inputs", "attributes", "message"),
    [
        ("SequenceAt", [[random(1)], np.array(1)], {}, "position 1 is out of range"),
        ("SequenceErase", [[]], {}, "out of range for a sequence of 0"),
        ("SequenceInsert", [[random(1)], random(1), np.array(-2)], {}, "position -2"),
        ("SequenceInsert", [[random(1)], np.array([1])], {}, "the new item"),
        ("SplitToSequence", [random(4), np.array(0)], {}, "length 0"),
        ("SplitToSequence", [random(4), np.array([1, 2])], {}, "add up to 3"),
        ("ConcatFromSequence", [[]], {"axis": 0}, "empty"),
        ("SequenceMap", [[random(1)], []], {"body": RUNNING_SUM, "outputs": 2}, "lengths 1 and 0"),
        ("If", [np.array([True, True])], {}, "the condition"),
        ("If", [TRUE], {}, "then_branch"),
        ("Loop", [None, TRUE, random(1)], {"body": RUNNING_SUM}, "has 2 inputs, and must have 3"),
        ("Scan", [random(2), random(3)], {"body": RUNNING_SUM, "num_scan_inputs": 2}, "2 and 3"),
        ("Scan", [random(2), random(3)], {"body": RUNNING_SUM, "num_scan_inputs": 3}, "num_scan"),
    ],
)
def test_bad_arguments_are_named(op_type, inputs, attributes, message, mode):
    with pytest.raises(karat.KaratError, match=message):
        run_node(op_type, inputs, mode=mode, **attributes)
