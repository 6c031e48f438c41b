"""Turns users' data into tables."""

import sys
from collections.abc import Mapping
from typing import Any

from . import _native
from ._frame import Frame
from ._optional import require


def as_frame(session: _native.Session, data: Any) -> _native.Frame:
    """The one way in for data: every table that a user gives comes through here."""
    if isinstance(data, Frame):
        return data._native
    if _is_instance(data, "pandas", "DataFrame"):
        # pandas' own export would make a column of any index but a plain range.
        data = require("pyarrow", "reading a pandas DataFrame").Table.from_pandas(data, preserve_index=False)
    elif _is_instance(data, "polars", "LazyFrame"):
        data = data.collect()
    elif isinstance(data, Mapping):
        data = require("pyarrow", "reading a dict of columns").table(dict(data))
    # Asked of the type, since a table may answer for any attribute with a column.
    if hasattr(type(data), "__arrow_c_stream__"):
        return session.read_stream(data.__arrow_c_stream__())
    if hasattr(type(data), "__arrow_c_array__"):
        return session.read_array(*data.__arrow_c_array__())
    raise TypeError(
        f"an object of type {type(data).__name__} is not a table\n"
        "help: a table is a frame, a dict of columns, or Arrow data such as a DataFrame; "
        "`read_parquet` and its kin read files, and `.bind(...)` gives parameters their values"
    )


def _is_instance(data: object, module: str, name: str) -> bool:
    """Imports nothing: data of a library's type means that the library is imported."""
    return isinstance(data, getattr(sys.modules.get(module), name, ()))
