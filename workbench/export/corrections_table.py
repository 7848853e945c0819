"""A run's corrections as the label table of docs/training.md."""

from pathlib import Path

import numpy as np

from workbench.echo.caliper_points import POINT_COLUMNS
from workbench.echo.correcting import current_marks
from workbench.echo.step import EchoRun
from workbench.export.files import write_csv


def write_corrections(run: EchoRun, path: Path) -> None:
    """`clip` is left empty, since a file's name may be a patient's. Edited marks get rows without points."""
    marks = current_marks(run)
    rows: list[tuple] = [("clip", "frame", "phase", *POINT_COLUMNS)]
    for frame, points in sorted(run.corrections.calipers.items()):
        pixels = np.transpose(run.recording.sector.to_pixels(*np.transpose(points)))
        rows.append(("", frame, marks.get(frame, ""), *pixels.ravel()))
    if run.corrections.marks is not None:
        # With every mark dropped, one row of no phase says that there are none.
        rows += [
            ("", frame, marks.get(frame, ""), *[""] * len(POINT_COLUMNS)) for frame in sorted(marks) or [0]
        ]
    write_csv(path, rows)
