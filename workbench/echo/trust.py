"""When a frame is no measurement, and why.

A row of the trace holds an estimate and a reference, so each must be sound. They are judged apart: a
frame is never dropped because the two disagree, which would flatter the error.
"""

import numpy as np

from workbench.echo.sector import DEPTHS, LINES
from workbench.recording import Recording
from workbench.step import Step

NOT_LONG_AXIS = "the view is not a parasternal long axis"
DOPPLER = "colour Doppler covers the ventricle"
LOST = "the track is lost"
UNSEEN = "too few lines so far to place the calipers"

_VIEW_MEMORY = 0.15
_MAX_REFERENCE_DOUBT = 0.065
_MAX_ESTIMATE_DOUBT = 0.08


def _doubt(blur: np.ndarray, lengths: np.ndarray) -> float:
    """LVID's blur over the width of the whole ventricle; over LVID alone, it would single out systole."""
    return blur[0] / (np.nansum(lengths) + 1e-9)


class Judge:
    """Sees one run's steps in order."""

    def __init__(self, recording: Recording) -> None:
        self._doppler = recording.doppler
        self._view, self._seen = 0.0, 0

    def problem(self, step: Step) -> str:
        """Empty for a reliable frame."""
        self._seen += 1
        self._view += (step.view[0] - self._view) * max(_VIEW_MEMORY, 1 / self._seen)
        if self._doppler is not None:
            chord = np.linspace(step.reference_points[1], step.reference_points[2], 20)
            if self._doppler[tuple(chord.round().clip(0, [DEPTHS - 1, LINES - 1]).astype(int).T)].any():
                return DOPPLER
        if self._view < 0.5:
            return LOST if step.settings.calipers else NOT_LONG_AXIS
        if step.view[0] < 0.5 or not _doubt(step.reference_blur, step.reference) < _MAX_REFERENCE_DOUBT:
            return LOST
        if not _doubt(step.blur, step.estimate) < _MAX_ESTIMATE_DOUBT:
            return UNSEEN
        return ""
