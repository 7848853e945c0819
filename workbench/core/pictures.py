"""A scan as it is shown, in the window and in exports alike. Each modality draws its own."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import cycle
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from workbench.core.policies import POLICIES
from workbench.core.step import Belief

if TYPE_CHECKING:
    from workbench.core.run import Run

ESTIMATE_COLOUR, CALIPER_COLOUR, LINE_COLOUR = "#0072b2", "#56b4e9", "#e69f00"
SERIES_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#999999")
"""Okabe and Ito's colours, which readers with colour blindness can tell apart."""
POLICY_COLOURS = dict(zip(POLICIES, SERIES_COLOURS, strict=False))
NO_STROKES = np.empty((0, 2, 2))


def series_colours(policies: Sequence[str]) -> list[str]:
    """For curves on one plot. A policy has its own colour everywhere; its further curves take spare ones."""
    own = [
        POLICY_COLOURS.get(name) if name not in policies[:at] else None for at, name in enumerate(policies)
    ]
    spare = cycle([colour for colour in SERIES_COLOURS[::-1] if colour not in own])
    return [colour or next(spare) for colour in own]


class Pictures(ABC):
    """Pictures are float32 of `shape` in 0..255. Strokes are (n, 2, 2): two ends, each a row and a column."""

    acquired_title: ClassVar[str]
    marks_title: ClassVar[str]
    lines_cross_image: ClassVar[bool]
    """Whether `rays` belong on the image, or else on the picture of what was acquired."""
    shape: tuple[int, int]
    pixel_size: tuple[float, float]
    unit: str

    @abstractmethod
    def render(self, image: np.ndarray) -> np.ndarray:
        """One of a belief's images."""

    @abstractmethod
    def full(self, frame: int) -> np.ndarray:
        """The fully sampled frame of a recording."""

    def best(self, run: "Run", frame: int) -> np.ndarray:
        """The full frame or, in a live run, the posterior mean."""
        return self.render(run.beliefs.read(frame, samples=False).mean) if run.is_live else self.full(frame)

    @abstractmethod
    def acquired(self, frame: int, lines: np.ndarray, belief: Belief) -> np.ndarray:
        """What the frame's lines hold, and nothing else."""

    def saliency(self, step: Any, belief: Belief) -> np.ndarray:
        """The overlay, in 0..1. Saliency spans decades, and its root shows more than the peak."""
        return np.sqrt(self.render(belief.saliency))

    @abstractmethod
    def rays(self, lines: np.ndarray) -> np.ndarray:
        """A stroke for each true line of (lines,)."""

    @abstractmethod
    def marks(self, step: Any, reference: bool, screen_pixel: float = 1.0) -> np.ndarray:
        """Strokes for the calipers or the region, sized for a screen whose pixel is this many of ours."""

    def guesses(self, step: Any, screen_pixel: float) -> np.ndarray:
        """Strokes for handles that the user can drag, where the full scan gave no measurement."""
        return NO_STROKES

    def caption(self, step: Any, reference: bool) -> str:
        """What `marks` measure, in words."""
        return ""

    @abstractmethod
    def m_mode(self, run: "Run", frames: range) -> tuple[np.ndarray, np.ndarray]:
        """One fixed line over time, (places, frames), and the estimated walls on it, (frames, 2) or NaN."""
