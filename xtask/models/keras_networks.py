# mypy: disable-error-code="import-not-found"
"""The networks that come from Keras. The last word of a name is the form of its TFLite file."""

from collections.abc import Callable
from functools import partial

import keras
from keras import KerasTensor as Tensor
from keras import Model, applications, layers


def application(build: Callable[..., Model], size: int, **options: float) -> Callable[[], Model]:
    return partial(build, input_shape=(size, size, 3), weights=None, classes=20, **options)


def normalized(x: Tensor, activation: str = "relu") -> Tensor:
    return layers.Activation(activation)(layers.BatchNormalization()(x))


def conv(
    x: Tensor, filters: int, size: int | tuple[int, int], stride: int = 1, activation: str = "relu"
) -> Tensor:
    return normalized(layers.Conv2D(filters, size, stride, "same", use_bias=False)(x), activation)


def classifier(image: Tensor, features: Tensor) -> Model:
    pooled = layers.GlobalAveragePooling2D()(features)
    return Model(image, layers.Dense(12, activation="softmax")(pooled))


def efficientnet_lite() -> Model:
    image = keras.Input((128, 128, 3))
    x = conv(image, 32, 3, 2, "relu6")
    stages = [(16, 3, 1, 1), (24, 3, 2, 2), (40, 5, 2, 2), (80, 3, 2, 3), (112, 5, 1, 3)]
    for filters, size, stride, repeats in [*stages, (192, 5, 2, 4), (320, 3, 1, 1)]:
        for repeat in range(repeats):
            y = x if filters == 16 else conv(x, 6 * x.shape[-1], 1, 1, "relu6")
            y = layers.DepthwiseConv2D(size, 1 if repeat else stride, "same", use_bias=False)(y)
            y = conv(normalized(y, "relu6"), filters, 1, 1, "linear")
            x = x + y if repeat else y
    return classifier(image, conv(x, 1280, 1, 1, "relu6"))


def inception() -> Model:
    image = keras.Input((96, 96, 3))
    x = conv(conv(image, 24, 3, 2), 48, 3)
    for width in 16, 24, 40:
        x = layers.MaxPooling2D(3, 2)(x)
        for _ in range(2):
            branches = [
                conv(x, 2 * width, 1),
                conv(conv(x, width, 1), width, 5),
                conv(conv(conv(x, width, 1), width, (1, 7)), 2 * width, (7, 1)),
                conv(layers.AveragePooling2D(3, 1, "same")(x), width, 1),
            ]
            x = layers.Concatenate()(branches)
    return classifier(image, x)


def unet(is_transposed: bool) -> Model:
    x = image = keras.Input((96, 96, 3))
    skips = []
    for filters in 8, 16, 32:
        skips.append(conv(conv(x, filters, 3), filters, 3))
        x = layers.MaxPooling2D()(skips[-1])
    x = conv(x, 64, 3)
    for skip in reversed(skips):
        filters = skip.shape[-1]
        if is_transposed:
            x = layers.Conv2DTranspose(filters, 3, 2, "same")(x)
        else:
            x = layers.UpSampling2D(interpolation="bilinear")(x)
        x = conv(conv(layers.Concatenate()([x, skip]), filters, 3), filters, 3)
    return Model(image, layers.Conv2D(3, 1, activation="softmax")(x))


def tiny_yolo() -> Model:
    x = image = keras.Input((160, 160, 3))
    for filters in 8, 16, 32, 64, 128:
        fine = conv(x, filters, 3, 1, "leaky_relu")
        x = layers.MaxPooling2D()(fine)
    coarse = conv(conv(x, 256, 3, 1, "leaky_relu"), 64, 1, 1, "leaky_relu")
    fine = layers.Concatenate()([layers.UpSampling2D()(coarse), fine])
    heads = [layers.Conv2D(27, 1)(conv(y, 128, 3, 1, "leaky_relu")) for y in (coarse, fine)]
    boxes = layers.Concatenate(axis=1)([layers.Reshape((-1, 9))(head) for head in heads])
    return Model(image, layers.Activation("sigmoid")(boxes))


def ds_cnn() -> Model:
    features = keras.Input((49, 10, 1))
    x = conv(features, 172, (10, 4), 2)
    for _ in range(4):
        x = conv(normalized(layers.DepthwiseConv2D(3, padding="same")(x)), 172, 1)
    return classifier(features, x)


def audio_cnn() -> Model:
    samples = keras.Input((8000, 1))
    x = samples
    for filters, size, stride in (32, 80, 16), (32, 3, 1), (64, 3, 1), (64, 3, 1):
        x = layers.MaxPooling1D(3)(normalized(layers.Conv1D(filters, size, stride)(x)))
    return Model(samples, layers.Dense(35)(layers.GlobalAveragePooling1D()(x)))


def autoencoder() -> Model:
    x = features = keras.Input((784,))
    for units in 512, 200, 32, 200, 512:
        x = layers.Dense(units, activation="relu")(x)
    return Model(features, layers.Dense(784, activation="sigmoid")(x))


def vision_transformer() -> Model:
    image = keras.Input((64, 64, 3))
    x = layers.Reshape((64, 96))(layers.Conv2D(96, 8, 8)(image))
    for _ in range(3):
        y = layers.LayerNormalization()(x)
        x = x + layers.MultiHeadAttention(4, 24)(y, y)
        y = layers.Dense(192, activation="gelu")(layers.LayerNormalization()(x))
        x = x + layers.Dense(96)(y)
    pooled = layers.GlobalAveragePooling1D()(layers.LayerNormalization()(x))
    return Model(image, layers.Dense(10)(pooled))


NETWORKS: dict[str, tuple[str, Callable[[], Model]]] = {
    "keras_mobilenet_v1_float": (
        "MobileNet 0.5",
        application(applications.MobileNet, 128, alpha=0.5),
    ),
    "keras_mobilenet_v2_int8": ("MobileNetV2", application(applications.MobileNetV2, 128)),
    "keras_mobilenet_v2_hybrid": (
        "MobileNetV2 0.5",
        application(applications.MobileNetV2, 96, alpha=0.5),
    ),
    "keras_mobilenet_v3_int8": (
        "MobileNetV3-Small",
        application(applications.MobileNetV3Small, 160),
    ),
    "keras_efficientnet_b0_int8": ("EfficientNet-B0", application(applications.EfficientNetB0, 96)),
    "keras_efficientnet_lite_float": ("EfficientNet-Lite0", efficientnet_lite),
    "keras_inception_int8": ("Six Inception blocks", inception),
    "keras_unet_bilinear_int8": ("A U-Net that upsamples bilinearly", partial(unet, False)),
    "keras_unet_transposed_float": ("A U-Net with transposed convolutions", partial(unet, True)),
    "keras_tiny_yolo_int8": ("A detector like YOLOv3-tiny", tiny_yolo),
    "keras_ds_cnn_hybrid": ("A depthwise-separable keyword spotter", ds_cnn),
    "keras_audio_cnn_int8": ("A 1-D network on raw samples, like M5", audio_cnn),
    "keras_audio_cnn_float": ("A 1-D network on raw samples, like M5", audio_cnn),
    "keras_autoencoder_hybrid": ("A dense autoencoder", autoencoder),
    "keras_vit_hybrid": ("A vision transformer of three layers", vision_transformer),
}
