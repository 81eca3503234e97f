"""The models that the tests of sessions share."""

import numpy as np

from support import make_model, node, random

X, BIAS = random(2, 3), random(3)


def add_relu():
    nodes = [node("Add", "x bias", "sum"), node("Relu", "sum", "y")]
    return make_model(nodes, {"x": (np.float32, ["batch", 3])}, constants={"bias": BIAS})


def endless_loop():
    """Negates x for ever, or as many times as "turns" says if that is fed."""
    inputs = {"turn": np.int64(0), "going": np.bool_(True), "before": X}
    nodes = [node("Identity", "going", "still_going"), node("Neg", "before", "after")]
    body = make_model(nodes, inputs, "still_going after").graph
    loop = node("Loop", "turns yes x", "y", body=body)
    return make_model([loop], {"x": X}, constants={"turns": np.int64(2**62), "yes": np.bool_(True)})
