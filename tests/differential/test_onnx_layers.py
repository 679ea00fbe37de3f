"""Products, windows, recurrent cells and the patterns that are fused.

Int8 weights keep within 64, since ONNX Runtime saturates past that on x86 without VNNI.
"""

import json

import numpy as np
from harness import instructions, qmote

QUANTIZE = ("--quantize", "int8")


def operators(g):
    return instructions(g.folder / "model.qmote")


def activation(g, x):
    name = g.pick(None, "Relu", "Sigmoid", "HardSwish", "LeakyRelu")
    return g.node(name, x) if name else x


def window(g, dilates=True):
    """The sizes of an image, and the attributes of a window that fits it."""
    axes = range(g.between(1, 2))
    kernel = [g.between(1, 4) for _ in axes]
    attributes = {"kernel_shape": kernel, "strides": [g.between(1, 3) for _ in axes]}
    padding = g.pick("NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
    if padding == "NOTSET":
        attributes["pads"] = [g.between(0, taps - 1) for taps in kernel * 2]
        if dilates:
            attributes["dilations"] = [g.between(1, 2) for _ in axes]
    else:
        attributes["auto_pad"] = padding
        # ONNX Runtime crops the image where a stride skips more than the window covers.
        attributes["strides"] = list(map(min, attributes["strides"], kernel))
    return [g.dimension(7, 15) for _ in axes], attributes


def convolution(g):
    """The shapes of an image and of weights for it, and the attributes."""
    image, attributes = window(g)
    groups, inputs, outputs = g.pick(
        (1, g.between(1, 20), g.between(1, 40)),
        (g.between(2, 3), g.between(1, 5), g.between(1, 18)),
        (g.between(2, 40), 1, g.pick(1, 1, 2)),
    )
    weights = [groups * outputs, inputs, *attributes["kernel_shape"]]
    return [g.dimension(1, 3), groups * inputs, *image], weights, attributes | {"group": groups}


def test_matmul(g):
    rows, depth, columns = (g.dimension(1, 40) for _ in range(3))
    batch = [g.dimension(1, 3) for _ in range(g.between(0, 2))]
    left = g.pick([*(g.pick(1, size) for size in batch), rows, depth], [depth])
    right = g.pick([*batch[g.between(0, 1) :], depth, columns], [depth])
    g.check(g.node("MatMul", g.input(left), g.input(right)))


def test_gemm(g):
    rows, depth, columns = g.dimension(1, 20), g.between(1, 70), g.between(1, 70)
    turn_a, turn_b = g.between(0, 1), g.between(0, 1)
    a = g.input([depth, rows] if turn_a else [rows, depth])
    b = g.weights(*([columns, depth] if turn_b else [depth, columns]))
    c = g.pick(lambda: g.weights(columns), g.weights, lambda: g.input([rows, columns]))()
    factors = {"alpha": g.pick(1.0, 0.3), "beta": g.pick(1.0, -2.0)}
    y = g.node("Gemm", a, b, c, transA=turn_a, transB=turn_b, **factors)
    quantized = g.flip()
    g.check(y, **({"options": QUANTIZE, "limit": 0.04} if quantized else {}))


def test_dynamic_product(g):
    depth, columns = g.between(1, 300), g.between(1, 100)
    shape = [g.dimension(1, 12) for _ in range(g.between(0, 2))]
    dtype, per_column = g.pick(np.int8, np.uint8), g.pick((), (columns,))
    low = -64 if dtype == np.int8 else 0
    weights = g.constant(g.values((depth, columns), dtype, low, low + 127))
    scale = g.constant(g.values(per_column, low=0.001, high=0.01))
    zero = g.constant(g.values(per_column, dtype, 0, g.pick(0, 60)))
    x, bias = g.input([*shape, depth]), g.weights(columns)
    y = g.node("com.microsoft.DynamicQuantizeMatMul", x, weights, scale, zero, bias)
    if g.flip():
        y = g.node("Add", g.input([*shape, columns]), y)
    g.check(activation(g, y))


def test_convolution(g):
    shape, weights, attributes = convolution(g)
    bias = [g.weights(weights[0])] * g.between(0, 1)
    y = g.node("Conv", g.input(shape), g.weights(*weights), *bias, **attributes)
    if g.flip():
        variance = g.constant(g.values(weights[0], low=0.5))
        y = g.node("BatchNormalization", y, *(g.weights(weights[0]) for _ in range(3)), variance)
    g.check(activation(g, y))


def test_convolution_quantized_here(g):
    shape, weights, attributes = convolution(g)
    y = g.node("Conv", g.input(shape), g.weights(*weights), g.weights(weights[0]), **attributes)
    g.check(y, options=QUANTIZE, limit=0.03)


def test_integer_convolution(g):
    shape, weights, attributes = convolution(g)
    codes, scale, zero = g.node("DynamicQuantizeLinear", g.input(shape, high=5), outputs=3)
    codebook = g.constant(g.values(weights, np.uint8, 0, 127))
    y = g.node("ConvInteger", codes, codebook, zero, g.constant(70, np.uint8), **attributes)
    if g.flip():
        y = g.node("Mul", g.node("Cast", y, to=1), g.node("Mul", scale, g.number(0.01)))
        y = activation(g, g.node("Add", y, g.weights(weights[0], *[1] * (len(shape) - 2))))
    g.check(y)


def test_depthwise_sums_stay_floats_only_if_they_are_whole(g):
    def there_and_back(x):
        return g.node("Cast", g.node("Cast", x, to=6), to=1)

    x, codebook = g.input([1, 4, g.dimension(3, 9)]), g.values([4, 1, 3], np.uint8, 0, 255)
    codes, _, zero = g.node("DynamicQuantizeLinear", x, outputs=3)
    sums = g.node("ConvInteger", codes, g.constant(codebook), zero, group=4)
    g.check(there_and_back(sums), limit=0)
    assert operators(g)[-2:] == ["Depthwise", "Copy"]
    quarters = g.node(
        "Conv", g.node("Cast", g.input([1, 4, 5], np.int8), to=1), g.number(codebook / 4), group=4
    )
    g.check(there_and_back(quarters), limit=0)


def test_a_length_may_be_worked_out_by_another_formula(g):
    g.ranges["samples"] = (11, g.between(40, 4000))
    x = g.input([1, 1, "samples"])
    y = g.node("Conv", x, g.weights(4, 1, 5), strides=[3])
    y = g.node("Transpose", g.node("Conv", y, g.weights(6, 4, 3), strides=[2]), perm=[0, 2, 1])
    samples = g.node("Shape", x, start=2)
    length = g.node("Div", g.node("Sub", samples, g.integers([5])), g.integers([6]))
    heads = g.node("Reshape", y, g.node("Concat", length, g.integers([-1, 3]), axis=0))
    g.check(g.node("MatMul", g.node("Flatten", heads), g.weights(6, 2)))
    summary = json.loads(qmote("inspect", g.folder / "model.qmote", "--json"))
    assert summary["arena_bytes"] < 100 * g.ranges["samples"][1]


def test_transposed_convolution(g):
    axes, inputs, outputs = range(g.between(1, 2)), g.between(1, 9), g.between(1, 20)
    kernel, strides = ([g.between(1, 4) for _ in axes] for _ in range(2))
    attributes = {
        "dilations": [g.between(1, 2) for _ in axes],
        "pads": [g.between(0, 1) for _ in kernel * 2],
        "output_padding": [g.between(0, stride - 1) for stride in strides],
    }
    x = g.input([g.dimension(1, 2), inputs, *(g.dimension(3, 7) for _ in axes)])
    weights, bias = g.weights(inputs, outputs, *kernel), g.weights(outputs)
    g.check(g.node("ConvTranspose", x, weights, bias, strides=strides, **attributes))


def test_einsum(g):
    equations = (
        "bihd,bjhd->bhij",
        "ij,jd",
        "bij->jb",
        "...ij,...jd->...di",
        "i,j->ij",
        "ij,jd,dh->i",
    )
    sizes = {letter: g.dimension(1, 6) for letter in "bhijd."}

    def einsum(equation):
        terms = equation.split("->")[0].replace("...", ".").split(",")
        inputs = [g.input([sizes[letter] for letter in term]) for term in terms]
        return g.node("Einsum", *inputs, equation=equation)

    g.check(*map(einsum, equations))


def test_spelled_out_hard_swish(g):
    x = g.input([g.dimension(1, 40)], low=-5, high=5)
    alpha = g.pick(1 / 6, 0.2)
    g.check(g.node("Mul", x, g.node("HardSigmoid", x, alpha=alpha)))
    assert (operators(g) == ["Unary+HardSwish"]) == (alpha != 0.2)


def test_other_normalizations(g):
    g.opset, groups, width = 23, g.between(1, 3), g.between(2, 9)
    channels = groups * g.between(1, 4)
    x = g.input([g.dimension(1, 2), channels, g.dimension(2, 5), width])
    pair = g.weights(channels), g.weights(channels)
    g.check(
        g.node("InstanceNormalization", x, *pair, epsilon=0.01),
        g.node("GroupNormalization", x, *pair, num_groups=groups),
        g.node("RMSNormalization", x, g.weights(width)),
    )


def test_scikit_learn(g):
    def ml(operator, x, **attributes):
        return g.node(f"ai.onnx.ml.{operator}", x, **attributes)

    width, count = g.between(2, 9), g.between(2, 5)
    # The logarithm of a negative number is absent.
    x = g.node("Log", g.input([g.dimension(1, 9), width], low=-1))
    x = ml("Imputer", x, imputed_value_floats=g.values(width), replaced_value_float=np.nan)
    x = ml("Normalizer", x, norm=g.pick("L1", "L2"))
    fitted = {"coefficients": g.values(count * width), "intercepts": g.values(count) / 9}
    labels, transform = range(3, 3 + count), g.pick("NONE", "SOFTMAX", "LOGISTIC")
    classes = {"classlabels_ints": list(labels), "post_transform": transform}
    g.check(
        *ml("LinearClassifier", x, outputs=2, **classes, **fitted),
        ml("LinearRegressor", x, targets=count, **fitted),
        ml("Binarizer", x, threshold=0.1),
    )


def test_residual_block(g):
    channels = g.between(1, 20)
    x = g.input([g.dimension(1, 2), channels, g.dimension(2, 9), g.dimension(2, 9)])
    y = x
    for groups in (g.pick(1, channels), 1):
        weights = g.weights(channels, channels // groups, 3, 3, spread=0.3)
        y = activation(g, g.node("Conv", y, weights, pads=[1] * 4, group=groups))
    y = g.node("MaxPool", g.node("Relu", g.node("Add", y, x)), kernel_shape=[2, 2])
    pooled = g.node("Flatten", g.node(g.pick("GlobalAveragePool", "GlobalMaxPool"), y))
    g.check(g.node("Gemm", pooled, g.weights(channels, 5)))


def test_pooling(g):
    image, attributes = window(g)
    operator = g.pick("MaxPool", "AveragePool")
    if operator == "AveragePool":
        attributes["count_include_pad"] = g.between(0, 1)
    if "pads" in attributes and not attributes.get("count_include_pad"):
        attributes["ceil_mode"] = g.between(0, 1)
    x = g.input([g.dimension(1, 2), g.between(1, 20), *image])
    g.check(g.node(operator, x, **attributes))


def recurrent(g, operator):
    gates = 3 if operator == "GRU" else 4
    direction = g.pick("forward", "reverse", "bidirectional")
    ways = 1 + (direction == "bidirectional")
    batch, width, hidden = g.dimension(1, 4), g.between(1, 20), g.between(1, 24)
    x = g.input([g.dimension(3, 7), batch, width])
    inputs = [
        g.weights(ways, 2 * gates * hidden) if g.flip() else "",
        g.input([batch], np.int32, 1, 3) if g.flip() else "",
        *(g.input([ways, batch, hidden]) if g.flip() else "" for _ in range(gates - 2)),
    ]
    attributes = {"hidden_size": hidden, "direction": direction}
    if operator == "GRU":
        attributes["linear_before_reset"] = g.between(0, 1)
    if operator in ("GRU", "LSTM"):
        weights = [g.weights(ways, gates * hidden, size, spread=0.4) for size in (width, hidden)]
    else:
        shapes = [(ways, size, 4 * hidden) for size in (width, hidden)]
        weights = [g.constant(g.values(shape, np.int8, -64, 63)) for shape in shapes]
        each = g.pick((ways,), (ways, 4 * hidden))
        inputs.append("")
        for _ in weights:
            scale = g.constant(g.values(each, low=0.002, high=0.005))
            inputs += [scale, g.constant(np.zeros(each, np.int8))]
    return g.node(operator, x, *weights, *inputs, outputs=gates - 1, **attributes)


def test_recurrent(g):
    g.check(*recurrent(g, g.pick("LSTM", "GRU")))


def test_recurrent_quantized_here(g):
    g.check(*recurrent(g, g.pick("LSTM", "GRU")), options=QUANTIZE, limit=0.04)


def test_dynamic_lstm(g):
    g.check(*recurrent(g, "com.microsoft.DynamicQuantizeLSTM"), limit=0.02)


def test_embedding_quantized_here(g):
    table = g.weights(300, g.between(8, 70))
    ids = g.input([g.dimension(1, 3), g.dimension(1, 9)], np.int64, -300, 299)
    g.check(g.node("Gather", table, ids), options=QUANTIZE, limit=0.005)


def test_layer_normalization(g):
    width = g.between(2, 70)
    x = g.input([g.dimension(1, 3), g.dimension(1, 9), width])
    scale, bias, last = g.weights(width), g.weights(width), g.integers([-1])
    if g.flip():
        y = g.node("LayerNormalization", x, scale, bias, epsilon=0.01)
    else:
        centred = g.node("Sub", x, g.node("ReduceMean", x, last))
        square = g.node(*g.pick(("Pow", centred, g.number(2)), ("Mul", centred, centred)))
        spread = g.node("Sqrt", g.node("Add", g.node("ReduceMean", square, last), g.number(0.01)))
        y = g.node("Add", g.node("Mul", g.node("Div", centred, spread), scale), bias)
    g.check(y)
    assert operators(g) == ["LayerNorm"]
