"""OpenMP's binding variables pin the first thread, which must not lower the thread count."""

import json
import os
import subprocess

import pytest

from support import BUILD, SYNTHETIC

CPUS = sorted(os.sched_getaffinity(0))
LIBRARIES = subprocess.check_output(["ldd", BUILD / "karat"], text=True)

pytestmark = pytest.mark.skipif(
    "libomp" in LIBRARIES and "libgomp" in LIBRARIES,
    reason="OpenBLAS's libgomp pins the thread before Clang's libomp reads its CPUs",
)


def default_threads(**variables):
    command = [
        BUILD / "karat",
        "bench",
        SYNTHETIC / "mobilenet_v2/model.onnx",
        "--runs=1",
        "--json",
    ]
    return json.loads(subprocess.check_output(command, env=os.environ | variables))["threads"]


@pytest.mark.parametrize(
    "variables",
    [
        {"OMP_PROC_BIND": "true"},
        {"OMP_PLACES": "cores"},
        {"GOMP_CPU_AFFINITY": " ".join(map(str, CPUS))},
    ],
    ids=str,
)
def test_binding_leaves_the_default_thread_count_alone(variables):
    assert default_threads(**variables) == default_threads()


def test_a_single_place_is_a_single_thread():
    assert default_threads(OMP_PLACES=f"{{{CPUS[0]}}}") == 1
