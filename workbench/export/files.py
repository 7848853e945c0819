"""Writing that is all or nothing, and never replaces a file unasked."""

import csv
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from typing import Any

import numpy as np

from workbench.core.errors import InputError


def require_folder(folder: Path) -> None:
    if any(path.is_file() for path in (folder, *folder.parents)):
        raise InputError(f"{folder}: a file is in the way of this folder")


def no_working_space(cause: object) -> InputError:
    """For a failure in the temporary folder, where an open run keeps its images."""
    return InputError(f"{gettempdir()}: cannot hold the run's images ({cause}); free space, or set TMPDIR")


@contextmanager
def staged(folder: Path, entries: Sequence[str], what: str) -> Iterator[Path]:
    """A scratch folder. If all goes well, its `entries` take the place of those in `folder`, in order."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".saving-", dir=folder) as name:
            staging = Path(name)
            yield staging
            _move_in(staging, folder, entries)
    except OSError as error:
        raise InputError(f"{folder}: cannot save {what}: {error.strerror or error}") from error


def _move_in(staging: Path, folder: Path, entries: Sequence[str]) -> None:
    """Undone if it fails half-way, as when a spreadsheet on Windows has one of the old files open."""
    with ExitStack() as undo:

        def move(source: Path, target: Path) -> None:
            source.replace(target)
            undo.callback(target.replace, source)

        for entry in entries:
            old, new = folder / entry, staging / entry
            # Nothing can fail after the last file, which is therefore replaced in one step.
            if old.exists() and not (entry == entries[-1] and old.is_file() and new.is_file()):
                move(old, staging / f"old-{entry}")
            if new.exists():
                move(new, old)
        undo.pop_all()


@contextmanager
def new_file(path: Path, overwrite: bool = False, companions: Sequence[str] = ()) -> Iterator[Path]:
    """A scratch path that becomes `path` if all goes well, as do its siblings with the `companions`
    suffixes.
    """
    require_folder(path.parent)
    files = [*map(path.with_suffix, companions), path]
    for file in files:
        if file.is_dir():
            raise InputError(f"{file}: is a folder")
        if file.exists() and not overwrite:
            raise InputError(f"{file}: already exists; choose another name, or pass --overwrite")
    with staged(path.parent, [file.name for file in files], path.name) as staging:
        yield staging / path.name


def _cell(value: Any) -> Any:
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else f"{value:.5f}" if abs(float(value)) >= 0.1 else f"{value:.5g}"
    # A spreadsheet would run such text as a formula.
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value


def write_csv(path: Path, rows: Iterable[Iterable[Any]]) -> None:
    """None and NaN are left empty."""
    with path.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file:
        csv.writer(file).writerows(map(_cell, row) for row in rows)


def write_json(path: Path, value: Any) -> None:
    path.write_text(json.dumps(value, indent=2, allow_nan=False), encoding="utf-8")
