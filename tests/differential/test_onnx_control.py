"""ONNX's loops and branches, and sizes that depend on floats or on data, against ONNX Runtime."""

import numpy as np
import pytest
from harness import qmote
from onnx import TensorProto, helper

FLOAT, INT64, BOOL = TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL


def subgraph(g, types, build):
    """`build` takes an input for each of `types`, and gives pairs of an output and its type."""
    outer, g.nodes = g.nodes, []
    names = [next(g.names) for _ in types]
    outputs = [(g.node("Identity", name), kind) for name, kind in build(*names)]
    inner, g.nodes = g.nodes, outer

    def declared(pairs):
        return [
            helper.make_tensor_value_info(name, kind, None if kind == FLOAT else [])
            for name, kind in pairs
        ]

    return helper.make_graph(
        inner, "body", declared(zip(names, types, strict=True)), declared(outputs)
    )


def test_a_counted_loop_carries_swaps_and_stacks(g):
    x, a, b = g.input([g.dimension(1, 6), 3]), g.input([3]), g.input([3])
    weights, doubled = g.weights(3, 3), g.node("Add", a, a)

    def step(index, going, a, b):
        mixed = g.node(
            "Tanh", g.node("Add", g.node("MatMul", a, weights), g.node("Gather", x, index))
        )
        return [(going, BOOL), (g.node("Add", b, doubled), FLOAT), (a, FLOAT), (mixed, FLOAT)]

    count = g.node("Gather", g.node("Shape", x), g.integers(0))
    body = subgraph(g, [INT64, BOOL, FLOAT, FLOAT], step)
    g.check(
        *g.node("Loop", count, g.pick("", g.constant(True)), a, b, outputs=3, body=body), doubled
    )


def doubling(g, x, most=""):
    """Doubles `x` until its sum passes 100."""

    def step(_index, _going, x):
        twice = g.node("Add", x, x)
        going = g.node("Less", g.node("ReduceSum", twice, keepdims=0), g.number(100))
        return [(going, BOOL), (twice, FLOAT), (g.node("Neg", twice), FLOAT)]

    body = subgraph(g, [INT64, BOOL, FLOAT], step)
    return g.node("Loop", most, g.constant(True), x, outputs=2, body=body)


def test_a_loop_ends_on_its_condition(g):
    most = g.pick("", g.integers(2**63 - 1), g.input([], np.int64, 1, 9))
    g.check(*doubling(g, g.input([3], low=0.5), most), options=["--dim=loop_0=..8"])


def test_a_loop_with_a_count_and_a_condition_needs_no_bound(g):
    g.check(*doubling(g, g.input([3], low=0.5), g.integers(g.between(1, 9))))


def test_a_loop_names_its_bound_and_fails_when_it_reaches_it(g):
    model = g.save(doubling(g, g.input([3], high=-1)))
    with pytest.raises(AssertionError, match="--dim loop_0=..MAX"):
        qmote("inspect", model)
    with pytest.raises(AssertionError, match="has not ended after 20 iterations"):
        g.run(model, g.feed(max), 2, "--dim=loop_0=..20")


def test_loops_and_branches_nest(g):
    x, table = g.input([4]), g.input([2, 4])

    def inner(index, going, x):
        # The branch that is not taken would read past the table.
        looked_up = subgraph(
            g, [], lambda: [(g.node("Add", x, g.node("Gather", table, index)), FLOAT)]
        )
        otherwise = subgraph(g, [], lambda: [(g.node("Sin", x), FLOAT)])
        is_early = g.node("Less", index, g.integers(2))
        y = g.node("If", is_early, then_branch=looked_up, else_branch=otherwise)
        return [(going, BOOL), (y, FLOAT)]

    def outer(_index, going, x):
        y = g.node(
            "Loop",
            g.integers(g.between(0, 4)),
            "",
            x,
            body=subgraph(g, [INT64, BOOL, FLOAT], inner),
        )
        return [(going, BOOL), (g.node("Mul", y, x), FLOAT), (y, FLOAT)]

    body = subgraph(g, [INT64, BOOL, FLOAT], outer)
    g.check(*g.node("Loop", g.integers(g.between(1, 3)), "", x, outputs=2, body=body))


