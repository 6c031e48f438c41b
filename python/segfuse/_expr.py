"""Expressions."""

from __future__ import annotations

import datetime
import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

from . import _native
from ._aggregates import Aggregates
from ._arguments import count, flattened, one_for_each
from ._constants import constant, plain

if TYPE_CHECKING:
    from ._frame import Frame
    from ._lists import ListExpr

# A column's name or an expression, or several.
Columns: TypeAlias = "str | Expr | Iterable[str | Expr]"
Flags: TypeAlias = bool | Sequence[bool]
Distance: TypeAlias = float | datetime.timedelta | None

_TYPE_NAMES = {
    bool: "BOOLEAN",
    int: "BIGINT",
    float: "DOUBLE",
    str: "VARCHAR",
    datetime.date: "DATE",
    datetime.datetime: "TIMESTAMP",
    datetime.time: "TIME",
    datetime.timedelta: "INTERVAL",
}


class Expr(Aggregates):
    """A column, a constant, or something computed from them.

    An operand or an argument that is no `Expr` is a constant, strings included; a column is `col(name)`. Arithmetic
    is Python's. `&`, `|` and `~` are AND, OR and NOT, and bind more tightly than comparisons do.
    """

    __slots__ = ("_native",)
    # Has NumPy's scalars leave their operators to this class.
    __array_ufunc__ = None

    def __init__(self, native: _native.Expr) -> None:
        if not isinstance(native, _native.Expr):
            raise TypeError("an Expr is made by `col`, `lit` or `call`, not directly")
        self._native = native

    def __repr__(self) -> str:
        return f"<segfuse.Expr {self._native.name()}>"

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "an expression has a value for each row, so it is neither true nor false\n"
            "help: write `(a > 0) & (b > 0)`, `|` and `~` for `and`, `or` and `not`; `when` for `if`; "
            "`is_in` for `in`; and `is_between` for `a < x < b`"
        )

    def __add__(self, other: object) -> Expr:
        return call("+", self, other)

    def __radd__(self, other: object) -> Expr:
        return call("+", other, self)

    def __sub__(self, other: object) -> Expr:
        return call("-", self, other)

    def __rsub__(self, other: object) -> Expr:
        return call("-", other, self)

    def __mul__(self, other: object) -> Expr:
        return call("*", self, other)

    def __rmul__(self, other: object) -> Expr:
        return call("*", other, self)

    def __truediv__(self, other: object) -> Expr:
        return call("/", self, other)

    def __rtruediv__(self, other: object) -> Expr:
        return call("/", other, self)

    def __floordiv__(self, other: object) -> Expr:
        # SQL's `//` truncates integers, and does not round floats at all.
        rest, is_rounded_up = _remainder(self, other)
        quotient = call("//", self - rest, other).round()
        return _named(when(is_rounded_up).then(quotient - 1).otherwise(quotient), self, "//", other)

    def __rfloordiv__(self, other: object) -> Expr:
        return lit(other) // self

    def __mod__(self, other: object) -> Expr:
        rest, is_rounded_up = _remainder(self, other)
        return _named(when(is_rounded_up).then(rest + other).otherwise(rest), self, "%", other)

    def __rmod__(self, other: object) -> Expr:
        return lit(other) % self

    def __pow__(self, other: object) -> Expr:
        return call("^", self, other)

    def __rpow__(self, other: object) -> Expr:
        return call("^", other, self)

    def __neg__(self) -> Expr:
        return call("-", self)

    def __abs__(self) -> Expr:
        return self.abs()

    def __eq__(self, other: object) -> Expr:  # type: ignore[override]
        return call("=", self, other)

    def __ne__(self, other: object) -> Expr:  # type: ignore[override]
        return call("<>", self, other)

    def __lt__(self, other: object) -> Expr:
        return call("<", self, other)

    def __le__(self, other: object) -> Expr:
        return call("<=", self, other)

    def __gt__(self, other: object) -> Expr:
        return call(">", self, other)

    def __ge__(self, other: object) -> Expr:
        return call(">=", self, other)

    def __and__(self, other: object) -> Expr:
        return call("and", self, _condition(other))

    def __rand__(self, other: object) -> Expr:
        return call("and", _condition(other), self)

    def __or__(self, other: object) -> Expr:
        return call("or", self, _condition(other))

    def __ror__(self, other: object) -> Expr:
        return call("or", _condition(other), self)

    def __invert__(self) -> Expr:
        return call("not", self)

    def alias(self, name: str) -> Expr:
        """Names the column that this becomes. Without a name, a column is called by its SQL, such as `sum(x)`."""
        return Expr(self._native.alias(name))

    def cast(self, to: Any, *, strict: bool = True) -> Expr:
        """The value as another type: SQL's name of one such as "FLOAT[]", a Python type such as `int`, or a pyarrow type.

        A value that does not fit fails the query, or if not `strict`, becomes NULL.
        """
        if isinstance(to, type) and to in _TYPE_NAMES:
            to = _TYPE_NAMES[to]
        elif hasattr(type(to), "__arrow_c_schema__"):
            to = to.__arrow_c_schema__()
        elif not isinstance(to, str):
            raise TypeError(f"`cast` takes a type's name in SQL, a Python type or a pyarrow type, not {to!r}")
        return Expr(self._native.cast(to, strict))

    def call(self, function: str, /, *arguments: object) -> Expr:
        """Any function that SQL has, with this as its first argument."""
        return call(function, self, *arguments)

    def is_null(self) -> Expr:
        """Whether the value is NULL."""
        return call("is null", self)

    def is_not_null(self) -> Expr:
        """Whether the value is not NULL."""
        return call("is not null", self)

    def is_nan(self) -> Expr:
        """Whether the value is NaN, which is not NULL."""
        return call("isnan", self)

    def fill_null(self, value: object) -> Expr:
        """This, or `value` where it is NULL."""
        return call("coalesce", self, value)

    def is_between(self, low: object, high: object) -> Expr:
        """Whether the value is from `low` to `high`, both included."""
        return call("between", self, low, high)

    def is_in(self, candidates: Iterable[object] | Expr | Frame) -> Expr:
        """Whether the value is among some values, in a list column, or in the one column of a frame."""
        from ._frame import Frame

        if isinstance(candidates, Frame):
            return Expr(candidates._native.contains(self._native))
        if isinstance(candidates, Expr):
            return candidates.list.contains(self)
        if isinstance(candidates, str):
            raise TypeError("`is_in` takes several values, not one string")
        values = tuple(candidates)
        return call("in", self, *values) if values else self.is_null() & False

    def abs(self) -> Expr:
        """The absolute value."""
        return call("abs", self)

    def sqrt(self) -> Expr:
        """The square root."""
        return call("sqrt", self)

    def round(self, decimals: int = 0) -> Expr:
        """Rounds to `decimals` after the point, half away from zero."""
        return call("round", self, decimals)

    def field(self, name: str) -> Expr:
        """The field of this struct that has that name."""
        return call("struct_extract", self, name)

    def filter(self, predicate: Expr) -> Expr:
        """Before an aggregate: the group's values in rows where `predicate` is true."""
        return Expr(self._native.filter(native(predicate)))

    def sort(self) -> Expr:
        """Before an aggregate: the group's values in ascending order."""
        return Expr(self._native.sort())

    def sort_by(self, *by: Columns, descending: Flags = False, nulls_last: Flags = True) -> Expr:
        """Before an aggregate: the group's values in order of `by`."""
        return Expr(self._native.sort_by(sort_keys(by, descending, nulls_last)))

    def unique(self) -> Expr:
        """Before an aggregate: each of the group's values once."""
        return Expr(self._native.distinct())

    def implode(self) -> Expr:
        """The group's values as a list."""
        return call("list", self)

    def _aggregate(self, function: str, *arguments: object) -> Expr:
        return call(function, self, *arguments)

    def shift(self, n: int = 1) -> Expr:
        """Before `over`: the value `n` rows earlier, or later if `n` is negative; NULL if there is no such row."""
        return call("lag", self, n) if operator.index(n) >= 0 else call("lead", self, -n)

    def over(
        self,
        *partition_by: Columns,
        order_by: Columns = (),
        descending: Flags = False,
        nulls_last: Flags = True,
        rows: tuple[int | None, int | None] | None = None,
        range: tuple[Distance, Distance] | None = None,
        ignore_nulls: bool = False,
    ) -> Expr:
        """After an aggregate or a window function: its value for each row, from the rows of that row's partition.

        With `order_by`, a row sees those up to the last that ties with it, unless `rows` or `range` says otherwise.
        Each is a pair of distances from the row, both included, in rows or in the one key of the order. A negative
        distance is before the row and None is unbounded, so `rows=(-2, 0)` is the last three rows. `ignore_nulls` has
        `shift`, `first` and `last` pass over NULLs. With partitions or an order, the frame's rows come in any order.
        """
        if rows is not None and range is not None:
            raise ValueError("`over` takes `rows` or `range`, not both")
        units, ends = ("rows", rows) if range is None else ("range", range)
        frame = None
        if ends is not None:
            start, end = ends
            frame = (units, _frame_end(start), _frame_end(end))
        order = sort_keys([order_by], descending, nulls_last)
        return Expr(self._native.over(columns(partition_by), order, frame, ignore_nulls))

    @property
    def list(self) -> ListExpr:
        """The functions of this list."""
        from ._lists import ListExpr

        return ListExpr(self)


