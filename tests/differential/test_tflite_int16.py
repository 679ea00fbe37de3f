"""16-bit values with 8-bit weights, and SVDF, against TFLite Micro, or LiteRT where it has none."""

import numpy as np
import pytest

FRACTION = 2.0**-15


def layer(w, x, shape, axis, bias_type, per_channel=True):
    """Weights, a bias, and a scale that suits the result."""
    count, scale = shape[axis], w.quantization(x)["scale"]
    scales = [w.scale(0.01) for _ in range(count if per_channel else 1)]
    weights = w.tensor(shape, np.int8, scales, 0, axis, w.values(shape, np.int8, -127, 127))
    values = w.values([count], np.int32, -(10**6), 10**6)
    bias = (
        w.tensor([count], bias_type, np.multiply(scales, scale), 0, 0, values) if bias_type else -1
    )
    return weights, bias, w.scale(scale * np.sqrt(np.prod(shape) / count))


@pytest.mark.parametrize("bias_type", [np.int64, np.int32, None])
def test_fully_connected(w, bias_type):
    rows, depth, columns = w.between(1, 60), w.between(1, 70), w.between(1, 40)
    x = w.input([rows, depth])
    weights, bias, scale = layer(w, x, [columns, depth], 0, bias_type, w.flip())
    y = w.tensor([rows, columns], scale=scale)
    options = {"fusedActivationFunction": w.pick(0, 1, 3)}
    w.check(w.operator("FULLY_CONNECTED", [x, weights, bias], y, "FullyConnected", **options))


