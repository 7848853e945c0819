"""A run's corrections as the label table of docs/training.md, written and read."""

from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np

from workbench.core.corrections import PHASES, Corrections
from workbench.core.errors import InputError
from workbench.core.modality import Scan
from workbench.echo.correcting import current_marks, with_calipers, with_phase
from workbench.echo.recording import Recording
from workbench.echo.step import EchoRun
from workbench.export.files import write_csv
from workbench.io.labels import POINT_COLUMNS, UNNAMED, Label, read_label_table


def write_corrections(run: EchoRun, path: Path) -> None:
    """`clip` is left empty, since a file's name may be a patient's. Edited marks get rows without points."""
    marks, rows = current_marks(run), [("clip", "frame", "phase", *POINT_COLUMNS)]
    for frame, points in sorted(run.corrections.calipers.items()):
        pixels = np.transpose(run.recording.sector.to_pixels(*np.transpose(points)))
        rows.append(("", frame, marks.get(frame, ""), *pixels.ravel()))  # type: ignore[arg-type]
    if run.corrections.marks is not None:
        listed = sorted(marks.items()) or [(0, "")]
        rows += [("", frame, phase, *[""] * len(POINT_COLUMNS)) for frame, phase in listed]  # type: ignore[misc]
    write_csv(path, rows)


def labels_for(table: Path, recording: Scan, clip: Path | None) -> list[Label]:
    """The table's rows for `clip`, checked against its recording. None stands for an input with no name."""
    if not isinstance(recording, Recording) or not recording.frame_count:
        raise InputError("`corrections` apply only to an echo clip or picture")
    by_clip = read_label_table(table, with_marks=True)
    parts = clip.resolve().parts if clip else ()
    named = [name for name in by_clip if (own := PurePosixPath(name).parts) and parts[-len(own) :] == own]
    if named:
        labels = by_clip[max(named, key=len)]
    elif len(by_clip) == 1 and (clip is None or UNNAMED in by_clip):
        (labels,) = by_clip.values()
    else:
        wanted = (
            f"no row whose clip is {clip.name}"
            if clip
            else "rows of several clips, and this input has no name"
        )
        raise InputError(f"{table}: has {wanted}")
    placed: dict[int, Label] = {}
    for label in labels:
        label.require_frame(recording)
        if label.has_points:
            label.on_grid(recording)
            if not np.array_equal(placed.setdefault(label.frame, label).points, label.points):
                raise InputError(f"gives frame {label.frame} other calipers than an earlier row").at(
                    label.place
                )
    return labels


def corrections_from(run: EchoRun, labels: list[Label]) -> Corrections:
    """To take the place of the run's own. Labels of frames that were not scanned are left out."""
    draft = replace(run, corrections=Corrections())
    scanned = [label for label in labels if label.frame < len(run.steps)]
    phases = [(label, phase) for label in scanned for phase in PHASES if label.phase.upper() == phase]
    if all(label.has_points for label in labels):
        for label, phase in phases:
            draft.corrections = with_phase(draft, label.frame, phase)
    else:
        draft.corrections = Corrections(
            marks={label.frame: phase for label, phase in phases if not label.has_points}
        )
    for label in (label for label in scanned if label.has_points):
        draft.corrections = with_calipers(draft, label.frame, label.on_grid(run.recording))
    return draft.corrections
