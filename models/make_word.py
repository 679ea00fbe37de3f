"""Train a wake-word model on synthesized speech, and write it and a sound beside this script.

The word is the vowels of "ah-ee-oh". Other orders of vowels, tones and noise are not the word.
"""

import wave
from pathlib import Path

import flatbuffers
import numpy as np
from numpy.typing import NDArray
from pymicro_features import MicroFrontend
from tflite_micro.tensorflow.lite.micro.python import schema_py_generated as schema

Floats = NDArray[np.float64]
Layers = list[tuple[Floats, Floats]]

FOLDER = Path(__file__).parent
RATE, FRAMES, BANDS = 16000, 64, 40
# The first layer sees so many frames at a time.
GROUP = 4
# The first three formants of each vowel, in hertz.
VOWELS = {
    "a": (730, 1090, 2440),
    "e": (530, 1840, 2480),
    "i": (270, 2290, 3010),
    "o": (450, 800, 2600),
    "u": (300, 870, 2240),
}
WORD = "aio"
random = np.random.default_rng(0)


def say(vowels: str) -> Floats:
    """The harmonics of a falling pitch, weighted by formants that glide from vowel to vowel."""
    time = np.linspace(0, 1, int(RATE * random.uniform(0.42, 0.55)))
    pitch = random.uniform(95, 230) * (1.1 - 0.2 * time)
    places = (np.arange(len(vowels))[:, None] + [0.25, 0.75]).ravel() / len(vowels)
    targets = np.repeat([VOWELS[it] for it in vowels], 2, axis=0) * random.uniform(0.9, 1.15)
    formants = np.array([np.interp(time, places, it) for it in targets.T])[:, None]
    orders = np.arange(1, int(3600 / pitch[0]))[:, None]
    gains = (1 / (1 + ((orders * pitch - formants) / 90) ** 2)).sum(axis=0) / orders**0.5
    voice = (gains * np.sin(orders * np.cumsum(pitch) * 2 * np.pi / RATE)).sum(axis=0)
    sound: Floats = voice / abs(voice).max() * np.sin(np.pi * time) ** 0.4
    return sound


def other_sound() -> Floats:
    vowels = "".join(random.choice(list(VOWELS), random.integers(1, 5)))
    time = np.arange(int(RATE * random.uniform(0.1, 0.6))) / RATE
    match random.integers(8):
        case 0:
            return np.sin(2 * np.pi * random.uniform(200, 4000) * time)
        case 1:
            return random.normal(0, 0.3, len(time))
        case 2:
            return say(random.choice(["oia", "iao", "aoi", "ai", "io", "ao"]))
    return say("oui" if WORD in vowels or vowels in ("aiu", "aeo") else vowels)


def record(sounds: list[tuple[Floats, float]], seconds: float) -> NDArray[np.int16]:
    """Each sound ends at the second beside it, over noise."""
    level = 10 ** random.uniform(3, 4.3)
    samples = random.normal(0, level * 10 ** random.uniform(-3, -1.3), int(RATE * seconds))
    for sound, end in sounds:
        samples[int(RATE * end) - len(sound) : int(RATE * end)] += level * sound
    return samples.round().clip(-32768, 32767).astype(np.int16)


