"""A fully sampled sequence: what every reader returns and what the loop scans."""

from dataclasses import dataclass, replace

import numpy as np

from workbench.core.errors import InputError
from workbench.echo.sector import Sector

UNTIMED_FPS = 25
"""How fast a clip with no timing is played. Nothing is measured with it."""


def mean_rate(times_s: np.ndarray | None) -> float | None:
    """Frames a second."""
    if times_s is None or len(times_s) < 2:
        return None
    return float((len(times_s) - 1) / (times_s[-1] - times_s[0]))


@dataclass(frozen=True, eq=False)
class Recording:
    """Holds no header text, file name or pixel from outside the sector, so it is safe to export."""

    frames: np.ndarray
    """uint8 (frames, depths, lines) on the polar grid; 0 where the screen cut the sector off."""
    sector: Sector
    shape: tuple[int, int]
    """Rows and columns of the input file."""
    times_s: np.ndarray | None = None
    """(frames,) seconds from the first frame; None where the file does not give the acquisition's timing."""
    cm_per_pixel: tuple[float, float] | None = None
    """Height and width of an input pixel; None without a trustworthy scale."""
    doppler: np.ndarray | None = None
    """bool (depths, lines): where colour flow covers the tissue at some time; None for plain B-mode."""
    notes: tuple[str, ...] = ()
    """What the reader assumed, a sentence each."""

    @property
    def frame_count(self) -> int:
        return len(self.frames)

    @property
    def line_count(self) -> int:
        return self.frames.shape[-1]

    @property
    def fps(self) -> float | None:
        return mean_rate(self.times_s)

    @property
    def unit(self) -> str:
        return "px" if self.cm_per_pixel is None else "cm"

    @property
    def unit_per_pixel(self) -> float:
        """The height of an input pixel in `unit`."""
        return 1.0 if self.cm_per_pixel is None else self.cm_per_pixel[0]

    def calibrated(self, cm_per_pixel: float | None = None, fps: float | None = None) -> "Recording":
        """With the user's own scale (a pixel's height) or acquisition rate in place of the file's."""
        for name, value in (("cm per pixel", cm_per_pixel), ("fps", fps)):
            if value is not None and not 0 < value < np.inf:
                raise InputError(f"{name} must be a positive number, not {value}")
        result = self
        if cm_per_pixel is not None:
            scale = (cm_per_pixel, cm_per_pixel * self.sector.aspect)
            note = f"The user set the scale to {cm_per_pixel:.4g} cm a pixel."
            result = replace(result, cm_per_pixel=scale, notes=(*result.notes, note))
        if fps is not None:
            note = f"The user set the rate to {fps:g} frames a second."
            result = replace(result, times_s=np.arange(len(self.frames)) / fps, notes=(*result.notes, note))
        return result
