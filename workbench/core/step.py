"""What one turn of the loop leaves behind."""

from collections.abc import Callable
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


def _doubled(rows: np.ndarray) -> np.ndarray:
    """(n, ...) to (2 n, ...), by linear interpolation."""
    edged, result = (
        np.concatenate([rows[:1], rows, rows[-1:]]) / 4,
        np.empty((2 * len(rows), *rows.shape[1:]), rows.dtype),
    )
    np.add(edged[:-2], own := 3 * edged[1:-1], out=result[::2])
    np.add(edged[2:], own, out=result[1::2])
    return result


def _enlarged(images: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """(..., rows, columns) to (..., *shape) in the same type. Each axis grows by a power of two."""
    result = images.astype(np.float32)
    for axis, size in zip((-1, -2), shape[::-1], strict=True):
        while result.shape[axis] < size:
            result = _doubled(np.ascontiguousarray(result.swapaxes(0, axis))).swapaxes(0, axis)
    return (result + 0.5 * (images.dtype == np.uint8)).astype(images.dtype, order="C")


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
    """uint8 (rows, columns), where the sampler knows the mean better than its samples tell."""
    acquired: np.ndarray | None = None
    """The lines' values as a live source told them, since no recording holds them."""
    known: np.ndarray | None = None
    """bool (columns,) that were acquired. With it, the images may be coarse until they are `enlarged`."""
    known_values: np.ndarray | None = None
    """uint8 (rows, those columns), where the samples are too coarse to hold them."""

    def enlarged(self) -> "Belief":
        """With every image on the full grid, and the acquired lines exact."""
        if self.known is None:
            return self
        shape = (self.samples.shape[1], len(self.known))
        samples, deviation = _enlarged(self.samples, shape), _enlarged(self.deviation, shape) * ~self.known
        saliency = _enlarged(self.saliency.astype(np.float32), shape)
        mean = None if self.exact_mean is None else _enlarged(self.exact_mean, shape)
        for images in (samples, mean):
            if images is not None and self.known_values is not None:
                images[..., self.known] = self.known_values
        return Belief(
            samples, deviation, (saliency / (saliency.max() or 1)).astype(np.float16), mean, self.acquired
        )

    @classmethod
    def empty(cls, samples: int, shape: tuple[int, int]) -> "Belief":
        black = np.zeros(shape, np.uint8)
        return cls(np.stack([black] * samples), black, black.astype(np.float16))

    @property
    def mean(self) -> np.ndarray:
        if self.exact_mean is not None:
            return self.exact_mean.astype(np.float32)
        return self.samples.mean(axis=0, dtype=np.float32)


LateBelief = Callable[[], Belief]
"""Draws a step's images, on any thread and at any later time. The next lines do not depend on them."""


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