class Column(Expr):
    """What `col` gives, which can also stand for its name."""

    __slots__ = ("_name",)

    def __init__(self, name: str) -> None:
        super().__init__(_native.Expr.column(name))
        self._name = name


class When:
    """A choice that waits for the value of its latest condition. `when` makes one."""

    __slots__ = ("_arms", "_condition")

    def __init__(self, arms: Sequence[tuple[_native.Expr, _native.Expr]], condition: object) -> None:
        self._arms, self._condition = arms, native(condition)

    def then(self, value: object) -> Then:
        """The value if the condition is the first that holds. A string is a constant."""
        return Then([*self._arms, (self._condition, native(value))])


class Then(Expr):
    """A choice that may go on. As it stands, it is NULL where no condition holds."""

    __slots__ = ("_arms",)

    def __init__(self, arms: Sequence[tuple[_native.Expr, _native.Expr]]) -> None:
        super().__init__(_native.Expr.case(arms, native(None)))
        self._arms = arms

    def when(self, condition: Expr) -> When:
        """Adds a condition."""
        return When(self._arms, condition)

    def otherwise(self, value: object) -> Expr:
        """Ends with the value if no condition holds."""
        return Expr(_native.Expr.case(self._arms, native(value)))


def col(name: str) -> Expr:
    """The column of that name, in any case."""
    return Column(name)


