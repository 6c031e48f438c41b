"""Python's values as constants of a query. Text stays a value, and is never read as SQL."""

import datetime
import decimal
from collections.abc import Mapping
from typing import Any

from ._errors import LimitError
from ._native import Expr
from ._optional import is_instance, require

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
        has_nanoseconds = bool(getattr(value, "nanosecond", 0))
        if value.utcoffset() is None:
            return _parsed(value.isoformat(), "TIMESTAMP_NS" if has_nanoseconds else "TIMESTAMP")
        text = value.astimezone(datetime.timezone.utc).isoformat()
        if not has_nanoseconds:
            return _parsed(text, "TIMESTAMPTZ")
        # SQL has no name for this type.
        exact = require("pyarrow", "a time with a zone and nanoseconds").timestamp("ns", "UTC")
        return _parsed(text, exact.__arrow_c_schema__())
    if isinstance(value, datetime.date):
        return _parsed(value.isoformat(), "DATE")
    if isinstance(value, datetime.time) and value.tzinfo is None:
        return _parsed(value.isoformat(), "TIME")
    if is_instance(value, "numpy", "datetime64") or is_instance(value, "numpy", "timedelta64"):
        return _numpy_time(value)
    if isinstance(value, datetime.timedelta):
        if getattr(value, "nanoseconds", 0):
            raise _too_fine(value)
        size, sign = abs(value), "-" if value.days < 0 else ""
        microseconds = size.seconds * 10**6 + size.microseconds
        return _parsed(f"{sign}{size.days} days {sign}{microseconds} microseconds", "INTERVAL")
    hint = "; parameters go by position" if isinstance(value, Mapping) else ""
    raise TypeError(f"an object of type {type(value).__name__} cannot be a constant{hint}")


def plain(value: Any) -> Any:
    """NumPy's scalars and arrays, pyarrow's scalars and pandas' NA as Python's values; anything else as it is.

    NumPy's times stay as they are, since those that Python cannot hold would come out as integers.
    """
    if hasattr(type(value), "as_py"):
        return value.as_py()
    if is_instance(value, "pandas.api.typing", "NAType"):
        return None
    if type(value).__module__ != "numpy" or not hasattr(value, "dtype"):
        return value
    if value.dtype.kind in "mM":
        return list(value) if value.ndim else value[()]
    return value.tolist()


def _numpy_time(value: Any) -> Expr:
    if value != value:  # noqa: PLR0124 (NaT)
        return Expr.literal(None)
    kind, unit = value.dtype.kind, require("numpy", "its times").datetime_data(value.dtype)[0]
    if kind == "m" and unit in ("Y", "M"):
        return _parsed(f"{value.astype('m8[M]').astype(int)} months", "INTERVAL")
    coarse = value.astype(f"{kind}8[us]") if unit in ("ns", "ps", "fs", "as") else value
    if coarse != value:
        if (kind, unit) != ("M", "ns"):
            raise _too_fine(value)
        return _parsed(str(value), "TIMESTAMP_NS")
    if type(coarse.item()) is int:
        raise ValueError(f"{value!r} is out of the range of Python's dates and times")
    return constant(coarse.item())


def _too_fine(value: object) -> ValueError:
    return ValueError(f"{value!r} is too fine for a constant: round it to microseconds")


def _parsed(text: str, to: object) -> Expr:
    return Expr.literal(text).cast(to, True)


def _decimal(value: decimal.Decimal) -> Expr:
    _, digits, exponent = value.as_tuple()
    if not isinstance(exponent, int):
        return Expr.literal(float(value))
    places = max(0, -exponent)
    precision = max(len(digits) + exponent, 0) + places
    if precision > _DECIMAL_DIGITS:
        raise LimitError(f"a number has {precision} digits: the limit is {_DECIMAL_DIGITS}")
    return _parsed(format(value, "f"), f"DECIMAL({precision}, {places})")
