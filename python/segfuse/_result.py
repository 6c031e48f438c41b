"""What running a query gives."""

from __future__ import annotations

from typing import Any

from . import _display, _native
from ._errors import InvalidError
from ._optional import require


class Convertible:
    """Rows that other libraries can take. A frame runs its query to give them."""

    __slots__ = ()

    def _outcome(self) -> _native.Outcome:
        raise NotImplementedError

    @property
    def schema(self) -> dict[str, str]:
        """The names of the columns, with those of their types in SQL."""
        raise NotImplementedError

    @property
    def columns(self) -> list[str]:
        """The names of the columns."""
        return list(self.schema)

    def to_arrow(self) -> Any:
        """The rows as a `pyarrow.Table`, without a copy."""
        return require("pyarrow", "`to_arrow`").table(Result(self._outcome()))

    def to_polars(self) -> Any:
        """The rows as a `polars.DataFrame`."""
        return require("polars", "`to_polars`").DataFrame(self._with_durations())

    def to_pandas(self, **options: Any) -> Any:
        """The rows as a `pandas.DataFrame`. `options` go to `pyarrow.Table.to_pandas`."""
        require("pandas", "`to_pandas`")
        return require("pyarrow", "`to_pandas`").table(self._with_durations()).to_pandas(**options)

    def rows(self) -> list[tuple[Any, ...]]:
        """The rows as tuples of Python's values. This needs pyarrow."""
        table = require("pyarrow", "`rows`").table(self._with_durations())
        return list(zip(*(column.to_pylist() for column in table.columns)))

    def item(self) -> Any:
        """The one value of one row and one column. This needs pyarrow."""
        result = Result(self._outcome())
        if (len(result), len(result.columns)) != (1, 1):
            raise InvalidError(f"`item` needs one row and one column, not {len(result)} and {len(result.columns)}")
        return result.rows()[0][0]

    def _with_durations(self) -> Result:
        """Python, pandas and Polars have no type for SQL's intervals."""
        return Result(self._outcome().with_durations())

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._outcome().export_stream()


class Result(Convertible):
    """A statement's rows in host memory, which can be read any number of times. `len` counts them.

    A statement such as `CREATE` gives no rows and no columns.
    """

    __slots__ = ("_native",)

    def __init__(self, native: _native.Outcome) -> None:
        if not isinstance(native, _native.Outcome):
            raise TypeError("a Result is made by `Frame.collect`, not directly")
        self._native = native

    @property
    def schema(self) -> dict[str, str]:
        """The names of the columns, with those of their types in SQL."""
        return dict(self._native.columns())

    @property
    def profile(self) -> _native.Profile:
        """What the statement cost. For one batch of a stream, it is all zeros."""
        return self._native.profile()

    def _outcome(self) -> _native.Outcome:
        return self._native

    def __len__(self) -> int:
        return self._native.num_rows()

    def __arrow_c_schema__(self) -> object:
        return self._native.export_schema()

    def __repr__(self) -> str:
        return _display.result_text(self._native)

    def _repr_html_(self) -> str:
        return _display.result_html(self._native)


class Stream:
    """The batches of a running query, each a `Result`. The query waits while they are not taken.

    It can be read once: by iterating, or by any library that takes an Arrow stream. Closing or dropping it cancels the
    query.
    """

    __slots__ = ("_native",)

    def __init__(self, native: _native.Stream) -> None:
        self._native = native

    def close(self) -> None:
        """Stops the query, as a `with` block does at its end. A thread that awaits a batch gets `CancelledError`."""
        self._native.close()

    def __iter__(self) -> Stream:
        return self

    def __next__(self) -> Result:
        try:
            batch = self._native.next()
        except KeyboardInterrupt:
            # A batch may be lost, so no later one must follow.
            self.close()
            raise
        if batch is None:
            raise StopIteration
        return Result(batch)

    def __enter__(self) -> Stream:  # noqa: PYI034 (`Self` needs Python 3.11)
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __arrow_c_schema__(self) -> object:
        return self._native.export_schema()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._native.export_stream()


class Plan(str):
    """The text of a plan, which shows as itself at a prompt and in a notebook."""

    __slots__ = ()

    def __repr__(self) -> str:
        return self.rstrip()

    def _repr_html_(self) -> str:
        return _display.plan_html(self)
