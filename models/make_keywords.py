"""Write keywords.tflite beside this script: a network to time, with seeded weights and no training.

It has the layers of MLPerf Tiny's keyword model, so its time compares with published ones.
"""

from pathlib import Path

import numpy as np
import tensorflow as tf

SHAPE, CHANNELS, BLOCKS, WORDS = (49, 10, 1), 64, 4, 12


def main() -> None:
    tf.keras.utils.set_random_seed(0)
    layers = tf.keras.layers
    common = {"padding": "same", "activation": "relu", "bias_initializer": "random_normal"}
    features = tf.keras.Input(SHAPE, batch_size=1, name="features")
    x = layers.Conv2D(CHANNELS, (10, 4), 2, kernel_initializer="he_normal", **common)(features)
    spread = tf.keras.initializers.RandomNormal(stddev=0.47, seed=1)
    for _ in range(BLOCKS):
        x = layers.DepthwiseConv2D(3, depthwise_initializer=spread, **common)(x)
        x = layers.Conv2D(CHANNELS, 1, kernel_initializer="he_normal", **common)(x)
    x = layers.Flatten()(layers.AveragePooling2D(x.shape[1:3])(x))
    network = tf.keras.Model(features, layers.Dense(WORDS, "softmax")(x))

    samples = np.random.default_rng(0).uniform(-1, 1, (20, 1, *SHAPE)).astype(np.float32)
    converter = tf.lite.TFLiteConverter.from_keras_model(network)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([sample] for sample in samples)
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    Path(__file__).with_name("keywords.tflite").write_bytes(converter.convert())


if __name__ == "__main__":
    main()
