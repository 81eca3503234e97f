"""A file that is no model, or a model that cannot run, is refused with the reason."""

import gzip
import io
import pickle
import zipfile

import numpy as np
import pytest
from onnx import AttributeProto, TensorProto, helper

import karat
from support import CASES, make_model, node, random, run

X = random(2, 3)


def relu(**arguments):
    return make_model([node("Relu", "x", "y")], {"x": X}, **arguments)


def zipped(name):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr(name, b"")
    return archive.getvalue()


FOREIGN = {
    "empty": b"",
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n",
    "HTML page": b"\xef\xbb\xbf\n\n<!DOCTYPE html>\n<html><body>model.onnx</body></html>",
    "a PyTorch checkpoint;": zipped("archive/data.pkl"),
    "zip archive": zipped("model.onnx"),
    "PyTorch checkpoint or another Python pickle": pickle.dumps({"epoch": 3}, protocol=2),
    "gzip": gzip.compress(b"model"),
    "safetensors": (20).to_bytes(8, "little") + b'{"__metadata__": {}}',
    "TensorFlow Lite": b"\x1c\0\0\0TFL3" + bytes(20),
    "ONNX as text": str(relu()).encode(),
    "text file": b"Entry not found",
}


@pytest.mark.parametrize("kind", FOREIGN)
def test_a_foreign_file_is_called_what_it_is(tmp_path, kind):
    (tmp_path / "m.onnx").write_bytes(FOREIGN[kind])
    with pytest.raises(karat.InvalidModelError, match=f"m.onnx: not an ONNX model: it is .*{kind}"):
        karat.Model(tmp_path / "m.onnx")


def test_a_model_cut_at_any_byte_is_refused():
    whole = relu().SerializeToString()
    for size in range(1, len(whole)):
        with pytest.raises(karat.InvalidModelError, match=r"cut short|has no graph"):
            karat.Model(whole[:size])


def test_a_tensor_file_is_not_a_model():
    with pytest.raises(karat.InvalidModelError, match="not a valid ONNX model"):
        karat.Model(CASES / "topk_ties/test_data_set_0/input_0.pb")


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ([node("Add", "x b", "y"), node("Neg", "y", "b")], "cycle"),
        ([node("Neg", "y", "y")], "cycle"),
        ([node("Neg", "z", "y", name="n")], r'node "n" \(Neg\): "z" is not an input'),
        ([node("Neg", "x", "z")], 'output "y"'),
        ([node("Neg", "x", "y"), node("Abs", "x", "y")], '"y" is defined twice'),
        ([node("Neg", "x", "x"), node("Abs", "x", "y")], '"x" is defined twice'),
        ([node("", "x", "y")], "names no operator"),
        ([node("Softmax", "x", "y", axis=1.0)], '"axis" has the wrong type'),
        ([node("Softmax", "x x", "y")], "takes at most 1"),
    ],
)
def test_a_broken_graph_is_refused(nodes, message, mode):
    with pytest.raises(karat.InvalidModelError, match=message):
        run(make_model(nodes, {"x": X}, "y"), {"x": X}, mode=mode)


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ([{"type": AttributeProto.INT, "f": 1}], "not of the type that it states"),
        ([{"type": AttributeProto.TENSOR}], "holds no tensor"),
        ([{"type": AttributeProto.GRAPH}], "holds no graph"),
        ([{}], "neither a type nor a value"),
        ([{"ref_attr_name": "outer"}], "not inside one"),
        ([{"i": 0}, {"i": 1}], "given twice"),
    ],
)
def test_a_broken_attribute_is_refused(attributes, message):
    model = relu()
    model.graph.node[0].attribute.extend(AttributeProto(name="a", **each) for each in attributes)
    with pytest.raises(karat.InvalidModelError, match=f'attribute "a": .*{message}'):
        karat.Model(model)


def test_all_that_is_unsupported_is_named_once_in_one_message():
    branch = helper.make_graph([node("Deep", "x", "d", domain="acme")], "b", [], [])
    nodes = [
        node("Mystery", "x", "a"),
        node("Mystery", "x", "b"),
        node("Scaler", "x", "c", domain="ai.onnx.ml"),
        node("Adam", "x", "e", domain="ai.onnx.preview.training"),
        node("StringConcat", "s s", "f"),
        node("ImageDecoder", "x", "g"),
        node("Gelu", "x", "h"),
        node("If", "x", "y", then_branch=branch, else_branch=branch),
    ]
    inputs = {"x": X, "z": X.astype(np.complex64)}
    model = karat.Model(make_model(nodes, inputs, constants={"s": np.array(["a"])}, opset=13))
    assert model.unsupported.split(", ") == [
        "Mystery",
        "ai.onnx.ml::Scaler (classical machine learning)",
        "ai.onnx.preview.training::Adam (training)",
        "StringConcat (strings)",
        "ImageDecoder (image decoding)",
        "Gelu (not at opset 13)",
        "acme::Deep",
        "complex tensors",
        "string tensors",
    ]
    with pytest.raises(karat.UnsupportedError, match=r"Mystery.*string tensors"):
        karat.InferenceSession(model)


def test_an_opset_from_the_future_is_refused():
    with pytest.raises(karat.UnsupportedError, match=r"opset 99 .* 29"):
        run(relu(opset=99), {"x": X})


def test_what_no_node_uses_does_not_matter():
    model = relu()
    model.opset_import[0].domain = "ai.onnx"
    model.opset_import.extend([helper.make_opsetid("ai.onnx.ml", 99), helper.make_opsetid("a", 0)])
    model.graph.initializer.append(helper.make_tensor("labels", TensorProto.STRING, [1], [b"cat"]))
    assert run(model, {"x": X})[0].tolist() == np.maximum(X, 0).tolist()


@pytest.mark.parametrize(
    ("declared", "shape", "message"),
    [
        (
            (1, 3, 8, 8),
            (1, 8, 8, 3),
            r"1x8x8x3, but the model takes 1x3x8x8 \(is it channels-last\?",
        ),
        ((1, 8, 8, 3), (1, 3, 8, 8), r"is it channels-first\?"),
        ((1, 3, 8, 8), (8, 8, 3), "channels-last, with no batch"),
        (("n", 3, None, 8), (3, 8, 8), r"takes n x 3 x \? x 8 \(is the batch dimension missing"),
        ((1, 3, 8, 8), (1, 3, 8, 9), "takes 1x3x8x8$"),
    ],
)
def test_a_wrong_input_shape_gets_a_hint(declared, shape, message):
    model = make_model([node("Relu", "x", "y")], {"x": (np.float32, declared)})
    with pytest.raises(karat.BadInputError, match=message):
        run(model, {"x": random(*shape)})
