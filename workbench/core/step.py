"""What one turn of the loop leaves behind."""

from dataclasses import dataclass, field
from enum import Enum
from typing import Any

import numpy as np

from workbench.core.settings import LoopSettings


class Problem(Enum):
    """Why a frame is no measurement. Each modality has its own kinds; one prints as its explanation."""

    def __str__(self) -> str:
        return str(self.value)


class LoopProblem(Problem):
    BLANK = "the frame shows no scan"
    OTHER_VIEW = "the frame has another depth, zoom or view"
    NUMERICAL = "the computation failed"


def unknown(*shape: int) -> Any:
    """A field whose default is an array of NaN."""
    return field(default_factory=lambda: np.full(shape, np.nan, np.float32))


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
    acquired: np.ndarray | None = None
    """The lines' values as a live source told them, since no recording holds them."""

    @classmethod
    def empty(cls, samples: int, shape: tuple[int, int]) -> "Belief":
        black = np.zeros(shape, np.uint8)
        return cls(np.stack([black] * samples), black, black.astype(np.float16))

    @property
    def mean(self) -> np.ndarray:
        if self.exact_mean is not None:
            return self.exact_mean.astype(np.float32)
        return self.samples.mean(axis=0, dtype=np.float32)


@dataclass(frozen=True, eq=False, kw_only=True)
class Request:
    """What the loop asked for in one frame."""

    settings: LoopSettings
    lines: np.ndarray
    """bool (lines,): acquired in this frame."""
    scores: np.ndarray
    """(lines,): the policy's scores that chose them."""


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Step(Request):
    """The numbers of one step. Values are (measures,), in the run's unit, and NaN where there is none."""

    estimate: np.ndarray = unknown(1)
    margin: np.ndarray = unknown(1)
    """Half the width of the band."""
    problem: Problem | None = None
    """Why this frame is no measurement; None when it is reliable."""
    reference: np.ndarray = unknown(1)
    """The task on the fully sampled frame. The loop never sees it, and a live run has none."""
    reference_problem: Problem | None = None
    """Why the reference is no measurement. It does not depend on the policy."""
    time_s: float = np.nan
    """When the frame was acquired."""
    seconds: float = 0.0
    """How long the step took to compute."""

    def __repr__(self) -> str:
        outcome = self.problem or f"{self.estimate[0]:.4g} ± {self.margin[0]:.2g}"
        return f"<{type(self).__name__}: {outcome}, from {self.lines.sum()} lines>"
