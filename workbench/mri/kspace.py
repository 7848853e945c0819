"""An MRI scan: what every k-space reader returns."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class KSpace:
    """One virtual coil, held in the image domain. Holds no header text or file name, so it is safe to export.

    A line is a row of the centred spectrum: rows are the phase-encoded axis (ky) and columns the readout.
    """

    images: np.ndarray
    """complex64 (slices, frames, rows, columns)."""
    acquired: np.ndarray
    """bool (frames, rows, columns): the samples of the centred spectrum that the file really holds."""
    has_phase: bool = True
    """False where the file held magnitude images."""
    coils: int = 1
    """How many coils were combined."""
    times_s: np.ndarray | None = None
    """(frames,) seconds from the first frame."""
    cm_per_pixel: tuple[float, float] | None = None
    """Height and width of a pixel."""
    notes: tuple[str, ...] = ()
    """What the reader assumed, a sentence each."""

    @property
    def available(self) -> np.ndarray:
        """bool (frames, rows): the lines that may be chosen."""
        return self.acquired.any(axis=-1)
