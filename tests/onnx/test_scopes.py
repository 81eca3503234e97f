"""Subgraphs that read outer values, and model-local functions."""

import numpy as np
import pytest
from onnx import AttributeProto, helper, parser

import karat
from support import assert_close, run

X = np.float32([[1, -2], [3, -4]])


def parse(body, *functions, outputs="float[2,2] y"):
    text = f'<ir_version: 10, opset_import: ["": 18, "f": 1]> g (float[2,2] x) => ({outputs})'
    text += f"{{ {body} }}"
    for each in functions:
        text += each if each.startswith("<") else f'<domain: "f", opset_import: ["": 18]> {each}'
    return parser.parse_model(text)


def result(model, mode="exact"):
    return run(model, {"x": X}, mode=mode)[0]


def if_true(value, nodes=""):
    return f"""If (yes) <then_branch = t () => (float[2,2] {value}) {{ {nodes} }},
                         else_branch = e () => (float[2,2] x) {{}}>"""


YES = "yes = Constant <value = bool {1}> ()"


def test_a_subgraph_reads_values_from_several_levels_up(mode):
    inner = if_true("c", "c = Sub (a, b)")
    outer = if_true("d", f"b = Mul (x, x)  d = {inner}")
    assert_close(result(parse(f"{YES}  a = Neg (x)  y = {outer}"), mode), -X - X * X)


def test_a_captured_value_may_be_produced_later_in_the_file(mode):
    assert_close(result(parse(f"y = {if_true('a')}  {YES}  a = Neg (x)"), mode), -X)


def test_an_inner_name_hides_an_outer_one():
    body = "(int64 i, bool go, float[2,2] x) => (bool go, float[2,2] z) { z = Add (x, x) }"
    count = "n = Constant <value = int64 {3}> ()"
    assert_close(result(parse(f"{YES} {count} y = Loop (n, yes, x) <body = b {body}>")), 8 * X)


def test_a_cycle_through_a_subgraph_is_refused():
    with pytest.raises(karat.InvalidModelError, match="cycle"):
        result(parse(f"{YES}  y = {if_true('a')}  a = Neg (y)"))


def test_each_call_has_values_of_its_own(mode):
    square = "Square (x) => (y) { t = Abs (x)  y = Mul (t, t) }"
    model = parse("t = f.Square (x)  u = f.Square (t)  y = Add (t, u)", square)
    assert_close(result(model, mode), X**2 + X**4)


def test_a_function_does_not_see_its_callers_names():
    with pytest.raises(karat.InvalidModelError, match='"x" is not an input'):
        result(parse("y = f.F (x)", "F (a) => (b) { b = Add (a, x) }"))


LEAKY = "Leaky <slope: float = 0.5> (a) => (b) { b = LeakyRelu <alpha: float = @slope> (a) }"
OUTER = "Outer <s> (a) => (b) { b = f.Leaky <slope: float = @s> (a) }"
BARE = "Bare <s> (a) => (b) { b = LeakyRelu <alpha: float = @s> (a) }"


@pytest.mark.parametrize(
    ("call", "slope"),
    [
        ("Leaky <slope = 0.25>", 0.25),
        ("Leaky", 0.5),
        ("Outer <s = 0.125>", 0.125),
        ("Outer", 0.5),
        ("Bare", 0.01),
    ],
)
def test_attributes_come_from_the_call_then_the_function_then_the_operator(call, slope):
    model = parse(f"y = f.{call} (x)", LEAKY, OUTER, BARE)
    assert_close(result(model), np.where(X < 0, X * slope, X))


def test_references_and_inputs_reach_into_a_functions_subgraphs(mode):
    branch = if_true("z", "z = LeakyRelu <alpha: float = @s> (x)")
    model = parse(
        "n = Neg (x)  y = f.F <s = 2.0> (n)", f"F <s> (x) => (b) {{ {YES} b = {branch} }}"
    )
    assert_close(result(model, mode), np.where(X > 0, -2 * X, -X))


def test_a_graph_passed_to_a_function_keeps_the_names_of_the_caller():
    call = "a = Neg (x)  y = f.F <branch = t () => (float[2,2] r) { r = Add (a, a) }> (x)"
    model = parse(call, f"F <branch> (a) => (b) {{ {YES} b = If (yes) }}")
    for name in ("then_branch", "else_branch"):
        reference = AttributeProto(name=name, ref_attr_name="branch", type=AttributeProto.GRAPH)
        model.functions[0].node[1].attribute.append(reference)
    assert_close(result(model), -2 * X)


def test_inputs_and_outputs_may_be_left_out():
    clip = "F (a, low, high) => (unused, b) { unused = Neg (a)  b = Clip (a, low, high) }"
    model = parse("two = Constant <value = float {2}> ()  u, y = f.F (x, , two)", clip)
    model.graph.node[1].output[0] = ""
    assert_close(result(model), np.minimum(X, 2))


def test_a_function_may_return_an_input_or_one_value_twice():
    function = "F (a) => (a, b, b) { b = Neg (a) }"
    model = parse("p, q, r = f.F (x)", function, outputs="float p, float q, float r")
    assert_close(run(model, {"x": X}), [X, -X, -X])


def test_overloads_are_told_apart():
    model = parse("y = f.F (x)", "F (a) => (b) { b = Neg (a) }", "F (a) => (b) { b = Abs (a) }")
    model.functions[0].overload = "negated"
    assert_close(result(model), abs(X))
    model.graph.node[0].overload = "negated"
    assert_close(result(model), -X)


def test_a_function_keeps_its_own_opset():
    model = parse("y = f.F (x)", "F (a) => (b) { b = Softmax <axis = 0> (a) }")
    assert_close(result(model), np.exp(X) / np.exp(X).sum(0))
    model.functions[0].opset_import[0].CopyFrom(helper.make_opsetid("", 11))
    assert_close(result(model), np.exp(X) / np.exp(X).sum())


def test_recursion_is_refused():
    functions = ("F (a) => (b) { b = f.G (a) }", "G (a) => (b) { b = f.F (a) }")
    with pytest.raises(karat.InvalidModelError, match="calls itself"):
        result(parse("y = f.F (x)", *functions))