@pytest.mark.parametrize("bias_type", [np.int64, np.int32, None])
def test_convolution(w, bias_type):
    channels, filters, stride = w.between(1, 9), w.between(1, 20), w.between(1, 2)
    x = w.input([w.between(1, 2), 8, 10, channels])
    weights, bias, scale = layer(w, x, [filters, w.between(1, 3), 3, channels], 0, bias_type)
    y = w.tensor([w.tensors[x].shape[0], 8 // stride, 10 // stride, filters], scale=scale)
    options = {"strideH": stride, "strideW": stride, "dilationWFactor": w.between(1, 2)}
    w.check(
        w.operator("CONV_2D", [x, weights, bias][: 2 + bool(bias_type)], y, "Conv2D", **options)
    )


def test_depthwise_convolution(w):
    channels, times, stride = w.between(1, 40), w.pick(1, 1, 2), w.between(1, 2)
    x = w.input([1, 6, 8, channels])
    weights, bias, scale = layer(w, x, [1, 3, w.between(1, 5), channels * times], 3, np.int64)
    y = w.tensor([1, 6 // stride, 8 // stride, channels * times], scale=scale)
    options = {"strideH": stride, "strideW": stride, "depthMultiplier": times}
    w.check(w.operator("DEPTHWISE_CONV_2D", [x, weights, bias], y, "DepthwiseConv2D", **options))


def test_transposed_convolution(w):
    x, shape = w.input([1, 3, 4, 5]), [1, 6, 12, 7]
    weights, bias, scale = layer(w, x, [7, w.between(2, 4), w.between(3, 5), 5], 0, np.int64)
    inputs, y = [w.integers(shape), weights, x, bias], w.tensor(shape, scale=scale)
    w.check(w.operator("TRANSPOSE_CONV", inputs, y, "TransposeConv", strideH=2, strideW=3))


def test_batch_matmul(w):
    a, b = w.input([2, 5, 9]), w.input([w.pick(1, 2), 9, 4])
    w.check(
        w.operator("BATCH_MATMUL", [a, b], w.tensor([2, 5, 4], scale=w.scale(3e-3)), "BatchMatMul")
    )


@pytest.mark.parametrize("name", ["ADD", "SUB", "MUL", "SQUARED_DIFFERENCE", "MINIMUM", "MAXIMUM"])
def test_pairs(w, name):
    a, shape = w.input([30, 17]), w.pick([30, 17], [17], [30, 1], [1])
    same = w.quantization(a) if name.endswith("MUM") else {}
    y = w.tensor([30, 17], **same or {"scale": w.scale(1e-3)})
    options = name.title() if len(name) == 3 else None
    w.check(w.operator(name, [a, w.input(shape, **same)], y, options))


@pytest.mark.parametrize("name", ["LOGISTIC", "TANH", "RELU", "LEAKY_RELU", "ABS", "RSQRT"])
def test_functions(w, name):
    span = (1, 32767) if name == "RSQRT" else None
    x = w.input([4000], span=span, scale=w.pick(w.scale(2e-4), 2.0**-12, 2.0**-11))
    scale = FRACTION if name in ("LOGISTIC", "TANH") else w.scale(1e-3 if span else 2e-4)
    options = (["LeakyRelu"], {"alpha": w.pick(0.2, 1.5)}) if name == "LEAKY_RELU" else ([], {})
    w.check(w.operator(name, [x], w.tensor([4000], scale=scale), *options[0], **options[1]))


@pytest.mark.parametrize("name", ["EXP", "LOG", "GELU", "SQRT"])
def test_functions_that_only_litert_has(w, name):
    x = w.input([4000], span=None if name in ("EXP", "GELU") else (1, 32767))
    y = w.operator(name, [x], w.tensor([4000]), "Gelu" if name == "GELU" else None)
    w.check(y, reference=w.litert([y]), steps_off=1)


def test_softmax(w):
    shape = [9, w.between(1, 300)]
    if w.flip():
        x, y = w.input(shape), w.tensor(shape, scale=FRACTION)
    else:
        x, y = w.input(shape, np.int8), w.tensor(shape, scale=FRACTION / 2, zero=-32768)
    w.check(w.operator("SOFTMAX", [x], y, "Softmax", beta=w.pick(1.0, 0.5)))


@pytest.mark.parametrize("name", ["AVERAGE_POOL_2D", "MAX_POOL_2D"])
def test_pooling(w, name):
    x = w.input([2, 6, 8, w.between(1, 20)])
    y = w.like(x, [2, 3, 4, w.tensors[x].shape[3]])
    options = {"filterHeight": w.between(1, 4), "filterWidth": 2, "strideH": 2, "strideW": 2}
    w.check(w.operator(name, [x], y, "Pool2D", fusedActivationFunction=w.pick(0, 1), **options))


@pytest.mark.parametrize("name", ["MEAN", "SUM"])
def test_reduction(w, name):
    shape, axes = [2, 5, 7, 6], w.pick([1, 2], [3], [0, 2])
    y = w.tensor([size for axis, size in enumerate(shape) if axis not in axes])
    w.check(w.operator(name, [w.input(shape), w.integers(axes)], y, "Reducer"))


@pytest.mark.parametrize(
    "types",
    [
        (np.float32, np.int16),
        (np.int16, np.int8),
        (np.int8, np.int16),
        (np.int16, np.int32),
        (np.int32, np.int16),
    ],
)
def test_conversions(w, types):
    ends = [
        {}
        if it == np.float32
        else {"scale": w.scale(0.05 if it == np.int8 else 2e-4), "zero": w.between(-9, 9)}
        for it in types
    ]
    x = w.input([900], types[0], (-9e4, 9e4) if types[0] == np.int32 else None, **ends[0])
    y = w.operator("QUANTIZE", [x], w.tensor([900], types[1], **ends[1]))
    floats = (
        [w.operator("DEQUANTIZE", [y], w.tensor([900], np.float32))] if types[1] == np.int16 else []
    )
    w.check(y, *floats, limit=0)


@pytest.mark.parametrize("kind", [np.float32, np.int16, np.int8])
def test_svdf(w, kind):
    w.dtype, is_float = np.float32 if kind == np.float32 else np.int8, kind == np.float32
    batch, rank, units, memory = w.between(1, 2), w.between(1, 3), w.between(1, 9), w.between(1, 9)
    fine = 1 if kind == np.int8 else 1 / 256

    def constant(shape, dtype, scale, most):
        if is_float:
            return w.tensor(shape, data=w.values(shape))
        return w.tensor(shape, dtype, scale, 0, data=w.values(shape, dtype, -most, most))

    x, scales = w.input([batch, 7]), [w.scale(0.1 * fine), w.scale(0.004 * fine)]
    features = constant([units * rank, 7], np.int8, w.scale(0.004), 127)
    times = constant([units * rank, memory], kind, scales[1], int(40 / fine))
    bias = constant([units], np.int32, float(np.float32(scales[0]) * np.float32(scales[1])), 999)
    state = w.tensor(
        [batch, memory * units * rank], kind, **{} if is_float else {"scale": scales[0], "zero": 0}
    )
    w.tensors[state].isVariable = True
    y = w.tensor([batch, units])
    w.operator(
        "SVDF", [x, features, times, bias, state], y, "SVDF", rank=rank, fusedActivationFunction=1
    )
    w.check(y, runs=12)


@pytest.mark.parametrize("is_depthwise", [False, True])
def test_a_bias_beyond_32_bits_takes_long_accumulators(w, is_depthwise):
    channels = w.between(1, 20)
    x, shape = w.input([1, 5, 6, channels]), [1 if is_depthwise else channels, 3, 3, channels]
    weights, bias, scale = layer(w, x, shape, 3 * is_depthwise, np.int64)
    large = w.values([channels], np.int32, -(2**30), 2**30).astype(np.int64) * 8
    large[0] = 2**33
    w.buffers[w.tensors[bias].buffer].data = large.view(np.uint8)
    y, options = w.tensor([1, 5, 6, channels], scale=scale * 2000), {"strideH": 1, "strideW": 1}
    names = ("DEPTHWISE_CONV_2D", "DepthwiseConv2D") if is_depthwise else ("CONV_2D", "Conv2D")
    options |= {"depthMultiplier": 1} if is_depthwise else {}
    w.check(w.operator(names[0], [x, weights, bias], y, names[1], **options))
    assert "LongQ16" in w.steps()


@pytest.mark.parametrize("name", ["ABS", "LEAKY_RELU"])
def test_a_negative_slope_rounds_its_ties(w, name):
    x, y = w.input([4000], scale=2.0**-12), w.tensor([4000], scale=2.0**-11)
    options = (["LeakyRelu"], {"alpha": -0.5}) if name == "LEAKY_RELU" else ([], {})
    w.check(w.operator(name, [x], y, *options[0], **options[1]))
