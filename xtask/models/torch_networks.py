# mypy: disable-error-code="import-not-found", allow-subclassing-any
"""The networks that come from PyTorch. The last word of a name is the form of its ONNX file."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torchvision import models
from torchvision.models.convnext import CNBlockConfig
from torchvision.ops import Conv2dNormActivation


class Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


class Skip(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([x, super().forward(x)], 1)


class SplitBlock(nn.Module):
    """YOLOv8's C2f."""

    def __init__(self, width: int) -> None:
        super().__init__()
        half = width // 2
        self.first, self.last = silu(width, width, 1), silu(3 * half, width, 1)
        self.inner = Residual(silu(half, half, 3), silu(half, half, 3))

    def forward(self, x: Tensor) -> Tensor:
        left, right = self.first(x).chunk(2, 1)
        return self.last(torch.cat([left, right, self.inner(right)], 1))


class Recurrent(nn.Module):
    def __init__(self, cell: type[nn.RNNBase], is_bidirectional: bool) -> None:
        super().__init__()
        self.cells = cell(40, 128, 2, batch_first=True, bidirectional=is_bidirectional)
        self.head = nn.Linear(256 if is_bidirectional else 128, 29)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.cells(x)[0])


class TextTransformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.words, self.positions = nn.Embedding(5000, 128), nn.Parameter(torch.randn(48, 128))
        layer = nn.TransformerEncoderLayer(128, 4, 512, activation="gelu", batch_first=True)
        self.encoder, self.head = nn.TransformerEncoder(layer, 3), nn.Linear(128, 16)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.encoder(self.words(x) + self.positions).mean(1))


def silu(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Module:
    return Conv2dNormActivation(inputs, outputs, size, stride, activation_layer=nn.SiLU)


def yolo() -> nn.Module:
    def down(width: int) -> list[nn.Module]:
        return [silu(width, 2 * width, 3, 2), SplitBlock(2 * width)]

    pyramid = [Skip(nn.MaxPool2d(5, 1, 2)), silu(512, 128, 1)]
    coarse = Skip(*down(128), *pyramid, nn.Upsample(scale_factor=2))
    head = [silu(256, 64, 1), SplitBlock(64), nn.Conv2d(64, 24, 1), nn.Flatten(2), nn.Sigmoid()]
    return nn.Sequential(silu(3, 16, 3, 2), *down(16), *down(32), *down(64), coarse, *head)


def unet() -> nn.Module:
    def double(inputs: int, outputs: int) -> list[nn.Module]:
        return [Conv2dNormActivation(inputs, outputs), Conv2dNormActivation(outputs, outputs)]

    inner: list[nn.Module] = []
    for width in 48, 24, 12:
        up = nn.ConvTranspose2d(2 * width, width, 2, 2)
        below = Skip(nn.MaxPool2d(2), *double(width, 2 * width), *inner, up)
        inner = [below, *double(2 * width, width)]
    return nn.Sequential(*double(1, 12), *inner, nn.Conv2d(12, 2, 1))


def espcn() -> nn.Module:
    first = [nn.Conv2d(1, 64, 5, padding=2), nn.Tanh(), nn.Conv2d(64, 32, 3, padding=1), nn.Tanh()]
    return nn.Sequential(*first, nn.Conv2d(32, 9, 3, padding=1), nn.PixelShuffle(3))


def tcn() -> nn.Module:
    def causal(dilation: int) -> list[nn.Module]:
        conv = nn.Conv1d(48, 48, 3, dilation=dilation)
        return [nn.ConstantPad1d((2 * dilation, 0), 0), conv, nn.BatchNorm1d(48), nn.ReLU()]

    blocks = [Residual(*causal(dilation), *causal(dilation)) for dilation in (1, 2, 4, 8, 16)]
    return nn.Sequential(nn.Conv1d(13, 48, 1), *blocks, nn.Conv1d(48, 10, 1))


def mlp() -> nn.Module:
    sizes = [(300, 1024), (1024, 512), (512, 256)]
    hidden = [nn.Sequential(nn.Linear(*size), nn.BatchNorm1d(size[1]), nn.ReLU()) for size in sizes]
    return nn.Sequential(*hidden, nn.Linear(256, 20))


def convnext() -> nn.Module:
    stages = [(40, 80, 2), (80, 160, 2), (160, 320, 4), (320, None, 2)]
    return models.ConvNeXt([CNBlockConfig(*stage) for stage in stages], layer_scale=0.3)


def densenet() -> nn.Module:
    return models.DenseNet(16, (3, 6, 8, 4), 32, num_classes=100)


def image(size: int) -> tuple[int, ...]:
    return 3, size, size


# What each is, what builds it, and the shape of its input without the batch.
NETWORKS: dict[str, tuple[str, Callable[[], nn.Module], tuple[int, ...]]] = {
    "torch_resnet18_qdqu8": ("ResNet-18", models.resnet18, image(112)),
    "torch_squeezenet_float": ("SqueezeNet 1.1", models.squeezenet1_1, image(160)),
    "torch_shufflenet_float": ("ShuffleNetV2 1.0", models.shufflenet_v2_x1_0, image(160)),
    "torch_mobilenet_v2_qdqu8": ("MobileNetV2", models.mobilenet_v2, image(160)),
    "torch_mobilenet_v3_float": ("MobileNetV3-Small", models.mobilenet_v3_small, image(160)),
    "torch_densenet_qdqu8": ("A small DenseNet", densenet, image(96)),
    "torch_convnext_float": ("A small ConvNeXt", convnext, image(96)),
    "torch_yolo_qdqu8": ("A detector like YOLOv8n, with one head", yolo, image(160)),
    "torch_unet_qdq": ("A U-Net with transposed convolutions", unet, (1, 64, 64)),
    "torch_espcn_float": ("The super-resolution network ESPCN", espcn, (1, 64, 64)),
    "torch_tcn_dynamic": ("A causal, dilated 1-D network", tcn, (13, 200)),
    "torch_mlp_dynamic": ("A dense classifier", mlp, (300,)),
    "torch_transformer_dynamic": ("A text classifier of three layers", TextTransformer, (48,)),
    "torch_lstm_dynamic": ("A bidirectional LSTM", partial(Recurrent, nn.LSTM, True), (50, 40)),
    "torch_gru_float": ("A GRU of two layers", partial(Recurrent, nn.GRU, False), (50, 40)),
}
