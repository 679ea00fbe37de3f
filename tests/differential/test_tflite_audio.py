"""Fourier transforms, and TFLite Micro's Signal operators."""

import numpy as np
import pytest
from harness import qmote
from tflite_harness import TYPES, Lite, predict

I16, U32 = np.int16, np.uint32


def cast(f, x, dtype):
    return f.operator("CAST", [x], f.tensor(f.tensors[x].shape, dtype))


def table(f, values):
    return f.tensor(np.shape(values), I16, data=values)


def unsigned(f, length):
    """An input with values of every magnitude."""
    values = f.values(length, np.int32, -(2**31), 2**31 - 1).view(U32) >> f.values(
        length, U32, 0, 32
    )
    return cast(f, f.input([length], np.int32, span=values.view(np.int32)), U32)


def test_rfft_2d(f):
    """LiteRT has only powers of two, so NumPy is the reference."""
    lengths, order = [f.pick(1, 1, 2, 6), f.pick(1, 2, 15, 256, 400)], f.pick((0, 1, 2), (2, 0, 1))
    x = f.input([f.between(1, 9), *(max(1, it + f.between(-1, 2)) for it in lengths)])
    shape = np.array([f.tensors[x].shape[0], lengths[0], lengths[1] // 2 + 1])
    y = f.operator("RFFT2D", [x, f.integers(lengths)], f.tensor(shape, np.complex64))
    shape = shape[list(order)]
    y = f.operator("TRANSPOSE", [y, f.integers(order)], f.tensor(shape, np.complex64))
    outputs = [f.operator(name, [y], f.tensor(shape)) for name in ("REAL", "IMAG", "COMPLEX_ABS")]

    def reference(x):
        y = np.fft.rfft2(x.astype(float), lengths).transpose(order)
        return [it.astype(np.float32) for it in (y.real, y.imag, abs(y))]

    f.check(*outputs, reference=reference, limit=2e-6)


@pytest.mark.parametrize("dtype", [I16, np.int32, np.float32])
@pytest.mark.parametrize("is_inverse", [False, True])
def test_signal_fft(f, dtype, is_inverse):
    # TFLite Micro takes a buffer from the heap for any other radix.
    length, rows = f.pick(4, 6, 16, 30, 64, 400, 480, 512), f.pick(1, 3, 9)
    sizes = [length + 2, length] if is_inverse else [length - f.between(0, 3), length + 2]
    x, y = f.input([rows, sizes[0]], dtype), f.tensor([rows, sizes[1]], dtype)
    name = "SignalIrfft" if is_inverse else "SignalRfft"
    f.check(f.custom(name, [x], y, T=TYPES[dtype], fft_length=length), runs=3, limit=0)


def test_window(f):
    shape = [f.between(1, 3), f.between(1, 70)]
    inputs = [f.input(shape, I16), table(f, f.values(shape[1], I16, -32768, 32767))]
    f.check(f.custom("SignalWindow", inputs, f.tensor(shape, I16), shift=f.between(0, 15)))


@pytest.mark.parametrize("span", [(0, 0), (-1, 0), (-300, 5), (-32768, -32767), None, "clipped"])
def test_auto_scale(f, span):
    if span == "clipped":
        span = f.values(40, I16, -900, f.pick(-1, 900))
        span[f.pick(0, 20, 38, 39)] = -32768
    outputs = [f.tensor([40], I16), f.tensor([], np.int32)]
    f.check(*f.custom("SignalFftAutoScale", [f.input([40], I16, span=span)], outputs), runs=3)


def test_energy(f):
    x = f.input([60], I16, span=f.pick(None, (-32768, -32767)))
    f.check(
        cast(
            f,
            f.custom("SignalEnergy", [x], f.tensor([30], U32), start_index=0, end_index=30),
            np.int32,
        )
    )


def test_filter_bank_and_its_root(f):
    channels = f.between(1, 12)
    widths = f.values(channels + 1, I16, 0, 9)
    weights = [f.values(widths.sum() + 1, I16, 0, f.pick(1, 4096, 32767)) for _ in range(2)]
    tables = [*weights, f.values(channels + 1, I16, 0, 40), widths.cumsum() - widths, widths]
    inputs = [unsigned(f, 50), *(table(f, it) for it in tables)]
    sums = f.custom(
        "SignalFilterBank", inputs, f.tensor([channels], np.uint64), num_channels=channels
    )
    inputs = [sums, f.input([], np.int32, span=(0, 3))]
    roots = f.custom("SignalFilterBankSquareRoot", inputs, f.tensor([channels], U32))
    f.check(cast(f, roots, np.int32), runs=4)


def test_spectral_subtraction(f):
    even, odd, bits = f.between(0, 2**14), f.between(0, 2**14), f.between(0, 10)
    outputs = f.custom(
        "SignalFilterBankSpectralSubtraction",
        [cast(f, f.input([21], np.int32, span=(0, f.pick(900, 2**31 - 1))), U32)],
        [f.tensor([21], U32), f.tensor([21], U32)],
        alternate_one_minus_smoothing=2**14 - odd,
        alternate_smoothing=odd,
        clamping=f.flip(),
        min_signal_remaining=f.between(0, 2000),
        num_channels=21,
        one_minus_smoothing=2**14 - even,
        smoothing=even,
        smoothing_bits=bits,
        spectral_subtraction_bits=14,
    )
    f.check(*(cast(f, it, np.int32) for it in outputs), runs=9)


def test_pcan(f):
    inputs = [unsigned(f, 500), unsigned(f, 500), table(f, f.values(125, I16, -9000, 32767))]
    y = f.custom("SignalPCAN", inputs, f.tensor([500], U32), snr_shift=f.between(0, 20))
    f.check(cast(f, y, np.int32))


def test_log(f):
    options = {"input_correction_bits": f.between(0, 3), "output_scale": f.pick(64, 1600, 9000)}
    f.check(f.custom("SignalFilterBankLog", [unsigned(f, 3000)], f.tensor([3000], I16), **options))


def test_an_unsigned_value_keeps_its_magnitude(f):
    floats = cast(f, unsigned(f, 200), np.float32)
    again = cast(f, cast(f, f.input([200], span=(0, 4e9)), U32), np.float32)
    f.check(floats, again, limit=0)


def test_delay(f):
    shape = [f.between(1, 3), f.between(1, 9)]
    y = f.custom(
        "SignalDelay", [f.input(shape, I16)], f.tensor(shape, I16), delay_length=f.between(0, 20)
    )
    f.check(y, runs=8)


@pytest.mark.parametrize("dtype", [I16, np.float32])
def test_overlap_add(f, dtype):
    rows, frames, size = f.between(1, 2), f.between(1, 3), f.between(1, 9)
    step = f.between(1, size)
    x, y = f.input([rows, frames, size], dtype), f.tensor([rows, frames * step], dtype)
    f.check(f.custom("SignalOverlapAdd", [x], y, T=TYPES[dtype], frame_step=step), runs=6, limit=0)


def check_where_valid(f, outputs):
    peer, ((x, _),) = f.interpreter(outputs), f.inputs
    feeds = np.stack([f.sample(x, None) for _ in range(14)])
    values, is_valid = map(np.stack, zip(*(predict(peer, [it], 2) for it in feeds), strict=True))
    results = f.run(f.save(outputs), {f"t{x}": feeds}, 2, "--steps")
    assert is_valid.any() and results[1].tolist() == is_valid.tolist()
    f.assert_agree(results[0][is_valid], values[is_valid], 0)


def test_framer(f):
    rows, frames, step = f.between(1, 2), f.between(1, 3), f.between(1, 5)
    options = {"frame_size": step + f.between(0, 9), "frame_step": step, "prefill": f.flip()}
    outputs = [f.tensor([rows, frames, options["frame_size"]], I16), f.tensor([], np.bool)]
    x = f.input([rows, frames * step], I16)
    check_where_valid(f, f.custom("SignalFramer", [x], outputs, **options))


def test_stacker(f):
    channels, left, right = f.between(1, 5), f.between(0, 3), f.between(0, 3)
    outputs = f.custom(
        "SignalStacker",
        [f.input([channels], I16)],
        [f.tensor([channels * (left + 1 + right)], I16), f.tensor([], np.bool)],
        num_channels=channels,
        stacker_left_context=left,
        stacker_right_context=right,
        stacker_step=f.between(1, left + 1 + right),
    )
    check_where_valid(f, outputs)


@pytest.mark.parametrize("place", ["input", "output", "MAXIMUM"])
def test_an_unsigned_tensor_is_refused_where_its_sign_would_be_lost(tmp_path, place):
    f = Lite(0, tmp_path, np.float32)
    x = f.input([3], U32) if place == "input" else unsigned(f, 3)
    x = f.operator(place, [x, x], f.tensor([3], U32)) if place == "MAXIMUM" else x
    with pytest.raises(AssertionError, match=f"UINT32 .*{place}"):
        qmote("inspect", f.save([x if place == "output" else cast(f, x, np.float32)]))
