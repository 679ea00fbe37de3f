# mypy: disable-error-code="import-not-found, import-untyped"
"""Gives a Keras network weights like trained ones, and converts it to TFLite."""

from collections.abc import Callable
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from entry import Array

SAMPLES = 8


def randomize(model: keras.Model, samples: Array, random: np.random.Generator) -> None:
    """Keeps activations near unit size: He's weights, and batch norms that have seen `samples`."""
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
        is_depthwise = isinstance(layer, keras.layers.DepthwiseConv2D)
        for weight in layer.trainable_weights:
            shape = weight.shape
            if weight.name == "kernel":
                fan_in = np.prod(shape[: -2 if is_depthwise else -1])
                weight.assign(random.normal(0, (2 / fan_in) ** 0.5, shape))
            elif weight.name == "gamma":
                weight.assign(random.uniform(0.4, 1, shape))
            elif weight.name == "beta":
                weight.assign(random.normal(0.5, 0.3, shape))
            elif weight.name in ("bias", "alpha"):
                weight.assign(random.normal(0, 0.1, shape))
    model(samples, training=True)


def export(
    build: Callable[[], keras.Model], form: str, folder: Path, seed: int
) -> tuple[Path, Array]:
    """The file, in `float`, `hybrid`, `int8` or `16x8` form, and an input for it."""
    keras.backend.clear_session()
    keras.utils.set_random_seed(seed)
    model, random = build(), np.random.default_rng(seed)
    takes_pixels = any(isinstance(layer, keras.layers.Rescaling) for layer in model.layers)
    low, high = (0, 255) if takes_pixels else (-1, 1)
    samples = random.uniform(low, high, (SAMPLES, *model.input_shape[1:])).astype(np.float32)
    randomize(model, samples, random)

    x = keras.Input(model.input_shape[1:], batch_size=1)
    converter = tf.lite.TFLiteConverter.from_keras_model(keras.Model(x, model(x)))
    if form != "float":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    integers = {"int8": "int8", "16x8": "int16"}.get(form)
    if integers:
        converter.representative_dataset = lambda: ([sample[None]] for sample in samples)
        wide = tf.lite.OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8
        narrow = tf.lite.OpsSet.TFLITE_BUILTINS_INT8
        converter.target_spec.supported_ops = [narrow if form == "int8" else wide]
        converter.inference_input_type = converter.inference_output_type = tf.as_dtype(integers)
    (path := folder / "model.tflite").write_bytes(converter.convert())

    if not integers:
        return path, samples[:1]
    scale, zero = Interpreter(str(path)).get_input_details()[0]["quantization"]
    ends = np.iinfo(integers)
    return path, np.clip(np.round(samples[:1] / scale) + zero, ends.min, ends.max).astype(integers)
