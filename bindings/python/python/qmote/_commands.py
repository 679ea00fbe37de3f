"""The subcommands, as functions."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

from qmote import _native
from qmote._options import Arguments, File, Model, PackOptions

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from typing_extensions import Unpack


def pack(
    model: Model,
    out: File,
    *,
    emit: Literal["qmote", "c"] | None = None,
    force: bool = False,
    **options: Unpack[PackOptions],
) -> str:
    """Writes the packed file, or with `emit="c"` a header. Returns the command's report.

    It replaces a file that qmote did not write only with `force`.
    """
    with Arguments() as given:
        flags = [*given.flags({"emit": emit, **options}), *(["--force"] if force else [])]
        files = [f"-o={os.fsdecode(out)}", "--", given.model(model)]
        return _native.execute(["qmote", "pack", *flags, *files])


def inspect(model: Model, **options: Unpack[PackOptions]) -> dict[str, Any]:
    """A model's inputs, outputs, operators and costs, as `qmote inspect --json` gives them."""
    with Arguments() as given:
        return report(["inspect", "--json", *given.flags(options), "--", given.model(model)])


def compare(
    a: Model,
    b: Model,
    inputs: Mapping[str, File | ArrayLike] | None = None,
    **options: Unpack[PackOptions],
) -> dict[str, Any]:
    """How far `b` is from `a` on `inputs` or else on `samples`, as in `qmote compare --json`.

    Options that quantize apply to `b`, and the others to both.
    """
    with Arguments() as given:
        files = [given.model(a, "a"), given.model(b, "b")]
        for index, (name, value) in enumerate((inputs or {}).items()):
            files.append(f"{name}={given.arrays(value, f'input_{index}')}")
        return report(["compare", "--json", *given.flags(options), "--", *files])


def kernels() -> list[str]:
    """The kernel sets that this CPU can run, best first."""
    return _native.execute(["qmote", "kernels"]).split()


def report(arguments: list[str]) -> dict[str, Any]:
    return dict(json.loads(_native.execute(["qmote", *arguments])))
