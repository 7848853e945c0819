"""Scan conversion for display: from the polar grid to the fan as a scanner shows it."""

from functools import lru_cache

import numpy as np
import scipy

from workbench.echo.recording import Recording
from workbench.echo.resample import scan_converter
from workbench.echo.sector import DEPTHS, LINES, Sector

_CANVAS_HEIGHT = 420


@lru_cache(maxsize=4)
def _converter(
    sector: Sector, corner: tuple[float, ...], pitch: float, shape: tuple[int, ...]
) -> "scipy.sparse.csr_array":
    """One sparse product a picture keeps the live overlays cheap, and building it takes as long as fifty."""
    down, across = (np.arange(size) * pitch + start for size, start in zip(shape, corner, strict=True))
    return scan_converter(*sector.from_plane(*np.meshgrid(down, across, indexing="ij")))


class Fan:
    """A canvas of square pixels that just holds one recording's sector."""

    def __init__(self, recording: Recording) -> None:
        self._sector = recording.sector
        outline = np.stack(
            self._sector.to_plane(np.array([[-0.5], [DEPTHS - 0.5]]), np.arange(LINES + 1) - 0.5), -1
        )
        self._corner, extent = outline.min(axis=(0, 1)), np.ptp(outline, axis=(0, 1))
        self._pitch = float(max(extent[0], extent[1] / 2) / _CANVAS_HEIGHT)
        self.shape = tuple(int(size) + 1 for size in extent / self._pitch)
        self.unit_per_pixel = self._pitch * recording.unit_per_pixel

    def render(self, polar: np.ndarray) -> np.ndarray:
        """(depths, lines) to float32 `shape`, zero outside the sector."""
        matrix = _converter(self._sector, tuple(self._corner.tolist()), self._pitch, self.shape)
        return (matrix @ polar.astype(np.float32).ravel()).reshape(self.shape)

    def to_canvas(self, points: np.ndarray) -> np.ndarray:
        """(..., 2) depth and line to row and column."""
        plane = np.stack(self._sector.to_plane(points[..., 0], points[..., 1]), axis=-1)
        return (plane - self._corner) / self._pitch

    def from_canvas(self, pixels: np.ndarray) -> np.ndarray:
        """The inverse of `to_canvas`."""
        plane = pixels * self._pitch + self._corner
        return np.stack(self._sector.from_plane(plane[..., 0], plane[..., 1]), axis=-1)

    def rays(self, lines: np.ndarray) -> np.ndarray:
        """bool (lines,) to (chosen, 2, 2): each chosen line's near and far end on the canvas."""
        centres = (np.flatnonzero(lines) + 0.5) * LINES / len(lines) - 0.5
        ends = np.broadcast_arrays(np.array([0, DEPTHS - 1]), centres[:, None])
        return self.to_canvas(np.stack(ends, axis=-1))
