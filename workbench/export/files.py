"""Writing that is all or nothing, even if the process is killed, and never replaces a file unasked."""

import csv
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile, gettempdir
from typing import Any

import numpy as np

from workbench.core.errors import InputError
from workbench.core.scratch import Scratch

_STAGING_PREFIX = ".saving-"
_PLAN = "plan.json"
"""In a staging folder, from when the new files are whole until they are all in place or all taken back."""


def no_working_space(cause: object) -> InputError:
    """For a failure in the temporary folder, where an open run keeps its images."""
    return InputError(f"{gettempdir()}: cannot hold the run's images ({cause}); free space, or set TMPDIR")


@contextmanager
def _saving(folder: Path, what: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{folder}: cannot save {what}: {error.strerror or error}") from error


def _exists(path: Path) -> bool:
    """`Path.exists` would take a failing disk or a name that is too long for a missing file."""
    try:
        path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return False
    return True


def check_destination(
    folder: Path, entries: Sequence[str], what: str, overwrite: bool = False, markers: Sequence[str] = ()
) -> None:
    """Raise unless `what`, made of `entries`, can be saved in `folder`. Call it before the work, too.

    Where `markers` are given, entries are taken for an earlier save's only beside one of them. Otherwise
    they are the user's own, which not even `overwrite` replaces.
    """
    with _saving(folder, what):
        nearest = next(path for path in (folder, *folder.parents) if _exists(path))
        if nearest.is_file():
            raise InputError(f"{folder}: a file is in the way of this folder")
        # Permission bits do not show a read-only mount, a quota or a network share's rules.
        with TemporaryFile(dir=nearest, buffering=0) as probe:
            probe.write(b"0")
        finish_killed_saves(folder)
        taken = [folder / entry for entry in entries if _exists(folder / entry)]
    if taken and markers and not any(_exists(folder / marker) for marker in markers):
        raise InputError(f"{folder}: already holds {taken[0].name}, which is not part of {what}")
    if not markers and (folders := [path for path in taken if path.is_dir()]):
        raise InputError(f"{folders[0]}: is a folder")
    if taken and not overwrite:
        held = f"{folder}: already holds {what}" if markers else f"{taken[0]}: already exists"
        raise InputError(f"{held}; choose another name, or use `overwrite`")


def check_new_file(path: Path, overwrite: bool = False) -> None:
    check_destination(path.parent, [path.name], path.name, overwrite)


@contextmanager
def new_file(path: Path, overwrite: bool = False, companions: Sequence[str] = ()) -> Iterator[Path]:
    """A scratch path that becomes `path` if all goes well, as do its siblings with `companions` suffixes."""
    entries = [file.name for file in (*map(path.with_suffix, companions), path)]
    check_destination(path.parent, entries, path.name, overwrite)
    with staged(path.parent, entries, path.name) as staging:
        yield staging / path.name


@contextmanager
def staged(folder: Path, entries: Sequence[str], what: str) -> Iterator[Path]:
    """An empty folder. If all goes well, its `entries` take the place of those in `folder`.

    The last entry leaves first and arrives last, so a folder that has it is whole.
    """
    with _saving(folder, what):
        folder.mkdir(parents=True, exist_ok=True)
        scratch = Scratch.under(folder, _STAGING_PREFIX)
        try:
            (new := scratch.folder / "new").mkdir()
            yield new
            if len(entries) == 1 and (new / entries[0]).is_file():
                (new / entries[0]).replace(folder / entries[0])
            else:
                _exchange(scratch.folder, entries)
        finally:
            # With its plan, the folder holds the only copy of something, and is left to be finished.
            if _exists(scratch.folder / _PLAN):
                scratch.release()
            else:
                scratch.remove()


def _exchange(staging: Path, entries: Sequence[str]) -> None:
    """Undone if it fails half-way, as when a spreadsheet on Windows has one of the old files open."""
    folder, old, new = staging.parent, staging / "old", staging / "new"
    leaving = [entry for entry in reversed(entries) if _exists(folder / entry)]
    arriving = [entry for entry in entries if _exists(new / entry)]
    old.mkdir()
    write_json(draft := staging / "draft.json", [leaving, arriving])
    draft.replace(staging / _PLAN)
    try:
        _carry_out(staging)
    except BaseException:
        _move(reversed(arriving), folder, new)
        _move(reversed(leaving), old, folder)
        (staging / _PLAN).unlink(missing_ok=True)
        raise
    (staging / _PLAN).unlink()


def _carry_out(staging: Path) -> None:
    """From any point that an earlier attempt had reached."""
    # Only names are taken from the plan, since the folder may have come from someone else.
    leaving, arriving = (
        [Path(entry).name for entry in part] for part in json.loads((staging / _PLAN).read_bytes())
    )
    _move(leaving, staging.parent, staging / "old")
    _move(arriving, staging / "new", staging.parent)


def _move(entries: Iterable[str], source: Path, target: Path) -> None:
    """Those that `target` lacks, so that doing it twice does no harm."""
    for entry in entries:
        if _exists(source / entry) and not _exists(target / entry):
            (source / entry).replace(target / entry)


def finish_killed_saves(folder: Path) -> None:
    """Complete a save that was killed among its moves, and clear away any that had not come so far."""
    with suppress(OSError, ValueError):
        for scratch in Scratch.abandoned(folder, _STAGING_PREFIX):
            if _exists(plan := scratch.folder / _PLAN):
                _carry_out(scratch.folder)
                plan.unlink()
            scratch.remove()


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
