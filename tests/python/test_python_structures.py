"""The ctypes structures of the package have the layout that the C headers give them."""

import ctypes
import os
import shlex
import subprocess

from karat import _exchange, _runner, advising, judging, model, vision
from support import ROOT

STRUCTURES = {
    "karat_value_info": model._ValueInfo,
    "karat_node_info": model._NodeInfo,
    "karat_model_info": model._ModelInfo,
    "karat_step_info": _runner._StepInfo,
    "karat_array": _exchange.ArrayRecord,
    "karat_exchange": _exchange._Exchange,
    "karat_diff_tensor_info": judging._TensorInfo,
    "karat_diff_fault": judging._Fault,
    "karat_diff_report": judging._Report,
    "karat_loss": judging._Loss,
    "karat_precision_report": judging._PrecisionReport,
    "karat_layer": advising._Layer,
    "karat_advice_report": advising._Report,
    "karat_image": vision._Image,
    "karat_setting": vision._Setting,
    "karat_finding": vision._Finding,
    "karat_skeleton": vision._Skeleton,
}


def test_each_member_has_the_offset_and_size_of_the_header():
    lines = ['#include "karat.h"']
    for name, structure in STRUCTURES.items():
        for member, kind in structure._fields_:
            offset = f"offsetof({name}, {member}) == {getattr(structure, member).offset}"
            size = f"sizeof((({name} *)0)->{member}) == {ctypes.sizeof(kind)}"
            lines.append(f'_Static_assert({offset} && {size}, "{name}.{member}");')
    compiler = shlex.split(os.environ.get("CC", "cc"))
    command = [*compiler, "-fsyntax-only", f"-I{ROOT / 'api'}", "-x", "c", "-"]
    subprocess.run(command, input="\n".join(lines), text=True, check=True)
