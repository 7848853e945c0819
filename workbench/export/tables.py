"""The trace and the beats as CSV files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from workbench.core.run import Run
from workbench.core.run_table import run_columns
from workbench.echo.beat_table import QUANTITIES, TEICHHOLZ_NOTE, beat_table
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
    "full_scan",
    "full_scan_low",
    "full_scan_high",
    "corrected",
)


def write_trace(run: Run, path: Path) -> None:
    columns = run_columns(run)
    write_csv(path, [columns, *zip(*columns.values(), strict=True)])


def write_beats(run: EchoRun, path: Path) -> None:
    """A row for each quantity of each beat, then of their average."""
    table, full, made_by = beat_table(run), beat_table(run, full_scan=True), provenance(run)
    rows: list[Sequence[Any]] = [_BEAT_COLUMNS]
    labels = [(number, *beat) for number, beat in enumerate(table.beats, start=1)]
    beats = zip(labels, table.rows, full.rows, table.excluded, full.corrected, strict=True)
    average = ("average", "", ""), table.average, full.average, False, full.corrected_on_average
    for label, few, whole, excluded, corrected in [*beats, average]:
        for key in (key for key in QUANTITIES if key in few | whole):
            estimate, reference = (row[key][:3] if key in row else (None,) * 3 for row in (few, whole))
            about = (few | whole)[key].unit, int(excluded), made_by, TEICHHOLZ_NOTE * (key == "teichholz_ef")
            rows.append([*label, key, *estimate, *about, *reference, int(key in corrected)])
    write_csv(path, rows)
