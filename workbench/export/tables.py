"""The trace and the beats as CSV files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from workbench.core.run import EchoRun, Run
from workbench.core.settings import MEASURES
from workbench.echo.beat_table import QUANTITIES, beat_table
from workbench.export.files import write_csv
from workbench.export.provenance import provenance
from workbench.export.summary import exported_settings
from workbench.mri.kspace import KSpace


def _values(run: Run, measure: str, name: str) -> dict[str, np.ndarray]:
    trace = run.trace(measure)
    parts = {name: trace.estimate, f"{name}_low": trace.low, f"{name}_high": trace.high}
    return {key: trace.trusted(values) for key, values in parts.items()} | {
        f"{name}_reference": trace.reference
    }


def write_trace(run: Run, path: Path) -> None:
    """A row a frame, with its settings. An unreliable row has a reason in place of values."""
    frames, on_kspace = len(run.steps), isinstance(run.recording, KSpace)
    columns: dict[str, Sequence[Any] | np.ndarray] = {
        "frame": range(frames),
        "time_s": [None] * frames if run.times_s is None else run.times_s,
        **({"error": [step.error for step in run.steps]} if on_kspace else {}),
        **_values(run, "lvid", "value" if on_kspace else "lvid"),
        "unit": [run.quantity.unit] * frames,
        "reliable": run.trace().reliable.astype(int),
    }
    for measure in () if on_kspace else MEASURES[1:]:
        columns |= _values(run, measure, measure)
    columns |= {"reason": [step.problem for step in run.steps], "transmits": run.lines.sum(axis=1)}
    used = [exported_settings(step.settings) for step in run.steps]
    columns |= {name: [each[name] for each in used] for name in ("policy", "samples", "steps", "seed")}
    columns |= {f"{role}_sha256": [digest] * frames for role, digest in run.models.items()}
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
