"""From the pixels of a screen to the polar grid."""

import numpy as np
import scipy  # loads scipy.sparse only when it is used

from workbench.echo.sector import DEPTHS, LINES, Sector

MARGIN = 31
"""Cells mirrored round the grid when filling, so that a window at its edge is as full as any other."""
_REACHES = (2, 5, 12, 30, 75)
"""Cells from the middle of a window to its edge, in the order in which they are tried."""
_ENOUGH_VISIBLE = 0.2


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
        self._matrix = scipy.sparse.diags_array(scale) @ matrix
        self._filling: tuple[np.ndarray, _Filling] | None = None

    def __call__(self, image: np.ndarray) -> np.ndarray:
        """(rows, columns) to float32 (depths, lines); 0 where the sector is cut off."""
        return (self._matrix @ image.astype(np.float32).ravel()).reshape(DEPTHS, LINES)

    def filling(self, image: np.ndarray, hidden: np.ndarray) -> np.ndarray:
        """Like a call, but the cells under `hidden` pixels are filled from their surroundings."""
        if not hidden.any():
            return self(image)
        # Most of what is hidden stays put, so the windows of one frame usually serve the next.
        if self._filling is None or not np.array_equal(hidden, self._filling[0]):
            self._filling = hidden.copy(), _Filling(self(~hidden), self.covered)
        return self._filling[1](self(image * ~hidden))


class _Filling:
    """Gives each missing cell the mean of the visible pixels in the smallest window that has enough."""

    def __init__(self, weight: np.ndarray, covered: np.ndarray) -> None:
        """`weight`: (depths, lines), the share of each cell that is visible."""
        self._weight = np.maximum(weight, 0.5)
        cells, sums = np.array(np.nonzero(covered & (weight < 0.5))), _running_sums(weight)
        filled, windows = [], []
        for reach in _REACHES:
            window = np.vstack([cells + MARGIN - reach - 1, cells + MARGIN + reach])
            top, left, bottom, right = window = window.clip(0, np.tile(sums.shape, 2)[:, None] - 1)
            reached = _window_sums(sums, window) > _ENOUGH_VISIBLE * (bottom - top) * (right - left)
            filled.append(cells[:, reached])
            windows.append(window[:, reached])
            cells = cells[:, ~reached]
        self._cells, self._windows = np.hstack(filled), np.hstack(windows)
        self._visible = _window_sums(sums, self._windows)

    def __call__(self, total: np.ndarray) -> np.ndarray:
        """`total`: (depths, lines), the picture resampled with its hidden pixels at 0."""
        polar = total / self._weight
        if self._cells.size:
            sums = _running_sums(total, rows=self._windows[2].max() + 1)
            polar[*self._cells] = _window_sums(sums, self._windows) / self._visible
        return polar


def _running_sums(grid: np.ndarray, rows: int | None = None) -> np.ndarray:
    """With these, a window of any size costs four look-ups. They cover the grid and its mirrored MARGIN."""
    sums = np.pad(grid, MARGIN, mode="symmetric")[:rows].cumsum(0, dtype=float)
    return sums.cumsum(1, out=sums)


def _window_sums(sums: np.ndarray, windows: np.ndarray) -> np.ndarray:
    top, left, bottom, right = windows
    return sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]


def sector_mask(sector: Sector, shape: tuple[int, ...]) -> np.ndarray:
    """bool (rows, columns): the pixels whose centres lie in the sector."""
    return is_on_grid(*sector.from_pixels(*np.ogrid[: shape[0], : shape[1]]))


def is_on_grid(depth: np.ndarray, line: np.ndarray) -> np.ndarray:
    return (depth >= -0.5) & (depth <= DEPTHS - 0.5) & (line >= -0.5) & (line <= LINES - 0.5)


def _area_weights(sector: Sector, inside: np.ndarray) -> "scipy.sparse.csr_array":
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


def bilinear_matrix(rows: np.ndarray, columns: np.ndarray, usable: np.ndarray) -> "scipy.sparse.csr_array":
    """(outputs, pixels): each output is the mean of an image at its points, given as (outputs, points).

    Only the pixels where `usable`, bool of the image's shape, is true have any weight.
    """
    tap_rows, row_weights = _linear_taps(rows, usable.shape[0])
    tap_columns, column_weights = _linear_taps(columns, usable.shape[1])
    # The taps lie along the first axes until the end, since NumPy is slow along a short last one.
    pixels = tap_rows[:, None] * usable.shape[1] + tap_columns
    weights = row_weights[:, None] * column_weights * usable.ravel()[pixels]
    pixels, weights = (taps.reshape(4, -1).T.ravel() for taps in (pixels, weights))
    outputs, points = rows.shape
    starts = np.arange(outputs + 1, dtype=np.int32) * (4 * points)
    matrix = scipy.sparse.csr_array((weights / points, pixels, starts), shape=(outputs, usable.size))
    matrix.eliminate_zeros()
    return matrix


def scan_converter(depth: np.ndarray, line: np.ndarray) -> "scipy.sparse.csr_array":
    """(points, cells): samples the polar grid at these coordinates, and gives 0 outside it."""
    inside = is_on_grid(depth, line).ravel()
    rows, columns = depth.ravel()[inside].clip(0, DEPTHS - 1), line.ravel()[inside].clip(0, LINES - 1)
    packed = bilinear_matrix(rows[:, None], columns[:, None], np.ones((DEPTHS, LINES), bool))
    starts = packed.indptr[np.append(0, inside.cumsum())]
    return scipy.sparse.csr_array((packed.data, packed.indices, starts), shape=(len(inside), DEPTHS * LINES))


def _linear_taps(positions: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The two pixels around each position and their weights, on a new first axis; no weight off the image."""
    before = np.floor(positions)
    taps = np.stack([before, before + 1])
    weights = (1 - np.abs(taps - positions)) * ((taps >= 0) & (taps < size))
    return taps.clip(0, size - 1).astype(np.int32), weights.astype(np.float32)
