"""The trace and the beats as CSV files."""

import csv
from pathlib import Path

import numpy as np

from workbench.echo.beat_table import QUANTITIES, beat_table
from workbench.run import Run
from workbench.step import MEASURES


def _cell(value: float | None) -> str:
    return "" if value is None or np.isnan(value) else f"{value:.5f}"


def write_trace(run: Run, path: Path) -> None:
    """A row a frame. An unreliable row has a reason in place of values."""
    frames = len(run.steps)
    times = [None] * frames if run.times_s is None else run.times_s
    columns: dict[str, list] = {"frame": list(range(frames)), "time_s": [_cell(time) for time in times]}
    for measure in MEASURES:
        trace = run.trace(measure)
        parts = {"": trace.estimate, "_low": trace.low, "_high": trace.high}
        for suffix, values in parts.items():
            columns[measure + suffix] = [_cell(value) for value in trace.trusted(values)]
        columns[f"{measure}_reference"] = [_cell(value) for value in trace.reference]
        if measure == "lvid":
            columns |= {
                "unit": [run.recording.unit] * frames,
                "reliable": trace.reliable.astype(int).tolist(),
            }
    columns["reason"] = [step.problem for step in run.steps]
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])


def write_beats(run: Run, path: Path) -> None:
    """A row for each quantity of each beat, then of their average."""
    table = beat_table(run)
    labels = [(number, *beat) for number, beat in enumerate(table.beats, start=1)]
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["beat", "ed_frame", "es_frame", "quantity", "value", "low", "high", "unit"])
        for label, row in [*zip(labels, table.rows, strict=True), (("average", "", ""), table.average)]:
            for key in (key for key in QUANTITIES if key in row):
                writer.writerow([*label, key, *map(_cell, row[key][:3]), row[key].unit])
