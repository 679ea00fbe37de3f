"""Weights with a scale for each block, against ONNX Runtime."""

import numpy as np
import pytest
from harness import instructions, qmote
from onnx import TensorProto, helper


def packed(g, shape, bits):
    """Random values, several to a byte along the last axis."""
    *rows, length = shape
    return g.constant(g.values([*rows, -(-length * bits // 8)], np.uint8, 0, 255))


def integers(g, shape, kind):
    low, high = {"INT4": (-8, 7), "UINT4": (0, 15), "INT8": (-128, 127), "UINT8": (0, 255)}[kind]
    values, name = g.values(shape, np.int32, low, high).ravel().tolist(), next(g.names)
    g.constants.append(helper.make_tensor(name, getattr(TensorProto, kind), shape, values))
    return name


def nbits(g, bits, **settings):
    block, depth, columns = g.pick(16, 32, 64, 128), g.between(1, 300), g.between(1, 70)
    blocks = -(-depth // block)
    weights, scales = packed(g, [columns, blocks, block], bits), g.weights(columns, blocks)
    whole = g.constant(g.values([columns, blocks], np.int32, 0, 2**bits - 1), np.float32)
    zeros = g.pick("", packed(g, [columns, blocks], bits), whole if bits == 4 else "")
    x, bias = g.input([2, g.dimension(1, 9), depth]), g.pick("", g.weights(columns))
    settings |= {"K": depth, "N": columns, "bits": bits, "block_size": block}
    return g.node("com.microsoft.MatMulNBits", x, weights, scales, zeros, "", bias, **settings)


@pytest.mark.parametrize("bits", [2, 4, 8])
def test_matmul(g, bits):
    g.check(nbits(g, bits), limit=0.02)
    assert instructions(g.folder / "model.qmote") == ["BlockGemm"]


def test_matmul_that_asks_for_float_rows(g):
    g.check(nbits(g, 4, accuracy_level=1))


def test_gather(g):
    kind, block = g.pick("INT4", "UINT4", 4, 8), g.pick(16, 32, 128)
    shape, axis = [g.between(1, 40), block * g.between(1, 3)], 1
    if isinstance(kind, str):
        shape, axis = [g.between(1, 70) for _ in range(g.between(2, 3))], g.between(0, 1)
    terms = [-(-size // block) if at == axis else size for at, size in enumerate(shape)]
    data, zeros = (
        (integers if isinstance(kind, str) else packed)(g, it, kind) for it in (shape, terms)
    )
    ids = g.input([2, g.dimension(1, 5)], g.pick(np.int32, np.int64), -shape[0], shape[0] - 1)
    settings = {"block_size": block, "quantize_axis": axis, "bits": 8 if kind == 8 else 4}
    inputs = data, ids, g.weights(*terms), *[zeros] * g.flip()
    g.check(g.node("com.microsoft.GatherBlockQuantized", *inputs, **settings), limit=0)


@pytest.mark.parametrize("is_multiplied", [False, True])
def test_dequantize(g, is_multiplied):
    g.opset, kind = 21, g.pick("INT4", "UINT4", "INT8", "UINT8")
    shape, block = [g.between(40, 99), g.between(40, 99)], g.pick(16, 32)
    axis, block = (0, block) if is_multiplied else (g.between(0, 1), g.pick(block, 5))
    terms = [-(-size // block) if at == axis else size for at, size in enumerate(shape)]
    inputs = integers(g, shape, kind), g.weights(*terms), *[integers(g, terms, kind)] * g.flip()
    weights = g.node("DequantizeLinear", *inputs, axis=axis, block_size=block)
    if is_multiplied:
        g.check(g.node("MatMul", g.input([g.dimension(1, 5), shape[0]]), weights), limit=0.02)
        assert instructions(g.folder / "model.qmote") == ["BlockGemm"]
    else:
        g.check(g.node("Add", g.input(shape), weights), limit=0)


def test_values_of_4_bits_are_not_made(g):
    g.opset = 21
    y = g.node("QuantizeLinear", g.input([3]), g.number(0.1), integers(g, [], "INT4"))
    with pytest.raises(AssertionError, match="4-bit integers"):
        qmote("inspect", g.save([y]))
