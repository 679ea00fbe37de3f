"""Each preset of `--audio` against the code that models are trained with.

The network only hands on its input, so a run gives the features. TensorFlow and torchaudio are
large, so the tests that need them are skipped where they are not installed.
"""

import librosa
import numpy as np
import pytest
from harness import qmote
from numpy.lib.stride_tricks import sliding_window_view
from pymicro_features import MicroFrontend
from tflite_harness import TYPES, Lite, predict

RATE = 16000
I16, I32, U32 = np.int16, np.int32, np.uint32


@pytest.fixture(params=["noise", "hiss", "silence", "clipping", "lowest", "tones"])
def samples(request):
    length = RATE + 700
    random, time = np.random.default_rng(7), np.arange(length) / RATE
    swell = 1 + np.sin(2 * np.pi * 3 * time)
    values = {
        "noise": random.normal(0, 3000, length) * swell,
        "hiss": random.normal(0, 1, length),
        "silence": np.zeros(length),
        "clipping": 60000 * np.sin(2 * np.pi * 333 * time) + random.normal(0, 9000, length),
        "lowest": np.where(np.arange(length) % 160 == 80, -32768, 0),
        "tones": swell * sum(4000 * np.sin(2 * np.pi * it * time) for it in (440, 1000, 3500)),
    }[request.param]
    return values.round().clip(-32768, 32767).astype(I16)


@pytest.fixture
def features(tmp_path):
    def run(samples, shape, dtype, *options, **quantization):
        model = Lite(0, tmp_path, dtype)
        if dtype != np.float32:
            quantization = quantization or {"scale": 26 / 255, "zero": int(np.iinfo(dtype).min)}
        x = model.input(shape, **quantization)
        path = model.save(
            [model.operator("RESHAPE", [x, model.integers(shape)], model.like(x, shape))]
        )
        np.save(tmp_path / "sound.npy", samples)
        qmote("run", path, tmp_path / "sound.npy", "-o", tmp_path, "--audio", *options)
        return np.load(tmp_path / "output_0.npy")

    return run


