"""Find the lines of text in one picture of the sector, whatever their colour.

Strokes that are stronger than is usual at their place mark where to look, and the detector looks only there.
What it finds must be legible or have plain strokes. A row of plainly upright strokes is text in any case.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from workbench.io.screen.detector import Core, count_letters, find_cores
from workbench.io.screen.strokes import Box, Strokes, Tiling, likeness

SUSPECT = 1.6
"""Times the usual strength. Text that can be read is nearly always above it, and tissue seldom is."""
FAINT = 1.4
"""The same for the rest of a line that is known to be text. Coarse speckle reaches 1.3 by chance."""
PLAIN = 2.2
"""The same for strokes that need no reading, counting only upright ones. Tissue stays under about 1.5."""
LYING = 0.7
"""The slope along the rows over that down them: about 1.5 in letters, and 0.6 in a wall."""
WORD, SHORTEST_WORD = 6, 4
"""In tiles: a usual one, and three of the smallest letters."""
FEWEST_LETTERS = 3
UPENDED = 1.5
"""Height over width of a line that runs up or down, as a spike of the ECG does too."""
CONTEXT = (5, 6)
"""Tiles that the detector sees on each side of a suspect place."""
LOOKS = ((1.0, True), (0.55, False))
"""The detector's zoom, and whether contrast is equalised: for small letters, and then for large ones."""
SAME_TEXT = 0.3
"""The likeness above which a picture shows the text: twice that of unrelated speckle."""


@dataclass(frozen=True, eq=False)
class Sighting:
    """A line of text at one place."""

    box: Box
    pixels: np.ndarray
    """bool, of the box: the letters and a margin round them."""
    tiles: Box
    pattern: np.ndarray
    """That of the strokes in those tiles."""

    def shows_in(self, pattern: np.ndarray) -> bool:
        return likeness(self.pattern, pattern[self.tiles]) > SAME_TEXT


class TextSearch:
    """Each method adds to `found` the text that is not covered yet."""

    def __init__(self, strokes: Strokes, tiling: Tiling, usual: np.ndarray, known: list[Sighting]) -> None:
        """`usual`: each tile's strength without text. `known`: the text that the picture is known to show."""
        self._strokes, self._tiling, self._usual = strokes, tiling, usual
        self._excess = strokes.strength / usual * tiling.scanned
        self._open = np.ones_like(tiling.scanned)
        for sighting in known:
            self._open[sighting.tiles] = False
        self.found: list[Sighting] = []

    def suspect(self) -> np.ndarray:
        """bool of the tiles."""
        return _runs(self._open & (self._excess > SUSPECT), SHORTEST_WORD)

    def everywhere(self) -> None:
        for look in LOOKS:
            self._detect(np.s_[0:, 0:], *look)

    def at_strokes(self, coloured: np.ndarray, cleared: np.ndarray | bool = False) -> None:
        """`coloured`: bool of the pixels. `cleared`: the tiles where tissue was suspected just now."""
        suspect = self.suspect()
        if not suspect.any():
            return
        is_upright = self._strokes.upright_strength() > PLAIN * self._usual
        worth_a_look = _runs(suspect & (is_upright | np.logical_not(cleared)), SHORTEST_WORD)
        places, _ = scipy.ndimage.label(
            scipy.ndimage.maximum_filter(worth_a_look, [2 * tiles + 1 for tiles in CONTEXT])
        )
        for tiles in scipy.ndimage.find_objects(places):
            for look in LOOKS:
                if self.suspect()[tiles].any() and self._detect(tiles, *look):
                    # The rest of the line may be too faint to have been suspected.
                    self._detect((tiles[0], np.s_[0:]), *look)

        # An ECG and the edges of colour flow are upright too, and coloured text does not escape the detector.
        is_upright &= ~scipy.ndimage.maximum_filter(self._tiling.shares(coloured) > 0, 3)
        lines, _ = scipy.ndimage.label(self.suspect())
        for line in np.unique(lines[_runs(is_upright & (lines > 0), WORD) & (lines > 0)]):
            core = np.zeros(coloured.shape, bool)
            core[self._tiling.to_pixels(_bounds(lines == line))] = True
            self._add(Core(core, self._tiling.size[0]))

    def _detect(self, tiles: Box, zoom: float, equalise: bool) -> bool:
        picture, box, before = self._strokes.picture, self._tiling.to_pixels(tiles), len(self.found)
        for part in find_cores(picture[box], zoom * self._tiling.zoom, equalise):
            core = Core(np.zeros(picture.shape, bool), part.margin)
            core.pixels[box] = part.pixels
            under = self._tiling.shares(core.pixels & self._tiling.inside) > 0
            if self._open[under].any() and self._is_text(core, under):
                self._add(core)
        return len(self.found) > before

    def _is_text(self, core: Core, under: np.ndarray) -> bool:
        """The detector alone takes an ECG, a row of valves or the whole heart for a line of letters."""
        box = _grown(_bounds(core.pixels), (round(core.margin),) * 2)
        line = self._strokes.picture[box]
        if len(line) > UPENDED * line.shape[1]:
            return any(count_letters(np.rot90(line, turns)) >= FEWEST_LETTERS for turns in (1, -1))
        down, across = (np.abs(slope[core.pixels[box]]).sum() for slope in np.gradient(line))
        if across < LYING * down:
            return False
        is_plain = np.median(self._excess[under]) * across > PLAIN * down
        return bool(is_plain) or count_letters(line) >= FEWEST_LETTERS

    def _add(self, core: Core) -> None:
        line = core.pixels | self._rest_of_line(core.pixels)
        # Compression rings round letters, and a core often stops short of the first and last one.
        margin = core.margin + 2 / self._tiling.zoom
        reach = round(margin), round(1.5 * margin)
        box = _grown(_bounds(line), reach)
        tiles = self._tiling.to_tiles(box)
        pixels = scipy.ndimage.maximum_filter(line[box], [2 * more + 1 for more in reach])
        self.found.append(Sighting(box, pixels, tiles, self._strokes.pattern[tiles].copy()))
        self._open[tiles] = False

    def _rest_of_line(self, core: np.ndarray) -> np.ndarray:
        """Letters vanish over tissue of their own grey, so a level line goes on wherever it has strokes."""
        box, line = _bounds(core), np.zeros_like(core)
        rows, columns = self._tiling.to_tiles(box)
        if core[box].mean() < 0.5 or not self._excess[rows, columns].size:
            return line
        has_strokes = self._excess[rows].mean(axis=0) > FAINT
        has_strokes[columns] = True
        stretches, _ = scipy.ndimage.label(scipy.ndimage.maximum_filter1d(has_strokes, WORD + 1))
        letters = np.flatnonzero(has_strokes & (stretches == stretches[columns.start]))
        line[box[0], self._tiling.to_pixels((rows, np.s_[letters[0] : letters[-1] + 1]))[1]] = True
        return line


def _runs(tiles: np.ndarray, length: int) -> np.ndarray:
    """The true tiles that lie in a level run of at least this many, with the spaces between letters."""
    closed = scipy.ndimage.minimum_filter1d(scipy.ndimage.maximum_filter1d(tiles, 3), 3)
    return scipy.ndimage.binary_opening(closed, np.ones((1, length)))


def _bounds(mask: np.ndarray) -> Box:
    rows, columns = (np.flatnonzero(mask.any(axis=axis)) for axis in (1, 0))
    return np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]


def _grown(box: Box, reach: tuple[int, ...]) -> Box:
    return tuple(
        slice(max(side.start - more, 0), side.stop + more) for side, more in zip(box, reach, strict=True)
    )
