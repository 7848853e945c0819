"""The table of which file each clip's number stands for. It alone names files, so it lies elsewhere."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from workbench.core.errors import InputError
from workbench.export.files import check_new_file, new_file, write_csv
from workbench.io.tables import plain, read_table

_HEADINGS = ("clip", "file")


def spelling(name: str) -> str:
    """One for a file's name and for its cell, which may be escaped and guarded against being a formula."""
    return plain(name.encode(errors="backslashreplace").decode()).replace("\\", "/").removeprefix("'")


class Key:
    def __init__(self, path: Path, folder: Path, overwrite: bool) -> None:
        """Raise unless the key of the cohort in `folder` can be kept at `path`."""
        if path.resolve().is_relative_to(folder.resolve()):
            raise InputError(f"{path}: the key names the files, so keep it outside {folder}")
        check_new_file(path, overwrite=True)
        try:
            rows = read_table(path, _HEADINGS) if path.exists() else []
            self._numbers = {spelling(row.text("file")): int(row.number("clip")) for row in rows}
        except InputError as error:
            raise InputError(f"{path}: already exists, and is no cohort's key") from error
        self._path, self._kept = path, path.read_bytes() if rows and not overwrite else b""
        self._rows: list[tuple] = []

    def number_of(self, name: str) -> int | None:
        return self._numbers.get(spelling(name))

    def admit(self, names: Mapping[int, str]) -> None:
        """Raise unless these can be written. Unasked, an earlier key only gains rows."""
        if not self._kept:
            self._rows = [_HEADINGS, *names.items()]
            return
        self._rows = [(clip, name) for clip, name in names.items() if self.number_of(name) != clip]
        advice = "choose another name, or use `overwrite`"
        if any(clip in self._numbers.values() or self.number_of(name) for clip, name in self._rows):
            raise InputError(f"{self._path}: is the key of other clips; {advice}")
        if self._rows and not self._kept.startswith(f"{','.join(_HEADINGS)}\r\n".encode()):
            raise InputError(f"{self._path}: was edited, and lacks the new clips; {advice}")

    @contextmanager
    def written(self) -> Iterator[None]:
        """If all goes well inside, so that the key never parts from the tables that it explains."""
        if not self._rows:
            yield
            return
        with new_file(self._path, overwrite=True) as partial:
            write_csv(partial, self._rows)
            kept = self._kept and self._kept.rstrip(b"\r\n") + b"\r\n"
            partial.write_bytes(kept + partial.read_bytes())
            yield
