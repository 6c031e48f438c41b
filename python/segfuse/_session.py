"""Sessions, and the functions that need none."""

from __future__ import annotations

import os
from typing import Literal

from . import _native
from ._arguments import Path, count
from ._frame import Frame
from ._result import Result
from ._tables import as_frame


class Session:
    """Named tables, and the settings that queries on them run with. Any number of threads may use it at once.

    Args:
        backend: Where queries run. "auto" picks for each query; "gpu" fails if there is no usable GPU.
        threads: CPU threads of the session's own. By default all sessions share one for each core.
        memory_limit: The host memory within which each query plans its work, in bytes or such as "4GB". What does not
            fit goes to temporary files. By default it is three quarters of what is free.
        gpu_memory_limit: The same for the GPU. What does not fit goes through it in pieces.
    """

    __slots__ = ("_native",)

    def __init__(
        self,
        *,
        backend: Literal["auto", "cpu", "gpu"] = "auto",
        threads: int | None = None,
        memory_limit: int | str | None = None,
        gpu_memory_limit: int | str | None = None,
    ) -> None:
        host, gpu = (None if limit is None else str(limit) for limit in (memory_limit, gpu_memory_limit))
        own_threads = 0 if threads is None else count("threads", threads, least=1)
        self._native = _native.Session(backend, own_threads, host, gpu)

    def sql(self, query: str, /, **tables: object) -> Frame:
        """One SQL query, over the session's tables and over `tables`, which only this query sees.

        The frame keeps `tables` alive, and looks the session's up each time it runs. `Frame.bind` gives parameters
        such as `$1` and `?` their values.
        """
        return Frame(self._native.sql(query, self._frames(tables)))

    def execute(self, script: str, /, **tables: object) -> Result:
        """Runs statements that are separated by semicolons, and gives the result of the last. `tables` are as in `sql`."""
        return Result(self._native.execute(script, self._frames(tables)))

    def register(self, name: str, data: object) -> None:
        """Makes `data` a table, in place of any with that name. `DROP TABLE` or `DROP VIEW` removes it.

        Data is held, and not copied. The path of a file, a folder or a pattern is read anew by each query. A lazy
        frame becomes a view; its `cache()` becomes a table.
        """
        if isinstance(data, (str, os.PathLike)):
            self._native.register_file(name, data)
        else:
            self._native.register(name, as_frame(self._native, data))

    def table(self, name: str) -> Frame:
        """The table or view of that name."""
        return Frame(self._native.table(name))

    def from_arrow(self, data: object) -> Frame:
        """As `segfuse.from_arrow`, with this session's settings."""
        return Frame(as_frame(self._native, data))

    def read_parquet(self, path: Path) -> Frame:
        """As `segfuse.read_parquet`, with this session's settings."""
        return Frame(self._native.read_file(path, "parquet"))

    def read_arrow(self, path: Path) -> Frame:
        """As `segfuse.read_arrow`, with this session's settings."""
        return Frame(self._native.read_file(path, "arrow"))

    def read_csv(self, path: Path) -> Frame:
        """As `segfuse.read_csv`, with this session's settings."""
        return Frame(self._native.read_file(path, "csv"))

    def read_json(self, path: Path) -> Frame:
        """As `segfuse.read_json`, with this session's settings."""
        return Frame(self._native.read_file(path, "json"))

    def _frames(self, tables: dict[str, object]) -> list[tuple[str, _native.Frame]]:
        return [(name, as_frame(self._native, data)) for name, data in tables.items()]


def gpu_name() -> str:
    """The name of the GPU that queries would run on. This starts CUDA. If none is usable, `GpuError` says why."""
    return _native.gpu_name()


# No function below can put a table into the session, so calls share nothing but remembered plans.
_shared = Session()


def sql(query: str, /, **tables: object) -> Frame:
    """One SQL query over `tables`, with the default settings: `sql("SELECT median(delay) FROM t", t=df)`.

    The frame keeps its tables alive. `Frame.bind` gives parameters such as `$1` and `?` their values.
    """
    return Frame(_shared._native.sql(query, _shared._frames(tables)))


def from_arrow(data: object) -> Frame:
    """A frame of anything that can be a table, such as pyarrow, Polars, pandas or DuckDB data."""
    return _shared.from_arrow(data)


def read_parquet(path: Path) -> Frame:
    """The rows of a Parquet file, or of those in a folder or matching a pattern. Nothing is read yet."""
    return _shared.read_parquet(path)


def read_arrow(path: Path) -> Frame:
    """As `read_parquet`, for Arrow IPC files and streams."""
    return _shared.read_arrow(path)


def read_csv(path: Path) -> Frame:
    """As `read_parquet`, for CSV. SQL's `read_csv` takes options."""
    return _shared.read_csv(path)


def read_json(path: Path) -> Frame:
    """As `read_parquet`, for JSON with an object for each row."""
    return _shared.read_json(path)
