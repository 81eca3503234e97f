"""RNN, GRU and LSTM over directions, layouts, lengths and activations, against the equations."""

import numpy as np
import pytest

import karat
from support import assert_close, random, run_node

STEPS, BATCH, FEATURES, HIDDEN = 4, 3, 5, 2
GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
DEFAULTS = {"RNN": ["Tanh"], "GRU": ["Sigmoid", "Tanh"], "LSTM": ["Sigmoid", "Tanh", "Tanh"]}
ACTIVATIONS = {  # the function, and the alpha and beta that it takes
    "Sigmoid": (lambda x: 1 / (1 + np.exp(-x)), [], []),
    "Tanh": (np.tanh, [], []),
    "Relu": (lambda x: np.maximum(x, 0), [], []),
    "Affine": (lambda x: 0.5 * x + 0.25, [0.5], [0.25]),
    "LeakyRelu": (lambda x: np.maximum(x, 0.125 * x), [0.125], []),
    "ThresholdedRelu": (lambda x: x * (x >= 0.25), [0.25], []),
    "ScaledTanh": (lambda x: 1.5 * np.tanh(0.75 * x), [1.5], [0.75]),
    "HardSigmoid": (lambda x: np.clip(0.375 * x + 0.5, 0, 1), [0.375], [0.5]),
    "Elu": (lambda x: np.where(x < 0, 2 * np.expm1(x), x), [2.0], []),
    "Softsign": (lambda x: x / (1 + np.abs(x)), [], []),
    "Softplus": (lambda x: np.logaddexp(x, 0), [], []),
}


def step(op_type, wx, r, rb, peepholes, h, c, functions, attributes):
    """The next h and c. `wx` is W x + Wb; like `r` and `rb` it has a row for each gate."""
    clip = attributes.get("clip") or np.inf

    def gate(function, total):
        return functions[function](np.clip(total, -clip, clip))

    rh = r @ h + rb
    if op_type == "RNN":
        return gate(0, wx[0] + rh[0]), c
    if op_type == "GRU":
        update, reset = gate(0, wx[:2] + rh[:2])
        kept = reset * rh[2] if attributes["linear_before_reset"] else r[2] @ (reset * h) + rb[2]
        return (1 - update) * gate(1, wx[2] + kept) + update * h, c
    admit, _, forget = gate(0, wx[:3] + rh[:3] + peepholes * c)
    c = (1 - admit if attributes["input_forget"] else forget) * c + admit * gate(1, wx[3] + rh[3])
    return gate(0, wx[1] + rh[1] + peepholes[1] * c) * functions[2](c), c


def expected_outputs(op_type, inputs, names, attributes):
    x, w, r, bias, lengths, first_h, first_c, peepholes = inputs
    y, last = np.zeros((STEPS, *first_h.shape)), np.zeros((2, *first_h.shape))
    for d, item in np.ndindex(first_h.shape[:2]):
        functions = [ACTIVATIONS[name][0] for name in np.reshape(names, (len(w), -1))[d]]
        wb, rb = bias[d].reshape(2, -1, HIDDEN)
        state = first_h[d, item], first_c[d, item]
        backwards = d == 1 or attributes["direction"] == "reverse"
        for t in range(lengths[item])[:: -1 if backwards else 1]:
            wx = (w[d] @ x[t, item]).reshape(-1, HIDDEN) + wb
            operands = wx, r[d].reshape(-1, HIDDEN, HIDDEN), rb, peepholes[d].reshape(3, -1)
            state = last[:, d, item] = step(op_type, *operands, *state, functions, attributes)
            y[t, d, item] = state[0]
    return [y, *last]


def random_inputs(op_type, directions, dtype=np.float64):
    rows, state = GATES[op_type] * HIDDEN, (directions, BATCH, HIDDEN)
    shapes = [
        (STEPS, BATCH, FEATURES),
        (directions, rows, FEATURES),
        (directions, rows, HIDDEN),
        (directions, 2 * rows),
        state,
        state,
        (directions, 3 * HIDDEN),
    ]
    inputs = [random(*shape, dtype=dtype, seed=i) / 2 for i, shape in enumerate(shapes)]
    return [*inputs[:4], np.int32([4, 1, 3]), *inputs[4:]]


@pytest.mark.parametrize("op_type", GATES)
@pytest.mark.parametrize("seed", range(18))
def test_a_layer_follows_its_equations(op_type, seed, mode):
    generator = np.random.default_rng(seed)
    direction = ("forward", "reverse", "bidirectional")[seed % 3]
    directions = 1 + (direction == "bidirectional")
    attributes = {"direction": direction, "clip": 0.75 if seed % 5 == 0 else None}
    if op_type != "RNN":
        attributes["linear_before_reset" if op_type == "GRU" else "input_forget"] = seed // 2 % 2
    names = DEFAULTS[op_type] * directions
    if seed >= 6:
        names = attributes["activations"] = generator.choice(list(ACTIVATIONS), len(names)).tolist()
        for position, key in enumerate(["activation_alpha", "activation_beta"], 1):
            attributes[key] = [v for name in names for v in ACTIVATIONS[name][position]] or None

    inputs = random_inputs(op_type, directions)
    expected = expected_outputs(op_type, inputs, names, attributes)
    if seed % 2:
        attributes["layout"] = 1
        inputs = [v.swapaxes(0, 1) if i in (0, 5, 6) else v for i, v in enumerate(inputs)]
        expected = [np.moveaxis(value, -2, 0) for value in expected]
    input_count, outputs = (8, 3) if op_type == "LSTM" else (6, 2)
    actual = run_node(op_type, inputs[:input_count], outputs=outputs, mode=mode, **attributes)
    assert_close(actual, expected[:outputs], rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize(
    ("replaced", "attributes", "message"),
    [
        ({4: np.int32([4, 5, 1])}, {}, "sequence_lens holds 5"),
        ({4: np.int32([4, -1, 1])}, {}, "sequence_lens holds -1"),
        ({5: np.zeros((1, 2, HIDDEN))}, {}, "initial_h must have the shape 1x3x2"),
        ({}, {"direction": "bidirectional"}, "W must have the shape 2x8x5"),
        ({}, {"hidden_size": 3}, "hidden_size does not match"),
        ({}, {"activations": ["Tanh"]}, "needs 3"),
        ({}, {"activations": ["Tanh", "Gelu", "Tanh"]}, '"Gelu" is unknown'),
    ],
)
def test_bad_layers_are_named(replaced, attributes, message, mode):
    inputs = [replaced.get(i, value) for i, value in enumerate(random_inputs("LSTM", 1))]
    with pytest.raises(karat.KaratError, match=message):
        run_node("LSTM", inputs, mode=mode, **attributes)
