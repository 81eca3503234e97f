"""Cost against the number of nodes, for graphs of many forms: python -m bench.scaling [FORM...]

Prints the CPU time of `karat run` (load, prepare and one run) on 10,000 and on 100,000 nodes."""

import argparse
import resource
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

SIZES = (10_000, 100_000)
SHAPE = (1, 4, 2, 2)
CONSTANTS = {
    "w": np.full((4, 4, 1, 1), 0.25, np.float32),
    "scale": np.float32(0.1),
    "yes": np.True_,
    "shape": np.array(SHAPE),
}
Step = Callable[[int, str, str], list[NodeProto]]


def node(op_type: str, inputs: str, output: str, **attributes: Any) -> NodeProto:
    return helper.make_node(op_type, inputs.split(), output.split(), **attributes)


def model_of(nodes: list[NodeProto], outputs: list[str]) -> ModelProto:
    graph = helper.make_graph(
        nodes,
        "scaling",
        [helper.make_tensor_value_info("v0", TensorProto.FLOAT, SHAPE)],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in CONSTANTS.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=10)


def chain(step: Step) -> Callable[[int], ModelProto]:
    def build(count: int) -> ModelProto:
        steps = count // len(step(0, "a", "b"))
        nodes = [each for i in range(steps) for each in step(i, f"v{i}", f"v{i + 1}")]
        return model_of(nodes, [f"v{steps}"])

    return build


def fan(join: str | None, **attributes: Any) -> Callable[[int], ModelProto]:
    def build(count: int) -> ModelProto:
        names = [f"n{i}" for i in range(count)]
        nodes = [node("Relu", "v0", name) for name in names]
        if join is None:
            return model_of(nodes, names)
        return model_of([*nodes, node(join, " ".join(names), "y", **attributes)], ["y"])

    return build


def choice(_: int, a: str, b: str) -> list[NodeProto]:
    result = [helper.make_empty_tensor_value_info("t")]
    branch = helper.make_graph([node("Neg", a, "t")], "branch", [], result)
    return [node("If", "yes", b, then_branch=branch, else_branch=branch)]


FORMS = {
    "elementwise": chain(lambda i, a, b: [node(("Neg", "Relu", "Tanh")[i % 3], a, b)]),
    "shared input": chain(lambda _, a, b: [node("Add", f"{a} v0", b)]),
    "convolutions": chain(
        lambda _, a, b: [node("Conv", f"{a} w", f"{b}c"), node("Relu", f"{b}c", b)]
    ),
    "reference": chain(lambda _, a, b: [node("Sin", a, b)]),
    "transposes": chain(lambda _, a, b: [node("Transpose", a, b, perm=[0, 1, 3, 2])]),
    "reshapes": chain(lambda _, a, b: [node("Reshape", f"{a} shape", b)]),
    "concats": chain(lambda _, a, b: [node("Concat", a, b, axis=1)]),
    "quantised": chain(
        lambda _, a, b: [
            node("QuantizeLinear", f"{a} scale", f"{b}q"),
            node("DequantizeLinear", f"{b}q scale", b),
        ]
    ),
    "constants": chain(lambda i, a, b: [node("Neg", a if i else "w", b)]),
    "data-dependent": chain(
        lambda _, a, b: [node("Unique", a, f"{b}u"), node("Neg", f"{b}u", b)],
    ),
    "branches": chain(choice),
    "wide concat": fan("Concat", axis=1),
    "wide sum": fan("Sum"),
    "many outputs": fan(None),
}


def cpu_seconds(*command: str | Path) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("forms", nargs="*", metavar="FORM")
    parser.add_argument("--karat", default="build/karat")
    arguments = parser.parse_args()
    print(f"{'form':16}{'mode':7}{SIZES[0]:>9,}{SIZES[1]:>9,}  ratio")
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{size}.onnx") for size in SIZES]
        for form in arguments.forms or FORMS:
            for path, size in zip(paths, SIZES, strict=True):
                path.write_bytes(FORMS[form](size).SerializeToString())
            for mode in ("fast", "exact"):
                run = (arguments.karat, "run", "--random=0", "--threads=1", f"--mode={mode}")
                small, large = (cpu_seconds(*run, path) for path in paths)
                print(
                    f"{form:16}{mode:7}{small:8.3f}s{large:8.3f}s{large / small:7.1f}", flush=True
                )


if __name__ == "__main__":
    main()
