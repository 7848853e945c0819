"""An MRI run as it is shown: the image, its k-space and its region."""

import numpy as np

from workbench.core.pictures import NO_STROKES, Pictures
from workbench.core.step import Belief
from workbench.mri.kspace import KSpace, white_level
from workbench.mri.step import KSpaceRun, KSpaceStep

_SPECTRUM_DECADES = 4
_SALIENCY_STRENGTH = 0.35
"""Saliency fills the whole region, and must not hide it."""
_TICK_SHARE = 0.04


def _decibels(spectrum: np.ndarray) -> np.ndarray:
    size = np.abs(spectrum)
    decades = np.log10(size / (size.max() or 1) + 10.0**-_SPECTRUM_DECADES)
    return (255 * (1 + decades / _SPECTRUM_DECADES)).astype(np.float32)


def log_spectrum(image: np.ndarray) -> np.ndarray:
    """The centred k-space of one image, as float32 in 0..255 over four decades."""
    return _decibels(np.fft.fftshift(np.fft.fft2(image)))


class KSpacePictures(Pictures):
    acquired_title, marks_title, lines_cross_image = "Acquired k-space", "Region", False

    def __init__(self, scan: KSpace, slice_index: int | None) -> None:
        self._cine, self.shape = scan.cine(slice_index), scan.shape
        self._white = white_level(self._cine) if scan.frame_count else 1.0
        self.pixel_size, self.unit = scan.cm_per_pixel or (1.0, 1.0), "cm" if scan.cm_per_pixel else "px"

    def render(self, image: np.ndarray) -> np.ndarray:
        return image.astype(np.float32)

    def full(self, frame: int) -> np.ndarray:
        return np.minimum(np.abs(self._cine[frame]) * np.float32(255 / self._white), 255)

    def acquired(self, frame: int, lines: np.ndarray, belief: Belief) -> np.ndarray:
        if belief.acquired is None:
            return log_spectrum(self._cine[frame]) * lines[:, None]
        shown = np.zeros(self.shape, np.float32)
        by_coil = belief.acquired.reshape(len(belief.acquired), -1, self.shape[1])
        shown[lines] = _decibels(np.linalg.norm(by_coil, axis=1))
        return shown

    def saliency(self, step: KSpaceStep, belief: Belief) -> np.ndarray:
        """For a whole image it would only repeat the uncertainty."""
        return _SALIENCY_STRENGTH * bool(step.settings.region) * super().saliency(step, belief)

    def rays(self, lines: np.ndarray) -> np.ndarray:
        """Ticks beside k-space, since strokes across it would hide the lines."""
        ends = np.broadcast_arrays(np.flatnonzero(lines)[:, None], np.array([0, _TICK_SHARE]) * self.shape[1])
        return np.stack(ends, axis=-1)

    def marks(self, step: KSpaceStep, reference: bool, screen_pixel: float = 1.0) -> np.ndarray:
        if step.settings.region is None:
            return NO_STROKES
        cells = np.argwhere(step.settings.region_mask(self.shape))
        (top, left), (bottom, right) = cells[0] - 0.5, cells[-1] + 0.5
        corners = np.array([(top, left), (top, right), (bottom, right), (bottom, left)])
        return np.stack([corners, np.roll(corners, 1, axis=0)], axis=1)

    def m_mode(self, run: KSpaceRun, frames: range) -> tuple[np.ndarray, np.ndarray]:
        """The line runs down the middle of the region."""
        column = int(np.argwhere(run.settings.region_mask(self.shape))[:, 1].mean())
        strip = np.stack([self.best(run, frame)[:, column] for frame in frames], axis=1)
        return strip, np.full((len(frames), 2), np.nan)
