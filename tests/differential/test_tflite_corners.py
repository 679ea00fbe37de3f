"""Corners of TFLite's operators, against TFLite Micro, or LiteRT where that has none."""

import numpy as np
import pytest
from harness import qmote
from test_tflite import convolve, images, lstm
from test_tflite_files import assert_refused, attempt
from tflite_harness import TYPES


@pytest.mark.parametrize(
    "name", ["FULLY_CONNECTED", "CONV_2D", "DEPTHWISE_CONV_2D", "EMBEDDING_LOOKUP", "LSTM"]
)
def test_hybrid_weights_typed_uint8_are_signed(t, name):
    t.dtype = np.float32
    if name == "LSTM":
        y, inputs = lstm(t, is_hybrid=True), range(1, 9)
    elif "CONV" in name:
        y, inputs = convolve(t, images(t), name != "CONV_2D"), [1]
    else:
        x = t.input([3], np.int32, (0, 5)) if "LOOKUP" in name else t.input([3, 6])
        options = [] if "LOOKUP" in name else ["FullyConnected"]
        y, inputs = t.operator(name, [x, t.tensor([6, 6])], t.tensor([3, 6]), *options), [1]
    operator = t.operators[0]
    for at in inputs:
        shape = t.tensors[operator.inputs[at]].shape
        codes = t.values(shape, int, -127, 127)
        operator.inputs[at] = t.tensor(shape, np.int8, t.scale(0.004), 0, data=codes)
    feed = {f"t{at}": t.sample(at, span) for at, span in t.inputs}
    [signed] = t.run(t.save([y]), feed, 1)
    for at in inputs:
        t.tensors[operator.inputs[at]].type = TYPES[np.uint8]
    np.testing.assert_array_equal(t.run(t.save([y]), feed, 1)[0], signed)
    if name in ("FULLY_CONNECTED", "EMBEDDING_LOOKUP"):
        t.check(y, reference=t.litert([y]), limit=0.03)


def test_a_dequantizer_of_the_same_tensor_keeps_it_unsigned(t):
    weights = t.tensor([1, 2], np.uint8, 0.5, 0, data=[1, 255])
    x, y, floats = (
        t.input([1, 2], np.float32),
        t.tensor([1, 1], np.float32),
        t.tensor([1, 2], np.float32),
    )
    t.operator("FULLY_CONNECTED", [x, weights], y, "FullyConnected")
    t.operator("DEQUANTIZE", [weights], floats)
    results = t.run(t.save([y, floats]), {f"t{x}": np.float32([[0, 2]])}, 2)
    np.testing.assert_allclose(np.hstack(results), [[-1, 0.5, 127.5]], rtol=1e-6)


def test_strided_slices_with_any_indices(t):
    for _ in range(12):
        t.operators, t.inputs = [], []
        shape = [t.between(1, 6) for _ in range(t.between(1, 2))]
        starts, ends = (t.values(len(shape), int, -9, 9) for _ in range(2))
        steps = [t.pick(1, 2, -1, -3) for _ in shape]
        masks = {it: t.pick(0, t.between(0, len(shape))) for it in ("beginMask", "endMask")}
        x = t.input(shape)
        inputs, y = [x, *map(t.integers, (starts, ends, steps))], t.like(x, [])
        t.operator("STRIDED_SLICE", inputs, y, "StridedSlice", **masks)
        t.check(y, reference=t.litert([y]), limit=0)


@pytest.mark.parametrize(
    ("start", "offset", "step", "is_masked"),
    [(-2, 2, 1, 0), (1, 3, 2, 0), (-9, 2, 1, 0), (3, 2, 1, 1), (-1, -3, -1, 0), (0, -2, -1, 1)],
)
def test_an_offset_counts_from_the_resolved_start(t, start, offset, step, is_masked):
    x = t.input([5])
    inputs, y = [x, *map(t.integers, ([start], [offset], [step]))], t.like(x, [])
    t.operator("STRIDED_SLICE", inputs, y, "StridedSlice", offset=True, beginMask=is_masked)
    t.check(y, reference=t.litert([y]), limit=0)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int32])
