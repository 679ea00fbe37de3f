"""Turns Python's values into the arguments of the command."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict

from qmote._errors import Error, InputError, OptionError

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from typing_extensions import Self

File: TypeAlias = "str | os.PathLike[str]"
# A file, or its contents.
Model: TypeAlias = "File | bytes | bytearray | memoryview"
# A size, or a bound such as "..8".
Extent: TypeAlias = int | str
Arrays: TypeAlias = "File | ArrayLike | Mapping[str, ArrayLike]"


class PackOptions(TypedDict, total=False):
    """The options of `qmote pack`; see its `--help`."""

    signature: str | None
    dim: Mapping[str, Extent] | None
    shape: Mapping[str, Sequence[Extent]] | None
    const: Mapping[str, float | bool] | None
    output: str | Sequence[str] | None
    state: Mapping[str, str] | None
    context: int | None
    quantize: Literal["int8", "int4", "static", "static16"] | None
    samples: Arrays | None
    io: str | None
    max_error: float | None
    block_size: int | None
    keep_float: str | Sequence[str] | None
    activations: Literal["per-tensor", "per-row"] | None
    target: str | None
    ram: int | None
    audio: Literal["micro-wake-word", "micro-speech", "mfcc", "log-mel"] | None
    sample_rate: int | None
    window: int | None
    hop: int | None
    fft_length: int | None
    bands: int | None
    frequencies: str | tuple[float, float] | None
    stride: int | None
    coefficients: int | None
    mel_scale: str | None
    log_scale: str | None
    top_db: float | None
    center: bool | None


def text(value: object) -> str:
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, list | tuple):
        return ",".join(map(text, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


class Arguments:
    """Makes the arguments of one call. What is given in memory lies in files until that ends."""

    def __init__(self) -> None:
        self._folder: tempfile.TemporaryDirectory[str] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> None:
        if self._folder is None:
            return
        self._folder.cleanup()
        if isinstance(error, Error):
            # Each file is named after the argument that it holds.
            error.args = (str(error).replace(self._folder.name + os.sep, ""),)

    def _path(self, name: str) -> Path:
        self._folder = self._folder or tempfile.TemporaryDirectory(prefix="qmote-")
        return Path(self._folder.name, name)

    def model(self, model: Model, name: str = "model") -> str:
        if isinstance(model, bytes | bytearray | memoryview):
            self._path(name).write_bytes(model)
            model = self._path(name)
        return os.fspath(model)

    def arrays(self, value: Arrays, name: str) -> str:
        """The path of a file that has `value`, unless that is one."""
        if isinstance(value, str | os.PathLike):
            return os.fspath(value)
        from qmote import _arrays

        if isinstance(value, Mapping):
            _arrays.save_all(path := self._path(f"{name}.npz"), value)
        else:
            _arrays.save(path := self._path(f"{name}.npy"), value)
        return str(path)

    def samples(self, value: Arrays) -> str:
        try:
            return self.arrays(value, "samples")
        except InputError as error:
            forms = "a path, an array, or a dict with an array for each input"
            raise OptionError(f"samples: {error}; give {forms}") from None

    def flags(self, options: Mapping[str, Any]) -> Iterator[str]:
        for keyword, value in options.items():
            flag = "--" + keyword.replace("_", "-")
            if value is None:
                continue
            if keyword == "samples":
                yield f"{flag}={self.samples(value)}"
            elif isinstance(value, Mapping):
                yield from (f"{flag}={name}={text(item)}" for name, item in value.items())
            elif keyword == "frequencies" and isinstance(value, list | tuple):
                yield f"{flag}={'..'.join(map(text, value))}"
            elif isinstance(value, list | tuple | set):
                yield from (f"{flag}={text(item)}" for item in value)
            else:
                yield f"{flag}={text(value)}"
