"""Turns users' data into tables."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from numbers import Number
from typing import Any

from . import _native, _tensors
from ._errors import InvalidError
from ._frame import Frame
from ._optional import is_instance, require
from ._result import Stream


def as_frame(session: _native.Session, data: Any) -> _native.Frame:
    """The one way in for data: every table that a user gives comes through here."""
    if isinstance(data, Frame):
        return data._native
    if isinstance(data, Stream):
        return data._native.read_all(session)
    if is_instance(data, "pandas", "DataFrame"):
        pyarrow = require("pyarrow", "reading a pandas DataFrame")
        with _reading(pyarrow, "the DataFrame"):
            # pandas' own export would make a column of any index but a plain range.
            data = pyarrow.Table.from_pandas(data, preserve_index=False)
    elif is_instance(data, "polars", "LazyFrame"):
        data = data.collect()
    elif isinstance(data, Mapping):
        return _of_columns(session, data)
    elif is_instance(data, "numpy", "ndarray") and data.dtype.names:
        return _of_columns(session, {name: data[name] for name in data.dtype.names})
    elif is_instance(data, "numpy", "ndarray") or _tensors.is_column(data):
        return _of_columns(session, {"value": data})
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
    for name in columns:
        if not isinstance(name, str):
            raise TypeError(f"a column's name is a string, not {name!r}")
    tensors = {name: column for name, column in columns.items() if _tensors.is_column(column)}
    other = next((name for name in columns if name not in tensors), None)
    if other is None:
        return _tensors.read(session, tensors)
    if any(map(_tensors.is_on_gpu, tensors.values())):
        raise InvalidError(f"column `{other}` is not a tensor of numbers, as it must be beside those on the GPU")
    pyarrow = require("pyarrow", "reading columns that are not tensors")
    converted = Frame(_tensors.read(session, tensors)).to_arrow() if tensors else {}
    arrays = {name: converted[name] if name in tensors else _array(pyarrow, name, it) for name, it in columns.items()}
    with _reading(pyarrow, "the columns"):
        table = pyarrow.table(arrays)
    return as_frame(session, table)


def _array(pyarrow: Any, name: str, column: Any) -> Any:
    # pyarrow would make a row of each letter.
    if isinstance(column, (str, bytes, Number)):
        raise TypeError(f"column `{name}` is one {type(column).__name__}, and needs a value for each row")
    with _reading(pyarrow, f"column `{name}`"):
        return pyarrow.table({name: column})[0]


@contextmanager
def _reading(pyarrow: Any, what: str) -> Iterator[None]:
    try:
        yield
    except (pyarrow.ArrowException, ValueError, OverflowError) as error:
        raise InvalidError(f"cannot read {what}: {error}") from error
