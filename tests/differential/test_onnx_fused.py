"""The operators that ONNX Runtime's optimizer writes, against ONNX Runtime."""

import numpy as np

ACTIVATIONS = [("Relu", []), ("Tanh", []), ("LeakyRelu", [0.2]), ("HardSigmoid", [0.3, 0.4])]


def test_fused_conv(g):
    name, parameters = g.pick(*ACTIVATIONS, ("Clip", [-0.5, 0.5]))
    inputs = [g.input([1, 3, 6, 6]), g.weights(4, 3, 3, 3), g.weights(4), g.input([1, 4, 4, 4])]
    settings = {"activation": name} | ({"activation_params": parameters} if parameters else {})
    g.check(g.node("com.microsoft.FusedConv", *inputs[: g.between(2, 4)], **settings))


def test_fused_gemm(g):
    name, parameters = g.pick(*ACTIVATIONS)
    settings = dict(zip(["activation_alpha", "activation_beta"], parameters, strict=False))
    inputs = g.input([g.dimension(1, 5), 7]), g.weights(4, 7), g.weights(4)
    g.check(g.node("com.microsoft.FusedGemm", *inputs, transB=1, activation=name, **settings))


def test_fused_matmul(g):
    flags = {f"trans{what}{side}": int(g.flip()) for what in ("", "Batch") for side in "AB"}
    g.check(
        g.node("com.microsoft.FusedMatMul", g.input([3] * 4), g.input([3] * 4), alpha=0.3, **flags)
    )


def test_skip_layer_normalization(g):
    shape = [2, g.dimension(1, 5), 8]
    inputs = [g.input(shape), g.input(shape), g.weights(8), g.weights(8), g.weights(8)]
    y, *_, total = g.node(
        "com.microsoft.SkipLayerNormalization", *inputs[: g.between(3, 5)], outputs=4
    )
    g.nodes[-1].output[1] = g.nodes[-1].output[2] = ""
    g.check(y, total, limit=1e-4)


def test_embed_layer_normalization(g):
    shape = [2, g.dimension(1, 5)]
    words, segments, mask = (g.input(shape, np.int32, 0, high) for high in (9, 1, 1))
    tables = g.weights(10, 8), g.weights(6, 8), g.weights(2, 8), g.weights(8), g.weights(8)
    inputs = [words, segments, *tables, *[mask] * g.flip()]
    g.check(*g.node("com.microsoft.EmbedLayerNormalization", *inputs, outputs=2), limit=1e-4)


def mask_for(g, tokens):
    """Every query sees the first key."""
    is_first = g.constant(np.arange(tokens) == 0, np.int32)
    masks = [g.input(shape, np.int32, 0, 1) for shape in ([2, tokens], [2, tokens, tokens])]
    return g.pick(
        "", g.input([2], np.int32, 1, tokens), *(g.node("Max", it, is_first) for it in masks)
    )


def test_attention(g):
    inputs = g.input([2, 5, 6]), g.weights(6, 20), g.weights(20), mask_for(g, 5)
    settings = {"num_heads": 2, "qkv_hidden_sizes": [8, 8, 4], "unidirectional": int(g.flip())}
    bias = ["", g.input([2, 2, 5, 5])] * g.flip()
    g.check(g.node("com.microsoft.Attention", *inputs, *bias, **settings))


def test_quantized_attention(g):
    x, weights = (
        g.input([2, 5, 8], np.uint8, 0, 255),
        g.constant(g.values([8, 24], np.int8, -60, 60)),
    )
    scales, zeros = (
        [g.number(0.01), g.number(0.02)],
        [g.constant(120, np.uint8), g.constant(0, np.int8)],
    )
    inputs = x, weights, g.weights(24), *scales, mask_for(g, 5), *zeros
    g.check(g.node("com.microsoft.QAttention", *inputs, num_heads=2))


def test_multi_head_attention(g):
    inputs = g.input([2, 5, 8]), g.input([2, 5, 8]), g.input([2, 5, 4]), g.pick("", g.weights(20))
    g.check(
        g.node("com.microsoft.MultiHeadAttention", *inputs, mask_for(g, 5), num_heads=2, scale=0.4)
    )
