"""Functions of lists."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable

from . import _native
from ._aggregates import Aggregates
from ._arguments import count
from ._expr import Expr, call, native, when


class ListExpr(Aggregates):
    """The functions of a list column, which `Expr.list` gives. Indices count from 0, and negative ones from the end.

    A function that is passed in is called once, with expressions, and what it returns runs in the engine. It may read
    the row's other columns.
    """

    __slots__ = ("_list",)

    def __init__(self, expr: Expr) -> None:
        self._list = expr

    def _aggregate(self, function: str, *arguments: object) -> Expr:
        return call("list_" + function, self._list, *arguments)

    def len(self) -> Expr:
        """How many elements there are, NULLs included."""
        return call("len", self._list)

    def get(self, index: int | Expr) -> Expr:
        """The element at `index`, or NULL if there is none."""
        return call("list_extract", self._list, _position(index))

    def slice(self, offset: int, length: int | None = None) -> Expr:
        """At most `length` elements from `offset` on; by default, all the rest."""
        offset, last = operator.index(offset), -1
        if length is not None:
            end = offset + count("length", length)
            last = end if offset >= 0 else min(end - 1, -1)
        return call("list_slice", self._list, _position(offset), last)

    def head(self, n: int = 5) -> Expr:
        """At most the first `n` elements."""
        return self.slice(0, count("n", n))

    def tail(self, n: int = 5) -> Expr:
        """At most the last `n` elements."""
        return self.slice(-count("n", n), n)

    def sort(self, *, descending: bool = False, nulls_last: bool = True) -> Expr:
        """The elements in order."""
        return call(
            "list_sort", self._list, "DESC" if descending else "ASC", f"NULLS {'LAST' if nulls_last else 'FIRST'}"
        )

    def reverse(self) -> Expr:
        """The elements from last to first."""
        return call("list_reverse", self._list)

    def unique(self) -> Expr:
        """Each element that is not NULL once, in any order."""
        return call("list_distinct", self._list)

    def contains(self, element: object) -> Expr:
        """Whether `element` is in the list."""
        return call("list_contains", self._list, element)

    def concat(self, other: object) -> Expr:
        """This list, then the `other`."""
        return call("list_concat", self._list, other)

    def cum_sum(self) -> Expr:
        """The running sums."""
        return call("list_cumsum", self._list)

    def dot(self, other: object) -> Expr:
        """The sum of products with the elements of the `other` list."""
        return call("list_dot_product", self._list, other)

    def filter(self, predicate: Callable[[Expr], object] | Callable[[Expr, Expr], object]) -> Expr:
        """The elements for which `predicate(element)` or `predicate(element, index)` is true."""
        return Expr(self._list._native.list_filter(*_of_element(predicate)))

    def transform(self, function: Callable[[Expr], object] | Callable[[Expr, Expr], object]) -> Expr:
        """`function(element)` or `function(element, index)` of each element."""
        return Expr(self._list._native.list_transform(*_of_element(function)))

    def reduce(self, step: Callable[[Expr, Expr], object], initial: object = None) -> Expr:
        """Starts from `initial`, or else the first element, and takes in each further one with `step(so_far, element)`."""
        start = None if initial is None else native(initial)
        return Expr(self._list._native.list_reduce(lambda so_far, it: native(step(Expr(so_far), Expr(it))), start))


def _position(index: int | Expr) -> int | Expr:
    """SQL counts from 1."""
    if isinstance(index, Expr):
        return when(index < 0).then(index).otherwise(index + 1)
    return operator.index(index) + (1 if index >= 0 else 0)


def _of_element(function: Callable[..., object]) -> tuple[Callable[..., _native.Expr], bool]:
    """The body of a lambda, and whether it takes the index."""
    if not callable(function):
        raise TypeError(f"expected a function such as `lambda x: x > 0`, not {function!r}")
    parameters = inspect.signature(function).parameters.values()
    needed = sum(it.default is it.empty and it.kind <= it.POSITIONAL_OR_KEYWORD for it in parameters)
    if needed == 2:
        return lambda element, position: native(function(Expr(element), Expr(position) - 1)), True
    return lambda element: native(function(Expr(element))), False
