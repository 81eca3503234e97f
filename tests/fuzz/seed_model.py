"""Writes the small models that fuzz_model.c starts from: python seed_model.py FOLDER

They are the regression cases, ONNX's backend tests, the models that the operator tests build, and
random graphs and stretches of the synthetic models, in which the fast path finds its patterns."""

import collections
import hashlib
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from random_graphs.__main__ import make_model as random_graph

import karat
from support import CASES, ROOT, SYNTHETIC, data_sets, make_model, node, run

LARGEST_SEED = 8192
LARGEST_CONSTANT = 16
LARGEST_ACTIVATION = 30_000
SEEDS_OF_A_KIND = 3


def with_parameters_inside(model, feeds):
    """Small inputs are mostly shapes, axes and scales, for which generated values would not do.
    As initializers they are valid at first, and the fuzzer can change them."""
    for value in list(model.graph.input)[1:]:
        fed = feeds.get(value.name)
        if isinstance(fed, np.ndarray) and fed.size <= LARGEST_CONSTANT:
            model.graph.initializer.append(numpy_helper.from_array(fed, value.name))
            model.graph.input.remove(value)
    return model


def resizable(model):
    """A copy whose inputs and weights are single elements, expanded. All sizes then lie in one
    protobuf field, where the fuzzer can change them together."""
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    graph = copy.graph

    def expand(value, dims):
        name = value.name
        value.name += "."
        sizes = onnx.helper.make_tensor(f"{name}:", onnx.TensorProto.INT64, [len(dims)], dims)
        graph.initializer.append(sizes)
        graph.node.append(node("Expand", [value.name, f"{name}:"], [name]))

    constants = {tensor.name for tensor in graph.initializer}
    for tensor in list(graph.initializer):
        if np.prod(tensor.dims) > LARGEST_CONSTANT:
            dims = list(tensor.dims)
            first = numpy_helper.to_array(tensor).reshape(-1)[:1]
            tensor.CopyFrom(numpy_helper.from_array(first, tensor.name))
            expand(tensor, dims)
    for value in graph.input:
        shape = value.type.tensor_type.shape
        if len(shape.dim) > 1 and value.name not in constants:
            expand(value, [dim.dim_value or 2 for dim in shape.dim])
            del shape.dim[:]
    return copy


def stored_models():
    for source in (CASES, Path(onnx.__file__).parent / "backend/test/data"):
        for path in sorted(source.rglob("model.onnx")):
            model = onnx.load(path)
            feeds = {
                value.name: numpy_helper.to_array(onnx.load_tensor(stored))
                for index, value in enumerate(model.graph.input)
                if (stored := path.parent / f"test_data_set_0/input_{index}.pb").exists()
                and value.type.HasField("tensor_type")
            }
            yield with_parameters_inside(model, feeds)


def tested_models():
    found = []

    class Recorder(karat.InferenceSession):
        def __init__(self, model, *arguments, **settings):
            super().__init__(model, *arguments, **settings)
            self.source = model

        def run(self, outputs, feeds, *arguments):
            results = super().run(outputs, feeds, *arguments)
            if isinstance(self.source, onnx.ModelProto) and self.source.ByteSize() < 1 << 18:
                model = onnx.load_from_string(self.source.SerializeToString())
                found.append(with_parameters_inside(model, feeds))
            return results

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(karat, "InferenceSession", Recorder)
        pytest.main(["-q", str(ROOT / "tests/ops")])
    return found


def stretches(folder):
    model = onnx.load(folder / "model.onnx")
    values = dict(next(iter(data_sets(folder)))[0])
    names = [name for each in model.graph.node for name in each.output if name]
    values |= zip(names, run(model, values, names), strict=True)
    weights = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    for length in (4, 12, 30):
        for start in range(0, len(model.graph.node), length // 2):
            nodes = model.graph.node[start : start + length]
            made = [name for each in nodes for name in each.output if name]
            read = dict.fromkeys(name for each in nodes for name in each.input if name)
            given = {name: (weights | values)[name] for name in read if name not in made}
            inputs = {
                name: value
                for name, value in given.items()
                if name not in weights and value.size > LARGEST_CONSTANT
            }
            if all(value.size <= LARGEST_ACTIVATION for value in inputs.values()):
                constants = {name: value for name, value in given.items() if name not in inputs}
                outputs = [name for name in made if name not in read]
                yield make_model(nodes, inputs, outputs, constants, model.opset_import[0].version)


def main(destination):
    pieces = [each for path in sorted(SYNTHETIC.glob("*/")) for each in stretches(path)]
    kinds = collections.Counter()
    for model in (*stored_models(), *tested_models(), *pieces, *map(random_graph, range(1000))):
        kind = str([(n.op_type, [a.name for a in n.attribute]) for n in model.graph.node])
        kinds[kind] += 1
        for variant in (model, resizable(model)) if kinds[kind] <= SEEDS_OF_A_KIND else ():
            seed = variant.SerializeToString()
            if len(seed) <= LARGEST_SEED:
                (destination / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
    for path in CASES.rglob("input_0.pb"):
        if path.stat().st_size <= LARGEST_SEED:
            (destination / f"{path.parents[1].name}.pb").write_bytes(path.read_bytes())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
