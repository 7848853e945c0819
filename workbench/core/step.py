"""What one turn of the loop leaves behind."""

from dataclasses import dataclass, field

import numpy as np

from workbench.core.settings import MEASURES, Settings


@dataclass(frozen=True, eq=False)
class Belief:
    """The images of one step: on the polar grid for echo, and magnitudes for MRI."""

    samples: np.ndarray
    """uint8 (samples, rows, columns)."""
    deviation: np.ndarray
    """uint8 (rows, columns): posterior standard deviation in grey levels."""
    saliency: np.ndarray
    """float16 (rows, columns): Eq. 2, as a share of its peak."""
    exact_mean: np.ndarray | None = None
    """uint8 (rows, columns), where the posterior has a closed form."""

    @property
    def mean(self) -> np.ndarray:
        if self.exact_mean is not None:
            return self.exact_mean.astype(np.float32)
        return self.samples.mean(axis=0, dtype=np.float32)


@dataclass(frozen=True, eq=False, kw_only=True)
class Step:
    """The numbers of one step. Values are (measures,), in the run's unit."""

    settings: Settings
    lines: np.ndarray
    """bool (lines,): acquired in this frame."""
    scores: np.ndarray
    """(lines,): the policy's scores that chose them."""
    estimate: np.ndarray
    reference: np.ndarray
    """The task on the fully sampled frame."""
    margin: np.ndarray = field(default_factory=lambda: np.full(len(MEASURES), np.nan))
    """Half the width of the band."""
    problem: str = ""
    """Why this frame is no measurement; empty when it is reliable."""
    seconds: float = 0.0


@dataclass(frozen=True, eq=False, kw_only=True)
class EchoStep(Step):
    """Values are in the order of MEASURES."""

    points: np.ndarray
    """(4, 2) depth and line of the estimated calipers; NaN for a task that has none."""
    blur: np.ndarray
    """The task's own uncertainty about each length."""
    noise: float
    """Posterior standard deviation where the task looks, over the image's brightness."""
    reference_points: np.ndarray
    reference_blur: np.ndarray
    view: np.ndarray
    """(2,) probabilities on the full frame: that the view suits the task, and that it is mirrored."""
    patient_weight: float = 0.0
    """How far the patient's own prior was trusted, from 0 to 1."""


@dataclass(frozen=True, eq=False, kw_only=True)
class KSpaceStep(Step):
    """The one value is the mean magnitude in the region."""

    error: float
    """The magnitude's NRMSE in the region, over the samples that the file holds."""