def lit(value: object) -> Expr:
    """A constant: None, a bool, number, Decimal, str, date, time, datetime or timedelta, or a list of values.

    As in SQL, a number takes the type of what it meets. A list may also hold expressions.
    """
    return Expr(native(value))


def param(number: int) -> Expr:
    """A constant that `Frame.bind` gives later. As SQL's `$1`, the first has the number 1."""
    return Expr(_native.Expr.parameter(count("number", number, least=1)))


def call(function: str, /, *arguments: object) -> Expr:
    """Any function that SQL has, aggregates included, exactly as it is there: positions count from 1."""
    return Expr(_native.Expr.call(function, [native(argument) for argument in arguments]))


def when(condition: Expr) -> When:
    """Starts a choice: `when(a).then(x).when(b).then(y).otherwise(z)`. An arm that is not taken raises no error."""
    return When([], condition)


def count_rows() -> Expr:
    """`count(*)`: how many rows a group has."""
    return Expr(_native.Expr.count_rows())


def row_number() -> Expr:
    """Before `over`: the row's position in its partition, from 1."""
    return call("row_number")


def rank() -> Expr:
    """Before `over`: the `row_number` of the first row that ties with this one."""
    return call("rank")


def dense_rank() -> Expr:
    """Before `over`: as `rank`, with no gaps after ties."""
    return call("dense_rank")


def native(value: object) -> _native.Expr:
    """An expression as it is, and anything else as a constant."""
    if isinstance(value, Expr):
        return value._native
    if isinstance(value, When):
        raise TypeError("`when` must be followed by `then`")
    value = plain(value)
    if isinstance(value, (list, tuple)):
        return _native.Expr.call("list_value", [native(item) for item in value])
    return constant(value)


def columns(positional: Iterable[object], named: Mapping[str, object] | None = None) -> list[_native.Expr]:
    """Where columns are expected, a string is a column's name."""

    def column(value: object) -> _native.Expr:
        return _native.Expr.column(value) if isinstance(value, str) else native(value)

    return [*map(column, flattened(positional)), *(column(it).alias(name) for name, it in (named or {}).items())]


def sort_keys(by: Iterable[object], descending: Flags, nulls_last: Flags) -> list[tuple[_native.Expr, bool, bool]]:
    keys = columns(by)
    directions = one_for_each("descending", descending, len(keys))
    return list(zip(keys, directions, one_for_each("nulls_last", nulls_last, len(keys))))


def _condition(operand: object) -> object:
    """SQL would take a number for true or false, where its writer meant its bits or forgot parentheses."""
    if type(plain(operand)) in (int, float):
        raise TypeError(
            f"`&` and `|` join conditions, and do not take the number {operand}\n"
            "help: put each comparison in parentheses, as in `(a > 0) & (b > 0)`; there are no operators on bits"
        )
    return operand


def _remainder(dividend: Expr, divisor: object) -> tuple[Expr, Expr]:
    """SQL's remainder, whose quotient is rounded towards zero, and whether that is up, where Python rounds down."""
    rest = call("%", dividend, divisor)
    return rest, (rest != 0) & ((rest < 0) != (lit(divisor) < 0))


def _named(expansion: Expr, left: object, symbol: str, right: object) -> Expr:
    """Its column is called as SQL's own operator's would be."""
    return expansion.alias(call(symbol, left, right)._native.name())


def _frame_end(distance: Any) -> tuple[bool, _native.Expr | None] | None:
    if distance is None:
        return None
    return bool(distance != abs(distance)), native(abs(distance)) if distance else None
