"""An MRI scan: what every k-space reader returns."""

from dataclasses import dataclass

import numpy as np

from workbench.core.errors import InputError
from workbench.core.modality import Modality
from workbench.core.timing import mean_rate


def central(length: int, size: int) -> slice:
    """The `size` samples of an axis that keep its centre, index length // 2, at the centre."""
    start = length // 2 - size // 2
    return slice(start, start + size)


def white_level(cine: np.ndarray) -> float:
    """The magnitude that pictures of a cine show as white."""
    magnitudes = np.abs(cine[:: len(cine) // 4 + 1])
    return float(np.percentile(magnitudes, 99.8) or magnitudes.max() or 1.0)


@dataclass(frozen=True, eq=False)
class CoilData:
    """What the scanner measured, prewhitened and compressed. It has every frame, whatever the limit."""

    samples: np.ndarray
    """complex64 (slices, frames, coils, rows, columns), centred, and zero where nothing was acquired."""
    acquired: np.ndarray
    """bool (slices, frames, rows, columns)."""
    calibration: tuple[np.ndarray, ...]
    """For each slice, (coils, height, width): the centre of k-space that gives its sensitivities."""


@dataclass(frozen=True, eq=False)
class KSpace:
    """Images, and the coils' samples behind them. Holds no header text or file name, so it is safe to export.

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
    bart_dimensions: tuple[int, int] | None = None
    """Where a BART file held the rows and the columns, so that a mask can be written to line up with it."""
    coil_data: CoilData | None = None
    """None where `images` say it all: one fully sampled coil, or magnitudes."""

    @property
    def modality(self) -> Modality:
        # Imported here, since the modality is built on this module.
        from workbench.mri.modality import MRI

        return MRI

    @property
    def available(self) -> np.ndarray:
        """bool (frames, rows): the lines that may be chosen."""
        return np.asarray(self.acquired.any(axis=-1))

    @property
    def frame_count(self) -> int:
        return self.images.shape[1]

    @property
    def line_count(self) -> int:
        return self.images.shape[2]

    @property
    def shape(self) -> tuple[int, int]:
        rows, columns = self.images.shape[2:]
        return rows, columns

    @property
    def fps(self) -> float | None:
        return mean_rate(self.times_s)

    def slice_index(self, index: int | None) -> int:
        """The middle one by default. A saved run keeps only its own."""
        slices = len(self.images)
        if slices == 1 or index is None:
            return slices // 2
        if index >= slices:
            raise InputError(f"slice must be from 0 to {slices - 1}, not {index}")
        return index

    def sensitivities(self, index: int | None = None) -> np.ndarray | None:
        """(coils, rows, columns) of a slice; None unless the scan keeps several coils."""
        from workbench.mri.coils import espirit_maps  # which is built on this module

        if self.coil_data is None or self.coils == 1:
            return None
        return espirit_maps(self.coil_data.calibration[self.slice_index(index)], self.shape)

    def cine(self, index: int | None = None) -> np.ndarray:
        """(frames, rows, columns) of a slice."""
        return self.images[self.slice_index(index)]