def test_a_cast_from_float_saturates(t, dtype):
    values = np.float32([-1.5, 256, 300, 255.9, 7, -128.9, -129, 127.5, 3e9, -3e9, np.inf, -np.inf])
    y = t.tensor([12], dtype)
    t.tensors[y].quantization = None
    t.operator("CAST", [t.input([12], np.float32, values)], y)
    t.check(y, reference=t.litert([y]))


def test_a_float_quotient_is_rounded_down_from_its_true_value(t):
    a = t.input([40, 1], np.float32, np.arange(-20, 20, dtype=np.float32)[:, None] / 2)
    b = t.tensor([6], np.float32, data=[0.1, -0.1, 0.2, 0.05, 0.3, 1 / 3])
    t.check(t.operator("FLOOR_DIV", [a, b], t.tensor([40, 6], np.float32)), limit=0)


def test_zeros_like_writes_0_whatever_the_zero_point(t):
    x = t.input([4, 3])
    t.check(t.operator("ZEROS_LIKE", [x], t.like(x, [4, 3])))


@pytest.mark.parametrize(
    ("name", "options", "codes"),
    [("LOG_SOFTMAX", [], (1 / 16, 127)), ("L2_NORMALIZATION", ["L2Norm"], (1 / 128, 0))],
)
def test_along_rows(t, name, options, codes):
    def rows():
        shape, has_codes = [300, t.pick(1, 2, t.between(3, 60), 700)], t.dtype == np.int8
        quantization = {"scale": t.scale(t.pick(0.003, 0.05, 0.2, 3)), "zero": t.between(-3, 3)}
        x = t.input(shape, span=t.pick(None, (-3, 3)), **quantization if has_codes else {})
        return t.operator(name, [x], t.tensor(shape, None, *codes * has_codes), *options)

    t.check(*(rows() for _ in range(8)))
    assert "Dequantize" not in t.steps()


def test_rows_whose_sums_overflow_in_tflite_micro(t):
    x = t.input([1, 65_536], np.int8, (127, 127), scale=0.1, zero=-128)
    y = t.operator("LOG_SOFTMAX", [x], t.tensor([1, 65_536], np.int8, 1 / 16, 127))
    t.check(y, reference=lambda x: np.full_like(x, 127 - round(16 * np.log(65_536))))
    x = t.input([1, 40_000], np.int8, (127, 127), scale=0.1, zero=-128)
    y = t.operator("L2_NORMALIZATION", [x], t.tensor([1, 40_000], np.int8, 1 / 128, 0), "L2Norm")
    t.check(y, reference=lambda _, x: np.ones_like(x))


def test_a_large_float_average_keeps_its_digits(t):
    x, y = t.input([1, 900, 900, 2], np.float32, (0.7, 0.7)), t.tensor([1, 1, 1, 2], np.float32)
    if t.flip():
        t.operator("MEAN", [x, t.integers([1, 2])], y, "Reducer", keepDims=True)
    else:
        window = {"filterHeight": 900, "filterWidth": 900, "strideH": 1, "strideW": 1}
        t.operator("AVERAGE_POOL_2D", [x], y, "Pool2D", padding=1, **window)
    t.check(y, reference=lambda x: x[:, :1, :1])


def test_squeeze_without_axes_never_keeps_an_axis_of_1(t):
    x = t.input([1, 4])
    y = t.operator("SQUEEZE", [x], t.like(x, []), "Squeeze")
    t.tensors[x].shapeSignature = [-1, 4]
    np.save(path := t.folder / "x.npy", t.sample(x, None))
    assert "SQUEEZE without axes" in attempt("run", t.save([y]), path, f"--shape=t{x}=..3,4")


def test_a_shape_that_is_not_as_declared_is_refused_unless_it_may_change(t):
    x = t.input([2, 6])
    y = t.operator("TRANSPOSE", [x, t.integers([1, 0])], t.like(x, [2, 6]))
    assert_refused(t, y, "TRANSPOSE", "[6, 2]", "declares [2, 6]")
    t.tensors[y].shapeSignature = [-1, -1]
    assert "Copy" in qmote("inspect", t.save([y]))
