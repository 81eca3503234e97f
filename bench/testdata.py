"""Folders in ONNX test-data layout: model.onnx and test_data_set_K/{input,output}_N.pb."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import onnx
from numpy.typing import NDArray
from onnx import numpy_helper

Array = NDArray[Any]
Feeds = dict[str, Array]


@contextmanager
def building(folder: Path) -> Iterator[Path]:
    """A place to write in, which becomes `folder` only once it is complete."""
    draft = folder.with_name(f".{folder.name}.partial")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    try:
        yield draft
        shutil.rmtree(folder, ignore_errors=True)
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def write_data_set(folder: Path, index: int, feeds: Feeds, outputs: Feeds) -> None:
    data = folder / f"test_data_set_{index}"
    data.mkdir()
    for side, tensors in (("input", feeds), ("output", outputs)):
        for position, (name, array) in enumerate(tensors.items()):
            onnx.save_tensor(numpy_helper.from_array(array, name), data / f"{side}_{position}.pb")


def read_tensors(data: Path, side: str) -> list[Array]:
    """The "input" or "output" tensors of one data set, in order."""
    count = len(list(data.glob(f"{side}_*.pb")))
    paths = (data / f"{side}_{position}.pb" for position in range(count))
    return [numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]


def run_onnxruntime(path: Path, feeds: Feeds, optimise: bool = False) -> list[Array]:
    import onnxruntime  # here, to keep it out of the other engines' processes

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    if not optimise:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return list(session.run(None, feeds))
