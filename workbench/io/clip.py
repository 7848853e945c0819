"""An opened file, before any pixel is decoded: what each format's reader hands over."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from workbench.echo.sector import Sector

Frames = Callable[[Sequence[int]], Iterator[Image.Image]]
"""Decodes the frames with these ascending indices, one at a time."""


def spread(count: int, most: int) -> list[int]:
    """Up to `most` indices, evenly over `count` frames."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()


NO_SCALE = "The file gives no trustworthy scale, so lengths are in pixels."
NO_TIMES = "The file gives no timing, so the frames have no times."


@dataclass(frozen=True, eq=False)
class Layout:
    """What the file says about where the scan lies on the screen, and its size."""

    box: tuple[int, int, int, int] | None = None
    """Left, top, right and bottom of the image region, the last two exclusive."""
    apex: tuple[float, float] | None = None
    """Row and column where the probe may be."""
    cm_per_pixel: tuple[float, float] | None = None
    aspect: float = 1.0
    """Pixel width over pixel height."""
    notes: tuple[str, ...] = ()
    is_ultrasound: bool = False
    """Whether the file says that a scanner made it."""
    sector: Sector | None = None
    """Where it is already known."""
    panels: tuple["Layout", ...] = ()
    """A layout with a box for each scan, where the file says that the screen shows several."""

    def shows(self, row: float, column: float) -> bool:
        return self.box is None or (self.box[0] <= column < self.box[2] and self.box[1] <= row < self.box[3])


@dataclass(frozen=True, eq=False)
class Clip:
    count: int
    frames: Frames
    layout: Layout
    times_s: np.ndarray | None = None
    notes: tuple[str, ...] = ()
    polar: Frames | None = None
    """The same frames as grey depths x lines that fill `layout.sector`, where the file holds those."""
