"""Writes net.onnx and random/, and has Polygraphy run the first. Needs onnxruntime and polygraphy.

The bundle version_1/ is not written here, and must never change. Karat 0.1.0 made it with
`karat golden net.onnx --random 1 --sets 2 --all-tensors --format npy -o version_1`."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

HERE = Path(__file__).resolve().parent


def network(pads):
    generator = np.random.default_rng(0)
    shapes = {"w1": (4, 3, 3, 3), "b1": (4,), "w2": (2, 4, 3, 3)}
    weights = [
        numpy_helper.from_array(generator.standard_normal(shape, np.float32) / 3, name)
        for name, shape in shapes.items()
    ]
    stem, gate, act = "/stem/Conv_output_0", "/stem/Sigmoid_output_0", "/stem/Mul_output_0"
    nodes = [
        helper.make_node("Conv", ["images", "w1", "b1"], [stem], "/stem/Conv", pads=[1] * 4),
        helper.make_node("Sigmoid", [stem], [gate], "/stem/Sigmoid"),
        helper.make_node("Mul", [stem, gate], [act], "/stem/Mul"),
        helper.make_node("Conv", [act, "w2"], ["onnx::Relu_7"], "/head/Conv", pads=pads),
        helper.make_node("Relu", ["onnx::Relu_7"], ["scores"], "/head/Relu"),
    ]
    image = helper.make_tensor_value_info("images", TensorProto.FLOAT, [1, 3, 6, 8])
    scores = helper.make_tensor_value_info("scores", TensorProto.FLOAT, [1, 2, 6, 8])
    graph = helper.make_graph(nodes, "net", [image], [scores], weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def random_operators():
    """Each takes its seed from the session."""
    nodes = [
        helper.make_node("RandomUniform", [], ["uniform"], shape=[500]),
        helper.make_node("RandomNormal", [], ["normal"], shape=[500], dtype=TensorProto.DOUBLE),
        helper.make_node("Bernoulli", ["uniform"], ["coins"]),
        helper.make_node("RandomNormal", [], ["logits"], shape=[5, 9]),
        helper.make_node("Multinomial", ["logits"], ["draws"], sample_size=50),
    ]
    outputs = [helper.make_empty_tensor_value_info(node.output[0]) for node in nodes]
    graph = helper.make_graph(nodes, "random", [], outputs)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def polygraphy(model, *arguments):
    command = ["polygraphy", "run", model, "--onnxrt", "--iterations", "2", *arguments]
    subprocess.run(command, check=True, cwd=HERE, env=os.environ | {"ORT_DISABLE_TELEMETRY": "1"})


def main():
    shutil.rmtree(HERE / "polygraphy", ignore_errors=True)
    (HERE / "polygraphy").mkdir()
    onnx.save(network([1, 1, 1, 1]), HERE / "net.onnx")
    (HERE / "random").mkdir(exist_ok=True)
    onnx.save(random_operators(), HERE / "random/model.onnx")
    everything = ["--onnx-outputs", "mark", "all"]
    for suffix in (".json", ""):  # one file, or a folder with one for each iteration
        saving = [f"--save-{kind}=polygraphy/{kind}{suffix}" for kind in ("inputs", "outputs")]
        polygraphy("net.onnx", *(everything if suffix else []), *saving)
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(network([0, 0, 2, 2]), f"{folder}/faulty.onnx")
        polygraphy(f"{folder}/faulty.onnx", *everything, "--save-outputs=polygraphy/faulty.json")


if __name__ == "__main__":
    main()
