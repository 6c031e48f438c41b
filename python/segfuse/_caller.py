"""Finds the user's code that called into the package, for errors and warnings to point at."""

import functools
import itertools
import linecache
import os
import sys
from types import CodeType, FrameType

_PACKAGE = os.path.dirname(__file__) + os.sep


def user_frame() -> tuple[FrameType, int]:
    """The nearest frame outside the package, and its `stacklevel` as seen from the caller of this."""
    frame, level = sys._getframe(1), 1
    while frame.f_code.co_filename.startswith(_PACKAGE) and frame.f_back:
        frame, level = frame.f_back, level + 1
    return frame, level


def call_site() -> tuple[str, int]:
    """A line such as `job.py:12: col("x")`, and the byte at which the part to underline starts."""
    frame = user_frame()[0]
    return _describe(frame.f_code, frame.f_code.co_filename, frame.f_lasti, frame.f_lineno)


# Code objects from different files can be equal, so the file is part of the key.
@functools.lru_cache(maxsize=1024)
def _describe(code: CodeType, file: str, instruction: int, line: int) -> tuple[str, int]:
    source = linecache.getline(file, line).encode(errors="replace")
    if sys.version_info >= (3, 11):
        first, last, start, end = next(itertools.islice(code.co_positions(), instruction // 2, None))
        source = source[start : end if first == last else None]
    place = f"{os.path.basename(file)}:{line}".encode(errors="replace")
    text = b": ".join(filter(None, [place, source.strip()])).decode(errors="replace")
    return text, len(place) + 2 if source.strip() else 0
