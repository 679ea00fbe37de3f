"""`--quantize static` on random float networks, against ONNX Runtime's floats."""

import json

import numpy as np
import onnxruntime
import pytest
from harness import instructions, qmote

SIZE = 8


def conv(g, x, channels, outputs=None, group=1):
    outputs, taps = outputs or channels, g.pick(1, 3)
    depth = taps * taps * channels // group
    weights = g.weights(outputs, channels // group, taps, taps, spread=2 / depth**0.5)
    bias = [g.weights(outputs, spread=0.5)] * g.flip()
    return g.node("Conv", x, weights, *bias, pads=[taps // 2] * 4, group=group)


def activation(g, x, c):
    return g.pick(
        lambda: g.node(g.pick("Relu", "LeakyRelu", "Tanh", "HardSwish", "Gelu", "Elu"), x),
        lambda: g.node("Clip", x, g.number(0), g.number(6)),
        lambda: g.node("Mul", x, g.node("Sigmoid", x)),
        lambda: g.node("PRelu", x, g.weights(c, 1, 1, spread=0.5)),
    )()


def inverted_residual(g, x, c):
    y = activation(g, conv(g, x, c, 2 * c), 2 * c)
    y = activation(g, conv(g, y, 2 * c, group=2 * c), 2 * c)
    return g.node(g.pick("Add", "Sub", "Max"), x, conv(g, y, 2 * c, c))


def squeeze_excite(g, x, c):
    gate = conv(g, g.node(g.pick("GlobalAveragePool", "GlobalMaxPool"), x), c)
    return g.node("Mul", x, g.node(g.pick("Sigmoid", "HardSigmoid"), gate))


def late_batch_norm(g, x, c):
    terms = [g.constant(g.values([c], low=low, high=low + 1)) for low in (0.5, -0.5, 0, 0.5)]
    return g.node("BatchNormalization", g.node("Relu", conv(g, x, c, group=g.pick(1, 2))), *terms)


def branches(g, x, c):
    left, right = g.node("Split", x, axis=1, num_outputs=2, outputs=2)
    pooled = g.node(g.pick("MaxPool", "AveragePool"), right, kernel_shape=[3, 3], pads=[1] * 4)
    return activation(g, g.node("Concat", conv(g, left, c // 2), pooled, axis=1), c)


def down_and_up(g, x, c):
    y = g.node("MaxPool", g.node("Relu", conv(g, x, c)), kernel_shape=[2, 2], strides=[2, 2])
    return g.pick(
        lambda: g.node("Resize", y, "", g.number([1, 1, 2, 2]), mode=g.pick("nearest", "linear")),
        lambda: g.node("ConvTranspose", y, g.weights(c, c, 2, 2, spread=0.5), strides=[2, 2]),
        lambda: g.node("Pad", y, g.integers([0, 0, 2, 2] * 2), g.number(g.pick(0, 1))),
    )()


BLOCKS = [inverted_residual, squeeze_excite, late_batch_norm, branches, down_and_up]


def network(g):
    channels, inputs = 2 * g.between(2, 5), g.between(1, 3)
    x = conv(g, g.input([1, inputs, SIZE, SIZE]), inputs, channels)
    for _ in range(3):
        x = g.pick(*BLOCKS)(g, x, channels)
    if g.flip():
        return g.pick(x, g.node("Softmax", x, axis=1))
    depth = channels * SIZE * SIZE
    y = g.node("MatMul", g.node("Flatten", x), g.weights(depth, 5, spread=1 / depth**0.5))
    return g.pick(y, g.node("Softmax", y), g.node("Sigmoid", y))


def distance(g, model, *options, steps=()):
    """That from ONNX Runtime, on other inputs than the samples."""
    inputs = [it for it in g.inputs if it[0] not in steps]
    samples, judged = (
        {name: g.values([count, *shape], *rest) for name, shape, *rest in inputs}
        for count in (200, 20)
    )
    np.savez_compressed(file := g.folder / "samples.npz", **samples)
    qmote("pack", model, "-o", packed := g.folder / "model.qmote", "--samples", file, *options)

    peer, expected = onnxruntime.InferenceSession(model), []
    state = {name: np.zeros(shape, np.float32) for name, shape, *_ in g.inputs if name in steps}
    for at in range(20):
        first, *rest = peer.run(None, {name: it[at] for name, it in judged.items()} | state)
        expected.append(first)
        state = dict(zip(state, rest, strict=True))

    ports = json.loads(qmote("inspect", packed, "--json"))
    for port in filter(lambda port: port["scale"], ports["inputs"]):
        codes = np.round(judged[port["name"]] / port["scale"]) + port["zero_point"]
        judged[port["name"]] = codes.clip(-128, 127).astype(np.int8)
    [result], [port] = g.run(packed, judged, 1, "--steps"), ports["outputs"]
    result = (result.astype(np.float32) - (port["zero_point"] or 0)) * (port["scale"] or 1)
    return np.linalg.norm(result - expected) / np.linalg.norm(expected), ports


def test_convolutional(g):
    model = g.save([network(g)])
    for options, limit in [
        (["static"], 0.08),
        (["static16"], 0.02),
        (["static", "--io=int8"], 0.1),
    ]:
        found, ports = distance(g, model, "--quantize", *options)
        assert found < limit, options
        assert ports["float_macs"] == 0
    # With integers at both ends, nothing may compute in float.
    assert all(
        it[0] == "Q" or it in ("Copy", "Table", "ChannelTable")
        for it in instructions(g.folder / "model.qmote")
    )
    assert "QuantizeTiesAway" not in instructions(g.folder / "model.qmote")


def test_uneven_channels(g):
    """A depthwise layer evens out channels that were far apart at their activation."""
    c, inputs = 2 * g.between(3, 20), g.between(1, 3)
    sizes = 2 ** g.values([c, 1, 1, 1], low=-2, high=4)
    x = g.node(
        "Conv", g.input([1, inputs, SIZE, SIZE]), g.constant(g.values([c, inputs, 1, 1]) * sizes)
    )
    x = g.pick(
        lambda: g.node(g.pick("HardSwish", "Gelu", "Elu"), x),
        lambda: g.node("Mul", x, g.node("Sigmoid", x)),
    )()
    y = g.node("Conv", x, g.constant(g.values([c, 1, 3, 3]) / sizes / 4), pads=[1] * 4, group=c)
    model = g.save([conv(g, squeeze_excite(g, activation(g, y, c), c), c)])
    found, ports = distance(g, model, "--quantize=static")
    assert found < 0.08
    assert ports["float_macs"] == 0
    assert "ChannelTable" in instructions(g.folder / "model.qmote")


def test_max_error(g):
    model = g.save([network(g)])
    assert distance(g, model, "--quantize=static", "--max-error=0.002")[0] < 0.004


@pytest.mark.parametrize("kind", ["static", "static16"])
def test_transformer(g, kind):
    """The mask is a second input, and too large for a range."""
    x = g.node("Gather", g.weights(30, 16), g.input([1, 6], np.int64, 0, 29))
    mask = g.node("Mul", g.node("Cast", g.input([1, 1, 6], np.int64, 0, 1), to=1), g.number(-1e4))
    q, k, v = (g.node("MatMul", x, g.weights(16, 16, spread=0.4)) for _ in range(3))
    scores = g.node("Add", g.node("MatMul", q, g.node("Transpose", k, perm=[0, 2, 1])), mask)
    shares = g.node("Softmax", scores)
    x = g.node("LayerNormalization", g.node("Add", x, g.node("MatMul", shares, v)), g.weights(16))
    y = g.node("MatMul", g.node("Gelu", g.node("MatMul", x, g.weights(16, 32))), g.weights(32, 4))
    assert distance(g, g.save([y]), "--quantize", kind)[0] < 0.05


@pytest.mark.parametrize("kind", ["static", "static16"])
def test_state(g, kind):
    """A streaming convolution holds its past frames as integers."""
    frame, past = g.input([1, 4]), g.input([3, 6])
    new = g.node("Relu", g.node("MatMul", frame, g.weights(4, 6)))
    window = g.node("Concat", past, new, axis=0)
    y = g.node("MatMul", g.node("Reshape", window, g.integers([1, 24])), g.weights(24, 3))
    kept = g.node("Slice", window, g.integers([1]), g.integers([4]))
    options = "--quantize", kind, f"--state={kept}={past}"
    found, ports = distance(g, g.save([y, kept]), *options, steps=[past])
    assert found < 0.02
    assert ports["state_bytes"] < 3 * 6 * 4
