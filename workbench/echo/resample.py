"""From the pixels of a screen to the polar grid."""

import numpy as np
from scipy import ndimage, sparse

from workbench.echo.sector import DEPTHS, LINES, Sector


class Resampler:
    """Averages the pixels under each polar cell, as one sparse matrix built once for a clip."""

    def __init__(self, sector: Sector, shape: tuple[int, ...]) -> None:
        self.inside = sector_mask(sector, shape)
        """bool (rows, columns): no other pixel has any weight."""
        matrix = _area_weights(sector, self.inside)
        coverage = matrix.sum(axis=1)
        is_covered = coverage > 0.25
        self.covered = is_covered.reshape(DEPTHS, LINES)
        """bool (depths, lines): false where the screen cuts the sector off."""
        scale = np.divide(1, coverage, out=np.zeros_like(coverage), where=is_covered)
        self._matrix = sparse.diags_array(scale) @ matrix

    def __call__(self, image: np.ndarray) -> np.ndarray:
        """(rows, columns) to float32 (depths, lines); 0 where the sector is cut off."""
        return (self._matrix @ image.astype(np.float32).ravel()).reshape(DEPTHS, LINES)

    def filling(self, image: np.ndarray, hidden: np.ndarray) -> np.ndarray:
        """Like a call, but the cells under `hidden` pixels are filled from their surroundings."""
        if not hidden.any():
            return self(image)
        total, weight = self(image * ~hidden), self(~hidden)
        missing = self.covered & (weight < 0.5)
        polar = total / np.maximum(weight, 0.5)
        for size in (5, 11, 25, 61, 151):
            if not missing.any():
                break
            total_near, weight_near = (ndimage.uniform_filter(part, size) for part in (total, weight))
            reached = missing & (weight_near > 0.2)
            polar[reached] = total_near[reached] / weight_near[reached]
            missing &= ~reached
        return polar


def sector_mask(sector: Sector, shape: tuple[int, ...]) -> np.ndarray:
    """bool (rows, columns): the pixels whose centres lie in the sector."""
    depth, line = sector.from_pixels(*np.ogrid[: shape[0], : shape[1]])
    return (depth >= -0.5) & (depth <= DEPTHS - 0.5) & (line >= -0.5) & (line <= LINES - 0.5)


def _area_weights(sector: Sector, inside: np.ndarray) -> sparse.csr_array:
    """(cells, pixels): bilinear taps at points no more than about a pixel apart within each cell."""
    (near, far), (left, right) = sector.radii, sector.angles
    finest = min(sector.aspect, 1.0)
    along, across = (
        max(round(extent / finest + 0.25), 1)
        for extent in ((far - near) / DEPTHS, far * (right - left) / LINES)
    )
    depth = (np.arange(DEPTHS * along, dtype=np.float32) + 0.5) / along - 0.5
    line = (np.arange(LINES * across, dtype=np.float32) + 0.5) / across - 0.5
    rows, columns = sector.to_pixels(depth.reshape(DEPTHS, 1, along, 1), line.reshape(1, LINES, 1, across))

    tap_rows, row_weights = _linear_taps(rows, inside.shape[0])
    tap_columns, column_weights = _linear_taps(columns, inside.shape[1])
    pixels = (tap_rows[..., :, None] * inside.shape[1] + tap_columns[..., None, :]).ravel()
    weights = (row_weights[..., :, None] * column_weights[..., None, :]).ravel() * inside.ravel()[pixels]
    starts = np.arange(DEPTHS * LINES + 1, dtype=np.int32) * (4 * along * across)
    return sparse.csr_array((weights / (along * across), pixels, starts), shape=(DEPTHS * LINES, inside.size))


def _linear_taps(positions: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The two pixels around each position and their weights, on a new last axis; no weight off the image."""
    before = np.floor(positions)
    taps = np.stack([before, before + 1], axis=-1)
    weights = (1 - np.abs(taps - positions[..., None])) * ((taps >= 0) & (taps < size))
    return taps.clip(0, size - 1).astype(np.int32), weights.astype(np.float32)
