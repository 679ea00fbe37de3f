"""What needs NumPy. It is imported on first use, so that the command starts without it."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qmote._errors import InputError


def as_array(value: ArrayLike) -> NDArray[Any]:
    try:
        return np.asarray(value)
    except ValueError as error:
        raise InputError(f"the value is no array: {error}") from None


def dense(value: ArrayLike, dtype: np.dtype[Any]) -> NDArray[Any]:
    """`value` in C order and in this machine's byte order.

    Python's own numbers have no width, and become `dtype` if they fit it. So does float64 for
    float32. Any other array keeps its type, since a cast could change what its values stand for.
    """
    array = as_array(value)
    kinds = array.dtype.kind + dtype.kind
    if not is_plain(value):
        fits = kinds == "ff" and (array.itemsize, dtype.itemsize) == (8, 4)
    elif kinds in ("ii", "iu", "if"):
        fits = np.array_equal(array.astype(dtype), array)
    else:
        fits = kinds == "ff" or array.size == 0
    if fits:
        array = array.astype(dtype)
    return np.require(array, array.dtype.newbyteorder("="), ["C", "A"])


def is_plain(value: object) -> bool:
    """Whether it is one of Python's numbers, or lists of them."""
    if isinstance(value, list | tuple):
        return not value or is_plain(value[0])
    return type(value) in (int, float)


def save(file: Path | IO[bytes], value: ArrayLike) -> None:
    array = as_array(value)
    if array.dtype.kind == "O":
        raise InputError(f"{type(value).__name__} is no array of numbers")
    np.save(file, array)


def save_all(path: Path, values: Mapping[str, ArrayLike]) -> None:
    """Writes an `.npz` file. Unlike `numpy.savez`, it takes any name."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, value in values.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                save(file, value)
