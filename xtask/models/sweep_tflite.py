# mypy: disable-error-code="import-not-found"
"""The TFLite models of the sweep, in int8. Images are NHWC, and windows are padded as `SAME`.

`to` is the output's channels, `k` the kernel, `s` the stride, `d` the dilation and `g` the groups.
"""

from typing import Any

import numpy as np
from sweep_case import case, sizes
from test_tflite import layer
from tflite_harness import Lite

Value = Any


def operand(m: Lite, text: str, **quantization: float) -> Value:
    if text.startswith("const"):
        return m.tensor(sizes(text), data=m.values(sizes(text), int, -127, 127), **quantization)
    return m.input(sizes(text), **quantization)


def window(shape: str, k: int, s: int) -> tuple[list[int], list[int], dict[str, int]]:
    """The taps, the output's shape without channels, and the options. A height of 1 means 1-D."""
    batch, height, width, _ = sizes(shape)
    down = s if height > 1 else 1
    options = {"strideH": down, "strideW": s}
    return [k if height > 1 else 1, k], [batch, -(-height // down), -(-width // s)], options


def conv(m: Lite, shape: str, to: int, k: int, s: int = 1, d: int = 1, g: int = 1) -> Value:
    x, (taps, size, options) = operand(m, shape), window(shape, k, s)
    constants, scale = layer(m, x, [to, *taps, sizes(shape)[3] // g], 0)
    options |= {"dilationHFactor": d, "dilationWFactor": d}
    y = m.tensor([*size, to], scale=scale)
    return m.operator("CONV_2D", [x, *constants], y, "Conv2D", **options)


def depthwise(m: Lite, shape: str, k: int, s: int = 1, d: int = 1, times: int = 1) -> Value:
    x, (taps, size, options), to = operand(m, shape), window(shape, k, s), sizes(shape)[3] * times
    constants, scale = layer(m, x, [1, *taps, to], 3)
    options |= {"dilationHFactor": d, "dilationWFactor": d, "depthMultiplier": times}
    y = m.tensor([*size, to], scale=scale)
    return m.operator("DEPTHWISE_CONV_2D", [x, *constants], y, "DepthwiseConv2D", **options)


def conv_transpose(m: Lite, shape: str, to: int, k: int, s: int) -> Value:
    x, (taps, _, options) = operand(m, shape), window(shape, k, s)
    batch, height, width, channels = sizes(shape)
    (weights, bias), scale = layer(m, x, [to, *taps, channels], 0)
    size = [batch, height * options["strideH"], width * s, to]
    inputs, y = [m.integers(size), weights, x, bias], m.tensor(size, scale=scale)
    return m.operator("TRANSPOSE_CONV", inputs, y, "TransposeConv", **options)


def fully_connected(m: Lite, shape: str, to: int) -> Value:
    x, (rows, depth) = operand(m, shape), sizes(shape)
    constants, scale = layer(m, x, [to, depth], 0)
    y = m.tensor([rows, to], scale=scale)
    return m.operator("FULLY_CONNECTED", [x, *constants], y, "FullyConnected")


def batch_matmul(m: Lite, left: str, right: str) -> Value:
    inputs = [operand(m, left, scale=0.05), operand(m, right, scale=0.01, zero=0)]
    *rows, depth = sizes(left)
    y = m.tensor([*rows, sizes(right)[-1]], scale=0.07 * depth**0.5)
    return m.operator("BATCH_MATMUL", inputs, y, "BatchMatMul")


def pool(m: Lite, name: str, shape: str, k: int, s: int) -> Value:
    x, (taps, size, options) = operand(m, shape), window(shape, k, s)
    options |= {"filterHeight": taps[0], "filterWidth": k}
    return m.operator(f"{name}_2D", [x], m.like(x, [*size, sizes(shape)[3]]), "Pool2D", **options)


def reduce(m: Lite, name: str, shape: str, axes: str) -> Value:
    x, gone = operand(m, shape), [int(axis) for axis in axes.removeprefix("axes")]
    size = [1 if axis in gone else length for axis, length in enumerate(sizes(shape))]
    y = m.like(x, size) if name == "REDUCE_MAX" else m.tensor(size, scale=0.2)
    return m.operator(name, [x, m.integers(gone)], y, "Reducer", keepDims=True)


def argmax(m: Lite, shape: str) -> Value:
    inputs, y = [operand(m, shape), m.integers(-1)], m.tensor(sizes(shape)[:-1], np.int32)
    return m.operator("ARG_MAX", inputs, y, "ArgMax", outputType=2)


def binary(m: Lite, name: str, left: str, right: str) -> Value:
    size = np.broadcast_shapes(sizes(left), sizes(right))
    if name in ("MINIMUM", "MAXIMUM"):
        x = operand(m, left)
        return m.operator(name, [x, operand(m, right, **m.quantization(x))], m.like(x, size))
    y = m.tensor(size, np.bool) if name == "GREATER" else m.tensor(size, scale=m.scale(0.15))
    options = name.title() if name in ("ADD", "SUB", "MUL") else None
    return m.operator(name, [operand(m, left), operand(m, right)], y, options)


def select(m: Lite, condition: str, shape: str) -> Value:
    mask, x = m.input(sizes(condition), np.bool), operand(m, shape)
    inputs = [mask, x, operand(m, shape, **m.quantization(x))]
    return m.operator("SELECT_V2", inputs, m.like(x, sizes(shape)))


def unary(m: Lite, name: str, shape: str) -> Value:
    fixed = {"LOGISTIC": (1 / 256, -128), "TANH": (1 / 128, 0)}
    scale, zero = fixed.get(name, (None, None))
    return m.operator(name, [operand(m, shape)], m.tensor(sizes(shape), scale=scale, zero=zero))


def softmax(m: Lite, shape: str) -> Value:
    y = m.tensor(sizes(shape), scale=1 / 256, zero=-128)
    return m.operator("SOFTMAX", [operand(m, shape, scale=0.1)], y, "Softmax", beta=1.0)


def convert(m: Lite, name: str, shape: str, source: str, target: str) -> Value:
    x = m.input(sizes(shape), np.dtype(source).type)
    return m.operator(name, [x], m.tensor(sizes(shape), np.dtype(target).type))


def resize(m: Lite, shape: str, mode: str, size: str) -> Value:
    x, (batch, _, _, channels) = operand(m, shape), sizes(shape)
    name = {"nearest": "RESIZE_NEAREST_NEIGHBOR", "linear": "RESIZE_BILINEAR"}[mode]
    inputs, y = [x, m.integers(sizes(size))], m.like(x, [batch, *sizes(size), channels])
    return m.operator(name, inputs, y, name.title().replace("_", ""), halfPixelCenters=True)


def pad(m: Lite, name: str, shape: str, amounts: str) -> Value:
    x, each = operand(m, shape), np.array(sizes(amounts))
    inputs, y = [x, m.integers(np.stack([each, each], 1))], m.like(x, sizes(shape) + 2 * each)
    return m.operator(name, inputs, y, name.title().replace("_", ""))


def concat(m: Lite, left: str, right: str) -> Value:
    x, (*rows, width) = operand(m, left), sizes(left)
    inputs = [x, operand(m, right, **m.quantization(x))]
    y = m.like(x, [*rows, width + sizes(right)[-1]])
    return m.operator("CONCATENATION", inputs, y, "Concatenation", axis=len(rows))


def strided_slice(m: Lite, shape: str, axis: int, step: int) -> Value:
    x, end = operand(m, shape), np.array(sizes(shape))
    begin, steps = np.zeros_like(end), np.ones_like(end)
    begin[axis], steps[axis] = 1, step
    inputs, y = [x, *map(m.integers, (begin, end, steps))], m.like(x, -((begin - end) // steps))
    return m.operator("STRIDED_SLICE", inputs, y, "StridedSlice")


def transpose(m: Lite, shape: str, order: str) -> Value:
    x, axes = operand(m, shape), [int(axis) for axis in order]
    return m.operator("TRANSPOSE", [x, m.integers(axes)], m.like(x, np.take(sizes(shape), axes)))


def gather(m: Lite, shape: str, axis: int, count: int) -> Value:
    x, size = operand(m, shape), sizes(shape)
    indices = m.input([count], np.int32, (0, size[axis] - 1))
    size[axis] = count
    return m.operator("GATHER", [x, indices], m.like(x, size), "Gather", axis=axis)


def depth_to_space(m: Lite, shape: str, block: int) -> Value:
    x, (batch, height, width, channels) = operand(m, shape), sizes(shape)
    y = m.like(x, [batch, height * block, width * block, channels // block**2])
    return m.operator("DEPTH_TO_SPACE", [x], y, "DepthToSpace", blockSize=block)


CASES = [
    case(conv, "1x128x128x1", to=1, k=3),
    case(conv, "1x96x96x1", to=8, k=5),
    case(conv, "1x64x64x2", to=19, k=3),
    case(conv, "1x97x97x3", to=13, k=7, s=2),
    case(conv, "1x128x128x3", to=48, k=16, s=16),
    case(conv, "1x64x64x32", to=2, k=3),
    case(conv, "1x33x33x19", to=23, k=1),
    case(conv, "1x56x56x64", to=128, k=1, s=2),
    case(conv, "1x32x32x24", to=24, k=3, d=6),
    case(conv, "1x28x28x64", to=64, k=3, g=16),
    case(conv, "1x3x3x256", to=256, k=3),
    case(conv, "1x1x16000x1", to=65, k=400, s=160),
    case(conv, "1x1x500x40", to=40, k=3, d=16),
    case(depthwise, "1x128x128x1", k=3),
    case(depthwise, "1x128x128x3", k=5),
    case(depthwise, "1x57x57x37", k=3, s=2),
    case(depthwise, "1x4x4x1152", k=5),
    case(depthwise, "1x14x14x64", k=13),
    case(depthwise, "1x33x33x96", k=3, d=4),
    case(depthwise, "1x49x40x1", k=8, s=2, times=8),
    case(depthwise, "1x1x200x144", k=31),
    case(conv_transpose, "1x24x24x32", to=17, k=2, s=2),
    case(conv_transpose, "1x32x32x19", to=24, k=3, s=2),
    case(conv_transpose, "1x48x48x16", to=1, k=9, s=3),
    case(conv_transpose, "1x1x100x64", to=32, k=16, s=8),
    case(fully_connected, "1x1027", to=1001),
    case(fully_connected, "5000x3", to=3),
    case(fully_connected, "500x513", to=1),
    case(fully_connected, "257x255", to=259),
    case(batch_matmul, "12x49x26", "12x26x49"),
    case(batch_matmul, "1000x4x4", "1000x4x4"),
    case(batch_matmul, "4x50x129", "const129x67"),
    case(pool, "MAX_POOL", "1x256x256x1", k=2, s=2),
    case(pool, "MAX_POOL", "1x57x57x35", k=3, s=2),
    case(pool, "MAX_POOL", "1x20x20x64", k=13, s=1),
    case(pool, "MAX_POOL", "1x1x4000x16", k=4, s=4),
    case(pool, "AVERAGE_POOL", "1x128x128x3", k=3, s=1),
    case(pool, "AVERAGE_POOL", "1x1x16000x1", k=400, s=160),
    case(pool, "AVERAGE_POOL", "1x32x32x51", k=8, s=8),
    case(reduce, "MEAN", "1x224x224x3", "axes12"),
    case(reduce, "MEAN", "4x7x7x1283", "axes12"),
    case(reduce, "MEAN", "1x56x56x37", "axes3"),
    case(reduce, "SUM", "30000x3", "axes1"),
    case(reduce, "REDUCE_MAX", "1x80x80x67", "axes12"),
    case(reduce, "REDUCE_MAX", "500x1001", "axes1"),
    case(argmax, "1x64x64x21"),
    case(argmax, "4x32000"),
    case(binary, "ADD", "1x1000003", "1x1000003"),
    case(binary, "ADD", "1x29x29x67", "const67"),
    case(binary, "ADD", "301x1", "1x301"),
    case(binary, "SUB", "const1", "100003"),
    case(binary, "SUB", "1x160x160x3", "const3"),
    case(binary, "MUL", "100003", "100003"),
    case(binary, "MUL", "1x28x28x96", "1x1x1x96"),
    case(binary, "MUL", "1x56x56x19", "1x56x56x1"),
    case(binary, "MUL", "16x1x33x5", "1x16x33x5"),
    case(binary, "SQUARED_DIFFERENCE", "300x257", "300x1"),
    case(binary, "MINIMUM", "300007", "300007"),
    case(binary, "MAXIMUM", "1500x257", "const1"),
    case(binary, "PRELU", "1x48x48x28", "const1x1x28"),
    case(binary, "GREATER", "300x257", "257"),
    case(select, "900x1", "900x257"),
    *(case(unary, name, "400009") for name in ("RELU6", "LOGISTIC", "TANH", "HARD_SWISH")),
    case(softmax, "10000x2"),
    case(softmax, "1x48x48x21"),
    case(softmax, "16x3001"),
    case(convert, "QUANTIZE", "200003", "float32", "int8"),
    case(convert, "QUANTIZE", "200003", "uint8", "int8"),
    case(convert, "QUANTIZE", "200003", "int8", "int8"),
    case(convert, "DEQUANTIZE", "200003", "int8", "float32"),
    case(convert, "CAST", "100003", "int32", "float32"),
    case(resize, "1x40x40x19", "nearest", "80x80"),
    case(resize, "1x200x200x3", "nearest", "77x77"),
    case(resize, "1x64x64x1", "linear", "256x256"),
    case(resize, "1x17x17x35", "linear", "45x45"),
    case(pad, "PAD", "1x225x225x3", "0x1x1x0"),
    case(pad, "PAD", "1x56x56x19", "0x0x0x3"),
    case(pad, "MIRROR_PAD", "1x128x128x3", "0x4x4x0"),
    case(concat, "1x56x56x19", "1x56x56x5"),
    case(concat, "10000x2", "10000x1"),
    case(strided_slice, "1x160x160x3", axis=2, step=2),
    case(strided_slice, "20000x5", axis=1, step=1),
    case(transpose, "1x160x160x3", "0312"),
    case(transpose, "1x3x160x160", "0231"),
    case(transpose, "513x511", "10"),
    case(transpose, "1x28x28x2x58", "01243"),
    case(gather, "const5000x67", axis=0, count=2000),
    case(gather, "200x257", axis=1, count=100),
    case(depth_to_space, "1x64x64x27", block=3),
]
