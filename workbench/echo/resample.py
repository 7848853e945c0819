"""From the pixels of a screen to the polar grid."""

import numpy as np
from scipy import sparse

from workbench.echo.sector import DEPTHS, LINES, Sector

MARGIN = 31
"""Cells mirrored round the grid when filling, so that a window at its edge is as full as any other."""


class Resampler:
    """Averages the pixels under each polar cell, as one sparse matrix built once for a clip."""

    def __init__(self, sector: Sector, shape: tuple[int, ...], imaged: np.ndarray | bool = True) -> None:
        """`imaged`: bool (rows, columns), false where the screen shows something other than the scan."""
        self.inside = sector_mask(sector, shape) & imaged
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
        polar = total / np.maximum(weight, 0.5)
        cells = np.array(np.nonzero(self.covered & (weight < 0.5)))
        # With running sums, a window of any size costs four look-ups, and only where a cell is missing.
        mirrored = np.pad([total, weight], ((0, 0), (MARGIN, MARGIN), (MARGIN, MARGIN)), mode="symmetric")
        sums = mirrored.cumsum(1, dtype=float)
        sums.cumsum(2, out=sums)
        for reach in (2, 5, 12, 30, 75):
            if not cells.size:
                break
            top, left = np.maximum(cells + MARGIN - reach - 1, 0)
            bottom, right = np.minimum(cells + MARGIN + reach, np.array(sums.shape[1:])[:, None] - 1)
            near = sums[:, bottom, right] - sums[:, top, right] - sums[:, bottom, left] + sums[:, top, left]
            reached = near[1] > 0.2 * (bottom - top) * (right - left)
            polar[*cells[:, reached]] = near[0, reached] / near[1, reached]
            cells = cells[:, ~reached]
        return polar


def sector_mask(sector: Sector, shape: tuple[int, ...]) -> np.ndarray:
    """bool (rows, columns): the pixels whose centres lie in the sector."""
    return _is_on_grid(*sector.from_pixels(*np.ogrid[: shape[0], : shape[1]]))


def _is_on_grid(depth: np.ndarray, line: np.ndarray) -> np.ndarray:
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

    return bilinear_matrix(rows.reshape(DEPTHS * LINES, -1), columns.reshape(DEPTHS * LINES, -1), inside)


def bilinear_matrix(rows: np.ndarray, columns: np.ndarray, usable: np.ndarray) -> sparse.csr_array:
    """(outputs, pixels): each output is the mean of an image at its points, given as (outputs, points).

    Only the pixels where `usable`, bool of the image's shape, is true have any weight.
    """
    tap_rows, row_weights = _linear_taps(rows, usable.shape[0])
    tap_columns, column_weights = _linear_taps(columns, usable.shape[1])
    pixels = (tap_rows[..., :, None] * usable.shape[1] + tap_columns[..., None, :]).ravel()
    weights = (row_weights[..., :, None] * column_weights[..., None, :]).ravel() * usable.ravel()[pixels]
    outputs, points = rows.shape
    starts = np.arange(outputs + 1, dtype=np.int32) * (4 * points)
    matrix = sparse.csr_array((weights / points, pixels, starts), shape=(outputs, usable.size))
    matrix.eliminate_zeros()
    return matrix


def scan_converter(depth: np.ndarray, line: np.ndarray) -> sparse.csr_array:
    """(points, cells): samples the polar grid at these coordinates, and gives 0 outside it."""
    rows = np.where(_is_on_grid(depth, line), depth.clip(0, DEPTHS - 1), -2).reshape(-1, 1)
    return bilinear_matrix(rows, line.clip(0, LINES - 1).reshape(-1, 1), np.ones((DEPTHS, LINES), bool))


def _linear_taps(positions: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The two pixels around each position and their weights, on a new last axis; no weight off the image."""
    before = np.floor(positions)
    taps = np.stack([before, before + 1], axis=-1)
    weights = (1 - np.abs(taps - positions[..., None])) * ((taps >= 0) & (taps < size))
    return taps.clip(0, size - 1).astype(np.int32), weights.astype(np.float32)
