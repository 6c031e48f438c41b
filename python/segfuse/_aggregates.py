"""The aggregates, which groups and lists have alike."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from ._expr import Expr


class Aggregates:
    """Of a group's values, or of a list's elements. They skip NULLs, and all but counts give NULL for no values."""

    __slots__ = ()

    def _aggregate(self, function: str, *arguments: object) -> Expr:
        raise NotImplementedError

    def count(self) -> Expr:
        """How many values are not NULL."""
        return self._aggregate("count")

    def sum(self) -> Expr:
        """The sum, which for integers is exact."""
        return self._aggregate("sum")

    def product(self) -> Expr:
        """The product."""
        return self._aggregate("product")

    def mean(self) -> Expr:
        """The mean."""
        return self._aggregate("avg")

    def min(self) -> Expr:
        """The least value."""
        return self._aggregate("min")

    def max(self) -> Expr:
        """The greatest value."""
        return self._aggregate("max")

    def median(self) -> Expr:
        """The exact median."""
        return self._aggregate("median")

    def quantile(self, quantile: object, interpolation: Literal["linear", "equiprobable"] = "linear") -> Expr:
        """The exact quantile, or for a list of fractions a list. "equiprobable" gives one of the values."""
        functions = {"linear": "quantile_cont", "equiprobable": "quantile_disc"}
        if interpolation not in functions:
            raise ValueError(f"`interpolation` takes 'linear' or 'equiprobable', not {interpolation!r}")
        return self._aggregate(functions[interpolation], quantile)

    def mad(self) -> Expr:
        """The median absolute deviation."""
        return self._aggregate("mad")

    def mode(self) -> Expr:
        """The most frequent value."""
        return self._aggregate("mode")

    def std(self, ddof: Literal[0, 1] = 1) -> Expr:
        """The standard deviation of a sample, or with `ddof=0` of a population."""
        return self._aggregate("stddev" + _spread(ddof))

    def var(self, ddof: Literal[0, 1] = 1) -> Expr:
        """The variance of a sample, or with `ddof=0` of a population."""
        return self._aggregate("var" + _spread(ddof))

    def first(self) -> Expr:
        """The first value, NULL or not."""
        return self._aggregate("first")

    def last(self) -> Expr:
        """The last value, NULL or not."""
        return self._aggregate("last")

    def all(self) -> Expr:
        """Whether every value is true."""
        return self._aggregate("bool_and")

    def any(self) -> Expr:
        """Whether any value is true."""
        return self._aggregate("bool_or")


def _spread(ddof: int) -> str:
    if ddof not in (0, 1):
        raise ValueError(f"`ddof` takes 0 or 1, not {ddof!r}")
    return "_samp" if ddof else "_pop"
