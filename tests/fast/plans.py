"""Runs a small graph in `fast`, holds it to `exact`, and tells which steps did the work."""

import numpy as np

import karat
from support import assert_near_peak, make_model, node, run

MOVES = ("copy", "transpose", "convert", "pack")


def microsoft(op_type, inputs, outputs, **attributes):
    return node(op_type, inputs, outputs, domain="com.microsoft", **attributes)


def floats(**numbers):
    return {name: np.float32(number) for name, number in numbers.items()}


def all_steps(nodes, feeds, constants=None, outputs=None, isa=None, share=1e-5, **settings):
    model = make_model(nodes, feeds, outputs, constants, **settings)
    session = karat.InferenceSession(model, threads=1, isa=isa)
    assert_near_peak(session.run(None, feeds), run(model, feeds, mode="exact"), share)
    return session.profile(feeds)


def steps(*arguments, **settings):
    """Those that compute, and do not just bring data into another layout."""
    return [step for step in all_steps(*arguments, **settings) if step.kernel not in MOVES]


def kernels(*arguments, **settings):
    return [step.kernel for step in steps(*arguments, **settings)]
