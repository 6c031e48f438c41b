"""A lazy query engine for statistics per group and per list, on CUDA GPUs and on CPUs.

`sql` and the readers give a `Frame`, which is built on step by step from `Expr`s. Nothing runs until it is collected.
"""

import atexit as _atexit

from . import _native, _process
from ._errors import (
    CancelledError,
    ComputeError,
    Error,
    GpuError,
    InternalError,
    InvalidError,
    IoError,
    LimitError,
    ParseError,
    QueryWarning,
    UnsupportedError,
)
from ._expr import Expr, Then, When, call, col, count_rows, dense_rank, lit, param, rank, row_number, when
from ._frame import Frame, GroupBy
from ._lists import ListExpr
from ._native import Profile, StageProfile
from ._result import Plan, Result, Stream
from ._session import Session, from_arrow, gpu_name, read_arrow, read_csv, read_json, read_parquet, sql
from ._tensors import Tensor

__version__ = _native.VERSION

__all__ = [
    "CancelledError",
    "ComputeError",
    "Error",
    "Expr",
    "Frame",
    "GpuError",
    "GroupBy",
    "InternalError",
    "InvalidError",
    "IoError",
    "LimitError",
    "ListExpr",
    "ParseError",
    "Plan",
    "Profile",
    "QueryWarning",
    "Result",
    "Session",
    "StageProfile",
    "Stream",
    "Tensor",
    "Then",
    "UnsupportedError",
    "When",
    "call",
    "col",
    "count_rows",
    "dense_rank",
    "from_arrow",
    "gpu_name",
    "lit",
    "param",
    "rank",
    "read_arrow",
    "read_csv",
    "read_json",
    "read_parquet",
    "row_number",
    "sql",
    "when",
]

_native.search_packages(_process.package_folders())
_atexit.register(_native.await_compilations)
