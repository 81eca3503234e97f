"""Does each job of clients.py on ONNX Runtime and on Karat, and fails unless the answers agree.

With --rounds the engines then take turns at it, and the table gains their median times.
"""

import argparse
import json
import os
import shutil
import site
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import clients
import numpy as np

SHIM = Path(os.environ["KARAT_LIBRARY"]).with_name("onnxruntime") / "libonnxruntime.so"
TOLERANCE = 1e-3  # of an array's largest magnitude; texts and shapes must be equal
OFFLINE = {
    "ORT_DISABLE_TELEMETRY": "1", "HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1",
    "DO_NOT_TRACK": "1", "YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "0",
}  # fmt: skip


def packages_without_onnxruntime(folder):
    """Links to all the others, but for a copy of sherpa-onnx whose library is replaced."""
    for packages in site.getsitepackages():
        for entry in Path(packages).glob("*"):
            if entry.name == "sherpa_onnx":
                shutil.copytree(entry, folder / entry.name)
                shutil.copyfile(SHIM, folder / entry.name / "lib/libonnxruntime.so")
            elif entry.name.split("-")[0] != "onnxruntime" and not (folder / entry.name).exists():
                (folder / entry.name).symlink_to(entry)
    return folder


class Worker:
    def __init__(self, name, options, *flags, **variables):
        threads = dict.fromkeys(["CLIENT_THREADS", "OMP_NUM_THREADS"], str(options.threads))
        self.log = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self.process = subprocess.Popen(
            [sys.executable, *flags, clients.__file__, name], cwd=options.inputs, text=True,
            env=os.environ | OFFLINE | threads | variables,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self.log,
        )  # fmt: skip

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.communicate()
        self.log.close()

    def work(self):
        print(file=self.process.stdin, flush=True)
        if not (line := self.process.stdout.readline()):
            self.log.seek(0)
            raise AssertionError(self.log.read())
        return json.loads(line)


def is_karat(library):
    return b"Karat" in Path(library).read_bytes()


def difference(ours, theirs):
    assert {is_karat(library) for library in theirs["engines"]} == {False}, theirs["engines"]
    assert {is_karat(library) for library in ours["engines"]} == {True}, ours["engines"]
    assert len(ours["parts"]) == len(theirs["parts"]) > 0, (ours["parts"], theirs["parts"])
    largest = 0
    for found, expected in zip(ours["parts"], theirs["parts"], strict=True):
        if isinstance(expected, str):
            assert found == expected, (found, expected)
            continue
        assert np.shape(found) == np.shape(expected), (np.shape(found), np.shape(expected))
        assert np.size(expected) > 0, "an array is empty"
        error = np.abs(np.subtract(found, expected)).max() / np.abs(expected).max()
        assert error <= TOLERANCE, f"an array differs by {error:.1e} of its peak"
        largest = max(largest, error)
    return largest


def compare(name, options, packages):
    path = f"{os.environ['PYTHONPATH']}:{packages}"
    with (
        Worker(name, options, "-S", "-m", "karat", PYTHONPATH=path) as ours,
        Worker(name, options) as theirs,
    ):
        first, expected = ours.work(), theirs.work()  # this round also pays for the imports
        largest = difference(first, expected)
        if options.show:
            print([part for part in first["parts"] if isinstance(part, str)], file=sys.stderr)
        rounds = [(ours.work(), theirs.work()) for _ in range(options.rounds)]
    cells = [f"{largest:.0e}" if largest else "none"]
    if rounds:
        times = [statistics.median(each[i][options.clock] for each in rounds) for i in (0, 1)]
        cells += [f"{times[0]:.2f}", f"{times[1]:.2f}", f"{times[1] / times[0]:.2f}"]
    return cells


def main():
    jobs = {job.__name__: label for job, label in clients.JOBS.items()}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", help="the folder that make_inputs.py has filled")
    parser.add_argument("names", nargs="*", default=list(jobs), help=", ".join(jobs))
    parser.add_argument("--rounds", type=int, default=0)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--clock", choices=["cpu", "wall"], default="cpu")
    parser.add_argument("--show", action="store_true", help="print the texts in the answers")
    options = parser.parse_args()

    timed = ["Karat, s", "ONNX Runtime, s", "Ratio"] if options.rounds else []
    if timed:
        print(f"Median {options.clock} time of {options.rounds} rounds, threads: {options.threads}")
    print("| Client and job | Difference |", *(f"{each} |" for each in timed))
    print("|---|--:|" + "--:|" * len(timed))
    failed = []
    with tempfile.TemporaryDirectory() as folder:
        packages = packages_without_onnxruntime(Path(folder))
        for name in options.names:
            try:
                cells = compare(name, options, packages)
                print("|", " | ".join([jobs[name], *cells]), "|", flush=True)
            except AssertionError as error:
                failed.append(name)
                print(f"{name} FAILED: {error}", file=sys.stderr)
    print(f"{len(options.names) - len(failed)} passed, {len(failed)} failed")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
