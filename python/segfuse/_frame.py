"""Lazy queries, and the steps that build them."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import Literal

from . import _display, _native, _tensors
from ._arguments import Path, count, flattened
from ._errors import Error
from ._expr import Column, Columns, Expr, Flags, col, columns, native, sort_keys
from ._result import Convertible, Plan, Result, Stream


class Frame(Convertible):
    """A query that has not run yet. `sql`, `from_arrow` and the readers make one.

    Each step gives a new frame. Mistakes in names and types show when it is planned: by `schema`, `explain`, or
    anything that runs it. It runs anew each time it is collected or converted.
    """

    __slots__ = ("_native",)

    def __init__(self, native: _native.Frame) -> None:
        if not isinstance(native, _native.Frame):
            raise TypeError("a Frame is made by `segfuse.from_arrow`, `sql` or a reader, not directly")
        self._native = native

    def filter(self, predicate: Expr, /, *more: Expr) -> Frame:
        """The rows for which every predicate is true."""
        if isinstance(predicate, str):
            raise TypeError("`filter` takes an expression such as `col('x') > 0`, not a string")
        return Frame(self._native.filter(native(functools.reduce(operator.and_, more, predicate))))

    def select(self, /, *exprs: Columns, **named: object) -> Frame:
        """Just these columns. If any is an aggregate, the result is one row."""
        return Frame(self._native.select(columns(exprs, named)))

    def with_columns(self, /, *exprs: Columns, **named: object) -> Frame:
        """The frame's columns, and then these, which all read the old ones.

        One whose name is taken, in any case, replaces that column.
        """
        return Frame(self._native.with_columns(columns(exprs, named)))

    def drop(self, *names: str | Sequence[str]) -> Frame:
        """All columns but these."""
        return Frame(self._native.exclude(flattened(names)))

    def group_by(self, /, *keys: Columns, **named: object) -> GroupBy:
        """Groups the rows that are equal in all keys."""
        return GroupBy(self._native, columns(keys, named))

    def sort(self, by: Columns, *more: Columns, descending: Flags = False, nulls_last: Flags = True) -> Frame:
        """The rows in order of the keys, of which the first counts most. A flag is for all keys, or one for each."""
        return Frame(self._native.order_by(sort_keys([by, *more], descending, nulls_last)))

    def head(self, n: int = 5) -> Frame:
        """At most the first `n` rows."""
        return Frame(self._native.limit(count("n", n)))

    def slice(self, offset: int, length: int | None = None) -> Frame:
        """At most `length` rows from `offset` on; by default, all the rest."""
        rest = self._native.offset(count("offset", offset))
        return Frame(rest if length is None else rest.limit(count("length", length)))

    def unique(self) -> Frame:
        """One of each set of equal rows, in any order."""
        return Frame(self._native.distinct())

    def explode(self, *names: str | Sequence[str]) -> Frame:
        """A row for each element of these list columns, side by side. An empty or NULL list gives no row."""
        return self.with_columns(col(name).call("unnest").alias(name) for name in flattened(names))

    def join(
        self,
        other: Frame,
        on: str | Expr | Sequence[str | Expr],
        how: Literal["inner", "left", "right", "full", "semi", "anti"] = "inner",
    ) -> Frame:
        """Joins to `other` where the columns named in `on` are equal, or where the condition `on` is true.

        A bare `col(name)` is a name. Named keys come once. Any other column of `other` whose name is taken gets
        `_right` after it, in a condition too. A NULL key matches nothing. Only left, semi and anti joins keep the
        rows' order.
        """
        if isinstance(on, Expr) and not isinstance(on, Column):
            return Frame(self._native.join_on(_frame(other), how, on._native))
        keys = [key._name if isinstance(key, Column) else key for key in flattened([on])]
        if not keys or not all(isinstance(key, str) for key in keys):
            raise TypeError("`on` takes the names of columns, or one condition; `lit(True)` gives all pairs")
        return Frame(self._native.join(_frame(other), how, keys))

    def union_all(self, other: Frame) -> Frame:
        """This frame's rows, then those of `other`. Columns go together by position, under this frame's names."""
        return Frame(self._native.union_all(_frame(other)))

    def scalar(self) -> Expr:
        """The frame's value as an expression: it has one column, and one row or, for NULL, none."""
        return Expr(self._native.scalar())

    def bind(self, *values: object) -> Frame:
        """The query with these values for its parameters: the first for `$1`, the first `?` or `param(1)`, and so on.

        A value is whatever `lit` takes, and is never read as SQL. Other values of the same types compile no new kernel.
        """
        return Frame(self._native.bind([native(value) for value in values]))

    @property
    def schema(self) -> dict[str, str]:
        """The names of the result's columns, with those of their types in SQL."""
        return dict(self._native.columns())

    def explain(self, format: Literal["stages", "programs", "cuda", "graphviz"] = "stages") -> Plan:
        """The plan: its stages, what fused into each, and where they run."""
        return Plan(self._native.explain(format))

    def explain_analyze(self) -> Plan:
        """Runs the query, and gives its plan with what each stage cost."""
        return Plan(self._native.explain_analyze())

    def collect(self) -> Result:
        """Runs the query, and brings its rows to host memory."""
        return Result(self._native.collect())

    def to_tensors(self) -> dict[str, _tensors.Tensor]:
        """Runs the query, and gives its columns by name, for `torch.from_dlpack` and its like.

        They are on the GPU under the "gpu" backend, and under "auto" if a table of the query is. Otherwise they are in
        host memory, and read-only. A float's NULL becomes NaN; any other NULL is an error.
        """
        return _tensors.collect(self._native)

    def cache(self) -> Frame:
        """Runs the query now, and gives a frame that reads its result. Under the "gpu" backend it stays on the GPU."""
        return Frame(self._native.cache())

    def stream(self) -> Stream:
        """Starts the query, and gives its result a batch at a time, so that it need never be in memory as a whole."""
        return Stream(self._native.stream())

    def write_parquet(self, path: Path) -> None:
        """Runs the query, and writes its rows as they are made. The file appears only once it is complete."""
        self._native.write(path, "parquet")

    def write_arrow(self, path: Path) -> None:
        """As `write_parquet`, for an Arrow IPC file."""
        self._native.write(path, "arrow")

    def write_csv(self, path: Path) -> None:
        """As `write_parquet`, for CSV. SQL's `COPY` takes options."""
        self._native.write(path, "csv")

    def write_json(self, path: Path) -> None:
        """As `write_parquet`, for JSON: one array in a `.json` file, and otherwise a line for each row."""
        self._native.write(path, "json")

    def _outcome(self) -> _native.Outcome:
        return self._native.collect()

    def __arrow_c_device_array__(self, requested_schema: object = None, **options: object) -> tuple[object, object]:
        if unknown := [name for name, value in options.items() if value is not None]:
            raise NotImplementedError(f"unsupported options: {', '.join(unknown)}")
        return _native.collect_device_array(self._native)

    def __arrow_c_schema__(self) -> object:
        return self._native.export_schema()

    def __repr__(self) -> str:
        try:
            return _display.frame_text(self._native.columns())
        except Error as error:
            return f"segfuse.Frame, which cannot be planned: {error}"

    def _repr_html_(self) -> str:
        try:
            return _display.frame_html(self._native.columns())
        except Error:
            return _display.preformatted(repr(self))


class GroupBy:
    """A frame's groups, waiting for their aggregates. `Frame.group_by` makes one."""

    __slots__ = ("_frame", "_keys")

    def __init__(self, frame: _native.Frame, keys: Sequence[_native.Expr]) -> None:
        self._frame, self._keys = frame, keys

    def agg(self, /, *aggregates: Columns, **named: object) -> Frame:
        """A row for each group, in any order: its keys, then these aggregates."""
        return Frame(self._frame.aggregate(self._keys, columns(aggregates, named)))


def _frame(other: Frame) -> _native.Frame:
    if not isinstance(other, Frame):
        raise TypeError(f"expected a segfuse.Frame, not {type(other).__name__}; `segfuse.from_arrow` makes one")
    return other._native