def as_int8(features):
    return ((features.astype(int) * 256 + 333) // 666 - 128).clip(-128, 127).astype(np.int8)


def test_micro_wake_word(features, samples):
    front_end, starts = MicroFrontend(), range(0, len(samples) - 159, 160)
    rows = [front_end.process_samples(samples[at : at + 160].tobytes()).features for at in starts]
    expected = np.array([row for row in rows if row], np.float32)
    np.testing.assert_array_equal(features(samples, [40], np.float32, "micro-wake-word"), expected)

    windows = sliding_window_view(as_int8((expected * 25.6).round()), (3, 40))[::2]
    options = ["micro-wake-word", "--stride", 2]
    np.testing.assert_array_equal(features(samples, [1, 3, 40], np.int8, *options), windows)
    unsigned = features(samples, [1, 3, 40], np.uint8, *options)
    np.testing.assert_array_equal(unsigned, windows.astype(int) + 128)
    rescaled = features(samples, [40], np.int8, "micro-wake-word", scale=0.39, zero=-26)
    np.testing.assert_allclose(rescaled, expected / 0.39 - 26, atol=0.501)


def signal_operators(f, rate, length, bands, low, high):
    """The front end of micro_speech, from TFLite Micro's own operators."""
    points = 1 << (length - 1).bit_length()
    lost = points.bit_length() - 7

    def table(values):
        return f.tensor(np.shape(values), I16, data=values)

    def fixed(values):
        return table(np.floor(np.append(values, 0) * 4096))

    def mel(hertz):
        return 1127 * np.float32(np.log1p(np.float64(np.float32(hertz) / 700)))

    def gain(noise):
        return int(2**21 * (noise / 2 ** (10 - lost) + 80) ** -0.95 + 0.5)

    hann = 0.5 - 0.5 * np.cos(2 * np.pi / length * (np.arange(length) + 0.5))
    inputs = [f.input([length], I16), table(np.floor(hann * 4096 + 0.5))]
    x = f.custom("SignalWindow", inputs, f.tensor([length], I16), shift=12)
    x, shift = f.custom("SignalFftAutoScale", [x], [f.tensor([length], I16), f.tensor([], I32)])
    x = f.custom("SignalRfft", [x], f.tensor([points + 2], I16), T=TYPES[I16], fft_length=points)
    count = points // 2 + 1
    x = f.custom("SignalEnergy", [x], f.tensor([count], U32), start_index=0, end_index=count)

    corners = mel(low) + (mel(high) - mel(low)) / (bands + 1) * np.arange(bands + 2, dtype="f4")
    first = int(1.5 + low * points / rate)
    bins = mel(np.arange(first, count) * rate / points)
    bins = bins[bins <= corners[-1]]
    slope = np.searchsorted(corners[1:], bins)
    falling = (corners[slope + 1] - bins) / np.diff(corners)[slope]
    widths = np.bincount(slope, minlength=bands + 1)
    starts = widths.cumsum() - widths
    inputs = [x, fixed(falling), fixed(1 - falling), *map(table, (first + starts, starts, widths))]
    x = f.custom("SignalFilterBank", inputs, f.tensor([bands], np.uint64), num_channels=bands)
    x = f.custom("SignalFilterBankSquareRoot", [x, shift], f.tensor([bands], U32))
    x, noise = f.custom(
        "SignalFilterBankSpectralSubtraction",
        [x],
        [f.tensor([bands], U32), f.tensor([bands], U32)],
        alternate_one_minus_smoothing=2**14 - 983,
        alternate_smoothing=983,
        clamping=False,
        min_signal_remaining=819,
        num_channels=bands,
        one_minus_smoothing=2**14 - 409,
        smoothing=409,
        smoothing_bits=10,
        spectral_subtraction_bits=14,
    )
    gains = [gain(0), gain(1)]
    for a, b, c in (map(gain, (2**it, 3 * 2**it // 2, 2 * 2**it)) for it in range(1, 32)):
        gains += [a, 4 * b - 3 * a - c, 2 * a + 2 * c - 4 * b, 0]
    inputs = [x, noise, table(gains[:125])]
    x = f.custom("SignalPCAN", inputs, f.tensor([bands], U32), snr_shift=9 - lost)
    options = {"input_correction_bits": lost, "output_scale": 64}
    return f.interpreter([f.custom("SignalFilterBankLog", [x], f.tensor([bands], I16), **options)])


@pytest.mark.parametrize(
    ("options", "settings", "hop"),
    [
        ("", (RATE, 480, 40, 125, 7500), 320),
        ("--sample-rate 8000 --bands 24 --frequencies 60..3800", (8000, 240, 24, 60, 3800), 160),
        ("--window 1000 --hop 333", (RATE, 1000, 40, 125, 7500), 333),
    ],
)
def test_micro_speech(features, samples, tmp_path, options, settings, hop):
    peer = signal_operators(Lite(0, tmp_path, np.float32), *settings)
    frames = sliding_window_view(samples, settings[1])[::hop]
    rows = as_int8(np.array([predict(peer, [frame.copy()], 1)[0] for frame in frames]))
    windows = sliding_window_view(rows, (9, settings[2])).reshape(-1, 1, 9 * settings[2])
    result = features(samples, windows.shape[1:], np.int8, "micro-speech", *options.split())
    np.testing.assert_array_equal(result, windows)


def mfcc_by_formulas(clip):
    frames = sliding_window_view(clip, 480)[::320] * np.hanning(481)[:-1]
    mels = np.log1p(np.arange(257) * RATE / 512 / 700)
    corners = np.linspace(np.log1p(20 / 700), np.log1p(4000 / 700), 42)
    weights = np.array([np.interp(mels, corners[at : at + 3], [0, 1, 0]) for at in range(40)])
    logarithms = np.log(abs(np.fft.rfft(frames, 512)) @ weights.T + 1e-6)
    return logarithms @ np.cos(np.pi / 40 * np.outer(np.arange(40) + 0.5, range(10))) / 20**0.5


def mfcc_by_tensorflow(clip):
    signal = pytest.importorskip("tensorflow").signal
    magnitudes = abs(signal.stft(np.float32(clip), 480, 320).numpy())
    bands = magnitudes @ signal.linear_to_mel_weight_matrix(40, 257, RATE, 20, 4000).numpy()
    return signal.mfccs_from_log_mel_spectrograms(np.log(bands + 1e-6))[:, :10].numpy()


@pytest.mark.parametrize("reference", [mfcc_by_formulas, mfcc_by_tensorflow])
def test_mfcc(features, samples, reference):
    clips = sliding_window_view(samples, 48 * 320 + 480)[::320]
    expected = np.array([reference(it / max(it.max(), 1)) for it in clips])[:, None, ..., None]
    shape = expected.shape[1:]
    # The bands between tones are near the rounding error of a float transform.
    np.testing.assert_allclose(features(samples, shape, np.float32, "mfcc"), expected, atol=0.02)
    quantized = features(samples, shape, np.int8, "mfcc", scale=0.58, zero=83)
    np.testing.assert_allclose(quantized, (expected / 0.58 + 83).clip(-128, 127), atol=0.54)


def assert_same_decibels(result, expected):
    """They agree as magnitudes, to a share of the largest."""
    result, expected = (10 ** (np.float64(it) / 20) for it in (result, expected))
    np.testing.assert_allclose(result, expected, rtol=1e-4, atol=1e-5 * expected.max())


def spectrogram(samples, **settings):
    usual = {"sr": RATE, "n_fft": 400, "hop_length": 160, "n_mels": 80, "htk": True, "norm": None}
    return librosa.feature.melspectrogram(y=samples / 32768, **(usual | settings))


@pytest.mark.parametrize(
    ("options", "settings"),
    [
        ("", {}),
        ("--mel-scale slaney --center false", {"htk": False, "norm": "slaney", "center": False}),
        (
            "--fft-length 512 --window 401 --hop 99",
            {"n_fft": 512, "win_length": 401, "hop_length": 99},
        ),
        (
            "--window 441 --bands 33 --frequencies 50..7000",
            {"n_fft": 441, "n_mels": 33, "fmin": 50, "fmax": 7000},
        ),
    ],
)
def test_log_mel(features, samples, options, settings):
    expected = librosa.power_to_db(spectrogram(samples, **settings), top_db=None)[None]
    result = features(samples, expected.shape, np.float32, "log-mel", *options.split())
    assert_same_decibels(result, expected[None])


def test_log_mel_with_other_logarithms_and_time_first(features, samples):
    power = spectrogram(samples).T
    result = features(samples, power.shape, np.float32, "log-mel", "--top-db", 50)
    np.testing.assert_allclose(result, [librosa.power_to_db(power, top_db=50)], atol=0.01)
    result = features(samples, [1, 80], np.float32, "log-mel", "--log-scale", "natural")
    assert_same_decibels(result[:, 0] * 10 / np.log(10), 10 * np.log10(power + 1e-6))


def test_log_mel_is_that_of_torchaudio(features, samples):
    torch, transforms = pytest.importorskip("torch"), pytest.importorskip("torchaudio").transforms
    power = transforms.MelSpectrogram(RATE, hop_length=160, n_mels=80, pad_mode="constant")
    expected = transforms.AmplitudeToDB()(power(torch.tensor(samples / np.float32(32768)))).numpy()
    assert_same_decibels(features(samples, expected.shape, np.float32, "log-mel"), expected[None])
