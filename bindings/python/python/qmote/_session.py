"""A model that is ready to run."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from qmote import _native
from qmote._options import Arguments, Model, PackOptions

if TYPE_CHECKING:
    from typing import Self

    import numpy as np
    from typing_extensions import Unpack


class TensorInfo(NamedTuple):
    """An input or an output."""

    name: str
    alias: str | None
    """Its name in a TFLite signature."""
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    """The size of each dimension, or its bound if it varies."""
    dimension_names: tuple[str | None, ...]
    """The name of each dimension that varies."""
    scale: float | None
    """If it is quantized, a value stands for `(value - zero_point) * scale`."""
    zero_point: int | None


class AudioInfo(NamedTuple):
    """What a front end takes. Lengths are in samples."""

    sample_rate: int
    first_result: int
    interval: int
    padding: int


class Session(_native.Session):
    """An ONNX, TFLite or packed model with its working memory.

    A run releases the GIL. Threads that share a session take turns, so give each its own to run in
    parallel. Streaming state lasts until `reset`.
    """

    def __new__(
        cls,
        model: Model,
        *,
        threads: int = 1,
        kernels: str | None = None,
        **options: Unpack[PackOptions],
    ) -> Self:
        with Arguments() as given:
            flags = given.flags({"threads": threads, "kernels": kernels, **options})
            return super().__new__(cls, ["qmote", *flags, "--", given.model(model)])

    @property
    def inputs(self) -> list[TensorInfo]:
        """The inputs, in order."""
        return [TensorInfo(*fields) for fields in self._tensors(False)]

    @property
    def outputs(self) -> list[TensorInfo]:
        """The outputs, in order."""
        return [TensorInfo(*fields) for fields in self._tensors(True)]

    @property
    def audio(self) -> AudioInfo | None:
        """What `listen` takes, if the model has a front end."""
        fields = self._audio()
        return AudioInfo(*fields) if fields else None
