"""The upright strokes of letters. The beam smears every echo sideways, so tissue has few of them.

This costs about a millisecond a frame, a hundredth of what the text detector does, so it sees every frame.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

Box = tuple[slice, ...]
"""Rows and columns, of pixels or of tiles."""

DEPTH_IN_PIXELS = 480
"""A sector is examined at about this size, where the smallest text that the polar grid shows is 9 pixels."""
TILE = (4, 8)
"""Rows and columns at that size: about half a small letter's height, and its width."""


class Tiling:
    """The tiles of a clip's pictures, in which `inside` marks a sector that is `depth` pixels deep."""

    def __init__(self, inside: np.ndarray, depth: float) -> None:
        self.inside, self.zoom = inside, DEPTH_IN_PIXELS / depth
        self._step = max(round(1 / self.zoom), 1)
        self.size = TILE[0] * self._step, TILE[1] * self._step
        self._shape = inside.shape[0] // self.size[0], inside.shape[1] // self.size[1]
        self._tiled = np.s_[: self._shape[0] * self.size[0], : self._shape[1] * self.size[1]]
        self.scanned = scipy.ndimage.minimum_filter(self.shares(inside) > 0.9, 3)
        """bool of the tiles: clear of the sector's edge, which is sharp like a stroke."""

    def strokes(self, picture: np.ndarray) -> "Strokes":
        (rows, columns), step = self._shape, self._step
        tall = np.asarray(picture[self._tiled].reshape(2 * rows, 2 * step, -1).sum(axis=1, dtype=np.float32))
        bands = np.asarray(sum(tall[:, start::step] for start in range(step)) / np.float32(2 * step**2))
        ridges = np.zeros_like(bands)
        ridges[:, 1:-1] = 2 * bands[:, 1:-1] - bands[:, 2:] - bands[:, :-2]
        return Strokes(picture, ridges.reshape(rows, 2, columns, TILE[1]))

    def shares(self, mask: np.ndarray) -> np.ndarray:
        """Of each tile's pixels that are true."""
        (rows, columns), (height, width) = self._shape, self.size
        bands = mask[self._tiled].reshape(rows, height, -1).sum(axis=1, dtype=np.int16)
        return bands.reshape(rows, columns, width).sum(axis=2) / (height * width)

    def to_pixels(self, tiles: Box) -> Box:
        return tuple(
            slice(side.start * size, side.stop and side.stop * size)
            for side, size in zip(tiles, self.size, strict=True)
        )

    def to_tiles(self, box: Box) -> Box:
        return tuple(
            slice(side.start // size, -(-side.stop // size))
            for side, size in zip(box, self.size, strict=True)
        )


@dataclass(frozen=True, eq=False)
class Strokes:
    picture: np.ndarray
    """(rows, columns) in grey levels."""
    ridges: np.ndarray
    """float32 (tile rows, 2, tile columns, 8): the second difference along each half of a row of tiles."""

    @cached_property
    def pattern(self) -> np.ndarray:
        """(tile rows, tile columns, 8): the ridges of whole rows of tiles."""
        return (self.ridges[:, 0] + self.ridges[:, 1]) / 2

    @cached_property
    def strength(self) -> np.ndarray:
        """(tile rows, tile columns) in grey levels. The tip of a valve can be strong too."""
        return _root_mean(_dot(self.pattern, self.pattern))

    def upright_strength(self) -> np.ndarray:
        """As `strength`, of only the ridges that go on a tile lower down: a slanting valve's do not."""
        products = _dot(self.ridges, np.roll(self.ridges, 1, axis=0)).mean(axis=1)
        return _root_mean(products)


def likeness(pattern: np.ndarray, other: np.ndarray) -> float:
    """Of two (tile rows, tile columns, 8): near 0.15 for unrelated speckle, and 1 for the same letters.

    It is a mean of unsigned cosines, letter by letter. So it holds as text fades, and where grey letters turn
    from light to dark as a wall passes behind them.
    """
    energy, other_energy, product = (
        scipy.ndimage.uniform_filter1d(_dot(first, second).sum(axis=0, dtype=float), 2)
        for first, second in ((pattern, pattern), (other, other), (pattern, other))
    )
    cosines = np.abs(product) / np.sqrt((energy + 1) * (other_energy + 1))
    return float(cosines @ energy / (energy.sum() + 1))


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i", first, second)


def _root_mean(sums: np.ndarray) -> np.ndarray:
    return np.sqrt(scipy.ndimage.uniform_filter(sums, 2).clip(0) / TILE[1])
