"""A finished run under another scale, frame rate or sector."""

from dataclasses import replace

import numpy as np

from workbench.core.corrections import Corrections
from workbench.echo.recording import Recording
from workbench.echo.resample import is_on_grid
from workbench.echo.sector import Sector
from workbench.echo.step import EchoRun, EchoStep

_LENGTHS = ("estimate", "margin", "deviation", "reference", "reference_deviation")


def rescaled(run: EchoRun, recording: Recording) -> EchoRun:
    """`recording` is the run's own, from `Recording.calibrated`. Lines, calipers and images stay."""
    ratio = recording.unit_per_pixel / run.recording.unit_per_pixel if run.quantity.is_length else 1.0
    times = np.full(len(run.steps), np.nan) if recording.times_s is None else recording.times_s

    def scaled(frame: int, step: EchoStep) -> EchoStep:
        lengths = {name: getattr(step, name) * ratio for name in _LENGTHS}
        return replace(step, time_s=float(times[frame]), **lengths)

    steps = [scaled(*each) for each in enumerate(run.steps)]
    uncorrected = {frame: scaled(frame, step) for frame, step in run.uncorrected.items()}
    return replace(run, recording=recording, steps=steps, uncorrected=uncorrected)


def in_sector(corrections: Corrections, old: Sector, new: Sector) -> Corrections:
    """With each caliper on the same pixel of the file. A frame's are dropped if one lies outside `new`."""
    moved = {
        frame: np.transpose(new.from_pixels(*old.to_pixels(*np.transpose(points))))
        for frame, points in corrections.calipers.items()
    }
    inside = {
        frame: tuple(map(tuple, points.tolist()))
        for frame, points in moved.items()
        if is_on_grid(*points.T).all()
    }
    return replace(corrections, calipers=inside)
