"""Writes 30 networks from Keras and PyTorch, with seeded random weights, as a suite."""

import entry
import keras_export
import keras_networks
import torch_export
import torch_networks

# A last-bit change before a quantizer moves a code, and later layers magnify that.
FLOAT, QUANTIZED = entry.relative(1e-3), entry.relative(0.05)


def main() -> None:
    names = [*keras_networks.NETWORKS, *torch_networks.NETWORKS]
    for folder, seed in entry.requested(__doc__, names):
        name, form = folder.name, folder.name.rpartition("_")[2]
        if name in keras_networks.NETWORKS:
            about, build = keras_networks.NETWORKS[name]
            model, sample = keras_export.export(build, form, folder, seed)
        else:
            about, build, shape = torch_networks.NETWORKS[name]
            model, sample = torch_export.export(build, shape, form, folder, seed)
        about = f"{about}, with random weights, in {form} form"
        entry.complete(model, [sample], about, FLOAT if form == "float" else QUANTIZED)


if __name__ == "__main__":
    main()
