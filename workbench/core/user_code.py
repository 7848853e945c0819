"""A user's own task or policy, named by its import path."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from pkgutil import resolve_name
from runpy import run_path
from typing import Any

from workbench.core.errors import InputError


def imported(name: str) -> Callable[..., Any]:
    """The function of "package.module:function" or "file.py:function". A file is read again once edited."""
    source, _, function = name.rpartition(":")
    try:
        if source.endswith(".py"):
            found = _file_globals(Path(source).resolve(), Path(source).stat().st_mtime_ns)[function]
        else:
            found = resolve_name(name)
    except Exception as error:
        raise InputError(f"{name}: cannot be imported ({type(error).__name__}: {error})") from error
    if not callable(found):
        raise InputError(f"{name}: is not a function")
    return found


@lru_cache(maxsize=8)
def _file_globals(path: Path, _edited: int) -> dict[str, Any]:
    return run_path(str(path))
