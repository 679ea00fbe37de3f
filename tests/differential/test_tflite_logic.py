"""TFLite's comparisons, integers and formulas, against TFLite Micro, or NumPy where it has none."""

import numpy as np
import pytest
from test_tflite import shape_of


@pytest.mark.parametrize(
    "name", ["EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"]
)
def test_comparison(t, name):
    dtype = t.pick(t.dtype, t.dtype, np.int32)
    span, codes = ((-3, 3), {}) if dtype == np.int32 else (None, {})
    if dtype == np.int8:
        codes = {"zero": t.between(-9, 9), "scale": t.scale(t.pick(0.001, 0.1))}
    a, b = t.input([90, 1], dtype, span), t.input([80], dtype, span, **codes)
    t.check(t.operator(name, [a, b], t.tensor([90, 80], np.bool)))


def test_masks_combine_and_select(t):
    rows, columns = t.input([6, 1], np.bool), t.input([7], np.bool)
    both = t.operator("LOGICAL_AND", [rows, columns], t.tensor([6, 7], np.bool))
    either = t.operator("LOGICAL_OR", [rows, columns], t.tensor([6, 7], np.bool))
    neither = t.operator("LOGICAL_NOT", [either], t.tensor([6, 7], np.bool))
    x = t.input([2, 6, 7])
    fill = t.tensor([], data=-5, **t.quantization(x))
    t.check(both, neither, t.operator("SELECT_V2", [both, x, fill], t.like(x, [2, 6, 7])))


def test_select_by_a_vector_chooses_rows(t):
    rows, yes = t.input([5], np.bool), t.input([5, 5])
    y = t.operator(
        "SELECT", [rows, yes, t.input([5, 5], **t.quantization(yes))], t.like(yes, [5, 5])
    )
    t.check(y, reference=lambda rows, yes, no: np.where(rows[:, None], yes, no))


@pytest.mark.parametrize(
    ("name", "dtype", "function"),
    [("ANY", np.bool, np.any), ("ALL", np.bool, np.all), ("PROD", np.int32, np.prod)],
)
def test_reduction_of_plain_values(t, name, dtype, function):
    inputs = [t.input([20, 3], dtype, (-9, 9) if name == "PROD" else None), t.integers([1])]
    y = t.operator(f"REDUCE_{name}", inputs, t.tensor([20], dtype), "Reducer")
    t.check(y, reference=lambda x: function(x, axis=1).astype(dtype))


@pytest.mark.parametrize(
    ("name", "dtype", "function"),
    [
        ("FLOOR_DIV", np.int32, np.floor_divide),
        ("FLOOR_DIV", np.float32, lambda a, b: np.floor(a / b)),
        ("FLOOR_MOD", np.int32, np.mod),
        ("POW", np.float32, lambda a, b: a**b),
        ("ADD_N", np.float32, np.add),
    ],
)
def test_arithmetic(t, name, dtype, function):
    a = t.input([200], dtype, (1, 2) if name == "POW" else (-30, 30))
    b = t.input([200], dtype, t.pick((1, 7), (-7, -1)))
    t.check(t.operator(name, [a, b], t.tensor([200], dtype)), reference=function)


def test_reversed_axes(t):
    shape = shape_of(t, (3, 4))
    x, axes = t.input(shape), t.integers(t.pick([0], [1, 2], [len(shape) - 1]))
    t.check(t.operator("REVERSE_V2", [x, axes], t.like(x, shape)))


def test_range(t):
    step = t.pick(3, -3)
    ends = [t.between(-9, 9), t.between(20, 30)][:: np.sign(step)]
    numbers, _unused = np.arange(*ends, step, np.int32), t.input([1])
    y = t.tensor(numbers.shape, np.int32)
    t.operator("RANGE", [*map(t.integers, [*ends, step])], y)
    t.check(y, reference=lambda _: numbers)


def test_shapes_broadcast(t):
    shape = t.operator("SHAPE", [t.input([4, 1])], t.tensor([2], np.int32))
    y = t.operator("BROADCAST_ARGS", [shape, t.integers([2, 1, 5])], t.tensor([3], np.int32))
    t.check(y, reference=lambda _: np.int32([2, 4, 5]))


def test_one_hot(t):
    axis, values = t.between(-1, 2), [t.tensor([], np.float32, data=it) for it in (3, -1)]
    inputs = [t.input([2, 4], np.int32, (-1, 5)), t.integers(5), *values]
    y = t.tensor(np.insert([2, 4], axis % 3, 5), np.float32)
    t.check(
        t.operator("ONE_HOT", inputs, y, "OneHot", axis=axis),
        reference=lambda x: np.moveaxis((x[..., None] == range(5)) * np.float32(4) - 1, -1, axis),
    )


def test_embedding_lookup_dequantizes_its_rows(t):
    scales = [t.scale() for _ in range(t.pick(1, 9))]
    table = t.tensor([9, 4], np.int8, scales, 0, data=t.values([9, 4], int, -127, 127))
    inputs, floats = [t.input([6], np.int32, (0, 8)), table], np.float32(t.dequantized(table))
    y = t.operator("EMBEDDING_LOOKUP", inputs, t.tensor([6, 4], np.float32))
    t.check(y, reference=lambda ids: floats[ids])


@pytest.mark.parametrize(
    ("name", "function"), [("NEG", np.negative), ("ABS", np.abs), ("SIGN", np.sign)]
)
def test_signs_of_integers(t, name, function):
    x = t.input([50], np.int32, (-9, 9))
    t.check(t.operator(name, [x], t.tensor([50], np.int32)), reference=function)


def test_gather_by_tuples(t):
    length, table = t.between(1, 3), t.input([4, 5, 6])
    tuples, y = (
        t.input([2, 7, length], np.int32, (0, 3)),
        t.like(table, [2, 7, *[4, 5, 6][length:]]),
    )
    t.check(t.operator("GATHER_ND", [table, tuples], y))


def test_running_sum(t):
    shape, flags = shape_of(t, (2, 3)), {"exclusive": t.flip(), "reverse": t.flip()}
    inputs = [t.input(shape, np.float32), t.integers(t.between(0, 1))]
    t.check(t.operator("CUMSUM", inputs, t.tensor(shape, np.float32), "Cumsum", **flags))
