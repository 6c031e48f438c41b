"""Libraries that segfuse works with, but does not depend on."""

import importlib
import sys
from typing import Any


def require(module: str, purpose: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if error.name != module:
            raise
        raise ModuleNotFoundError(f"{purpose} needs {module}, which is not installed", name=module) from None


def is_instance(data: object, module: str, name: str) -> bool:
    """Imports nothing: data of a library's type means that the library is imported."""
    return isinstance(data, getattr(sys.modules.get(module), name, ()))
