"""A finished run under another scale or frame rate."""

from dataclasses import replace

import numpy as np

from workbench.echo.recording import Recording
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
