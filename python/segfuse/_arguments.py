"""Checks of plain arguments."""

import operator
import os
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

Path: TypeAlias = str | os.PathLike[str]


def count(argument: str, value: int, least: int = 0) -> int:
    if not least <= operator.index(value) < 2**63:
        raise ValueError(f"`{argument}` takes a whole number from {least} to 2**63 - 1, not {value}")
    return operator.index(value)


def flattened(arguments: Iterable[Any]) -> list[Any]:
    """Lets `f(a, b)` and `f([a, b])` mean the same."""
    nested = (
        it if isinstance(it, Iterable) and not isinstance(it, (str, bytes, Mapping)) else [it] for it in arguments
    )
    return [item for items in nested for item in items]


def one_for_each(argument: str, flags: bool | Iterable[bool], keys: int) -> list[bool]:
    each = list(flags) if isinstance(flags, Iterable) else [flags] * keys
    if len(each) != keys:
        raise ValueError(f"`{argument}` has {len(each)} values for {keys} keys")
    return each
