"""Tensors in and out through DLPack, on the CPU or the GPU."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from . import _native
from ._errors import InvalidError
from ._optional import require

_ON_GPU = (2, 13)  # DLPack's device types for CUDA's own and managed memory
_VERSION = (1, 0)


class Tensor:
    """A column of a result, for any library's `from_dlpack`. `Frame.to_tensors` makes one.

    A column of lists has two dimensions if they are all as long. In any case, it has `values` and `offsets`.
    """

    __slots__ = ("_lists", "_whole")

    def __init__(self, whole: _native.Tensor | None, lists: tuple[_native.Tensor, _native.Tensor] | None) -> None:
        self._whole, self._lists = whole, lists

    @property
    def values(self) -> Tensor:
        """The items of all lists, end to end."""
        return Tensor(self._parts()[0], None)

    @property
    def offsets(self) -> Tensor:
        """Where each list starts among `values`, and where the last ends, as int64."""
        return Tensor(self._parts()[1], None)

    def __dlpack_device__(self) -> tuple[int, int]:
        return (self._whole or self._parts()[0]).device

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        # The query has finished, so `stream` has nothing to wait for.
        if self._whole is None:
            raise BufferError("lists of different lengths are not one tensor: take their `values` and `offsets`")
        if copy or dl_device not in (None, self._whole.device):
            raise BufferError("a segfuse tensor can only be shared: take it as it is, and then copy or move that")
        return self._whole.capsule(max_version is not None and max_version >= _VERSION)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        # Without this, `numpy.asarray` would give an array of one object.
        if is_on_gpu(self):
            raise TypeError("the tensor is on the GPU: take it with PyTorch's or CuPy's `from_dlpack`")
        numpy = require("numpy", "an array")
        array = numpy.from_dlpack(self)
        return array.astype(array.dtype if dtype is None else dtype, copy=bool(copy))

    def __repr__(self) -> str:
        place = "GPU" if is_on_gpu(self) else "CPU"
        what = f"shape {tuple(self._whole.shape)}" if self._whole else f"{self._parts()[1].shape[0] - 1} ragged lists"
        return f"<segfuse.Tensor of {what} on the {place}>"

    def _parts(self) -> tuple[_native.Tensor, _native.Tensor]:
        if self._lists is None:
            raise AttributeError("only a column of lists has `values` and `offsets`")
        return self._lists


def collect(frame: _native.Frame) -> dict[str, Tensor]:
    return {name: Tensor(whole, lists) for name, whole, lists in _native.collect_tensors(frame)}


def is_column(column: Any) -> bool:
    """Whether this is a tensor of numbers, or a pair of such values and their offsets."""
    if isinstance(column, tuple):
        return len(column) == 2 and _is_tensor(column[0])
    return _is_tensor(column)


def is_on_gpu(column: Any) -> bool:
    return (column[0] if isinstance(column, tuple) else column).__dlpack_device__()[0] in _ON_GPU


def _is_tensor(data: Any) -> bool:
    # Arrow's arrays may have NULLs, as may NumPy's masked ones; and NumPy's may hold text, times or objects.
    kind = type(data)
    if not hasattr(kind, "__dlpack__") or hasattr(kind, "__arrow_c_array__") or hasattr(kind, "mask"):
        return False
    return getattr(getattr(data, "dtype", None), "kind", "f") not in "MmOSTUV"


def read(session: _native.Session, columns: Mapping[str, Any]) -> _native.Frame:
    """A frame of columns for which `is_column` holds."""
    return _native.read_tensors(session, [_column(name, column) for name, column in columns.items()])


def _column(name: str, column: Any) -> tuple[str, _native.Tensor, _native.Tensor | None]:
    if isinstance(column, Tensor) and column._whole is None:
        column = (column.values, column.offsets)
    values, offsets = column if isinstance(column, tuple) else (column, None)
    if isinstance(column, tuple) and not _is_tensor(offsets):
        raise TypeError(f"the offsets of column `{name}` are a {type(offsets).__name__}, and must be a tensor too")
    try:
        return name, _taken(values), None if offsets is None else _taken(offsets)
    except BufferError as error:
        raise InvalidError(f"cannot read column `{name}`: {error}") from error


def _taken(data: Any) -> _native.Tensor:
    # A tensor with gaps or swapped bytes is copied, on its own device: by NumPy or CuPy, or by PyTorch.
    if hasattr(data, "flags") and not (data.flags.c_contiguous and data.dtype.isnative):
        data = data.astype(data.dtype.newbyteorder("="), order="C")
    elif hasattr(data, "resolve_neg"):  # PyTorch would export a negated view without its sign.
        data = data.resolve_neg().contiguous()
    # The producer makes this stream wait for the tensor.
    stream = _native.gpu_stream() if is_on_gpu(data) else None
    try:
        return _native.Tensor(data.__dlpack__(stream=stream, max_version=_VERSION))
    except TypeError:  # The protocol's way to meet a producer from before DLPack 1.
        return _native.Tensor(data.__dlpack__(stream=stream))
