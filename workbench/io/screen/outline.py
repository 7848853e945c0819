"""The outline of the echoes, and how well a fan fits it. Lengths are in the footprint's cells.

Where tissue reaches the edge of the scan the outline is sharp, and lies on one of the fan's three edges.
Elsewhere it fades out somewhere inside. So a fan earns by running along sharp outline and pays for any
outline that it leaves outside.
"""

from dataclasses import dataclass

import numpy as np
import scipy
import skimage

from workbench.io.screen.footprint import Footprint

TOLERANCE = 1.3
"""How far outline may stray from an edge and still support it."""
AREA_COST = 0.001
"""Among fans that fit equally well, this picks the smallest."""

# A fan is (apex row, apex column, outward lean of the left side, that of the right side, far radius).
FanFit = np.ndarray


@dataclass(frozen=True, eq=False)
class Outline:
    rows: np.ndarray
    columns: np.ndarray
    sharpness: np.ndarray
    """From 0 where the echoes fade out or meet the border of the frame, to 1 at an abrupt edge."""

    def beyond_edges(self, fan: FanFit) -> np.ndarray:
        """(3, points): distance outside the left side, the right side and the far arc."""
        row, column, left, right, radius = fan
        down, across = self.rows - row, self.columns - column
        return np.array(
            [
                -across * np.cos(left) - down * np.sin(left),
                across * np.cos(right) - down * np.sin(right),
                np.hypot(down, across) - radius,
            ]
        )

    def support(self, distance: np.ndarray) -> np.ndarray:
        """Length of sharp outline at distance zero."""
        return _closeness(distance) @ self.sharpness

    def score(self, fan: FanFit) -> float:
        distance = self.beyond_edges(fan).max(axis=0)
        area = abs(fan[2] + fan[3]) * fan[4] ** 2 / 2
        return float(self.support(distance) - _outside_cost(distance).sum() - AREA_COST * area)

    def best_edge(self, positions: np.ndarray) -> tuple[float, float]:
        """Where to put an edge along one coordinate of the points, which grows outwards, and its score."""
        start = positions.min()
        bins = np.rint(positions - start).astype(int)
        offsets = np.arange(-bins.max(), bins.max() + 1)
        earned = np.correlate(_closeness(offsets), np.bincount(bins, self.sharpness))
        scores = (earned - np.correlate(_outside_cost(offsets), np.bincount(bins)))[::-1]
        return start + scores.argmax(), scores.max()

    def close_fan(self, row: float, column: float, left: float, right: float) -> FanFit:
        radius, _ = self.best_edge(np.hypot(self.rows - row, self.columns - column))
        return np.array([row, column, left, right, radius])


def _closeness(distance: np.ndarray) -> np.ndarray:
    return np.exp(-0.5 * np.minimum((distance / TOLERANCE) ** 2, 50))


def _outside_cost(distance: np.ndarray) -> np.ndarray:
    """Bounded, so that a label stuck to the scan cannot drag an edge out to itself."""
    return np.clip((distance - TOLERANCE) / 4, 0, 1)


def trace_outline(footprint: Footprint) -> Outline:
    smooth = scipy.ndimage.gaussian_filter(
        scipy.ndimage.binary_fill_holes(footprint.echoes).astype(float), 1, mode="nearest"
    )
    contours = skimage.measure.find_contours(np.pad(smooth, 1), 0.5)
    points = np.concatenate(contours).T - 1
    # Contour points crowd on diagonals, so each is weighed by its share of the length.
    lengths = np.concatenate([np.hypot(*np.gradient(contour, axis=0).T) for contour in contours])
    is_free = np.all((points > 1) & (points < np.array(smooth.shape)[:, None] - 2), axis=0)
    # A sector is widest at its corners, so a long edge at its widest is the screen's cut, not a side.
    is_free &= (points[1] > points[1].min() + 2) & (points[1] < points[1].max() - 2)

    inwards = np.array([_sample(slope, points) for slope in np.gradient(smooth)])
    inwards /= np.maximum(np.hypot(*inwards), 1e-6)
    steps = np.linspace(-1, 2.5, 15)
    profiles = _sample(footprint.brightness, points[..., None] + inwards[..., None] * steps)
    contrast = np.maximum(profiles.max(axis=1), 1e-6)
    # A shadow's edge is straight too, but goes on brightening further in.
    abruptness = contrast / np.maximum(_sample(footprint.brightness, points + 7 * inwards), contrast)
    sharpness = np.interp(np.log(contrast), np.log([0.025, 0.15]), [0.05, 1])
    sharpness *= np.interp(abruptness, [0.4, 0.7], [0.2, 1])
    # Blur spreads a bright edge further than a faint one; halfway up the step is the same place at any gain.
    points += inwards * steps[np.argmax(profiles >= contrast[:, None] / 2, axis=1)] * is_free
    return Outline(points[0], points[1], sharpness * lengths * is_free)


def _sample(image: np.ndarray, points: np.ndarray) -> np.ndarray:
    return scipy.ndimage.map_coordinates(image, points, order=1, mode="nearest")
