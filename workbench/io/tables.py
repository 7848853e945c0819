"""Tables that users supply, as spreadsheets save them."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import isfinite, nan
from pathlib import Path
from unicodedata import normalize

from workbench.core.errors import InputError

WORKBOOK_SUFFIXES = (".xlsx", ".xls", ".ods")
_DELIMITERS = ",;\t|"
_EITHER_WAY = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")
"""Such as 1,024: a fraction or a thousand."""


def plain(text: str) -> str:
    """One spelling for text that looks the same: macOS splits accents off, and pasted spaces do not break."""
    return normalize("NFKC", text).strip()


def _key(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading).lower()


@dataclass(frozen=True)
class InputRow:
    """One line of a table. Columns are found whatever their case, spaces and order."""

    cells: dict[str, str]
    place: str
    decimal_marks: str
    """Those that the table's other numbers show it to use."""
    usual_mark: str
    """The decimal mark that goes with its delimiter."""

    def has(self, column: str) -> bool:
        return _key(column) in self.cells

    def text(self, column: str) -> str:
        return self.cells.get(_key(column), "")

    def error(self, cause: str) -> InputError:
        return InputError(cause).at(self.place)

    def number(self, column: str) -> float:
        text = digits = self.text(column)
        if _EITHER_WAY.fullmatch(text):
            if self.decimal_marks in (".", ","):
                digits = text if self.decimal_marks in text else re.sub("[.,]", "", text)
            elif self.usual_mark not in text:
                raise self.error(
                    f"{column}, {text}, may be a fraction or thousands; save it with no separator"
                )
        elif grouped := re.fullmatch(r"-?[1-9]\d{0,2}([.,' ])\d{3}(\1\d{3})*((?!\1)[.,]\d*)?", text):
            digits = text.replace(grouped[1], "")
        try:
            value = float(digits.replace(",", "."))
        except ValueError:
            value = nan
        if not isfinite(value):
            raise self.error(f"{column} must be a number, not {text!r}")
        return value


def read_table(path: Path, columns: Sequence[str]) -> list[InputRow]:
    """The rows under the first line that names the `columns`. Titles above it and blank rows are skipped."""
    from charset_normalizer import from_path

    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        raise InputError(f"{path}: is a workbook; save the sheet as CSV")
    missing = list(columns)
    try:
        text = str(from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"]).best() or "")
        for delimiter in _DELIMITERS:
            reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
            for line in reader:
                headings = list(map(_key, line))
                missing = min(missing, [name for name in columns if _key(name) not in headings], key=len)
                if not missing:
                    lines = {
                        f"{path}, line {reader.line_num}": dict(zip(headings, map(plain, line), strict=False))
                        for line in reader
                        if any(map(str.strip, line)) and list(map(_key, line)) != headings
                    }
                    if not lines:
                        raise InputError(f"{path}: has no rows under its headings")
                    marks, usual = _decimal_marks(lines.values()), "," if delimiter == ";" else "."
                    return [InputRow(cells, place, marks, usual) for place, cells in lines.items()]
    except (OSError, csv.Error) as error:
        raise InputError(f"{path}: cannot be read ({getattr(error, 'strerror', None) or error})") from error
    raise InputError(
        f"{path}: is no CSV table with the columns that are needed; it lacks {', '.join(missing)}"
    )


def _decimal_marks(lines: Iterable[dict[str, str]]) -> str:
    fractions = (
        re.fullmatch(r"-?\d+(?:([.,' ])\d{3})*(?!\1)([.,])\d+", cell)
        for cells in lines
        for cell in cells.values()
        if not _EITHER_WAY.fullmatch(cell)
    )
    return "".join({fraction[2] for fraction in fractions if fraction})
