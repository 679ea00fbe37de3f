"""Unrolled int8 LSTMs as Keras writes them, against TFLite Micro."""

import numpy as np
import pytest


def unrolled(w, has_bias=True, order=(0, 1, 2, 3)):
    """The last hidden state and the last cell. `order` has the quarter of each gate."""
    w.dtype = np.int8
    rows, depth, hidden = w.between(1, 3), w.between(1, 20), w.between(1, 20)
    state, gates, per_channel = [rows, hidden], [rows, 4 * hidden], w.flip()

    def weights(depth):
        scales = [w.scale(0.004) for _ in range(gates[1] if per_channel else 1)]
        values = w.values([gates[1], depth], np.int8, -127, 127)
        return w.tensor([gates[1], depth], np.int8, scales, 0, 0, values)

    def pair(name, a, b, shape):
        inputs = w.pick([a, b], [b, a])
        return w.operator(name, inputs, w.tensor(shape, scale=w.scale(0.02)), name.title())

    def squash(name, x):
        scale, zero = (1 / 256, -128) if name == "LOGISTIC" else (1 / 128, 0)
        return w.operator(name, [x], w.tensor(state, scale=scale, zero=zero))

    matrices, bias = [weights(depth), weights(hidden)], w.values([gates[1]], np.int8, -127, 127)
    bias = w.tensor([gates[1]], scale=w.scale(0.01), data=bias)
    h, c = w.input(state, scale=0.008), w.input(state)
    for _ in range(3):
        sides = [
            w.operator("FULLY_CONNECTED", [x, matrix, -1], w.tensor(gates), "FullyConnected")
            for x, matrix in zip([w.input([rows, depth]), h], matrices, strict=True)
        ]
        z = pair("ADD", *sides, gates)
        z = pair("ADD", z, bias, gates) if has_bias else z
        parts = [w.like(z, state) for _ in range(4)]
        w.operator("SPLIT", [w.integers(1), z], parts, "Split", numSplits=4)
        names = ["LOGISTIC", "LOGISTIC", "TANH", "LOGISTIC"]
        i, f, g, o = (squash(name, parts[at]) for name, at in zip(names, order, strict=True))
        c = pair("ADD", pair("MUL", f, c, state), pair("MUL", i, g, state), state)
        h = pair("MUL", o, squash("TANH", c), state)
    return h, c


@pytest.mark.parametrize("has_bias", [True, False])
def test_each_step_is_one_instruction(w, has_bias):
    w.check(*unrolled(w, has_bias), runs=4)
    assert w.steps().count("QLstmCell") == 3 and "QMul" not in w.steps()


def test_gates_in_another_order_are_no_cell(w):
    w.check(*unrolled(w, order=(1, 0, 2, 3)), runs=4)
    assert "QLstmCell" not in w.steps()
