"""What the Python tests share. A test of an operator reads:

from support import assert_close, run_node

def test_softmax_rows_sum_to_one(mode):  # `mode` and `isa` are parametrised by conftest.py
    y = run_node("Softmax", [random(3, 5)], axis=1, mode=mode)
    assert_close(y.sum(1), np.ones(3, np.float32))
"""

from support.command import karat_command, karat_json
from support.compare import assert_close, assert_near_peak, assert_same_bits
from support.graphs import make_model, node, node_model, random
from support.paths import BUILD, CASES, ROOT, SYNTHETIC, shared
from support.running import MODES, available_isas, run, run_node
from support.testdata import data_sets

__all__ = [
    "BUILD",
    "CASES",
    "MODES",
    "ROOT",
    "SYNTHETIC",
    "assert_close",
    "assert_near_peak",
    "assert_same_bits",
    "available_isas",
    "data_sets",
    "karat_command",
    "karat_json",
    "make_model",
    "node",
    "node_model",
    "random",
    "run",
    "run_node",
    "shared",
]
