"""Downloads or exports models in ONNX test-data layout, with ONNX Runtime's outputs as expected.

A model that is already in OUT_DIR is kept. One that its exporter cannot write is reported.
"""

import argparse
import sys
import traceback
import warnings
from pathlib import Path

import onnx
import torch

from bench.exports import classifiers, dense, detectors, language, speech
from bench.make_models import write_tolerance
from bench.testdata import building, run_onnxruntime, write_data_set

FAMILIES = (detectors, classifiers, dense, language, speech)
RECIPES = {name: recipe for family in FAMILIES for name, recipe in family.RECIPES.items()}

# For tests/models: see tests/data/tolerances/README.md.
TOLERANCES = {
    "piper_ljspeech": {
        "why": "The expected values are 9e-5 from float64's, which leaves fast no room to round.",
        "fast_against": "f64",
    },
}


def make(name: str, folder: Path) -> None:
    torch.manual_seed(0)
    path = folder / "model.onnx"
    with torch.no_grad():
        given = RECIPES[name](path)
    graph = onnx.load(path, load_external_data=False).graph
    feeds = {value.name: given[value.name] for value in graph.input if value.name in given}
    names = [value.name for value in graph.output]
    write_data_set(folder, 0, feeds, dict(zip(names, run_onnxruntime(path, feeds), strict=True)))
    write_tolerance(folder, TOLERANCES.get(name))


def main() -> int:
    parser = argparse.ArgumentParser("python -m bench.exports", description=__doc__)
    parser.add_argument("out_dir", type=Path)
    parser.add_argument("names", nargs="*", help=f"default: all of {', '.join(RECIPES)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(RECIPES):
        parser.error(f"unknown models: {', '.join(sorted(unknown))}")
    warnings.simplefilter("ignore")  # the tracer warns about every shape that it freezes

    failures = 0
    for name in arguments.names or RECIPES:
        if (arguments.out_dir / name).exists():
            continue
        print(f"making {name}", flush=True)
        try:
            with building(arguments.out_dir / name) as folder:
                make(name, folder)
        except Exception:  # the hub and the exporters raise all kinds
            print(f"{name} could not be made: {traceback.format_exc(-1)}", file=sys.stderr)
            failures += 1
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
