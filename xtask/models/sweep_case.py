"""A model of one operator, named after the arguments that build it."""

from collections.abc import Callable
from typing import Any, NamedTuple


class Case(NamedTuple):
    name: str
    # Adds the operator to an empty model, and returns its output.
    build: Callable[[Any], Any]


def case(family: Callable[..., Any], *words: str, **numbers: int) -> Case:
    """`case(conv, "1x3x9x9", to=8, k=3)` is `conv_1x3x9x9_to8_k3`.

    A family of several operators takes the operator as its first word, with a capital. That then
    leads the name.
    """
    names_operator = words[0][0].isupper()
    parts = [*words] if names_operator else [family.__name__, *words]
    parts += [f"{key}{number}" for key, number in numbers.items()]
    return Case("_".join(parts).lower(), lambda model: family(model, *words, **numbers))


def sizes(text: str) -> list[int]:
    """The numbers of `2x3` or `const2x3`."""
    return [int(size) for size in text.removeprefix("const").split("x")]
