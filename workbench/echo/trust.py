"""When a frame is no measurement, and why.

A row of the trace holds an estimate and a reference, so each must be sound. They are judged apart: a
frame is never dropped because the two disagree, which would flatter the error.
"""

import numpy as np

from workbench.core.step import EchoStep
from workbench.echo.recording import Recording

BLANK = "the frame shows no scan"
NOT_LONG_AXIS = "no parasternal long axis is in view"
DOPPLER = "colour Doppler covers the ventricle"
LOST = "the track is lost"
UNSEEN = "too few lines so far to place the calipers"

_VENTRICLE_LINES = 44
_VIEW_MEMORY = 0.15
_MAX_REFERENCE_DOUBT = 0.065
_MAX_ESTIMATE_DOUBT = 0.08


def _doubt(blur: np.ndarray, lengths: np.ndarray) -> float:
    """LVID's blur over the width of the whole ventricle; over LVID alone, it would single out systole."""
    return blur[0] / (np.nansum(lengths) + 1e-9)


def _ventricle(points: np.ndarray) -> tuple[slice, slice]:
    """The depths and lines of the cavity around the calipers."""
    cavity = points[1:3].round().astype(int)
    (top, left), (bottom, right) = cavity.min(axis=0), cavity.max(axis=0) + 1
    return slice(max(top, 0), bottom), slice(max(left - _VENTRICLE_LINES, 0), right + _VENTRICLE_LINES)


class Judge:
    """Sees one run's steps in order."""

    def __init__(self, recording: Recording) -> None:
        self._doppler = recording.doppler
        self._view, self._seen = 0.0, 0

    def problem(self, step: EchoStep) -> str:
        """Empty for a reliable frame."""
        self._seen += 1
        self._view += (step.view[0] - self._view) * max(_VIEW_MEMORY, 1 / self._seen)
        if self._doppler is not None and self._doppler[_ventricle(step.reference_points)].any():
            return DOPPLER
        if self._view < 0.5:
            return LOST if step.settings.calipers else NOT_LONG_AXIS
        if step.view[0] < 0.5 or not _doubt(step.reference_blur, step.reference) < _MAX_REFERENCE_DOUBT:
            return LOST
        if not _doubt(step.blur, step.estimate) < _MAX_ESTIMATE_DOUBT:
            return UNSEEN
        return ""
