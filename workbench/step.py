"""What one turn of the loop leaves behind."""

from dataclasses import dataclass, field

import numpy as np

from workbench.settings import Settings

MEASURES = ("lvid", "ivs", "lvpw")


@dataclass(frozen=True, eq=False)
class Belief:
    """The images of one step, on the polar grid."""

    samples: np.ndarray
    """uint8 (samples, depths, lines)."""
    deviation: np.ndarray
    """uint8 (depths, lines): posterior standard deviation in grey levels."""
    saliency: np.ndarray
    """float16 (depths, lines): Eq. 2, as a share of its peak."""

    @property
    def mean(self) -> np.ndarray:
        return self.samples.mean(axis=0, dtype=np.float32)


@dataclass(frozen=True, eq=False)
class Step:
    """The numbers of one step. Lengths are (3,) in the order of MEASURES, in the recording's unit."""

    settings: Settings
    lines: np.ndarray
    """bool (lines,): acquired in this frame."""
    scores: np.ndarray
    """(lines,): the policy's scores that chose them."""
    estimate: np.ndarray
    points: np.ndarray
    """(4, 2) depth and line of the estimated calipers."""
    blur: np.ndarray
    """The task's own uncertainty about each length."""
    noise: float
    """Posterior standard deviation where the task looks, over the image's brightness."""
    reference: np.ndarray
    """The task on the fully sampled frame, as are the next three."""
    reference_points: np.ndarray
    reference_blur: np.ndarray
    view: np.ndarray
    """(2,) probabilities: that the view suits the task, and that it is mirrored."""
    margin: np.ndarray = field(default_factory=lambda: np.full(len(MEASURES), np.nan))
    """Half the width of the 90% band."""
    problem: str = ""
    """Why this frame is no measurement; empty when it is reliable."""
    seconds: float = 0.0
