# mypy: disable-error-code="import-not-found"
"""Gives a PyTorch network weights like trained ones, and exports and quantizes it as ONNX."""

from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace

import torch
from entry import Array
from onnxruntime import quantization
from torch import nn

SAMPLES = 8


def randomize(model: nn.Module, samples: torch.Tensor) -> None:
    """Keeps activations near unit size: He's weights, and batch norms that have seen `samples`."""
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
            layer.momentum = 1.0
            nn.init.uniform_(layer.weight, 0.4, 1)
            nn.init.normal_(layer.bias, 0.5, 0.3)
        elif isinstance(layer, nn.Conv1d | nn.Conv2d | nn.Linear):
            nn.init.kaiming_normal_(layer.weight)
            if layer.bias is not None:
                nn.init.normal_(layer.bias, 0, 0.1)
        elif isinstance(layer, nn.MultiheadAttention):
            # The layers of an encoder start as copies of one, which the exporter would share.
            nn.init.xavier_normal_(layer.in_proj_weight)
            nn.init.normal_(layer.in_proj_bias, 0, 0.1)
    with torch.no_grad():
        model.train()(samples)
    model.eval()


def export(
    build: Callable[[], nn.Module], shape: tuple[int, ...], form: str, folder: Path, seed: int
) -> tuple[Path, Array]:
    """The file, in `float`, `dynamic`, `qdq` or `qdqu8` form, and an input for it."""
    torch.manual_seed(seed)
    model, path = build(), folder / "model.onnx"
    table = next(model.children())
    if isinstance(table, nn.Embedding):
        samples = torch.randint(table.num_embeddings, (SAMPLES, *shape))
    else:
        samples = torch.randn(SAMPLES, *shape)
    randomize(model, samples)

    # Files from both exporters are in use, and ONNX Runtime's quantizers grew up with the older.
    exporter = {"dynamo": form == "float", "external_data": False, "verbose": False}
    torch.onnx.export(model, (samples[:1],), path, input_names=["x"], **exporter)
    if form != "float":
        quantization.quant_pre_process(path, path, skip_symbolic_shape=True)
    if form == "dynamic":
        quantization.quantize_dynamic(path, path)
    elif form != "float":
        feeds = ({"x": sample[None].numpy()} for sample in samples)
        reader = SimpleNamespace(get_next=lambda: next(feeds, None))
        # Signed activations are the default, but on x86 ONNX Runtime then runs many layers in
        # float. Unsigned ones make it the harder peer.
        codes = quantization.QuantType["QUInt8" if form == "qdqu8" else "QInt8"]
        quantization.quantize_static(path, path, reader, per_channel=True, activation_type=codes)
    return path, samples[:1].numpy()
