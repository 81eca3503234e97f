"""Runs models in the library under test."""

import functools

import karat
from support.graphs import node_model, random

MODES = ("exact", "fast")


def run(model, feeds, outputs=None, *, mode=None, threads=1, **settings):
    """The list of the model's outputs, or of the values named. `model` is a ModelProto, a path or
    bytes; `settings` are InferenceSession's (isa, precision, seed). The default mode is fast."""
    return karat.InferenceSession(model, mode=mode, threads=threads, **settings).run(outputs, feeds)


def run_node(op_type, inputs, *, mode="exact", isa=None, threads=1, precision=None, **arguments):
    """The output of one node, or the list if it has several. `arguments` are node_model's: outputs,
    constants, opset, domain and the attributes; the attribute "mode" is spelled `mode_`."""
    arguments = {key.removesuffix("_"): value for key, value in arguments.items()}
    model, feeds = node_model(op_type, inputs, **arguments)
    results = run(model, feeds, mode=mode, isa=isa, threads=threads, precision=precision)
    return results[0] if len(results) == 1 else results


@functools.cache
def available_isas():
    """The instruction sets that this CPU and this build can run."""
    model, _ = node_model("Identity", [random(1)])

    def is_available(isa):
        try:
            return karat.InferenceSession(model, isa=isa).isa.startswith(isa)
        except karat.KaratError:
            return False

    return ("portable", *filter(is_available, ("avx2", "avx512", "neon", "simd128")))
