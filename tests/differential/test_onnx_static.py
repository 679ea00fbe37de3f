"""What ONNX Runtime's `quantize_static` makes of float graphs, in both its forms."""

import json

import numpy as np
import onnx
import pytest
from harness import instructions, qmote
from onnxruntime import quantization
from test_onnx_layers import convolution, window


class Samples(quantization.CalibrationDataReader):
    def __init__(self, g):
        self.feeds = (g.feed(max) for _ in range(3))

    def get_next(self):
        return next(self.feeds, None)


def check(g, output, steps=1, left_in_float=0):
    """The result is within `steps` steps of ONNX Runtime's, and is computed in integers."""
    model, form = g.save([output]), g.pick(*quantization.QuantFormat)
    onnx.save(onnx.shape_inference.infer_shapes(onnx.load(model)), model)
    signed, unsigned = quantization.QuantType.QInt8, quantization.QuantType.QUInt8
    activations, weights = g.pick((signed, signed), (unsigned, signed), (unsigned, unsigned))
    quantization.quantize_static(
        model,
        model,
        Samples(g),
        quant_format=form,
        per_channel=g.flip(),
        activation_type=activations,
        weight_type=weights,
        # ONNX Runtime's own integer products saturate on x86 without VNNI.
        reduce_range=form == quantization.QuantFormat.QOperator,
    )
    graph = onnx.load(model).graph
    last = next(node for node in graph.node if output in node.output)
    scales = [onnx.numpy_helper.to_array(it) for it in graph.initializer if it.name in last.input]
    if last.op_type != "DequantizeLinear":
        pytest.skip(f"ONNX Runtime leaves {last.op_type} in float in the {form} form")
    g.check_file(model, 1, margin=1.01 * steps * max(it for it in scales if it.dtype == np.float32))
    summary = json.loads(qmote("inspect", g.folder / "model.qmote", "--json"))
    assert min(len(summary["left_in_float"]), 1) == left_in_float, summary["operators"]
    assert summary["float_macs"] == 0
    return instructions(g.folder / "model.qmote")


def image(g, channels=None):
    """Quantized, since ONNX Runtime quantizes some operators only after another."""
    x = g.input([g.dimension(1, 2), 3, g.between(7, 9), g.between(7, 9)])
    return g.node("Conv", x, g.weights(channels or g.between(2, 20), 3, 1, 1))


def test_convolution(g):
    shape, weights, attributes = convolution(g)
    y = g.node("Conv", g.input(shape), g.weights(*weights), g.weights(weights[0]), **attributes)
    check(g, g.node("Relu", y) if g.flip() else y)


def test_depthwise_convolution_with_skewed_weights(g):
    size, attributes = window(g)
    weights = g.constant(g.values([9, 1, *attributes["kernel_shape"]], low=-0.1))
    check(g, g.node("Conv", g.input([1, 9, *size]), weights, group=9, **attributes))


def test_products(g):
    rows, depth, columns = g.dimension(1, 9), g.between(1, 70), g.between(2, 40)
    x = g.input([rows, depth])
    products = (
        lambda: g.node("Gemm", x, g.weights(columns, depth), g.weights(columns), transB=1),
        lambda: g.node("Gemm", x, g.weights(depth, columns), g.weights(columns), alpha=0.5),
        lambda: g.node("MatMul", x, g.weights(depth, columns)),
        lambda: g.node("MatMul", g.input([2, rows, depth]), g.input([2, depth, columns])),
    )
    check(g, g.pick(*products)())


def test_pairs(g):
    shape = [g.dimension(1, 5), g.between(2, 30)]
    other = g.pick(lambda: g.input(shape), lambda: g.weights(shape[1]), lambda: g.number(0.3))()
    check(g, g.node(g.pick("Add", "Mul"), g.input(shape), other))


def test_unary(g):
    check(g, g.node(g.pick("Sigmoid", "LeakyRelu", "Softmax"), g.input([5, g.between(2, 50)])))


def test_pooling(g):
    name, x = g.pick("MaxPool", "AveragePool", "GlobalAveragePool"), image(g)
    attributes = {"kernel_shape": [3, 2], "strides": [2, 1], "pads": [g.between(0, 1)] * 4}
    if name == "AveragePool":
        attributes["count_include_pad"] = g.between(0, 1)
    check(g, g.node(name, x, **({} if "Global" in name else attributes)), steps=3)


def test_a_mean_of_few_codes_is_rounded_once(g):
    codes = g.input([1, 50, 1, 3], np.int8, -100, 100)
    x = g.node("DequantizeLinear", codes, g.number(0.1))
    pools = g.node("GlobalAveragePool", x), g.node("AveragePool", x, kernel_shape=[1, 3])
    g.check(*(g.node("QuantizeLinear", y, g.number(0.1), g.constant(0, np.int8)) for y in pools))


def test_channels_move_once_at_each_edge(g):
    x = image(g, 8)
    y = g.node("Conv", x, g.weights(8, 8, 3, 3, spread=0.2), pads=[1] * 4)
    y = g.node("Concat", g.node("Add", x, y), g.node("Mul", x, g.node("Sigmoid", x)), axis=1)
    steps = check(g, g.node("Conv", y, g.weights(5, 16, 1, 1)), steps=3)
    # Two at the edges, and one for each part that is joined.
    assert steps.count("Copy") == 4, steps
    assert steps.count("Quantize") == steps.count("Dequantize") == 1


def test_what_cannot_be_lowered_is_right_and_is_named(g):
    y = g.node("Conv", image(g, 4), g.weights(4, 4, 1, 1))
    y = g.node("Conv", g.node("PRelu", y, g.weights(4, 1, 1)), g.weights(4, 4, 1, 1))
    check(g, y, steps=6, left_in_float=1)
