"""Fit a fan to the outline of the echoes.

Where tissue reaches the edge of the scan the outline is sharp, and lies on one of the fan's three edges.
Elsewhere it fades out somewhere inside. So a fan earns by running along sharp outline and pays for any
outline that it leaves outside. Lengths are in the footprint's cells.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, optimize
from skimage.measure import find_contours

from workbench.echo.footprint import NO_SECTOR, Footprint
from workbench.echo.sector import Sector
from workbench.errors import InputError

TOLERANCE = 1.3
"""How far outline may stray from an edge and still support it."""
OUTSIDE_COST = 1.0
AREA_COST = 0.001
"""Among fans that fit equally well, this picks the smallest."""
SIDE_ANGLES = np.radians(np.arange(-20, 70, 0.5))
"""Outward lean of a side from straight down."""
OPENINGS = np.radians([15, 140])

# A fan is (apex row, apex column, outward lean of the left side, that of the right side, far radius).
Fan = np.ndarray


@dataclass(frozen=True, eq=False)
class _Outline:
    rows: np.ndarray
    columns: np.ndarray
    sharpness: np.ndarray
    """From 0 where the echoes fade out or meet the border of the frame, to 1 at an abrupt edge."""

    def beyond_edges(self, fan: Fan) -> np.ndarray:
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

    def score(self, fan: Fan) -> float:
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

    def close_fan(self, row: float, column: float, left: float, right: float) -> Fan:
        radius, _ = self.best_edge(np.hypot(self.rows - row, self.columns - column))
        return np.array([row, column, left, right, radius])


def _closeness(distance: np.ndarray) -> np.ndarray:
    return np.exp(-0.5 * np.minimum((distance / TOLERANCE) ** 2, 50))


def _outside_cost(distance: np.ndarray) -> np.ndarray:
    """Bounded, so that a label stuck to the scan cannot drag an edge out to itself."""
    return OUTSIDE_COST * np.clip((distance - TOLERANCE) / 4, 0, 1)


def find_sector(footprint: Footprint, apex_hint: tuple[float, float] | None = None) -> Sector:
    """The sector in pixels of the frame. `apex_hint` (row, column) is used if the outline agrees with it."""
    outline = _trace(footprint)
    fan = _fit(outline)
    is_hinted = False
    if apex_hint is not None:
        hinted = _fit_at(outline, *footprint.to_cells(*apex_hint))
        slack = 0.05 * max(outline.score(fan), 0) + 10
        is_hinted = _has_fan_shape(hinted) and outline.score(hinted) > outline.score(fan) - slack
        fan = hinted if is_hinted else fan
    if not (is_hinted or _is_convincing(outline, fan)):
        raise InputError(NO_SECTOR)

    row, column = footprint.to_pixels(fan[0], fan[1]).tolist()
    height = footprint.cell[0]
    return Sector(
        apex=(row, column),
        angles=(float(-fan[2]), float(fan[3])),
        radii=(float(_near_radius(outline, fan) * height), float(fan[4] * height)),
        aspect=footprint.aspect,
    )


def _trace(footprint: Footprint) -> _Outline:
    body = ndimage.binary_fill_holes(footprint.echoes)
    smooth = ndimage.gaussian_filter(body.astype(float), 1, mode="nearest")
    contours = find_contours(np.pad(smooth, 1), 0.5)
    points = np.concatenate(contours).T - 1
    # Contour points come one a cell crossed, so they crowd on diagonals: weigh each by its share of the length.
    lengths = np.concatenate([np.hypot(*np.gradient(contour, axis=0).T) for contour in contours])
    inwards = np.array(
        [ndimage.map_coordinates(slope, points, order=1, mode="nearest") for slope in np.gradient(smooth)]
    )
    inwards /= np.maximum(np.hypot(*inwards), 1e-6)
    # Blur spreads a bright edge further than a faint one; halfway up the step is the same place at any gain.
    steps = np.linspace(-1, 2.5, 15)
    profiles = ndimage.map_coordinates(
        footprint.brightness, points[..., None] + inwards[..., None] * steps, order=1, mode="nearest"
    )
    contrast = profiles.max(axis=1)
    is_off_border = np.all((points > 1) & (points < np.array(body.shape)[:, None] - 2), axis=0)
    points += inwards * steps[np.argmax(profiles >= contrast[:, None] / 2, axis=1)] * is_off_border
    sharpness = np.clip(np.log(np.maximum(contrast, 1e-6) / 0.025) / np.log(6), 0.05, 1)
    return _Outline(points[0], points[1], sharpness * lengths * is_off_border)


def _side_lines(outline: _Outline, outwards: int) -> list[tuple[float, float]]:
    """The few best (lean, offset) of the lines `outwards * column * cos(lean) - row * sin(lean) = offset`."""
    edges = np.array(
        [
            outline.best_edge(outwards * outline.columns * np.cos(lean) - outline.rows * np.sin(lean))
            for lean in SIDE_ANGLES
        ]
    )
    offsets, scores = edges.T
    peaks = np.flatnonzero(scores == ndimage.maximum_filter1d(scores, 9))
    return [(SIDE_ANGLES[peak], offsets[peak]) for peak in peaks[np.argsort(-scores[peaks])][:4]]


def _fit(outline: _Outline) -> Fan:
    lines = {outwards: _side_lines(outline, outwards) for outwards in (-1, 1)}
    top, height = outline.rows.min(), np.ptp(outline.rows)

    # Most fans are symmetric, so one visible side and the arc are enough: slide the apex along that side.
    apex_rows = top + 6 - np.cumsum(np.linspace(1, height / 15, 40))
    symmetric = [
        outline.close_fan(row, outwards * (offset + row * np.sin(lean)) / np.cos(lean), lean, lean)
        for outwards, side in lines.items()
        for lean, offset in [line for line in side if 2 * line[0] > OPENINGS[0]][:2]
        for row in apex_rows
    ]
    tilted = []
    for left, left_offset in lines[-1]:
        for right, right_offset in lines[1]:
            if left + right > OPENINGS[0]:
                normals = [[-np.sin(left), -np.cos(left)], [-np.sin(right), np.cos(right)]]
                row, column = np.linalg.solve(normals, [left_offset, right_offset])
                tilted.append(outline.close_fan(row, column, left, right))
    if not symmetric and not tilted:
        raise InputError(NO_SECTOR)
    return _refine_and_choose(outline, symmetric, tilted, move_apex=True)


def _fit_at(outline: _Outline, row: float, column: float) -> Fan:
    down, across = outline.rows - row, outline.columns - column
    # As arc lengths at a typical depth, angles take the same tolerance as distances.
    depth = np.median(np.hypot(down, across))
    left, right = (outline.best_edge(side * np.arctan2(across, down) * depth)[0] / depth for side in (-1, 1))
    symmetric = [outline.close_fan(row, column, lean, lean) for lean in (left, right)]
    return _refine_and_choose(
        outline, symmetric, [outline.close_fan(row, column, left, right)], move_apex=False
    )


def _refine_and_choose(outline: _Outline, symmetric: list[Fan], tilted: list[Fan], move_apex: bool) -> Fan:
    row, column, left, right, radius = np.diag([1.5, 1.5, 0.01, 0.01, 1.5])
    # Moving the apex down shortens the radius, which keeps the far arc in place.
    shared = [radius, row - radius, column] if move_apex else [radius]
    fits = []
    for starts, leans, is_tilted in ((symmetric, [left + right], False), (tilted, [left, right], True)):
        for start in sorted(starts, key=outline.score)[-2:]:
            fan = _refine(outline, start, np.array(shared + leans))
            # A dark side looks like a tilt, so a tilt has to be plainly better.
            score = outline.score(fan)
            fits.append((score - is_tilted * (0.1 * abs(score) + 15), fan))
    return max(fits, key=lambda fit: fit[0])[1]


def _refine(outline: _Outline, start: Fan, steps: np.ndarray) -> Fan:
    """The best fan near `start` among its sums with multiples of `steps`, (free parameters, 5)."""
    simplex = np.eye(len(steps) + 1, len(steps), -1)
    result = optimize.minimize(
        lambda multiples: -outline.score(start + multiples @ steps),
        simplex[0],
        method="Nelder-Mead",
        options={"initial_simplex": simplex, "xatol": 0.05, "fatol": 0.05},
    )
    return start + result.x @ steps


def _has_fan_shape(fan: Fan) -> bool:
    return bool(OPENINGS[0] < fan[2] + fan[3] < OPENINGS[1] and min(fan[2], fan[3]) > SIDE_ANGLES[0])


def _is_convincing(outline: _Outline, fan: Fan) -> bool:
    """A fan can be drawn round anything; a scan has straight slanting sides and little outside them."""
    distances = outline.beyond_edges(fan)
    slanting = fan[2:4] > np.radians(5)
    side_support = outline.support(distances[:2]) @ slanting
    outside = np.mean(distances.max(axis=0) > 4 * TOLERANCE)
    return bool(_has_fan_shape(fan) and side_support > 0.15 * np.ptp(outline.rows) and outside < 0.2)


def _near_radius(outline: _Outline, fan: Fan) -> float:
    """A dark near field is still scanned, so the sector starts at the apex or the top of the frame, unless
    the echoes begin with a sharp edge well below it, as they do when zoomed or from a curved probe."""
    radii = np.hypot(outline.rows - fan[0], outline.columns - fan[1])
    nearest = radii.min()
    support = outline.sharpness[radii < 1.2 * nearest].sum()
    if nearest > 0.2 * fan[4] and support > 0.7 * nearest * (fan[2] + fan[3]):
        return float(nearest)
    return max(-0.5 - fan[0], 0.0)