def test_a_branch_on_an_input(g):
    x, weights = g.input([g.dimension(1, 5), 3]), g.weights(3, 3)
    then = subgraph(g, [], lambda: [(g.node("MatMul", x, weights), FLOAT), (x, FLOAT)])
    otherwise = subgraph(g, [], lambda: [(g.node("Relu", x), FLOAT), (g.node("Exp", x), FLOAT)])
    condition = g.input(g.pick([], [1]), np.bool_, 0, 1)
    g.check(*g.node("If", condition, outputs=2, then_branch=then, else_branch=otherwise))


def test_scan(g):
    length, axis = g.dimension(1, 6), g.between(0, 1)
    x, y = g.input([3, length] if axis else [length, 3]), g.input([length, 3])

    def step(state, x, y):
        state = g.node("Tanh", g.node("Add", g.node("Mul", state, y), x))
        return [(state, FLOAT), (g.node("Mul", state, x), FLOAT)]

    settings = {
        "scan_input_axes": [axis, 0],
        "scan_input_directions": [g.between(0, 1), g.between(0, 1)],
        "scan_output_axes": [g.between(-1, 1)],
        "scan_output_directions": [g.between(0, 1)],
    }
    body = subgraph(g, [FLOAT] * 3, step)
    g.check(
        *g.node("Scan", g.input([3]), x, y, outputs=2, num_scan_inputs=2, body=body, **settings)
    )


def test_a_size_through_floats_is_right_for_every_length(g):
    g.ranges["n"] = (0, 40)
    x = g.input(["n"])
    size = g.node("Cast", g.node("Shape", x), to=FLOAT)
    for _ in range(g.between(1, 3)):
        size = g.node(g.pick("Add", "Mul", "Div"), size, g.number(g.pick(0.1, 0.7, 1 / 3, 2, 3)))
        size = g.node(g.pick("Identity", "Floor", "Ceil", "Round", "Sqrt"), size)
    count = g.node("Squeeze", g.node("Cast", size, to=INT64), g.integers([0]))
    g.check(g.node("Range", g.integers(0), count, g.integers(1)), lengths=range(41))


def expanded(g):
    """Each of some values as many times as its duration says, as in a speech synthesizer."""
    values, durations = g.input([5]), g.node("Ceil", g.input([5], low=0, high=4))
    ends = g.node("CumSum", durations, g.integers(0))
    total = g.node("Cast", g.node("ReduceSum", durations, keepdims=0), to=INT64)
    frames = g.node("Cast", g.node("Range", g.integers(0), total, g.integers(1)), to=FLOAT)
    is_before = g.node("Less", g.node("Unsqueeze", frames, g.integers([1])), ends)
    return g.node("MatMul", g.node("Cast", is_before, to=FLOAT), values)


def test_a_size_from_data(g):
    g.check(expanded(g), options=["--dim=size_0=..20"])


def test_a_size_from_data_names_its_bound_and_fails_past_it(g):
    model = g.save([expanded(g)])
    with pytest.raises(AssertionError, match="--dim size_0=..MAX"):
        qmote("inspect", model)
    with pytest.raises(
        AssertionError, match=r"size_0'? comes to \d+, but the model is packed for 0 to 4"
    ):
        g.run(model, g.feed(max), 1, "--dim=size_0=..4")


def test_the_name_of_an_output_dimension_bounds_the_size_that_it_follows_from(g):
    y = g.node("Tile", expanded(g), g.integers([3]))
    g.declared[y] = helper.make_tensor_value_info(y, FLOAT, ["samples"])
    with pytest.raises(AssertionError, match="--dim samples=..MAX"):
        qmote("inspect", g.save([y]))
    g.check(y, options=["--dim=samples=..62"])
    assert "..60]" in qmote("inspect", g.folder / "model.qmote")


def test_only_the_branch_that_is_taken_needs_its_sizes_to_fit(g):
    x = g.input([5])
    found = g.node("NonZero", g.node("Greater", x, g.constant(g.pick(-9.0, 9.0), np.float32)))

    def position():
        first = g.node("Gather", g.node("Reshape", found, g.integers([-1])), g.integers(0))
        return [(first, INT64)]

    branches = {
        "then_branch": subgraph(g, [], position),
        "else_branch": subgraph(g, [], lambda: [(g.integers(-1), INT64)]),
    }
    g.check(g.node("If", g.node("Greater", g.node("Size", found), g.integers(0)), **branches))
