"""What the native module needs to know of the interpreter."""

import os
import sys
import threading

# `signal.getsignal` spends microseconds on trying the handler as an enum.
from _signal import SIGINT, default_int_handler, getsignal  # type: ignore[import-not-found]


def is_interruptible() -> bool:
    """Whether Ctrl-C raises KeyboardInterrupt in this thread."""
    return threading.get_ident() == threading.main_thread().ident and getsignal(SIGINT) is default_int_handler


def package_folders() -> list[str]:
    """Where packages are imported from, less the working folder, whose files may be anyone's."""
    folders = [folder for folder in sys.path if isinstance(folder, str) and os.path.isabs(folder)]
    try:
        working = os.getcwd()
    except OSError:
        return folders
    return [folder for folder in folders if folder != working]
