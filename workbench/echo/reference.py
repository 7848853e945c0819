"""An echo recording as a source, and the full-scan reference that is computed beside the loop."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import torch

from workbench.core.source import Answer
from workbench.core.step import LoopProblem, Problem, Step
from workbench.core.threads import Lane
from workbench.echo.full_scan import BATCH, ClipReading, FullScan
from workbench.echo.problems import EchoProblem
from workbench.echo.reading import mitral_opening_in
from workbench.echo.recording import Recording
from workbench.echo.settings import EchoSettings
from workbench.echo.step import EchoStep
from workbench.echo.trust import MAX_REFERENCE_DOUBT, VENTRICLE_LINES, ViewJudge, doubt, reference_problem
from workbench.echo.under_text import withhold_under_text

_OF_THE_VIEW = (LoopProblem.BLANK, EchoProblem.NOT_LONG_AXIS, EchoProblem.LOST, EchoProblem.DISPUTED)
"""Where the full frame is sound, these problems of the estimate mean that the lines were too few."""


def _ventricle(points: np.ndarray) -> tuple[slice, slice]:
    """The depths and lines of the cavity around the calipers."""
    cavity = np.nan_to_num(points[1:3]).round().astype(int)
    (top, left), (bottom, right) = cavity.min(axis=0), cavity.max(axis=0) + 1
    return slice(max(top, 0), bottom), slice(max(left - VENTRICLE_LINES, 0), right + VENTRICLE_LINES)


class EchoReplay:
    def __init__(
        self,
        recording: Recording,
        settings: EchoSettings,
        device: torch.device,
        readings: Iterable[ClipReading] | None = None,
    ) -> None:
        """`readings` are those of an earlier `FullScan` of the same recording and task."""
        self._recording, self._settings = recording, settings
        full_scan = FullScan(recording, settings, device)
        beside_loop = readings is None and full_scan.looks_ahead and settings.reads_mean
        lane = Lane(0.25 if beside_loop else 1, device)
        self._readings = lane.ahead(iter(full_scan if readings is None else readings), BATCH)
        self._is_full_scan = full_scan.looks_ahead
        """Whether every line so far was acquired, and the full scan's reading is better than the loop's."""
        self._view = ViewJudge(tracks_calipers=settings.calipers is not None)

    def available(self, frame: int) -> None:
        return None

    def acquire(self, frame: int, lines: np.ndarray) -> Answer:
        times = self._recording.times_s
        values = self._recording.frames[frame][:, lines] / np.float32(255)
        return Answer(values, np.nan if times is None else float(times[frame]))

    def join(self, frame: int, step: Step) -> EchoStep:
        assert isinstance(step, EchoStep)
        pixels = self._recording.frames[frame]
        if not pixels.any():
            return replace(step, reference_problem=LoopProblem.BLANK)
        reading, disagreement, second_doubt, jump = next(self._readings)
        step = replace(
            step,
            reference=reading.pooled.cpu().numpy(),
            reference_points=reading.points.cpu().numpy(),
            reference_deviation=reading.deviation.cpu().numpy(),
            view=reading.view.cpu().numpy(),
            mitral_opening=mitral_opening_in(reading),
        )
        self._is_full_scan &= bool(step.lines.all())
        if self._is_full_scan:
            step = replace(step, estimate=step.reference, points=step.reference_points, problem=None)
        unsound = (
            LoopProblem.OTHER_VIEW if self._recording.continuity.other_view[frame] else self._problem(step)
        ) or reference_problem(disagreement, second_doubt, jump, self._recording.fps)
        if unsound is EchoProblem.LOST and self._recording.frame_count == 1:
            unsound = EchoProblem.UNCLEAR
        own = EchoProblem.UNSEEN if step.problem in _OF_THE_VIEW else step.problem
        step = replace(step, reference_problem=unsound, problem=unsound or own)
        if self._recording.erased is not None:
            step = withhold_under_text(step, self._recording.erased[frame])
        return step

    def _problem(self, step: EchoStep) -> Problem | None:
        """Why the step's reference is no measurement."""
        if self._settings.has_own_task:
            return None if np.isfinite(step.reference[0]) else LoopProblem.NUMERICAL
        of_view, doppler = self._view.problem(step.view[0]), self._recording.doppler
        if doppler is not None and doppler[_ventricle(step.reference_points)].any():
            return EchoProblem.DOPPLER
        sure = doubt(step.reference_deviation, step.reference) < MAX_REFERENCE_DOUBT
        return of_view or (None if sure else EchoProblem.LOST)
