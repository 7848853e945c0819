"""Search for the fan that best fits the outline of the echoes, and refuse a picture that has none."""

import numpy as np
import scipy

from workbench.echo.sector import Sector
from workbench.io.screen.footprint import SIDE, STROKE, Footprint, NoSector
from workbench.io.screen.outline import TOLERANCE, FanFit, Outline, trace_outline
from workbench.io.screen.rectangle import find_rectangle
from workbench.io.screen.speckle import find_grain

SIDE_ANGLES = np.radians(np.arange(-20, 70, 0.5))
"""Outward lean of a side from straight down."""
OPENINGS = np.radians([15, 124])
LARGEST_TILT = np.radians(25)
SHORTEST_FACE = SIDE / 8
FADED = 0.25
"""Where echoes reach less than this share of the far arc, it marks where they fade, not the scan's edge."""
FAINTEST_ECHO = 0.01
"""Of the brightest tissue: two or three grey levels."""
MARKER = 0.6
"""Of the brightest tissue: the least for an arrow or a tick, which a faded far field does not reach."""


def find_sector(
    footprint: Footprint, apex_hint: tuple[float, float] | None = None, is_ultrasound: bool = False
) -> Sector:
    """The sector in pixels of the frame.

    `apex_hint` (row, column) is the apex, or the middle of a curved probe's face, if the outline agrees.
    `is_ultrasound` says that the frame is a scanner's own image, so a rectangle needs no further evidence.
    """
    outline = trace_outline(footprint)
    rectangle = find_rectangle(footprint)
    if rectangle is not None:
        grain = find_grain(footprint)
        if not grain.converges() and (is_ultrasound or grain.is_parallel()):
            (top, left), (bottom, right) = (
                footprint.to_pixels(*rectangle[i : i + 2]).tolist() for i in (0, 2)
            )
            return Sector.linear(top, left, bottom, right, footprint.aspect)

    fan = _fit(outline) if footprint.has_background else None
    hinted = None
    if fan is not None and apex_hint:
        hinted = _follow_hint(footprint, outline, fan, *footprint.to_cells(*apex_hint))
    if hinted:
        fan, near = hinted
    else:
        if fan is None or not _is_convincing(footprint, outline, fan):
            fan = _fit_grain(footprint, outline)
        near = _near_radius(outline, fan)

    row, column = footprint.to_pixels(fan[0], fan[1]).tolist()
    height = footprint.cell[0]
    return Sector(
        apex=(row, column),
        angles=(float(-fan[2]), float(fan[3])),
        radii=(float(near * height), float(_far_radius(footprint, fan) * height)),
        aspect=footprint.aspect,
    )


def _follow_hint(
    footprint: Footprint, outline: Outline, free: FanFit, row: float, column: float
) -> tuple[FanFit, float] | None:
    """The fan and its near radius, or None if the hint fits worse than `free`, which is fitted without it."""
    hinted = _fit_at(outline, row, column)
    slack = 0.05 * max(outline.score(free), 0) + 10
    if _has_fan_shape(hinted) and outline.score(hinted) > outline.score(free) - slack:
        return hinted, _near_radius(outline, hinted)
    curved = _fit_face(outline, row, column)
    if curved is None:
        return None
    # Plain sides place the apex better than a short face does.
    fan = free if _has_fan_shape(free) and abs(free[1] - column) < TOLERANCE and free[0] < row else curved
    # Echoes that fade out high up, as they do in air, say nothing of the depth: the image's height does.
    bottom = len(footprint.echoes) - 0.5
    if outline.rows.max() < bottom / 2:
        fan = np.array([*fan[:4], bottom - fan[0]])
    return fan, row - fan[0]


def _fit_face(outline: Outline, row: float, column: float) -> FanFit | None:
    """The fan of a curved probe whose face has its middle here, if the outline follows such an arc."""
    best, best_support = None, SHORTEST_FACE
    for radius in np.geomspace(SIDE / 20, SIDE, 60).tolist():
        down, across = outline.rows - (row - radius), outline.columns - column
        distance = np.hypot(down, across) - radius
        on_face = (np.abs(distance) < 2 * TOLERANCE) & (down > 0)
        support = float(outline.support(np.where(on_face, distance, np.inf)))
        if support > best_support:
            # The shorter half, since a label or a grey bar may lie in line with the other.
            angles = np.arctan2(across, down)[on_face]
            lean = min(-angles.min(), angles.max())
            if support > lean * radius:
                best, best_support = outline.close_fan(row - radius, column, lean, lean), support
    return best if best is not None and _has_fan_shape(best) else None


def _fit_grain(footprint: Footprint, outline: Outline) -> FanFit:
    """Where the sides are too dark or cropped to be seen, the speckle still points at the probe."""
    grain = find_grain(footprint)
    if grain.converges():
        fan = _fit_at(outline, *grain.apex)
        if _has_fan_shape(fan):
            return fan
    raise NoSector


def _side_lines(outline: Outline, outwards: int) -> list[tuple[float, float]]:
    """The few best (lean, offset) of the lines `outwards * column * cos(lean) - row * sin(lean) = offset`."""
    edges = np.array(
        [
            outline.best_edge(outwards * outline.columns * np.cos(lean) - outline.rows * np.sin(lean))
            for lean in SIDE_ANGLES
        ]
    )
    offsets, scores = edges.T
    peaks = np.flatnonzero(scores == scipy.ndimage.maximum_filter1d(scores, 9))
    return [(SIDE_ANGLES[peak], offsets[peak]) for peak in peaks[np.argsort(-scores[peaks])][:4]]


