"""The measurements of a run over time, and their error."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from workbench.core.settings import MEASURES, is_import_path
from workbench.core.step import Step
from workbench.echo.trust import BLANK, UNSEEN

_MIN_RELIABLE_SHARE = 0.8


def calibration_end(steps: Sequence[Step]) -> int:
    """The first frame after any title card and the calibration frames."""
    return next(
        (
            frame + step.settings.calibration_frames
            for frame, step in enumerate(steps)
            if step.problem != BLANK
        ),
        0,
    )


@dataclass(frozen=True, eq=False)
class Trace:
    """One measure. Arrays are (frames,); the estimate and its band are kept even where unreliable."""

    estimate: np.ndarray
    low: np.ndarray
    high: np.ndarray
    reference: np.ndarray
    """NaN where the full scan itself cannot be measured."""
    reliable: np.ndarray
    scored: np.ndarray
    """Reliable, and after the calibration frames: where error and coverage are taken."""
    reliable_share: float = 1.0
    """Of the frames from the first scan to the last, so that title cards do not count against a clip."""

    @classmethod
    def of(cls, steps: Sequence[Step], measure: str = "lvid") -> "Trace":
        index = MEASURES.index(measure)
        rows = [(step.estimate[index], step.margin[index], step.reference[index]) for step in steps]
        estimate, margin, reference = np.array(rows, float).reshape(-1, 3).T
        reliable = np.array([not step.problem for step in steps], bool) & np.isfinite(estimate)
        reference[[step.problem not in ("", UNSEEN) for step in steps]] = np.nan
        # Lengths and magnitudes end at zero; a user's own task need not.
        floor = -np.inf if steps and is_import_path(steps[0].settings.task) else 0
        scored = reliable & (np.arange(len(steps)) >= calibration_end(steps))
        shown = np.flatnonzero([step.problem != BLANK for step in steps])
        share = float(reliable[shown[0] : shown[-1] + 1].mean()) if len(shown) else 0.0
        low = np.maximum(estimate - margin, floor)
        return cls(estimate, low, estimate + margin, reference, reliable, scored, share)

    @property
    def mostly_reliable(self) -> bool:
        """Whether the run as a whole is a measurement."""
        return self.reliable_share >= _MIN_RELIABLE_SHARE

    def trusted(self, values: np.ndarray) -> np.ndarray:
        """`values` with NaN at the unreliable frames."""
        return np.where(self.reliable, values, np.nan)

    def _mean(self, values: np.ndarray) -> float | None:
        return float(values[self.scored].mean()) if self.scored.any() else None

    @property
    def mae(self) -> float | None:
        return self._mean(np.abs(self.estimate - self.reference))

    @property
    def constant_mae(self) -> float | None:
        """The error of the best constant: what knowing the median and scanning nothing would give."""
        if not self.scored.any():
            return None
        return self._mean(np.abs(self.reference - np.median(self.reference[self.scored])))

    @property
    def coverage(self) -> float | None:
        return self._mean((self.low <= self.reference) & (self.reference <= self.high))
