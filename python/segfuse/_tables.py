"""Turns users' data into tables."""

import sys
from collections.abc import Mapping
from typing import Any

from . import _native, _tensors
from ._errors import InvalidError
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
        return _of_columns(session, data)
    elif _tensors.is_column(data):
        return _tensors.read(session, {"value": data})
    # Asked of the type, since a table may answer for any attribute with a column.
    if hasattr(type(data), "__arrow_c_device_array__"):
        return _native.read_array(session, *data.__arrow_c_device_array__())
    if hasattr(type(data), "__arrow_c_stream__"):
        return session.read_stream(data.__arrow_c_stream__())
    if hasattr(type(data), "__arrow_c_array__"):
        return _native.read_array(session, *data.__arrow_c_array__())
    raise TypeError(
        f"an object of type {type(data).__name__} is not a table\n"
        "help: a table is a frame, a tensor, a dict of columns, or Arrow data such as a DataFrame; "
        "`read_parquet` and its kin read files, and `.bind(...)` gives parameters their values"
    )


def _of_columns(session: _native.Session, columns: Mapping[str, Any]) -> _native.Frame:
    tensors = {name: column for name, column in columns.items() if _tensors.is_column(column)}
    other = next((name for name in columns if name not in tensors), None)
    if other is None:
        return _tensors.read(session, tensors)
    if any(map(_tensors.is_on_gpu, tensors.values())):
        raise InvalidError(f"column `{other}` is not a tensor of numbers, as it must be beside those on the GPU")
    pyarrow = require("pyarrow", "reading columns that are not tensors")
    converted = Frame(_tensors.read(session, tensors)).to_arrow() if tensors else None
    arrays = {name: converted[name] if converted is not None and name in tensors else columns[name] for name in columns}
    return as_frame(session, pyarrow.table(arrays))


def _is_instance(data: object, module: str, name: str) -> bool:
    """Imports nothing: data of a library's type means that the library is imported."""
    return isinstance(data, getattr(sys.modules.get(module), name, ()))
