"""Exceptions, one for each broad cause, and the warning."""

import warnings

from ._caller import user_frame


class Error(Exception):
    """Why a query failed. The text shows the place in the SQL or the Python code, and a hint, where there are any."""


class ParseError(Error, ValueError):
    """The SQL does not parse."""


class InvalidError(Error, ValueError):
    """A name is unknown, a type does not fit, or an argument is out of range."""


class UnsupportedError(Error, NotImplementedError):
    """Something valid that segfuse does not support."""


class ComputeError(Error, ArithmeticError):
    """A value could not be computed: overflow, division by zero, a failed cast."""


class IoError(Error, OSError):
    """A file or a stream could not be read or written, or its contents are malformed."""


class GpuError(Error, RuntimeError):
    """The GPU, its driver or its compiler is missing or failed."""


class LimitError(Error, RuntimeError):
    """Memory ran out, or the query is past a stated limit."""


class CancelledError(Error, RuntimeError):
    """The query was cancelled. Ctrl-C raises KeyboardInterrupt instead."""


class InternalError(Error, RuntimeError):
    """A bug in segfuse."""


class QueryWarning(RuntimeWarning):
    """Something that did not stop a query but is worth knowing, such as a GPU that failed."""


# Tracebacks show the names that users import.
for _class in (Error, QueryWarning, *Error.__subclasses__()):
    _class.__module__ = "segfuse"


def warn(text: str) -> None:
    warnings.warn(text, QueryWarning, stacklevel=user_frame()[1])
