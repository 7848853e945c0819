"""Split a screen that shows several scans, as a dual display or a stress echo's four views do."""

from dataclasses import dataclass

import numpy as np
import scipy

from workbench.echo.sector import Sector
from workbench.io.screen.find_sector import find_sector
from workbench.io.screen.footprint import Footprint, NoSector, find_footprint

Box = tuple[int, int, int, int]
"""Left, top, right and bottom in pixels, the last two exclusive."""

WAIST = 0.7
"""One fan widens and then narrows. Echoes that narrow to this share and widen again may be two fans."""
SMALLEST_SHARE = 0.12
"""Of the screen's echoes, on either side of a cut: half that of one panel in four."""
LIKE_SIZE = 0.6
"""Panels are about one size, whereas one fan is much narrower above a cut than below it."""
APEXES_APART = 0.4
"""As a share of the depth. Panels whose sides are cut off can be as narrow as half their depth."""
NEARLY_AS_LIVELY = 0.7
"""Two live panels differ in area by chance, and should not change places for that."""


@dataclass(frozen=True)
class _Panel:
    box: Box
    sector: Sector
    """In pixels of the box."""

    @property
    def apex(self) -> np.ndarray:
        return np.add(self.sector.apex, (self.box[1], self.box[0]))


def find_panels(frames: np.ndarray, footprint: Footprint) -> list[Box]:
    """A box round each scan in uint8 (frames, rows, columns); empty unless there are several.

    The screen is cut at the waists of its echoes, and a cut stands if each side has a probe of its own.
    """
    screen = 0, 0, frames.shape[2], frames.shape[1]
    return [panel.box for panel in _split(frames, footprint, _large_parts(footprint.patches), screen)]


def reading_order(boxes: list[Box]) -> list[int]:
    """Indices of the boxes, in rows from the top left."""

    def place(index: int) -> tuple[int, int]:
        left, top, _, bottom = boxes[index]
        return min(box[1] for box in boxes if box[3] > (top + bottom) / 2), left

    return sorted(range(len(boxes)), key=place)


def liveliest(boxes: list[Box], footprint: Footprint) -> int:
    """The index of the first box with about the most moving tissue: a dual display often freezes one side."""
    areas = np.array([footprint.lively[_cells(footprint, box)].sum() for box in boxes])
    return int(np.argmax(areas >= NEARLY_AS_LIVELY * areas.max()))


def _split(frames: np.ndarray, footprint: Footprint, tissue: np.ndarray, box: Box) -> list[_Panel]:
    left, top, right, bottom = box
    cells = _cells(footprint, box)
    for axis in (1, 0):
        waist = _waist(tissue[cells] if axis else tissue[cells].T, SMALLEST_SHARE * tissue.sum())
        if waist is None:
            continue
        cut = round((cells[axis].start + waist) * footprint.cell[axis])
        if axis:
            halves = (left, top, cut, bottom), (cut, top, right, bottom)
        else:
            halves = (left, top, right, cut), (left, cut, right, bottom)
        first, second = (_split(frames, footprint, tissue, half) for half in halves)
        # Fitting a sector is slow, and the far half of one scan seldom has one, so that is tried first.
        second = second or _whole(frames, footprint, halves[1])
        if second and not first:
            first = _whole(frames, footprint, halves[0])
        if len(first + second) > 1 and all(_are_apart(a, b) for a in first for b in second):
            return first + second
    return []


def _whole(frames: np.ndarray, footprint: Footprint, box: Box) -> list[_Panel]:
    left, top, right, bottom = box
    try:
        return [_Panel(box, find_sector(find_footprint(frames[:, top:bottom, left:right], footprint.aspect)))]
    except NoSector:
        return []


def _are_apart(first: _Panel, second: _Panel) -> bool:
    """A rib's shadow or a dark cavity parts one scan too, but both parts then point at the same probe."""
    depths = [panel.sector.radii[1] - panel.sector.radii[0] for panel in (first, second)]
    down, across = np.abs(first.apex - second.apex) * (1, first.sector.aspect)
    if first.sector.is_linear or second.sector.is_linear:
        down = 0  # Such an apex is only nominal, and a vessel can part a rectangle from side to side.
    return bool(max(down, across) > APEXES_APART * max(depths))


def _cells(footprint: Footprint, box: Box) -> tuple[slice, slice]:
    top, bottom = (round(row / footprint.cell[0]) for row in box[1::2])
    left, right = (round(column / footprint.cell[1]) for column in box[::2])
    return np.s_[top:bottom, left:right]


def _large_parts(patches: np.ndarray) -> np.ndarray:
    """Without logos, grey bars and bold text."""
    labels, _ = scipy.ndimage.label(patches)
    areas = np.bincount(labels[patches], minlength=1)
    return (areas > 0.1 * areas.max())[labels]


def _waist(tissue: np.ndarray, least_area: float) -> int | None:
    """The column where bool (rows, columns) is narrowest between two parts of like height, if any."""
    spans = (len(tissue) - tissue.argmax(axis=0) - tissue[::-1].argmax(axis=0)) * tissue.any(axis=0)
    lower, higher = np.sort([np.maximum.accumulate(spans), np.maximum.accumulate(spans[::-1])[::-1]], axis=0)
    before = tissue.sum(axis=0).cumsum()
    is_between = (np.minimum(before, before[-1] - before) > least_area) & (lower > LIKE_SIZE * higher)
    shares = np.where(is_between, spans / np.maximum(lower, 1), 1)
    if shares.min() > WAIST:
        return None
    gaps, _ = scipy.ndimage.label(shares == shares.min())
    return round(np.flatnonzero(gaps == 1).mean())
