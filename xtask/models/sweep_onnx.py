# mypy: disable-error-code="import-not-found"
"""The ONNX models of the sweep, in float. Images are NCHW.

`to` is the output's channels, `k` the kernel, `s` the stride, `d` the dilation and `g` the groups.
"""

from typing import Any

import numpy as np
from harness import Graph
from onnx import TensorProto
from sweep_case import case, sizes

Value = Any


def operand(m: Graph, text: str) -> Value:
    return m.weights(*sizes(text)) if text.startswith("const") else m.input(sizes(text))


def conv(m: Graph, shape: str, to: int, k: int, s: int = 1, d: int = 1, g: int = 1) -> Value:
    _, channels, *image = sizes(shape)
    rank = len(image)
    weights = m.weights(to, channels // g, *[k] * rank)
    window = {"strides": [s] * rank, "dilations": [d] * rank, "pads": [(k - 1) * d // 2] * 2 * rank}
    return m.node("Conv", operand(m, shape), weights, m.weights(to), group=g, **window)


def depthwise(m: Graph, shape: str, times: int = 1, **window: int) -> Value:
    channels = sizes(shape)[1]
    return conv(m, shape, to=times * channels, g=channels, **window)


def conv_transpose(m: Graph, shape: str, to: int, k: int, s: int) -> Value:
    _, channels, *image = sizes(shape)
    weights = m.weights(channels, to, *[k] * len(image))
    return m.node("ConvTranspose", operand(m, shape), weights, strides=[s] * len(image))


def pool(m: Graph, name: str, shape: str, k: int, s: int, pad: int = 0) -> Value:
    rank = len(sizes(shape)) - 2
    window = {"kernel_shape": [k] * rank, "strides": [s] * rank, "pads": [pad] * 2 * rank}
    return m.node(name, operand(m, shape), **window)


def plain(m: Graph, name: str, *operands: str, **attributes: int) -> Value:
    return m.node(name, *(operand(m, text) for text in operands), **attributes)


def positive(m: Graph, name: str, shape: str, *exponent: str) -> Value:
    x = m.input(sizes(shape), low=0.1)
    return m.node(name, x, *(m.number(float(text)) for text in exponent))


def reduce(m: Graph, name: str, shape: str, axis: int) -> Value:
    return m.node(name, operand(m, shape), m.integers([axis]))


def where(m: Graph, condition: str, yes: str, no: str) -> Value:
    mask = m.input(sizes(condition), np.bool, 0, 1)
    return m.node("Where", mask, operand(m, yes), operand(m, no))


def norm(m: Graph, name: str, shape: str) -> Value:
    length = sizes(shape)[-1 if name == "LayerNormalization" else 1]
    return m.node(name, operand(m, shape), m.weights(length), m.weights(length))


def resize(m: Graph, shape: str, mode: str, size: str) -> Value:
    target = m.integers(sizes(shape)[:2] + sizes(size))
    return m.node("Resize", operand(m, shape), "", "", target, mode=mode)


def pad(m: Graph, shape: str, mode: str, amounts: str) -> Value:
    return m.node("Pad", operand(m, shape), m.integers(sizes(amounts) * 2), mode=mode)


def strided_slice(m: Graph, shape: str, axis: int, step: int) -> Value:
    bounds = 1, sizes(shape)[axis], axis, step
    return m.node("Slice", operand(m, shape), *(m.integers([bound]) for bound in bounds))


def transpose(m: Graph, shape: str, order: str) -> Value:
    return m.node("Transpose", operand(m, shape), perm=[int(axis) for axis in order])


def gather(m: Graph, shape: str, axis: int, count: int) -> Value:
    indices = m.input([count], np.int64, 0, sizes(shape)[axis] - 1)
    return m.node("Gather", operand(m, shape), indices, axis=axis)


def quantize(m: Graph, shape: str) -> Value:
    return m.node("QuantizeLinear", operand(m, shape), m.number(0.02), m.constant(120, np.uint8))


def dequantize(m: Graph, shape: str) -> Value:
    x = m.input(sizes(shape), np.uint8, 0, 255)
    return m.node("DequantizeLinear", x, m.number(0.02), m.constant(120, np.uint8))


def cast(m: Graph, shape: str, source: str, target: str) -> Value:
    x = m.input(sizes(shape), np.dtype(source).type, 0, 255)
    return m.node("Cast", x, to=getattr(TensorProto, target.upper()))


CASES = [
    case(conv, "1x1x128x128", to=1, k=3),
    case(conv, "1x3x97x97", to=13, k=7, s=2),
    case(conv, "1x3x128x128", to=48, k=16, s=16),
    case(conv, "1x32x64x64", to=2, k=3),
    case(conv, "1x19x33x33", to=23, k=1),
    case(conv, "1x24x32x32", to=24, k=3, d=6),
    case(conv, "1x64x28x28", to=64, k=3, g=16),
    case(conv, "1x256x3x3", to=256, k=3),
    case(conv, "1x1x16000", to=65, k=400, s=160),
    case(conv, "1x40x500", to=40, k=3, d=16),
    case(depthwise, "1x3x128x128", k=5),
    case(depthwise, "1x37x29x29", k=3, s=2),
    case(depthwise, "1x64x14x14", k=13),
    case(depthwise, "1x8x48x48", times=4, k=3, d=2),
    case(depthwise, "1x144x200", k=31),
    case(conv_transpose, "1x32x24x24", to=17, k=2, s=2),
    case(conv_transpose, "1x16x48x48", to=1, k=9, s=3),
    case(conv_transpose, "1x130x60", to=1, k=256, s=64),
    case(conv_transpose, "1x64x100", to=32, k=16, s=8),
    case(pool, "MaxPool", "1x1x256x256", k=2, s=2),
    case(pool, "MaxPool", "1x35x57x57", k=3, s=2, pad=1),
    case(pool, "MaxPool", "1x64x20x20", k=13, s=1, pad=6),
    case(pool, "MaxPool", "1x16x4000", k=4, s=4),
    case(pool, "AveragePool", "1x3x128x128", k=3, s=1, pad=1),
    case(pool, "AveragePool", "1x1x16000", k=400, s=160),
    case(pool, "AveragePool", "1x48x32x32", k=8, s=8),
    case(plain, "GlobalAveragePool", "1x3x224x224"),
    case(plain, "GlobalAveragePool", "1x1283x7x7"),
    case(plain, "GlobalMaxPool", "1x67x28x28"),
    case(reduce, "ReduceSum", "30000x3", axis=1),
    case(reduce, "ReduceSum", "30000x3", axis=0),
    case(reduce, "ReduceMean", "1x37x56x56", axis=1),
    case(reduce, "ReduceMax", "300x1001", axis=1),
    case(reduce, "ReduceL2", "500x129", axis=1),
    case(plain, "ArgMax", "1x21x64x64", axis=1),
    case(plain, "ArgMax", "4x32000", axis=1),
    case(plain, "Add", "1x1000003", "1x1000003"),
    case(plain, "Add", "1x67x29x29", "const67x1x1"),
    case(plain, "Add", "301x1", "1x301"),
    case(plain, "Sub", "const1", "100003"),
    case(plain, "Sub", "1x160x160x3", "const3"),
    case(plain, "Mul", "1x96x28x28", "1x96x1x1"),
    case(plain, "Mul", "1x19x56x56", "1x1x56x56"),
    case(plain, "Mul", "20000x2", "20000x1"),
    case(plain, "Div", "300x257", "300x1"),
    case(plain, "Min", "100003", "100003"),
    case(plain, "Max", "16x1x33x5", "1x16x33x5"),
    case(plain, "PRelu", "1x28x48x48", "const28x1x1"),
    case(plain, "Greater", "100003", "const1"),
    case(plain, "Less", "300x257", "257"),
    case(where, "100003", "100003", "100003"),
    case(where, "1x1x96x96", "1x8x96x96", "const1"),
    case(positive, "Pow", "50003", "2"),
    case(positive, "Pow", "50003", "0.3"),
    *(case(positive, name, "50003") for name in ("Log", "Sqrt")),
    *(
        case(plain, name, "50003")
        for name in ("Relu", "LeakyRelu", "Sigmoid", "Tanh", "HardSwish", "Gelu", "Elu", "Softplus")
    ),
    case(plain, "Softmax", "10000x2", axis=1),
    case(plain, "Softmax", "1x50257", axis=1),
    case(plain, "Softmax", "12x49x49", axis=2),
    case(plain, "Softmax", "1x21x48x48", axis=1),
    case(plain, "LogSoftmax", "200x29", axis=1),
    case(norm, "LayerNormalization", "4000x6"),
    case(norm, "LayerNormalization", "50x771"),
    case(norm, "InstanceNormalization", "1x19x64x64"),
    case(resize, "1x19x40x40", "nearest", "80x80"),
    case(resize, "1x3x200x200", "nearest", "77x77"),
    case(resize, "1x1x64x64", "linear", "256x256"),
    case(resize, "1x35x17x17", "linear", "45x45"),
    case(resize, "1x16x500", "linear", "2000"),
    case(pad, "1x19x57x57", "constant", "0x0x1x1"),
    case(pad, "1x3x128x128", "reflect", "0x0x4x4"),
    case(pad, "20000x3", "edge", "0x1"),
    case(plain, "Concat", "1x19x80x80", "1x5x80x80", axis=1),
    case(plain, "Concat", "10000x2", "10000x2", "10000x1", axis=1),
    case(strided_slice, "1x3x160x160", axis=3, step=2),
    case(strided_slice, "20000x5", axis=1, step=1),
    case(transpose, "1x160x160x3", "0312"),
    case(transpose, "1x3x160x160", "0231"),
    case(transpose, "513x511", "10"),
    case(transpose, "1x128x12x26", "0213"),
    case(gather, "const5000x67", axis=0, count=1000),
    case(gather, "200x257", axis=1, count=100),
    case(plain, "DepthToSpace", "1x27x64x64", blocksize=3),
    case(quantize, "100003"),
    case(dequantize, "100003"),
    case(cast, "100003", "uint8", "float"),
    case(cast, "100003", "float32", "int32"),
    case(plain, "MatMul", "1x1027", "const1027x1001"),
    case(plain, "MatMul", "5000x3", "const3x3"),
    case(plain, "MatMul", "500x513", "const513x1"),
    case(plain, "MatMul", "257x255", "255x259"),
    case(plain, "MatMul", "12x49x26", "12x26x49"),
    case(plain, "MatMul", "1000x4x4", "1000x4x4"),
    case(plain, "MatMul", "const80x201", "1x201x100"),
]
