"""Every 8-bit input at round scales, which give exact ties, and at scales that are far apart."""

import numpy as np
import pytest
from test_tflite import lstm

ROUND = (0.01, 0.02, 0.03, 0.04, 0.05, 0.06, 0.07, 0.1, 0.11, 0.12, 0.15, 0.2, 0.25, 0.3, 0.64)
# Each model has this many operators, since most pairs of scales give no tie.
COPIES = 24


def every_value(t, shape=(256,), dtype=np.int8, **quantization):
    values = np.arange(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, dtype=dtype)
    return t.input(shape, dtype, np.resize(values, shape), **quantization)


def rounded(t, factor=1):
    return {"scale": t.pick(*ROUND) * factor, "zero": t.pick(0, t.between(-60, 60))}


def real(t, tensor, values):
    quantization = t.quantization(tensor)
    return (values.astype(float) - quantization["zero"]) * float(np.float32(quantization["scale"]))


def nearest(t, tensor, values):
    quantization = t.quantization(tensor)
    steps = values / float(np.float32(quantization["scale"]))
    return np.int8(np.clip(np.rint(steps) + quantization["zero"], -128, 127))


@pytest.mark.parametrize(
    "name", ["RELU", "LEAKY_RELU", "HARD_SWISH", "ABS", "RSQRT", "ELU", "QUANTIZE", "EXP"]
)
def test_unary_at_round_scales(t, name):
    def one():
        quantization = rounded(t) | ({"zero": -128} if name == "RSQRT" else {})
        x, y = every_value(t, **quantization), t.tensor([256], np.int8, **rounded(t))
        options = ["LeakyRelu"] if name == "LEAKY_RELU" else []
        return t.operator(name, [x], y, *options, alpha=t.pick(0.5, 0.1, 0.2, 0.3, 1.5, -0.5))

    if name == "EXP":
        y = one()
        t.check(y, reference=t.litert([y]))
    else:
        t.check(*(one() for _ in range(COPIES)))


@pytest.mark.parametrize("name", ["RELU6", "RELU_N1_TO_1", "RELU_0_TO_1"])
def test_clamps_that_change_the_scale(t, name):
    y = t.operator(name, [every_value(t, **rounded(t))], t.tensor([256], np.int8, **rounded(t)))
    t.check(y, reference=t.litert([y]))


