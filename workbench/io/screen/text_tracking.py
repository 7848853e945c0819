"""Follow text through a clip, however briefly it shows.

Each sighting is matched against the other frames, so text that stays put is searched for once and is followed
as it fades. Text that moves is found anew.
"""

from collections import defaultdict, deque
from collections.abc import Sequence

import numpy as np
import scipy

from workbench.io.screen.strokes import Tiling
from workbench.io.screen.text import Sighting, TextSearch

NOISE = 4
"""Grey levels added to a usual strength, so that compression noise in a flat cavity does not stand out."""
NEIGHBOURHOOD = (21, 3)
"""Tiles: a few lines of text above and below."""
LOOK_BACK = 64
"""Frames in which newly found text is sought again, since it may have faded in."""
SPARE_FRAMES = 2
"""Counted on either side of those that show the text, for the faint end of a fade."""
REST = 4
"""A valve is suspect frame after frame, so unless its strokes are plain it is looked at once in this many."""


class TextTracker:
    """Give `watch` each frame in turn. Pictures are (rows, columns) in grey levels."""

    def __init__(self, survey: Sequence[np.ndarray], coloured: np.ndarray, tiling: Tiling) -> None:
        """`survey`: pictures spread over the clip. `coloured`: bool (pictures, rows, columns)."""
        self._tiling = tiling
        strokes = [tiling.strokes(picture) for picture in survey]
        self._usual = np.median([each.strength for each in strokes], axis=0) + NOISE

        # In the mean the speckle is gone, so even faint, blurred or slanting text shows.
        mean = tiling.strokes(np.asarray(np.mean(survey, axis=0, dtype=np.float32)))
        search = TextSearch(mean, tiling, self._around(mean.strength + NOISE), [])
        search.everywhere()
        self._lasting = search.found
        # Text that is there most of the time is usual at its place, but not above and below it.
        around = self._around(self._usual)
        for index in sorted({len(survey) * sixths // 6 for sixths in (1, 3, 5)}):
            known = [sighting for sighting in self._lasting if sighting.shows_in(strokes[index].pattern)]
            search = TextSearch(strokes[index], tiling, around, known)
            search.at_strokes(coloured[index])
            self._lasting += search.found
        # Text that scrolls or changes is usual all along its rows.
        for rows in (sighting.tiles[0] for sighting in self._lasting):
            usual, seen = self._usual[rows], around[rows]
            self._usual[rows] = np.minimum(usual, seen)

        self._seen: dict[Sighting, list[int]] = {sighting: [] for sighting in self._lasting}
        self._passing: list[Sighting] = []
        self._recent: deque[tuple[int, np.ndarray]] = deque(maxlen=LOOK_BACK)
        self._cleared_at = np.full(tiling.scanned.shape, -REST)

    def watch(self, index: int, picture: np.ndarray, coloured: np.ndarray) -> None:
        strokes, seen = self._tiling.strokes(picture), self._seen
        self._passing = [sighting for sighting in self._passing if seen[sighting][-1] >= index - SPARE_FRAMES]
        known = [sighting for sighting in self._lasting + self._passing if sighting.shows_in(strokes.pattern)]
        search = TextSearch(strokes, self._tiling, self._usual, known)
        # Text that has just been seen may have moved to where a valve was.
        cleared = (self._cleared_at > index - REST) & (not self._passing)
        search.at_strokes(coloured, cleared)
        if (suspect := search.suspect() & ~cleared).any():
            self._cleared_at[scipy.ndimage.maximum_filter(suspect, 5) & ~cleared] = index

        for sighting in search.found:
            seen[sighting] = [earlier for earlier, pattern in self._recent if sighting.shows_in(pattern)]
        for sighting in known + search.found:
            seen[sighting].append(index)
        self._passing += search.found
        self._recent.append((index, strokes.pattern))

    def frames_by_text(self, count: int) -> dict[frozenset[Sighting], list[int]]:
        """Those of the first `count` frames that show any, grouped by the text that they show."""
        shown, groups = defaultdict(set), defaultdict(list)
        for sighting, seen in self._seen.items():
            for index in seen:
                for near in range(max(index - SPARE_FRAMES, 0), min(index + SPARE_FRAMES + 1, count)):
                    shown[near].add(sighting)
        for index, sightings in shown.items():
            groups[frozenset(sightings)].append(index)
        return groups

    def _around(self, strength: np.ndarray) -> np.ndarray:
        scanned = self._tiling.scanned
        typical = np.median(strength[scanned]) if scanned.any() else NOISE
        return scipy.ndimage.median_filter(np.where(scanned, strength, typical), NEIGHBOURHOOD)
