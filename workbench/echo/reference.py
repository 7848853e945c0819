"""An echo recording as a source, and the full-scan reference that is computed beside the loop."""

from dataclasses import replace

import numpy as np
import torch

from workbench.core.measurement import grey_levels
from workbench.core.source import Answer
from workbench.core.step import Belief, LoopProblem, Problem, Step
from workbench.echo.line_grid import to_grid
from workbench.echo.problems import EchoProblem
from workbench.echo.reading import mitral_opening_in
from workbench.echo.recording import Recording
from workbench.echo.settings import EchoSettings
from workbench.echo.step import EchoStep
from workbench.echo.tasks import make_task
from workbench.echo.trust import MAX_REFERENCE_DOUBT, VENTRICLE_LINES, ViewJudge, doubt
from workbench.echo.under_text import withhold_under_text

_OF_THE_VIEW = (LoopProblem.BLANK, EchoProblem.NOT_LONG_AXIS, EchoProblem.LOST)
"""Where the full frame is sound, these problems of the estimate mean that the lines were too few."""


def _ventricle(points: np.ndarray) -> tuple[slice, slice]:
    """The depths and lines of the cavity around the calipers."""
    cavity = np.nan_to_num(points[1:3]).round().astype(int)
    (top, left), (bottom, right) = cavity.min(axis=0), cavity.max(axis=0) + 1
    return slice(max(top, 0), bottom), slice(max(left - VENTRICLE_LINES, 0), right + VENTRICLE_LINES)


class EchoReplay:
    def __init__(self, recording: Recording, settings: EchoSettings, device: torch.device) -> None:
        self._recording, self._settings, self._device = recording, settings, device
        # Its own task, since one that follows its readings would carry the full frame into the estimate.
        self._task = make_task(recording, settings, device, private=True)
        self._view = ViewJudge(tracks_calipers=settings.calipers is not None)

    def available(self, frame: int) -> None:
        return None

    def acquire(self, frame: int, lines: np.ndarray) -> Answer:
        times = self._recording.times_s
        values = self._recording.frames[frame][:, lines] / np.float32(255)
        return Answer(values, np.nan if times is None else float(times[frame]))

    def join(self, frame: int, step: Step, belief: Belief) -> tuple[EchoStep, Belief]:
        assert isinstance(step, EchoStep)
        pixels = self._recording.frames[frame]
        if not pixels.any():
            return replace(step, reference_problem=LoopProblem.BLANK), belief
        with torch.no_grad():
            reading = self._task(to_grid(grey_levels(pixels, self._device))[None])
        step = replace(
            step,
            reference=reading.pooled.cpu().numpy(),
            reference_points=reading.points.cpu().numpy(),
            reference_deviation=reading.blur.cpu().numpy(),
            view=reading.view.cpu().numpy(),
            mitral_opening=mitral_opening_in(reading),
        )
        unsound = (
            LoopProblem.OTHER_VIEW if self._recording.continuity.other_view[frame] else self._problem(step)
        )
        if unsound is EchoProblem.LOST and self._recording.frame_count == 1:
            unsound = EchoProblem.UNCLEAR
        own = EchoProblem.UNSEEN if step.problem in _OF_THE_VIEW else step.problem
        step = replace(step, reference_problem=unsound, problem=unsound or own)
        if self._recording.erased is not None:
            step = withhold_under_text(step, self._recording.erased[frame])
        return step, belief

    def _problem(self, step: EchoStep) -> Problem | None:
        """Why the step's reference is no measurement."""
        if self._settings.has_own_task:
            return None if np.isfinite(step.reference[0]) else LoopProblem.NUMERICAL
        of_view, doppler = self._view.problem(step.view[0]), self._recording.doppler
        if doppler is not None and doppler[_ventricle(step.reference_points)].any():
            return EchoProblem.DOPPLER
        sure = doubt(step.reference_deviation, step.reference) < MAX_REFERENCE_DOUBT
        return of_view or (None if sure else EchoProblem.LOST)
