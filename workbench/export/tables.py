"""The trace and the beats as CSV files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from workbench.core.run import Run
from workbench.core.run_table import run_columns
from workbench.echo.beat_table import TEICHHOLZ_NOTE, beat_table
from workbench.echo.step import EchoRun
from workbench.export.files import write_csv
from workbench.export.provenance import provenance

_BEAT_COLUMNS = (
    "beat",
    "ed_frame",
    "es_frame",
    "quantity",
    "value",
    "low",
    "high",
    "unit",
    "excluded",
    "provenance",
    "note",
)


def write_trace(run: Run, path: Path) -> None:
    columns = run_columns(run)
    write_csv(path, [columns, *zip(*columns.values(), strict=True)])


def write_beats(run: EchoRun, path: Path) -> None:
    """A row for each quantity of each beat, then of their average."""
    table, made_by = beat_table(run), provenance(run)
    rows: list[Sequence[Any]] = [_BEAT_COLUMNS]
    labels = [(number, *beat) for number, beat in enumerate(table.beats, start=1)]
    beats = zip(labels, table.rows, table.excluded, strict=True)
    for label, row, excluded in [*beats, (("average", "", ""), table.average, False)]:
        rows += [
            [*label, key, *value, int(excluded), made_by, TEICHHOLZ_NOTE * (key == "teichholz_ef")]
            for key, value in row.items()
        ]
    write_csv(path, rows)
