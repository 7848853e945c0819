"""Where the probe is, from the grain of the echoes: speckle is smeared at right angles to the beam.

Lengths are in the footprint's cells.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from workbench.io.screen.footprint import SIDE, Footprint

BLOCK = 15
FEWEST_BLOCKS = 20
LEAST_SPREAD = np.radians(30)
LEAST_CONTRAST = 0.04
"""Fine detail over brightness: 0.05 to 0.15 in speckle, and about 0.02 in photographs."""
FAINTEST = 0.1
"""The squared slope, in grey levels a cell, below which a patch is flat."""


@dataclass(frozen=True, eq=False)
class Grain:
    """One entry for each block of the frame that is textured nearly all over."""

    rows: np.ndarray
    columns: np.ndarray
    direction: np.ndarray
    """Complex: twice the angle of the steepest change from straight down; length 0 (round) to 1 (streaks)."""
    top: float
    """The first row with echoes."""

    @cached_property
    def apex(self) -> tuple[float, float]:
        """Row and column of the point above the echoes that the beams seem to come from."""
        rows = self.top - np.geomspace(SIDE / 30, 4 * SIDE, 60)
        columns = self.columns.mean() + np.linspace(-SIDE / 2, SIDE / 2, 61)
        scores = self._alignment(rows[:, None, None], columns[:, None]).sum(axis=-1)
        row, column = np.unravel_index(scores.argmax(), scores.shape)
        return float(rows[row]), float(columns[column])

    def converges(self) -> bool:
        """Whether this is speckle from beams that spread, as a phased or curved probe's do."""
        if len(self.rows) < FEWEST_BLOCKS:
            return False
        spread = np.ptp(self._beams(*self.apex))
        return bool(np.median(self._alignment(*self.apex)) > 0.35 and spread > LEAST_SPREAD)

    def is_parallel(self) -> bool:
        """Whether this is speckle from beams that go straight down."""
        return len(self.rows) >= FEWEST_BLOCKS and bool(np.median(self.direction.real) > 0.2)

    def _alignment(self, row: np.ndarray | float, column: np.ndarray | float) -> np.ndarray:
        """Of each block with a probe at this place: near 0 in most pictures, and about 0.5 in a scan."""
        return (self.direction * np.exp(-2j * self._beams(row, column))).real

    def _beams(self, row: np.ndarray | float, column: np.ndarray | float) -> np.ndarray:
        return np.arctan2(self.columns - column, self.rows - row)


def find_grain(footprint: Footprint) -> Grain:
    # The finest detail only, each part at the same contrast: walls lie at any angle to the beam.
    detail = footprint.frames - scipy.ndimage.gaussian_filter(footprint.frames, 1.5, axes=(1, 2))
    down, across = np.gradient(detail, axis=(1, 2))
    slope = down + 1j * across
    energy = scipy.ndimage.uniform_filter(np.abs(slope) ** 2, 5, axes=(1, 2))
    is_textured = (energy > FAINTEST) & scipy.ndimage.binary_erosion(footprint.echoes, iterations=2)
    doubled = np.where(is_textured, slope**2 / (energy + FAINTEST), 0)
    contrast = np.abs(detail) / (np.abs(footprint.frames - footprint.black) + 3)
    textured = _block_means(is_textured) > 0.6
    kept = textured & (_block_means(contrast > LEAST_CONTRAST) > 0.5)
    # Speckle covers a scan; a photograph has such contrast only here and there.
    kept &= kept.sum() > 0.4 * textured.sum()
    rows, columns = np.array(np.nonzero(kept)) * BLOCK + (BLOCK - 1) / 2
    direction = _block_means(doubled)[kept] / _block_means(np.abs(doubled))[kept]
    return Grain(rows, columns, direction, float(footprint.echoes.any(axis=1).argmax()))


def _block_means(values: np.ndarray) -> np.ndarray:
    """(frames, rows, columns) to (block rows, block columns)."""
    rows, columns = (size // BLOCK for size in values.shape[1:])
    blocks = values[:, : rows * BLOCK, : columns * BLOCK].reshape(-1, rows, BLOCK, columns, BLOCK)
    return blocks.mean(axis=(0, 2, 4))
