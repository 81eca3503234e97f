"""Past a limit comes a quick refusal, and below it large graphs run. The command has five seconds
of CPU time and 2 GB of address space."""

import functools
import itertools
import os
import resource

import numpy as np
import pytest
from onnx import TensorProto, helper

from support import SYNTHETIC, karat_command, karat_json, make_model, node
from support.wire import field

pytestmark = pytest.mark.usefixtures("plain_build")

X = {"x": np.ones(1, np.float32)}
HEADER = make_model([], X, "x")
HEADER.ClearField("graph")


def restrict(address_space=2 << 30):
    resource.setrlimit(resource.RLIMIT_AS, (address_space, address_space))
    resource.setrlimit(resource.RLIMIT_CPU, (5, 5))


def run_restricted(folder, model, *options, status):
    path = folder / "model.onnx"
    path.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
    return karat_command("run", path, "--random", 0, *options, status=status, preexec_fn=restrict)


def with_graph(graph):
    return HEADER.SerializeToString() + field(7, graph)


def nested_ifs(depth):
    """Built by hand: protobuf's own encoder stops at a depth of 100 messages."""
    returns_x = field(12, field(1, b"x"))
    graph = returns_x
    for _ in range(depth):
        branches = field(5, field(1, b"then_branch") + field(6, graph))
        branches += field(5, field(1, b"else_branch") + field(6, returns_x))
        choice = node("If", "yes", "y").SerializeToString() + branches
        graph = field(1, choice) + field(12, field(1, b"y"))
    outermost = make_model([], X, "x", {"yes": np.True_}).graph
    return with_graph(outermost.SerializeToString() + graph)


def nested_types(depth):
    declared = b""
    for _ in range(depth):
        declared = field(4, field(1, declared))
    return with_graph(field(11, field(1, b"x") + field(2, declared)))


def calls(depth, fan_out, leaf=None):
    """Function i calls function i - 1 `fan_out` times."""
    model = make_model([node(f"F{depth}", "x", "y", domain="f")], X)
    names = ["a", *(f"t{index}" for index in range(fan_out - 1)), "b"]
    for level in range(depth + 1):
        body = [node(f"F{level - 1}", [a], [b], domain="f") for a, b in itertools.pairwise(names)]
        body = body if level else leaf or [node("Neg", "a", "b")]
        model.functions.append(helper.make_function("f", f"F{level}", ["a"], ["b"], body, []))
    return model


def chain(length):
    nodes = [
        node(("Neg", "Relu", "Add")[i % 3], [f"{i}", "x"][: 1 + i % 3 // 2], [f"{i + 1}"])
        for i in range(length)
    ]
    return make_model([*reversed(nodes), node("Neg", "x", "0")], X, f"{length}")


def wide(count):
    names = [f"{i}" for i in range(count)]
    return make_model([*(node("Relu", "x", [n]) for n in names), node("Sum", names, "y")], X)


def filled(*shape):
    nodes = [node("Expand", "x shape", "y")]
    return make_model(nodes, X, constants={"shape": np.int64(shape)})


def huge_sparse():
    model = make_model([], X, "w")
    values = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[0])
    model.graph.sparse_initializer.add(values=values, dims=[2**38])
    return model


def endless_loop():
    body = make_model([], {"i": np.int64(0), "go": np.True_} | X, "go x").graph
    return make_model([node("Loop", ["", "yes", "x"], "y", body=body)], X, "y", {"yes": np.True_})


PAST_A_LIMIT = {
    "subgraphs": (lambda: nested_ifs(65), "nested too deeply"),
    "subgraphs far": (lambda: nested_ifs(5000), "nested too deeply"),
    "types": (lambda: nested_types(5000), "nested too deeply"),
    "calls": (lambda: calls(64, 1), "nested too deeply"),
    "doubling calls": (lambda: calls(60, 2), "limit of"),
    "copied constants": (
        lambda: calls(30, 2, [node("Constant", "", "b", value_ints=range(100_000))]),
        "limit of 128 MiB",
    ),
    "nodes": (lambda: with_graph(field(1, field(4, b"Neg")) * 1_000_001), "1000000 nodes"),
    "empty nodes": (lambda: with_graph(field(1, b"") * 5_000_000), "limit of 512 MiB"),
    "merged graphs": (lambda: field(7, field(1, b"")) * 200_000, "limit"),
    "attributes": (
        lambda: make_model([node("Neg", "x", "y", **{f"a{i}": i for i in range(257)})], X),
        "256 attributes",
    ),
    "rank": (lambda: filled(*[1] * 13), "12 dimensions"),
    "elements": (lambda: filled(2**31, 2**31), "2^40 elements"),
    "memory": (lambda: filled(2**30), "out of memory"),
    "sparse": (huge_sparse, "out of memory"),
}


@pytest.mark.parametrize("kind", PAST_A_LIMIT)
def test_past_a_limit_comes_a_quick_refusal(tmp_path, kind):
    build, message = PAST_A_LIMIT[kind]
    assert message in run_restricted(tmp_path, build(), status=2).stderr


def test_the_caller_sets_the_limits_of_memory_and_time(tmp_path, mode):
    refused = run_restricted(
        tmp_path, filled(2**24), "--mode", mode, "--memory-limit=32M", status=2
    )
    assert "memory limit of 32.0 MB" in refused.stderr
    refused = run_restricted(tmp_path, endless_loop(), "--mode", mode, "--time-limit=.05", status=2)
    assert "time limit" in refused.stderr


UP_TO_A_LIMIT = {
    "subgraphs": lambda: nested_ifs(64),
    "calls": lambda: calls(63, 1),
    "doubling calls": lambda: calls(15, 2),
    "100,000 nodes in reverse order": functools.cache(lambda: chain(100_000)),
    "100,000 inputs of one node": functools.cache(lambda: wide(100_000)),
}


@pytest.mark.parametrize("kind", UP_TO_A_LIMIT)
def test_up_to_the_limits_models_run(tmp_path, kind, mode):
    run_restricted(tmp_path, UP_TO_A_LIMIT[kind](), "--mode", mode, status=0)


@pytest.mark.parametrize("isa", ["auto", "portable"])
def test_openblas_and_libgomp_never_run_out_of_address_space(isa):
    """The first would hang, and the second exit with status 1."""
    statuses = set()
    for megabytes in (100, *range(180, 600, 10), 900, 2000):
        done = karat_command(
            *("run", SYNTHETIC / "resnet50/model.onnx", "--random=0", "--threads=24", "--isa", isa),
            status=None,
            preexec_fn=functools.partial(restrict, megabytes << 20),
        )
        assert done.returncode == 0 or "out of memory" in done.stderr, done
        statuses.add(done.returncode)
    assert statuses <= {0, 2}
    assert done.returncode == 0


def test_one_cpu_means_one_thread_and_more_still_work():
    def confine():
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])

    bench = ("bench", SYNTHETIC / "resnet50/model.onnx", "--runs=1")
    assert karat_json(*bench, preexec_fn=confine)["threads"] == 1
    assert karat_json(*bench, "--threads=4", preexec_fn=confine)["threads"] == 4
