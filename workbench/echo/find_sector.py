"""Search for the fan that best fits the outline of the echoes, and refuse a picture that has none."""

import numpy as np
from scipy import ndimage, optimize

from workbench.echo.footprint import NO_SECTOR, SIDE, Footprint
from workbench.echo.outline import TOLERANCE, Fan, Outline, trace_outline
from workbench.echo.sector import Sector
from workbench.errors import InputError

SIDE_ANGLES = np.radians(np.arange(-20, 70, 0.5))
"""Outward lean of a side from straight down."""
OPENINGS = np.radians([15, 124])
LARGEST_TILT = np.radians(25)


def find_sector(footprint: Footprint, apex_hint: tuple[float, float] | None = None) -> Sector:
    """The sector in pixels of the frame. `apex_hint` (row, column) is used if the outline agrees with it."""
    outline = trace_outline(footprint)
    fan = _fit(outline)
    is_hinted = False
    if apex_hint is not None:
        hinted = _fit_at(outline, *footprint.to_cells(*apex_hint))
        slack = 0.05 * max(outline.score(fan), 0) + 10
        is_hinted = _has_fan_shape(hinted) and outline.score(hinted) > outline.score(fan) - slack
        fan = hinted if is_hinted else fan
    if not (is_hinted or _is_convincing(footprint, outline, fan)):
        raise InputError(NO_SECTOR)

    row, column = footprint.to_pixels(fan[0], fan[1]).tolist()
    height = footprint.cell[0]
    return Sector(
        apex=(row, column),
        angles=(float(-fan[2]), float(fan[3])),
        radii=(float(_near_radius(outline, fan) * height), float(fan[4] * height)),
        aspect=footprint.aspect,
    )


def _side_lines(outline: Outline, outwards: int) -> list[tuple[float, float]]:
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


def _fit(outline: Outline) -> Fan:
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


def _fit_at(outline: Outline, row: float, column: float) -> Fan:
    down, across = outline.rows - row, outline.columns - column
    # As arc lengths at a typical depth, angles take the same tolerance as distances.
    depth = np.median(np.hypot(down, across))
    left, right = (outline.best_edge(side * np.arctan2(across, down) * depth)[0] / depth for side in (-1, 1))
    symmetric = [outline.close_fan(row, column, lean, lean) for lean in (left, right)]
    return _refine_and_choose(
        outline, symmetric, [outline.close_fan(row, column, left, right)], move_apex=False
    )


def _refine_and_choose(outline: Outline, symmetric: list[Fan], tilted: list[Fan], move_apex: bool) -> Fan:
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


def _refine(outline: Outline, start: Fan, steps: np.ndarray) -> Fan:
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
    left, right, radius = fan[2:]
    is_upright = abs(left - right) / 2 < LARGEST_TILT
    return bool(OPENINGS[0] < left + right < OPENINGS[1] and is_upright and radius > SIDE / 4)


def _is_convincing(footprint: Footprint, outline: Outline, fan: Fan) -> bool:
    """A fan can be drawn round anything. A scan fills a fan with long straight sides or, where little of
    the sides shows, has echoes that are smeared along the fan's arcs."""
    distances = outline.beyond_edges(fan)
    if not _has_fan_shape(fan) or np.mean(distances.max(axis=0) > 4 * TOLERANCE) > 0.2:
        return False
    left, right, arc = outline.support(distances) / np.ptp(outline.rows)
    has_plain_edges = left + right > 0.55 and np.median([left, right, arc]) > 0.25
    return bool(has_plain_edges or (left + right > 0.12 and _smear(footprint, fan) > 1.35))


def _smear(footprint: Footprint, fan: Fan) -> float:
    """How much faster the echoes change along the lines of the fan than across them."""
    rows, columns = np.nonzero(ndimage.binary_erosion(footprint.echoes, iterations=2))
    down, across = (slope[rows, columns] for slope in np.gradient(footprint.frame))
    if np.count_nonzero(np.hypot(down, across) > 0.5) < 0.15 * len(rows):
        return 0.0  # Flat graphics have no speckle to judge by.
    angle = np.arctan2(columns - fan[1], rows - fan[0])
    along_lines = down * np.cos(angle) + across * np.sin(angle)
    along_arcs = across * np.cos(angle) - down * np.sin(angle)
    return float(np.abs(along_lines).sum() / max(np.abs(along_arcs).sum(), 1))


def _near_radius(outline: Outline, fan: Fan) -> float:
    """A dark near field is still scanned, so the sector starts at the apex or the top of the frame, unless
    the echoes begin with a sharp edge well below it, as they do when zoomed or from a curved probe."""
    radii = np.hypot(outline.rows - fan[0], outline.columns - fan[1])
    nearest = radii.min()
    support = outline.sharpness[radii < 1.2 * nearest].sum()
    if nearest > 0.2 * fan[4] and support > 0.7 * nearest * (fan[2] + fan[3]):
        return float(nearest)
    return max(-0.5 - fan[0], 0.0)
