"""Fourier transforms, against NumPy in doubles and against ONNX Runtime."""

import numpy as np
import pytest
from harness import Graph, qmote

# Each radix, both together, squares of primes, and the lengths that audio has.
LENGTHS = [1, 2, 3, 6, 8, 15, 22, 49, 98, 101, 120, 400, 512]


@pytest.mark.parametrize("onesided", [0, 1])
@pytest.mark.parametrize("inverse", [0, 1])
def test_dft(g, onesided, inverse):
    length, axis = g.pick(*LENGTHS), g.between(0, 2)
    shape = [g.pick(1, 3), g.pick(1, 7), g.pick(1, 2), 1 + inverse if onesided else g.between(1, 2)]
    shape[axis] = max(1, length + g.pick(0, -3, 2))
    inputs = g.input(shape), g.integers(length), g.integers(axis - 4 * g.flip())
    model = g.save([g.node("DFT", *inputs, onesided=onesided, inverse=inverse)])

    feed = g.feed(max)
    signal = feed[inputs[0]].astype(float) @ [1, 1j][: shape[-1]]
    transform = [[np.fft.fft, np.fft.ifft], [np.fft.rfft, np.fft.irfft]][onesided][inverse]
    expected = transform(signal, length, axis)
    parts = [expected.real, expected.imag][: 1 if onesided and inverse else 2]
    (result,) = g.run(model, feed, 1)
    g.assert_agree(result, np.stack(parts, -1).astype(np.float32), 2e-6)
    (same,) = g.run(model, feed, 1, "--target=cortex-m4", "--kernels=portable")
    assert result.tobytes() == same.tobytes()


def test_dft_of_a_signal_whose_length_varies(g):
    g.opset = 17
    x = g.input([g.dimension(1, 9), g.dimension(5, 20), 1])
    g.check(g.node("DFT", x, g.integers(g.pick(9, 16)), onesided=g.between(0, 1)))


def test_stft(g):
    length, step = g.pick(8, 15, 20, 64), g.between(1, 70)
    x = g.input([g.dimension(1, 2), g.dimension(64, 300), 1])
    name = g.pick("HannWindow", "HammingWindow", "BlackmanWindow", None)
    window = g.node(name, g.integers(length), periodic=g.between(0, 1)) if name else ""
    size = "" if name and g.flip() else g.integers(length)
    g.check(g.node("STFT", x, g.integers(step), window, size, onesided=g.between(0, 1)))


@pytest.mark.parametrize(
    ("shape", "length", "words"),
    [([1, 8, 3], 8, "1 or 2"), ([1, 8, 1], 0, "positive"), ([1, 8, 1], 1 << 40, "limit")],
)
def test_a_transform_that_makes_no_sense_is_refused(tmp_path, shape, length, words):
    g = Graph(0, tmp_path)
    with pytest.raises(AssertionError, match=words):
        qmote("inspect", g.save([g.node("DFT", g.input(shape), g.integers(length))]))
