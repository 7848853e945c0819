"""Correcting a run from the label table of docs/training.md."""

from dataclasses import replace
from os import PathLike
from pathlib import Path, PurePosixPath

import numpy as np

from workbench.core.corrections import PHASES, Corrections
from workbench.core.errors import InputError
from workbench.core.modality import Scan
from workbench.echo.correcting import with_calipers, with_phase
from workbench.echo.recording import Recording
from workbench.echo.step import EchoRun
from workbench.io.labels import UNNAMED, Label, read_label_table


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


def correct(run: EchoRun, table: str | PathLike, clip: str | PathLike | None = None) -> None:
    """Correct a finished run from a label table. `clip` is the run's file, if the table lists several."""
    labels = labels_for(Path(table), run.recording, None if clip is None else Path(clip))
    run.correct(corrections_from(run, labels))