def features(samples: NDArray[np.int16]) -> Floats:
    front_end, blocks = MicroFrontend(), samples.reshape(-1, RATE // 100)
    rows = [front_end.process_samples(block.tobytes()).features for block in blocks]
    return np.array([row for row in rows if row]).clip(0, 26)


def examples(count: int) -> tuple[Floats, Floats]:
    """Windows of features, and whether each ends just after the word."""
    windows, labels = [], []
    for index in range(count):
        is_word, start = index % 3 == 0, random.uniform(0, 0.6)
        sounds = [(say(WORD) if is_word else other_sound(), 0.75 + start)]
        rows = features(record(sounds, 2))
        for delay in [*random.integers(0, 10, 3), *random.integers(-10, -5, 1) * 3, 35, 55]:
            end = max(FRAMES, 73 + int(100 * start) + delay)
            windows.append(rows[end - FRAMES : end])
            labels.append(is_word and 0 <= delay < 10)
    return np.array(windows), np.array(labels, float)


def forward(layers: Layers, windows: Floats) -> list[Floats]:
    """The input of each layer, and then the logit."""
    values = [windows]
    for index, (weights, bias) in enumerate(layers):
        values[-1] = values[-1].reshape(-1, len(weights))
        values.append(np.maximum(values[-1] @ weights + bias, 0 if index < 2 else -np.inf))
    return values


def train(windows: Floats, labels: Floats) -> Layers:
    """Adam on the cross-entropy."""
    shapes = [(GROUP * BANDS, 12), (FRAMES // GROUP * 12, 16), (16, 1)]
    layers = [(random.normal(0, (2 / it[0]) ** 0.5, it), np.zeros(it[1])) for it in shapes]
    moments = [[np.zeros((2, *it.shape)) for it in layer] for layer in layers]
    for step in range(12000):
        batch = random.integers(len(labels), size=64)
        *inputs, logits = forward(layers, windows[batch] / 26)
        error = (0.5 + 0.5 * np.tanh(logits / 2) - labels[batch, None]) / len(batch)
        for layer, x, moment in reversed(list(zip(layers, inputs, moments, strict=True))):
            error = error.reshape(len(x), -1)
            gradients = [x.T @ error + 3e-4 * layer[0], error.sum(axis=0)]
            error = error @ layer[0].T * (x > 0)
            for values, gradient, (mean, square) in zip(layer, gradients, moment, strict=True):
                mean += 0.1 * (gradient - mean)
                square += 0.01 * (gradient**2 - square)
                values -= 2e-3 * (1 - step / 12000) * mean / (square**0.5 + 1e-8)
    return [(layers[0][0] / 26, layers[0][1]), *layers[1:]]


def to_tflite(layers: Layers, windows: Floats) -> bytes:
    """In static int8, with the input that microWakeWord's models have."""
    graph, codes = schema.SubGraphT([], [0], [], []), schema.BuiltinOperator
    model = schema.ModelT(3, [], [graph], buffers=[schema.BufferT()])

    def tensor(name: str, shape: list[int], scale: float, zero: int) -> int:
        by = schema.QuantizationParametersT(scale=[scale], zeroPoint=[zero])
        graph.tensors.append(schema.TensorT(shape, schema.TensorType.INT8, 0, name, by))
        return len(graph.tensors) - 1

    def constant(name: str, values: Floats, scale: float) -> int:
        index, is_bias = tensor(name, list(values.T.shape), scale, 0), values.ndim == 1
        stored = np.round(values / scale).T.astype("<i4" if is_bias else "i1")
        graph.tensors[index].type = schema.TensorType.INT32 if is_bias else schema.TensorType.INT8
        graph.tensors[index].buffer = len(model.buffers)
        model.buffers.append(schema.BufferT(np.frombuffer(stored.tobytes(), np.uint8)))
        return index

    def operator(code: int, inputs: list[int], output: int) -> int:
        graph.operators.append(schema.OperatorT(len(graph.operators), inputs, [output]))
        model.operatorCodes.append(schema.OperatorCodeT(code, builtinCode=code))
        return output

    scale, results = 26 / 255, forward(layers, windows)[1:]
    x = tensor("frames", [1, FRAMES, BANDS], scale, -128)
    for name, (weights, bias), y in zip(
        ["groups", "hidden", "logit"], layers, results, strict=True
    ):
        step = abs(weights).max() / 127
        inputs = [x, constant(f"{name}_weights", weights, step)]
        inputs.append(constant(f"{name}_bias", bias, step * scale))
        # With the lowest zero point, quantizing is the ReLU.
        scale, zero = (1 / 16, 0) if name == "logit" else (y.max() / 255, -128)
        shape = [y.size // len(windows) // len(bias), len(bias)]
        x = operator(codes.FULLY_CONNECTED, inputs, tensor(name, shape, scale, zero))
    graph.outputs = [operator(codes.LOGISTIC, [x], tensor("probability", [1, 1], 1 / 256, -128))]
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def main() -> None:
    with wave.open(str(FOLDER / "word.wav"), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes(record([(say("oia"), 0.8), (say(WORD), 1.6)], 2).tobytes())
    windows, labels = examples(2400)
    layers = train(windows, labels)
    (FOLDER / "word.tflite").write_bytes(to_tflite(layers, windows))
    windows, labels = examples(300)
    is_heard = forward(layers, windows)[-1].ravel() > 0
    print(f"Of new windows, it hears {is_heard[labels > 0].mean():.1%} of those with the word,")
    print(f"and {is_heard[labels == 0].mean():.1%} of the others")


if __name__ == "__main__":
    main()
