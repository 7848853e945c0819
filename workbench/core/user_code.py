"""A user's own task, policy or sampler, named by its import path and read again once it is edited."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from importlib import invalidate_caches
from importlib.util import cache_from_source
from itertools import accumulate
from pathlib import Path
from pkgutil import resolve_name
from runpy import run_path
from threading import RLock
from typing import Any

from workbench.core.dependencies import Dependencies
from workbench.core.digests import digest_of
from workbench.core.errors import InputError

_importing = RLock()
_folders: list[str] = []
"""Those that were added to sys.path."""
_modules: dict[str, Path] = {}
"""The user's modules that have been imported."""
_contents: dict[Path, str] = {}
"""The digest that each of their files had then."""


@contextmanager
def _reported(name: str) -> Iterator[None]:
    try:
        with _importing:
            yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{name}: cannot be imported ({type(error).__name__}: {error})") from error


def dependencies(name: str) -> Dependencies:
    """Of "package.module:function" or "file.py:function". A file can import the modules beside it."""
    source = name.rpartition(":")[0]
    with _reported(name):
        if source.endswith(".py"):
            _look_in(str(Path(source).resolve().parent))
        invalidate_caches()
        return Dependencies.of(source)


def _look_in(folder: str) -> None:
    """After the libraries, which it must not hide, but before the folders of other users' files."""
    if folder in _folders or folder not in sys.path:
        _folders[:] = dict.fromkeys([folder, *_folders])
        sys.path[:] = [place for place in sys.path if place not in _folders] + _folders


def imported(name: str) -> Any:
    source, _, function = name.rpartition(":")
    with _reported(name):
        _forget_if_changed(dependencies(name))
        is_file = source.endswith(".py")
        return _file_globals(Path(source).resolve())[function] if is_file else resolve_name(name)


def _forget_if_changed(needed: Dependencies) -> None:
    """Everything at once, since a module keeps what it took from the others."""
    modules = {module: path for module, path in needed.sources.items() if module}
    contents = {path: digest_of(path) for path in (*needed.sources.values(), *needed.data)}
    edited = any(_contents.get(path, digest) != digest for path, digest in contents.items())
    if edited or any(_modules.get(module, path) != path for module, path in modules.items()):
        for module, path in _modules.items():
            if path.suffix == ".py":
                # A package without code of its own holds on to its modules too.
                for name in accumulate(module.split("."), "{}.{}".format):
                    sys.modules.pop(name, None)
                # Python trusts its bytecode while the source keeps its size and its second.
                with suppress(OSError):
                    Path(cache_from_source(path)).unlink()
        _file_globals.cache_clear()
    _modules.update(modules)
    _contents.update(contents)


@lru_cache(maxsize=8)
def _file_globals(path: Path) -> dict[str, Any]:
    return run_path(str(path))
