"""Correcting an echo run's full-scan calipers and beats. The estimate from few lines is never changed."""

from dataclasses import replace

import numpy as np

from workbench.core.corrections import Corrections, Phase
from workbench.core.errors import InputError
from workbench.core.step import Step
from workbench.core.timing import UNTIMED_FPS
from workbench.echo.correction_spread import UNMOVED, spread_corrections
from workbench.echo.marks import Marks, marks_of, with_mark
from workbench.echo.recording import Recording
from workbench.echo.rhythm import found_rhythm
from workbench.echo.sector import DEPTHS, LINES
from workbench.echo.step import EchoRun, EchoStep

_ENDS = np.array([[1, 2], [0, 1], [2, 3]])
"""The two calipers of each of MEASURES."""
_MARK_REACH_S = 0.25
"""Less than any cardiac cycle, so a new mark this near an old one of its phase is a move."""


def _in_plane(points: np.ndarray, recording: Recording) -> np.ndarray:
    points = np.asarray(points, float)
    return np.stack(recording.sector.to_plane(points[..., 0], points[..., 1]), axis=-1)


def with_points(step: EchoStep, points: np.ndarray, recording: Recording, placed: bool = True) -> EchoStep:
    """With these (4, 2) depths and lines as the full scan's calipers. `placed` ones are a measurement."""
    plane = _in_plane(points, recording)
    lengths = np.linalg.norm(np.diff(plane[_ENDS], axis=1)[:, 0], axis=-1) * recording.unit_per_pixel
    moved = np.linalg.norm(plane - _in_plane(step.reference_points, recording), axis=-1) > UNMOVED
    # Two calipers give no walls, a withheld length stays so, and an untouched one keeps its last digit.
    changed = (lengths > 0) & (moved[_ENDS].any(axis=1) & np.isfinite(step.reference) | placed)
    return replace(
        step,
        reference=np.where(changed, lengths, step.reference).astype(np.float32),
        reference_points=np.asarray(points, np.float32),
        reference_problem=None if placed else step.reference_problem,
    )


def current_marks(run: EchoRun) -> Marks:
    marks = run.corrections.marks
    return marks_of(found_rhythm(run).beats) if marks is None else marks


def corrected_steps(run: EchoRun) -> dict[int, Step]:
    """By frame: the steps that the run's corrections change. Those of frames yet to be scanned wait."""
    recording, steps = run.recording, run.uncorrected_steps
    read = _in_plane(np.reshape([step.reference_points for step in steps], (-1, 4, 2)), recording)
    placed = {
        frame: _in_plane(np.array(points), recording)
        for frame, points in run.corrections.calipers.items()
        if frame < len(steps) and np.isfinite(read[frame]).all()
    }
    if not placed:
        return {}
    breaks = recording.continuity.breaks(len(steps), run.times_s)
    plane = spread_corrections(read, placed, current_marks(run), breaks, recording.fps or UNTIMED_FPS)
    points = np.stack(recording.sector.from_plane(plane[..., 0], plane[..., 1]), axis=-1)
    moved = np.flatnonzero((np.linalg.norm(plane - read, axis=-1) > UNMOVED).any(axis=1)).tolist()
    return {at: with_points(steps[at], points[at], recording, at in placed) for at in {*moved, *placed}}


def _require_scanned(run: EchoRun, frame: int) -> None:
    if not run.quantity.is_length:
        raise InputError("only a run that measures an echo's ventricle can be corrected")
    if not 0 <= frame < len(run.steps):
        raise InputError(f"frame {frame} has not been scanned")


def with_calipers(run: EchoRun, frame: int, points: np.ndarray) -> Corrections:
    """The run's corrections, with the frame's calipers at these (4, 2) depths and lines."""
    _require_scanned(run, frame)
    if not np.isfinite(run.steps[frame].reference_points).all():
        raise InputError(f"frame {frame} has no full scan to place calipers on")
    if not ((points >= -0.5) & (points <= np.array([DEPTHS, LINES]) - 0.5)).all():
        raise InputError("a caliper cannot lie outside the sector")
    plane = _in_plane(points, run.recording)
    along = np.diff(plane, axis=0) @ (plane[-1] - plane[0])
    if along.min() < 0 or along[1] <= 0 or points[-1, 0] <= points[0, 0]:
        raise InputError("a caliper cannot pass its neighbour")
    placed = tuple((depth, line) for depth, line in np.asarray(points, float).tolist())
    return replace(run.corrections, calipers={**run.corrections.calipers, frame: placed})


def with_phase(run: EchoRun, frame: int, phase: Phase | None) -> Corrections:
    """The run's corrections, with a mark of this phase moved or added to the frame. None drops its mark."""
    _require_scanned(run, frame)
    if run.is_still:
        return run.corrections
    marks = current_marks(run)
    if phase is None:
        edited = {at: each for at, each in marks.items() if at != frame}
    else:
        edited = with_mark(marks, frame, phase, round(_MARK_REACH_S * (run.fps or UNTIMED_FPS)))
    return run.corrections if edited == marks else replace(run.corrections, marks=edited)