def _fit(outline: Outline) -> FanFit | None:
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
        return None
    return _refine_and_choose(outline, symmetric, tilted, move_apex=True)


def _fit_at(outline: Outline, row: float, column: float) -> FanFit:
    down, across = outline.rows - row, outline.columns - column
    # As arc lengths at a typical depth, angles take the same tolerance as distances.
    depth = np.median(np.hypot(down, across))
    left, right = (outline.best_edge(side * np.arctan2(across, down) * depth)[0] / depth for side in (-1, 1))
    symmetric = [outline.close_fan(row, column, lean, lean) for lean in (left, right)]
    return _refine_and_choose(
        outline, symmetric, [outline.close_fan(row, column, left, right)], move_apex=False
    )


def _refine_and_choose(
    outline: Outline, symmetric: list[FanFit], tilted: list[FanFit], move_apex: bool
) -> FanFit:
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


def _refine(outline: Outline, start: FanFit, steps: np.ndarray) -> FanFit:
    """The best fan near `start` among its sums with multiples of `steps`, (free parameters, 5)."""
    simplex = np.eye(len(steps) + 1, len(steps), -1)
    result = scipy.optimize.minimize(
        lambda multiples: -outline.score(start + multiples @ steps),
        simplex[0],
        method="Nelder-Mead",
        options={"initial_simplex": simplex, "xatol": 0.05, "fatol": 0.05},
    )
    return start + result.x @ steps


def _has_fan_shape(fan: FanFit) -> bool:
    left, right, radius = fan[2:]
    is_upright = abs(left - right) / 2 < LARGEST_TILT
    return bool(OPENINGS[0] < left + right < OPENINGS[1] and is_upright and radius > SIDE / 4)


def _is_convincing(footprint: Footprint, outline: Outline, fan: FanFit) -> bool:
    """A fan can be drawn round anything. A scan fills a fan with long straight sides or, where little of
    the sides shows, has echoes that are smeared along the fan's arcs."""
    distances = outline.beyond_edges(fan)
    if not _has_fan_shape(fan) or np.mean(distances.max(axis=0) > 4 * TOLERANCE) > 0.2:
        return False
    left, right, arc = outline.support(distances) / np.ptp(outline.rows)
    has_plain_edges = left + right > 0.55 and np.median([left, right, arc]) > 0.25
    return bool(has_plain_edges or (left + right > 0.12 and _smear(footprint, fan) > 1.35))


def _smear(footprint: Footprint, fan: FanFit) -> float:
    """How much faster the echoes change along the lines of the fan than across them."""
    rows, columns = np.nonzero(scipy.ndimage.binary_erosion(footprint.echoes, iterations=2))
    down, across = (slope[rows, columns] for slope in np.gradient(footprint.frames[0]))
    if np.count_nonzero(np.hypot(down, across) > 0.5) < 0.15 * len(rows):
        return 0.0  # Flat graphics have no speckle to judge by.
    angle = np.arctan2(columns - fan[1], rows - fan[0])
    along_lines = down * np.cos(angle) + across * np.sin(angle)
    along_arcs = across * np.cos(angle) - down * np.sin(angle)
    return float(np.abs(along_lines).sum() / max(np.abs(along_arcs).sum(), 1))


def _near_radius(outline: Outline, fan: FanFit) -> float:
    """A dark near field is still scanned, so the sector starts at the apex or the top of the frame, unless
    the echoes begin with a sharp edge well below it, as they do when zoomed or from a curved probe."""
    radii = np.hypot(outline.rows - fan[0], outline.columns - fan[1])
    nearest = radii.min()
    support = outline.sharpness[radii < 1.2 * nearest].sum()
    if nearest > 0.2 * fan[4] and support > 0.7 * nearest * (fan[2] + fan[3]):
        return float(nearest)
    return max(-0.5 - fan[0], 0.0)


def _far_radius(footprint: Footprint, fan: FanFit) -> float:
    """A dark far field is scanned too, so in a still an arc without an edge moves past the faintest echoes.

    In a clip their motion has shown them already, and what is left beyond the arc is the screen's.
    """
    if len(footprint.frames) > 1:
        return fan[4]
    down, across = np.indices(footprint.echoes.shape) - fan[:2, None, None]
    angles, beyond = np.arctan2(across, down), np.hypot(down, across) - fan[4]
    is_between = (angles > -fan[2]) & (angles < fan[3])
    last_ring = footprint.echoes[is_between & (beyond <= 0) & (beyond > -len(STROKE))]
    if last_ring.sum() >= FADED * last_ring.size:
        return fan[4]
    # A backdrop or a status bar is lit too, but flat.
    is_grainy = scipy.ndimage.morphological_gradient(footprint.brightness, 3) > FAINTEST_ECHO / 10
    is_lit = scipy.ndimage.uniform_filter(footprint.brightness, 3) > FAINTEST_ECHO
    is_lit = scipy.ndimage.binary_opening(is_lit & is_grainy, STROKE)
    is_lit &= scipy.ndimage.maximum_filter(footprint.brightness, len(STROKE)) < MARKER
    rings = np.bincount(beyond[is_lit & is_between & (beyond > 0)].astype(int), minlength=1)
    # What lies past an empty ring is something else on the screen.
    return fan[4] + int(np.argmin(np.r_[rings, 0]))
