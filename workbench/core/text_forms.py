"""Lines, points and code as users write them, and as settings hold them."""

import re
from collections.abc import Collection, Iterable
from itertools import groupby
from numbers import Integral
from typing import Any

import numpy as np

from workbench.core.errors import InputError
from workbench.core.fields import TextForm

Points = tuple[tuple[float, float], ...]
"""Rows and columns."""


def parse_lines(given: Any, name: str = "lines") -> tuple[int, ...]:
    """Text such as "10-20, 45", whose ranges include both ends, or line numbers, to sorted numbers."""
    refusal = InputError(f'{name} must be line numbers and ranges, as "10-20,45", not {given!r}')
    if not isinstance(given, str):
        lines = list(given) if isinstance(given, Iterable) else [None]
        if not all(isinstance(line, Integral) and int(line) >= 0 for line in lines):
            raise refusal
        return tuple(sorted(set(map(int, lines))))  # type: ignore[arg-type]
    spans = [re.fullmatch(r"(\d{1,4})(?:-(\d{1,4}))?", part) for part in given.replace(",", " ").split()]
    ends = [(int(span[1]), int(span[2] or span[1])) for span in spans if span]
    if len(ends) < len(spans) or any(first > last for first, last in ends):
        raise refusal
    return tuple(sorted({line for first, last in ends for line in range(first, last + 1)}))


def format_lines(lines: Iterable[int]) -> str:
    """The inverse of `parse_lines`."""
    runs = [
        [line for _, line in run] for _, run in groupby(enumerate(sorted(lines)), lambda at: at[1] - at[0])
    ]
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


LINE_NUMBERS = TextForm(parse_lines, format_lines)


def format_points(points: Iterable[Iterable[float]]) -> str:
    return " ".join(",".join(np.format_float_positional(at, trim="-") for at in point) for point in points)


def points_form(counts: Collection[int], words: str) -> TextForm:
    """For a setting that holds one of `counts` points, which `words` describe."""

    def parse(given: Any, name: str) -> Points:
        try:
            points = np.array(
                [at.split(",") for at in given.split()] if isinstance(given, str) else given, float
            )
        except (ValueError, TypeError):
            points = np.empty(0)
        if points.shape not in [(count, 2) for count in counts] or not np.isfinite(points).all():
            raise InputError(f'{name} must be {words} as "row,column row,column", not {given!r}')
        return tuple((row, column) for row, column in points.tolist())

    return TextForm(parse, format_points)


def is_import_path(name: str) -> bool:
    """Whether `name` is like "package.module:function" or "file.py:function"."""
    return re.fullmatch(r"(.+\.py|[\w.]{2,}):[A-Za-z_]\w*", name) is not None


def is_users_code(given: Any) -> bool:
    """Whether a setting holds a function, an object or the import path of one, rather than a name."""
    return not isinstance(given, str) or is_import_path(given)


def code_name(given: Any) -> str:
    """A name stays as it is, and a function or an object is named as if by its import path."""
    if isinstance(given, str):
        return given
    named = given if hasattr(given, "__name__") else type(given)
    module, name = (re.sub(r"[^\w.]", "", str(part)) for part in (named.__module__, named.__name__))
    return f"{module.ljust(2, '_')}:{name}"


def code_form(names: Collection[str] | None = None, method: str = "__call__") -> TextForm:
    """For a setting that holds one of `names` (any name, if None) or user's code that has `method`."""

    def parse(given: Any, name: str) -> Any:
        if isinstance(given, str):
            if names is None or given in names or is_import_path(given):
                return given
        elif callable(given) or hasattr(given, method):
            return given
        known = f"one of {', '.join(names)}" if names else "a name"
        raise InputError(f"{name} must be {known}, a function or its module:function, not {given!r}")

    return TextForm(parse, code_name)
