"""The trace and the beats as CSV files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from workbench.core.run import Run
from workbench.core.run_table import run_columns
from workbench.echo.beat_table import QUANTITIES, beat_table
from workbench.echo.step import EchoRun
from workbench.export.files import write_csv
from workbench.export.provenance import provenance


def write_trace(run: Run, path: Path) -> None:
    columns = run_columns(run)
    write_csv(path, [columns, *zip(*columns.values(), strict=True)])


def write_beats(run: EchoRun, path: Path) -> None:
    """A row for each quantity of each beat, then of their average."""
    table, made_by = beat_table(run), provenance(run)
    rows: list[Sequence[Any]] = [
        ["beat", "ed_frame", "es_frame", "quantity", "value", "low", "high", "unit", "excluded", "provenance"]
    ]
    labels = [(number, *beat) for number, beat in enumerate(table.beats, start=1)]
    for label, row in [*zip(labels, table.rows, strict=True), (("average", "", ""), table.average)]:
        excluded = int(label[1] in run.excluded_beats)
        rows += [[*label, key, *row[key], excluded, made_by] for key in QUANTITIES if key in row]
    write_csv(path, rows)
