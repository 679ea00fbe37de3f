"""Weights of 4 bits, against TFLite Micro and LiteRT."""

import numpy as np
import pytest
from ai_edge_litert import interpreter as litert
from ai_edge_litert import schema_py_generated as schema
from tflite_harness import Lite


def nibbles(t, values, scales):
    tensor = t.tensor(values.shape, np.int8, scale=scales, zero=0, data=values)
    halves = np.append(values.ravel(), [0] * (values.size % 2)).astype(np.uint8) & 15
    t.buffers[-1].data, t.tensors[-1].type = halves[::2] | halves[1::2] << 4, schema.TensorType.INT4
    return tensor


def in_blocks(t, values, scales):
    tensor, blocks = nibbles(t, values, 1.0), schema.BlockwiseQuantizationT()
    blocks.scales, blocks.zeroPoints = t.tensor(scales.shape, np.float16, data=scales), -1
    blocks.blockSize = values.shape[1] // scales.shape[1]
    t.tensors[tensor].quantization = codes = schema.QuantizationParametersT()
    codes.detailsType, codes.details = schema.QuantizationDetails.BlockwiseQuantization, blocks
    return tensor


def test_static_layer(t):
    t = Lite(t.between(0, 999), t.folder, np.int8)
    x, values = t.input([3, depth := t.between(1, 40)]), t.values([7, depth], np.int8, -7, 7)
    inputs = [x, nibbles(t, values, t.scale()), -1]
    t.check(t.operator("FULLY_CONNECTED", inputs, t.tensor([3, 7]), "FullyConnected"))


@pytest.mark.parametrize("is_blocked", [False, True])
def test_hybrid_layer(f, is_blocked):
    values = f.values([f.between(2, 40), 32 * f.between(1, 4)], np.int8, -7, 7)
    scales = f.values([len(values), values.shape[1] // 32 if is_blocked else 1], np.float16, 0.1, 1)
    weights = in_blocks(f, values, scales) if is_blocked else nibbles(f, values, scales[:, 0])
    x, bias = f.input([3, values.shape[1]]), f.tensor([len(values)], data=f.values(len(values)))
    y = f.operator(
        "FULLY_CONNECTED", [x, weights, bias], f.tensor([3, len(values)]), "FullyConnected"
    )

    def default_kernels(value):
        peer = litert.Interpreter(model_content=f.save([y]).read_bytes())
        peer.allocate_tensors()
        peer.set_tensor(x, value)
        peer.invoke()
        return peer.get_tensor(y)

    f.check(y, reference=default_kernels, limit=0.02)
    assert f.steps() == "BlockGemm"


def test_lookup(f):
    values, scales = f.values([9, 64], np.int8, -8, 7), f.values([9, 2], np.float16, 0.1, 1)
    inputs = [f.input([4], np.int32, (0, 8)), in_blocks(f, values, scales)]
    y = f.operator("EMBEDDING_LOOKUP", inputs, f.tensor([4, 64]))
    f.check(y, reference=f.litert([y]), limit=0)
