"""Runs quantized neural networks, with the same bits on phones, microcontrollers and hosts.

    session = qmote.Session("digits.onnx")
    scores = session.run({"pixels": pixels})["scores"]

Each keyword option is the flag of the `qmote` command that has its name.
"""

from qmote._commands import compare, inspect, kernels, pack
from qmote._errors import Error, InputError, ModelError, OptionError
from qmote._native import VERSION as __version__
from qmote._session import AudioInfo, Session, TensorInfo

__all__ = [
    "AudioInfo",
    "Error",
    "InputError",
    "ModelError",
    "OptionError",
    "Session",
    "TensorInfo",
    "__version__",
    "compare",
    "inspect",
    "kernels",
    "pack",
]
