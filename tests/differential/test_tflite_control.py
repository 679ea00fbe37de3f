"""TFLite's loops and branches, with the recurrent layers of Keras 3, against LiteRT."""

import numpy as np
import pytest
from harness import qmote


def apply(f, name, *inputs, like=None, dtype=None):
    """An operator whose result has the shape of `like`, or else of its first input."""
    like = inputs[0] if like is None else like
    options = name.title() if name in ("ADD", "SUB", "MUL") else None
    return f.operator(
        name, inputs, f.tensor(f.tensors[like].shape, dtype or f.types[like]), options
    )


def repeat(f, types, step, condition, firsts):
    """A `WHILE` over values of these shapes and types. `firsts` makes them in the main graph."""
    numbers = []
    for build in (condition, step):
        inputs = [f.tensor(*it) for it in types]
        numbers.append(f.close_subgraph(inputs, build(*inputs)))
    results = [f.tensor(*it) for it in types]
    options = {"condSubgraphIndex": numbers[0], "bodySubgraphIndex": numbers[1]}
    return f.operator("WHILE", firsts(), results, "While", **options)


def set_item(f, items, index, following, item):
    """As the converter writes it."""
    shape = f.tensors[items].shape

    def vector(first, rest):
        parts = [
            f.operator("RESHAPE", [first, f.integers([1])], f.tensor([1], np.int32)),
            f.integers([rest] * 2),
        ]
        return f.operator("CONCATENATION", parts, f.tensor([3], np.int32), "Concatenation")

    before = f.operator(
        "SLICE", [items, f.integers([0] * 3), vector(index, -1)], f.tensor([1, *shape[1:]])
    )
    after = f.operator(
        "SLICE", [items, vector(following, 0), f.integers([-1] * 3)], f.tensor([1, *shape[1:]])
    )
    f.tensors[before].shapeSignature = f.tensors[after].shapeSignature = [-1] * 3
    row = f.operator("RESHAPE", [item, f.integers([1, *shape[1:]])], f.tensor([1, *shape[1:]]))
    return f.operator("CONCATENATION", [before, row, after], f.tensor(shape), "Concatenation")


def gates(f, x, count, units):
    """A layer of `x`, cut into `count` parts."""
    (batch, depth), width = f.tensors[x].shape, count * units
    constants = [
        f.tensor(it, data=f.values(it, low=-0.6, high=0.6)) for it in ([width, depth], [width])
    ]
    y = f.operator("FULLY_CONNECTED", [x, *constants], f.tensor([batch, width]), "FullyConnected")
    parts = [f.tensor([batch, units]) for _ in range(count)]
    return f.operator("SPLIT", [f.integers(1), y], parts, "Split", numSplits=count)


def lstm(f, x, hidden, cell, shown="TANH"):
    units = f.tensors[hidden].shape[1]
    sums = [
        apply(f, "ADD", a, b)
        for a, b in zip(gates(f, x, 4, units), gates(f, hidden, 4, units), strict=True)
    ]
    new, forget, candidate, output = (
        apply(f, "TANH" if at == 2 else "LOGISTIC", it) for at, it in enumerate(sums)
    )
    cell = apply(f, "ADD", apply(f, "MUL", forget, cell), apply(f, "MUL", new, candidate))
    return apply(f, "MUL", output, apply(f, shown, cell)), cell


def gru(f, x, hidden, cell, one=1):
    units = f.tensors[hidden].shape[1]
    fresh, recalled = gates(f, x, 3, units), gates(f, hidden, 3, units)
    update, reset = (
        apply(f, "LOGISTIC", apply(f, "ADD", fresh[at], recalled[at])) for at in (0, 1)
    )
    gated = (
        apply(f, "MUL", reset, recalled[2])
        if f.flip()
        else gates(f, apply(f, "MUL", reset, hidden), 1, units)[0]
    )
    rest = apply(f, "SUB", f.tensor([], data=one), update, like=update)
    added = apply(f, "MUL", rest, apply(f, "TANH", apply(f, "ADD", fresh[2], gated)))
    return apply(f, "ADD", apply(f, "MUL", update, hidden), added), cell


@pytest.mark.parametrize(
    ("cell", "near_miss", "instruction"),
    [
        (lstm, {}, "Lstm"),
        (gru, {}, "Gru"),
        (lstm, {"shown": "SIN"}, "Repeat"),
        (gru, {"one": 0.9}, "Repeat"),
    ],
)
def test_a_cell_in_a_loop(f, cell, near_miss, instruction):
    steps, batch, units = f.between(2, 7), f.between(1, 3), f.between(1, 20)
    shapes = [[steps, batch, units], [batch, units], [batch, units], [steps, batch, 3]]

    def step(index, items, hidden, state, sequence):
        following = apply(f, "ADD", index, f.integers(1))
        x = f.operator("GATHER", [sequence, index], f.tensor([batch, 3]), "Gather")
        hidden, state = cell(f, x, hidden, state, **near_miss)
        return following, set_item(f, items, index, following, hidden), hidden, state, sequence

    results = repeat(
        f,
        [([], np.int32), *[(it,) for it in shapes]],
        step,
        lambda index, *_: [apply(f, "LESS", index, f.integers(steps), dtype=np.bool)],
        lambda: [f.integers(0), *map(f.input, shapes)],
    )
    f.check(*results[:4], reference=f.litert(results[:4]))
    listing = f.steps()
    assert instruction in listing
    assert ("Repeat" in listing) == (instruction == "Repeat")


def test_a_loop_on_a_condition_needs_a_bound(f):
    def condition(_count, x):
        total = f.operator("SUM", [x, f.integers([0])], f.tensor([]), "Reducer")
        return [apply(f, "LESS", total, f.tensor([], data=99), dtype=np.bool)]

    results = repeat(
        f,
        [([], np.int32), ([4],)],
        lambda count, x: [apply(f, "ADD", count, f.integers(1)), apply(f, "ADD", x, x)],
        condition,
        lambda: [f.integers(5), f.input([4], span=(1, f.pick(2, 60)))],
    )
    with pytest.raises(AssertionError, match="--dim loop_0=..MAX"):
        qmote("inspect", f.save(results))
    f.check(*results, reference=f.litert(results), runs=3, options=["--dim=loop_0=..5"])


def test_a_branch(f):
    numbers = []
    for name in ("ADD", "MUL"):
        inputs = [f.tensor([5]), f.tensor([5])]
        numbers.append(f.close_subgraph(inputs, [apply(f, name, *inputs)]))
    inputs = [f.input([1], np.bool), f.input([5]), f.input([5])]
    y = f.operator(
        "IF",
        inputs,
        f.tensor([5]),
        "If",
        thenSubgraphIndex=numbers[0],
        elseSubgraphIndex=numbers[1],
    )
    f.check(y, reference=f.litert([y]), runs=6)
