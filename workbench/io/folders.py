"""Listing folders in the order that people number files."""

import re
from collections.abc import Iterator
from pathlib import Path

DEEPEST = 8
"""How many levels of subfolders are searched; a disc's DICOMDIR may refer no deeper."""


def natural_key(path: Path) -> list[int | str]:
    """Puts frame2 before frame10."""
    parts = re.split(r"(\d+)", path.name.lower())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def entries_of(folder: Path) -> list[Path]:
    """Without hidden entries, such as the ._ twins that macOS leaves beside every file."""
    return sorted((path for path in folder.iterdir() if not path.name.startswith(".")), key=natural_key)


def files_under(folder: Path, depth: int = DEEPEST) -> Iterator[Path]:
    """A folder's own files, then those of subfolders down to `depth`. Links to folders are not followed."""
    entries = entries_of(folder)
    yield from filter(Path.is_file, entries)
    for entry in entries:
        if depth and entry.is_dir() and not entry.is_symlink():
            try:
                yield from files_under(entry, depth - 1)
            except PermissionError:
                continue
