"""The measurements of a run over time, and their error."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from workbench.core.step import LoopProblem, Step

_MIN_RELIABLE_SHARE = 0.8
"""With fewer reliable frames, the rest are too likely to be wrong as well."""


def calibration_end(steps: Sequence[Step]) -> int:
    """The first frame after any title card and the calibration frames."""
    scans = (frame for frame, step in enumerate(steps) if step.problem is not LoopProblem.BLANK)
    return next((frame + steps[frame].settings.calibration_frames for frame in scans), 0)


def _mean(values: np.ndarray, frames: np.ndarray) -> float | None:
    return float(values[frames].mean()) if frames.any() else None


@dataclass(frozen=True, eq=False)
class Trace:
    """One measure. Arrays are (frames,); the estimate and its band are kept even where unreliable."""

    estimate: np.ndarray
    low: np.ndarray
    high: np.ndarray
    reference: np.ndarray
    """NaN where the full scan itself cannot be measured, and throughout a live run."""
    reliable: np.ndarray
    sound: np.ndarray
    """After the calibration frames, and with a sound reference: the same frames for every policy."""
    reliable_share: float = 1.0
    """From the first scan to the last: title cards and other views do not count against a clip."""

    @classmethod
    def of(cls, steps: Sequence[Step], index: int = 0) -> "Trace":
        """Of the value at `index` in each step."""
        rows = [(step.estimate[index], step.margin[index], step.reference[index]) for step in steps]
        estimate, margin, reference = np.array(rows, float).reshape(-1, 3).T
        reliable = np.array([not step.problem for step in steps], bool) & np.isfinite(estimate)
        reference[[bool(step.reference_problem) for step in steps]] = np.nan
        sound = np.isfinite(reference) & (np.arange(len(steps)) >= calibration_end(steps))
        in_view = [frame for frame, step in enumerate(steps) if step.problem is not LoopProblem.OTHER_VIEW]
        shown = np.flatnonzero([steps[frame].problem is not LoopProblem.BLANK for frame in in_view])
        share = float(reliable[in_view][shown[0] : shown[-1] + 1].mean()) if len(shown) else 0.0
        low = np.maximum(estimate - margin, steps[0].settings.lowest_value if steps else 0)
        return cls(estimate, low, estimate + margin, reference, reliable, sound, share)

    @classmethod
    def of_full_scan(cls, steps: Sequence[Step], index: int = 0) -> "Trace":
        """The reference in the place of the estimate, with no band."""
        whole = [
            replace(step, estimate=step.reference, margin=0 * step.reference, problem=step.reference_problem)
            for step in steps
        ]
        return cls.of(whole, index)

    @property
    def scored(self) -> np.ndarray:
        """The sound frames that are also reliable: where `mae` and `coverage` are taken."""
        return self.sound & self.reliable

    @property
    def mostly_reliable(self) -> bool:
        """Whether the run as a whole is a measurement."""
        return self.reliable_share >= _MIN_RELIABLE_SHARE

    def trusted(self, values: np.ndarray) -> np.ndarray:
        """`values` with NaN at the unreliable frames."""
        return np.where(self.reliable, values, np.nan)

    @property
    def mae(self) -> float | None:
        return _mean(np.abs(self.estimate - self.reference), self.scored)

    @property
    def mae_all(self) -> float | None:
        """Over the sound frames, reliable or not, so that a policy gains nothing by giving frames up."""
        return _mean(np.abs(self.estimate - self.reference), self.sound & np.isfinite(self.estimate))

    def _constant_error(self, frames: np.ndarray) -> float | None:
        best = np.median(self.reference[frames]) if frames.any() else np.nan
        return _mean(np.abs(self.reference - best), frames)

    @property
    def constant_mae(self) -> float | None:
        """The error of the best constant: what knowing the median and scanning nothing would give."""
        return self._constant_error(self.scored)

    @property
    def constant_mae_all(self) -> float | None:
        return self._constant_error(self.sound)

    @property
    def coverage(self) -> float | None:
        return _mean((self.low <= self.reference) & (self.reference <= self.high), self.scored)
