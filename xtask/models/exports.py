# mypy: disable-error-code="import-not-found, misc"
"""Writes networks with loops, 16-bit activations, selection and sizes that depend on data."""

from collections.abc import Callable

import entry
import keras
import keras_export
import torch
from keras import layers as keras_layers
from torch import Tensor, nn
from torch.nn import functional
from transformers import VitsConfig, VitsModel


def stack(shape: tuple[int, ...], *parts: Callable[[], keras.Layer]) -> Callable[[], keras.Model]:
    return lambda: keras.Sequential([keras.Input(shape), *(part() for part in parts)])


def layer(name: str, *arguments: object, **options: object) -> Callable[[], keras.Layer]:
    return lambda: getattr(keras_layers, name)(*arguments, **options)


def both_ways(name: str, units: int) -> Callable[[], keras.Layer]:
    return lambda: keras_layers.Bidirectional(layer(name, units, return_sequences=True)())


def attending() -> keras.Model:
    x = keras.Input((12, 32))
    y = x + keras_layers.MultiHeadAttention(2, 16)(x, x)
    return keras.Model(x, keras_layers.Dense(8, activation="gelu")(y))


HEAD, SEQUENCE = layer("Dense", 6, activation="softmax"), (24, 40)
KEYWORDS = stack(
    (49, 10, 1),
    layer("Conv2D", 64, (10, 4), 2, "same", activation="relu"),
    *[layer("SeparableConv2D", 64, 3, padding="same", activation="relu")] * 4,
    layer("GlobalAveragePooling2D"),
    HEAD,
)
STACKED = stack(SEQUENCE, layer("LSTM", 48, return_sequences=True), layer("GRU", 40), HEAD)
TWO_WAY = stack(SEQUENCE, both_ways("GRU", 32), both_ways("LSTM", 24))
DECODER = stack(
    (8, 8, 12),
    layer("Conv2DTranspose", 16, 3, 2, "same"),
    layer("LeakyReLU"),
    layer("MaxPooling2D"),
    layer("Conv2D", 4, 3, dilation_rate=2, activation="tanh"),
    layer("UpSampling2D"),
    layer("Conv2D", 2, 1, activation="sigmoid"),
)
# The last word of a name is the form of its TFLite file.
KERAS = {
    "keras_stacked_float": STACKED,
    "keras_stacked_hybrid": STACKED,
    "keras_two_way_float": TWO_WAY,
    "keras_two_way_hybrid": TWO_WAY,
    "keras_reset_before_float": stack(
        SEQUENCE, layer("GRU", 32, reset_after=False, go_backwards=True)
    ),
    "keras_simple_rnn_float": stack(SEQUENCE, layer("SimpleRNN", 32, return_sequences=True), HEAD),
    "keras_masked_hybrid": stack(SEQUENCE, layer("Masking"), layer("LSTM", 32), HEAD),
    "keras_relu_cell_float": stack(SEQUENCE, layer("LSTM", 16, activation="relu"), HEAD),
    "keras_conv_lstm_float": stack((4, 8, 8, 3), layer("ConvLSTM2D", 4, 3, padding="same")),
    "keras_unrolled_int8": stack((6, 8), layer("GRU", 8, unroll=True), HEAD),
    "keras_unrolled_16x8": stack((6, 8), layer("LSTM", 8, unroll=True), HEAD),
    "keras_keywords_int8": KEYWORDS,
    "keras_keywords_16x8": KEYWORDS,
    "keras_decoder_16x8": DECODER,
    "keras_attending_16x8": attending,
}


class Function(nn.Module):
    def __init__(self, function: Callable[..., Tensor], *parts: nn.Module) -> None:
        super().__init__()
        self.function, self.parts = function, nn.ModuleList(parts)

    def forward(self, x: Tensor) -> Tensor:
        return self.function(x, *self.parts)


def branching(x: Tensor, mix: nn.Module) -> Tensor:
    return torch.cond(x.sum() > 0, lambda x: mix(x).tanh(), lambda x: mix(x.sin()) * 2, (x,))


def warped(x: Tensor, flow: nn.Module) -> Tensor:
    return functional.grid_sample(x, flow(x).tanh().permute(0, 2, 3, 1), align_corners=False)


def routed(x: Tensor, gate: nn.Module) -> Tensor:
    best, experts = gate(x).topk(2)
    return torch.zeros(len(x), 8).scatter(1, experts, best.softmax(1))


def assigned(x: Tensor) -> Tensor:
    y = x.clone()
    y[:, 2:5] = x[:, :3] * 2
    y[y > 1] = 0.5
    return y[y[:, 0] > 0]


def speaking() -> nn.Module:
    """Without noise, which no two runtimes draw alike."""
    sizes = {"hidden_size": 32, "flow_size": 32, "ffn_dim": 64, "upsample_initial_channel": 64}
    model = VitsModel(
        VitsConfig(num_hidden_layers=2, noise_scale=0.0, noise_scale_duration=0.0, **sizes)
    )
    return Function(lambda x, vits: vits(x).waveform, model)


def cubic(x: Tensor) -> Tensor:
    return functional.interpolate(x, scale_factor=1.5, mode="bicubic")


# A network, the shape of its input, and the bounds that it needs.
TORCH: dict[str, tuple[Callable[[], nn.Module], tuple[int, ...], list[str]]] = {
    "torch_branching": (lambda: Function(branching, nn.Linear(16, 16)), (9, 16), []),
    "torch_warped": (lambda: Function(warped, nn.Conv2d(8, 2, 3)), (1, 8, 34, 34), []),
    "torch_routed": (lambda: Function(routed, nn.Linear(32, 8)), (64, 32), []),
    "torch_assigned": (lambda: Function(assigned), (20, 8), []),
    "torch_cubic": (lambda: Function(cubic), (1, 8, 32, 32), []),
    "torch_grouped": (lambda: nn.ConvTranspose2d(32, 16, 3, 2, 1, 1, 4), (1, 32, 16, 16), []),
    "torch_vits": (speaking, (1, 12), ["--dim=frames=..25600"]),
}


# LiteRT gives the expected values, and rounds some integer layers otherwise than TFLite Micro.
CHECKS: dict[str, entry.Check] = {
    "hybrid": entry.relative(0.05),
    "int8": {"kind": "near", "limit": 2},
    "16x8": {"kind": "near", "limit": 16},
}


def main() -> None:
    for folder, seed in entry.requested(__doc__, [*KERAS, *TORCH]):
        name, form, options = folder.name, folder.name.rpartition("_")[2], list[str]()
        if name in KERAS:
            model, sample = keras_export.export(KERAS[name], form, folder, seed)
        else:
            torch.manual_seed(seed)
            (build, shape, options), model = TORCH[name], folder / "model.onnx"
            x = torch.randint(30, shape) if build is speaking else torch.randn(shape)
            axes = {"y": {1: "frames"}} if build is speaking else None
            torch.onnx.export(
                build().eval(),
                (x,),
                model,
                output_names=["y"],
                dynamic_axes=axes,
                dynamo=name == "torch_branching",
                external_data=False,
            )
            sample = x.numpy()
        check = CHECKS.get(form, entry.relative(1e-3))
        entry.complete(model, [sample], f"{name}, with random weights", check, options)


if __name__ == "__main__":
    main()
