"""Python's values as constants of a query. Text stays a value, and is never read as SQL."""

import datetime
import decimal
from collections.abc import Mapping
from typing import Any

from ._errors import LimitError
from ._native import Expr
from ._optional import is_instance

_DECIMAL_DIGITS = 38


def constant(value: Any) -> Expr:
    """Of anything but a list."""
    if value is None or isinstance(value, (bool, float, str)):
        return Expr.literal(value)
    if isinstance(value, int):
        return Expr.literal(value) if -(2**63) <= value < 2**64 else _decimal(decimal.Decimal(value))
    if isinstance(value, decimal.Decimal):
        return _decimal(value)
    if isinstance(value, datetime.datetime):
        # pandas' NaT passes for a datetime, and like NaN differs from itself.
        if value != value:  # noqa: PLR0124
            return Expr.literal(None)
        if value.utcoffset() is None:
            return _parsed(value.isoformat(), "TIMESTAMP")
        return _parsed(value.astimezone(datetime.timezone.utc).isoformat(), "TIMESTAMPTZ")
    if isinstance(value, datetime.date):
        return _parsed(value.isoformat(), "DATE")
    if isinstance(value, datetime.time) and value.tzinfo is None:
        return _parsed(value.isoformat(), "TIME")
    if isinstance(value, datetime.timedelta):
        size, sign = abs(value), "-" if value.days < 0 else ""
        microseconds = size.seconds * 10**6 + size.microseconds
        return _parsed(f"{sign}{size.days} days {sign}{microseconds} microseconds", "INTERVAL")
    hint = "; parameters go by position" if isinstance(value, Mapping) else ""
    raise TypeError(f"an object of type {type(value).__name__} cannot be a constant{hint}")


def plain(value: Any) -> Any:
    """NumPy's scalars and arrays, pyarrow's scalars and pandas' NA as Python's values; anything else as it is."""
    if hasattr(type(value), "as_py"):
        return value.as_py()
    if is_instance(value, "pandas.api.typing", "NAType"):
        return None
    if type(value).__module__ != "numpy" or not hasattr(value, "dtype"):
        return value
    # Nanoseconds would come out as integers.
    if value.dtype.kind in "mM" and value.dtype.str.endswith("[ns]"):
        value = value.astype(f"{value.dtype.kind}8[us]")
    return value.tolist()


def _parsed(text: str, type_name: str) -> Expr:
    return Expr.literal(text).cast(type_name, True)


def _decimal(value: decimal.Decimal) -> Expr:
    _, digits, exponent = value.as_tuple()
    if not isinstance(exponent, int):
        return Expr.literal(float(value))
    places = max(0, -exponent)
    precision = max(len(digits) + exponent, 0) + places
    if precision > _DECIMAL_DIGITS:
        raise LimitError(f"a number has {precision} digits: the limit is {_DECIMAL_DIGITS}")
    return _parsed(format(value, "f"), f"DECIMAL({precision}, {places})")
