"""Tables that users supply, as spreadsheets save them."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from workbench.errors import InputError

_DELIMITERS = ",;\t|"


def _key(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading).lower()


class Row:
    """One line of a table. Columns are found whatever their case, spaces and order."""

    def __init__(self, cells: dict[str, str], place: str) -> None:
        self._cells, self.place = cells, place

    def text(self, column: str) -> str:
        return self._cells.get(_key(column), "").strip()

    def number(self, column: str) -> float:
        """With a decimal point or comma; nothing in these tables is large enough for thousands to be
        marked.
        """
        try:
            value = float(self.text(column).replace(",", "."))
        except ValueError:
            value = float("nan")
        if not abs(value) < float("inf"):
            raise InputError(f"{self.place}: {column} must be a number, not {self.text(column)!r}")
        return value


def read_table(path: Path, columns: Sequence[str]) -> Iterator[Row]:
    """The rows under the first line that names all the `columns`; titles above it and blank rows are
    skipped.
    """
    from charset_normalizer import from_path

    try:
        text = str(from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"]).best() or "")
        for delimiter in _DELIMITERS:
            reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
            headings = next(
                (keys for line in reader if set(keys := list(map(_key, line))) >= set(map(_key, columns))),
                None,
            )
            if headings:
                for line in reader:
                    if any(map(str.strip, line)) and list(map(_key, line)) != headings:
                        yield Row(dict(zip(headings, line, strict=False)), f"{path}, line {reader.line_num}")
                return
    except (OSError, csv.Error) as error:
        raise InputError(f"{path}: cannot be read ({getattr(error, 'strerror', None) or error})") from error
    raise InputError(f"{path}: is no CSV table with the columns {', '.join(columns)}")
