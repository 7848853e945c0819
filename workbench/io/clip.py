"""An opened file, before any pixel is decoded: what each format's reader hands over."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image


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


@dataclass(frozen=True, eq=False)
class Clip:
    count: int
    frames: Callable[[Sequence[int]], Iterator[Image.Image]]
    """Decodes the frames with these ascending indices, one at a time."""
    layout: Layout
    times_s: np.ndarray | None = None
    notes: tuple[str, ...] = ()