@pytest.mark.parametrize("name", ["ADD", "SUB", "MUL", "DIV", "SQUARED_DIFFERENCE", "PRELU"])
def test_pairs_at_round_scales(t, name):
    def one():
        if name == "DIV":
            # For a smaller dividend TFLite Micro can shift by 32 or more, which is undefined.
            a = t.input([64, 127], np.int8, (64, 127), scale=t.pick(*ROUND[4:]), zero=0)
            b = t.input([127], np.int8, (1, 127), scale=t.pick(*ROUND[:8]), zero=0)
        else:
            a = every_value(t, [256, 255], **rounded(t))
            b = every_value(t, [255], **rounded(t))
        y = t.tensor(t.tensors[a].shape, np.int8, **rounded(t))
        options = [name.title()] if len(name) == 3 else []
        return t.operator(name, [a, b], y, *options, fusedActivationFunction=t.between(0, 3))

    t.check(*(one() for _ in range(COPIES // 2)))


def product(t, name, dtype):
    """Its sums take most values within reach of the output."""
    lift, columns = 128 * (dtype == np.uint8), 255
    values = np.stack([np.arange(-128, 128), np.ones(256)], axis=1) + lift
    weights = np.stack([np.arange(-127, 128) // 16, np.arange(-127, 128)], axis=1) + lift
    per_channel = dtype == np.int8 and name != "BATCH_MATMUL" and t.flip()
    scales = [t.pick(*ROUND) for _ in range(columns if per_channel else 1)]
    scale, leading = t.pick(*ROUND), [1, 1] * ("CONV" in name)
    x = t.input(
        [*leading, 256, 2], dtype, dtype(values).reshape(*leading, 256, 2), scale=scale, zero=lift
    )
    w = t.tensor([columns, *leading, 2], dtype, scales, lift, data=weights)
    products = np.float32(scales) * np.float32(scale)
    bias = t.tensor([columns], np.int32, products, 0, data=np.zeros(columns))
    y = t.tensor([*leading, 256, columns], dtype, t.pick(*ROUND), lift)
    strides = {"strideH": 1, "strideW": 1}
    if name == "BATCH_MATMUL":
        return t.operator(name, [x, w], y, "BatchMatMul", adjY=True)
    if name == "TRANSPOSE_CONV":
        inputs = [t.integers(t.tensors[y].shape), w, x]
        return t.operator(name, inputs, y, "TransposeConv", **strides)
    if name == "CONV_2D":
        return t.operator(name, [x, w, bias], y, "Conv2D", **strides)
    return t.operator(name, [x, w, bias], y, "FullyConnected")


@pytest.mark.parametrize("name", ["FULLY_CONNECTED", "BATCH_MATMUL", "CONV_2D", "TRANSPOSE_CONV"])
def test_products_at_round_scales(t, name):
    t.check(*(product(t, name, np.int8) for _ in range(COPIES)))


@pytest.mark.parametrize("name", ["FULLY_CONNECTED", "CONV_2D", "TRANSPOSE_CONV"])
def test_unsigned_products_at_round_scales(t, name):
    """LiteRT's dense layer rounds once, where TFLite Micro's and its own convolutions round twice."""
    y = product(t, name, np.uint8)
    t.check(y, reference=t.litert([y]), steps_off=int(name == "FULLY_CONNECTED"))


def test_a_long_lstm_at_round_scales(t):
    t.dtype, t.digits = np.int8, t.between(1, 2)
    t.check(lstm(t), runs=200)


@pytest.mark.parametrize("name", ["MEAN", "SUM"])
def test_reductions_at_round_scales(t, name):
    def one():
        x = t.input([1, t.pick(1, 2, 5), t.pick(2, 3, 4), 500], np.int8, **rounded(t))
        y = t.tensor([1, 1, 1, 500], np.int8, **rounded(t))
        return t.operator(name, [x, t.integers([1, 2])], y, "Reducer", keepDims=True)

    t.check(*(one() for _ in range(COPIES)))


def test_an_old_concatenation_at_round_scales(t):
    parts = [every_value(t, dtype=np.uint8, scale=t.pick(*ROUND)) for _ in range(COPIES)]
    y = t.tensor([256 * COPIES], np.uint8, t.pick(*ROUND))
    t.check(t.operator("CONCATENATION", parts, y, "Concatenation"), reference=t.litert([y]))


def far_apart(t):
    return {"scale": t.pick(*ROUND) * 10.0 ** t.pick(-7, -4, 0, 3, 6), "zero": t.between(-9, 9)}


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("ADD", np.add),
        ("SUB", np.subtract),
        ("MUL", np.multiply),
        ("PRELU", lambda a, b: np.where(a < 0, a * b, a)),
    ],
)
def test_pairs_at_scales_far_apart(t, name, function):
    """TFLite Micro overflows or aborts on many of these, so the reference is the real result."""
    a, b = every_value(t, [256, 255], **far_apart(t)), every_value(t, [255], **far_apart(t))
    y = t.operator(name, [a, b], t.tensor([256, 255], np.int8, **far_apart(t)))

    def reference(left, right):
        return nearest(t, y, function(real(t, a, left), real(t, b, right)))

    t.check(y, reference=reference, steps_off=1)


def test_a_squared_difference_far_past_the_output_saturates(t):
    quantization = {"scale": 10.0 ** t.between(0, 9), "zero": 0}
    a, b = every_value(t, [256, 255], **quantization), every_value(t, [255], **quantization)
    y = t.operator("SQUARED_DIFFERENCE", [a, b], t.tensor([256, 255], np.int8, 1e-4, -128))
    t.check(y, reference=lambda a, b: np.int8(np.where(a == b, -128, 127)))


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("RELU", lambda x: np.maximum(x, 0)),
        ("ABS", np.abs),
        ("QUANTIZE", lambda x: x),
        ("HARD_SWISH", lambda x: x * np.clip(x / 6 + 0.5, 0, 1)),
    ],
)
def test_unary_at_scales_far_apart(t, name, function):
    x = every_value(t, **far_apart(t))
    y = t.operator(name, [x], t.tensor([256], np.int8, **far_apart(t)))
    t.check(y, reference=lambda values: nearest(t, y, function(real(t, x, values))), steps_off=1)


@pytest.mark.parametrize(("name", "function"), [("MEAN", np.mean), ("SUM", np.sum)])
def test_reductions_at_scales_far_apart(t, name, function):
    x = t.input([50, t.pick(3, 3000)], np.int8, scale=10.0 ** t.between(2, 9), zero=-20)
    y = t.operator(name, [x, t.integers([1])], t.tensor([50], np.int8, 0.01, 0), "Reducer")
    t.check(y, reference=lambda it: nearest(t, y, function(real(t, x, it), axis=1)), steps_off=1)


@pytest.mark.parametrize("is_constant", [False, True])
def test_a_product_far_past_the_output_saturates(t, is_constant):
    scale, values = 10.0 ** t.between(1, 7), np.int8(t.values([40, 9], int, -127, 127))
    a = t.input([30, 40], np.int8, scale=scale, zero=3)
    quantization = {"scale": 1.0, "zero": 0}
    if is_constant:
        b = t.tensor([40, 9], np.int8, data=values, **quantization)
    else:
        b = t.input([40, 9], np.int8, values, **quantization)
    y = t.operator("BATCH_MATMUL", [a, b], t.tensor([30, 9], np.int8, 0.001, 0), "BatchMatMul")
    t.check(y, reference=lambda left, *_: nearest(t, y, real(t, a, left) @ values), steps_off=1)
