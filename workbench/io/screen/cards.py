"""Tell title cards and black screens from the frames of the scan."""

import numpy as np
import scipy
from PIL import Image

THUMBNAIL = (48, 48)
STILL = 0.05
"""The mean change of a thumbnail, in grey levels, that compression alone can cause."""
MOST = 0.6
SPECKLED = 0.02
"""The change from row to row over the brightness: 0.03 to 0.15 in tissue, and under 0.01 in a gradient."""
SMOOTH = 0.25
"""A cell with this share of its usual grain has lost its speckle."""
UNLIKE = 0.2
"""The correlation of thumbnails' detail: near 0 for unrelated pictures, and over 0.4 within one view."""


class CardDetector:
    """A card is dark or smooth where the scan usually is, or lit where the screen is usually dark."""

    def __init__(self, survey: np.ndarray) -> None:
        """`survey`: uint8 (frames, rows, columns), spread over the clip."""
        thumbnails = np.stack([_thumbnail(frame) for frame in survey])
        grains = np.stack([_grain(*pair) for pair in zip(survey, thumbnails, strict=True)])
        changed = np.abs(np.diff(thumbnails, axis=0)).mean(axis=(1, 2)) > STILL
        scans = _likely_scans(changed, (grains > SPECKLED).sum(axis=(1, 2)))
        usual, self._grain = (
            np.quantile(maps[scans], 0.5, axis=0, method="higher") for maps in (thumbnails, grains)
        )
        black, white = np.percentile(usual, [5, 99])
        self._dark_level, self._bright_level = black + 0.04 * (white - black), black + 0.2 * (white - black)
        # Two frames have no majority, so only the loss of the brightest echoes tells against one of them.
        lit_level = self._bright_level if len(survey) > 2 else (black + white) / 2
        self._lit, self._dark = usual > lit_level, usual <= self._dark_level
        self._detail = _detail(usual)

        # A frame that is part card, as in a dissolve, is read, but would mislead the search for the sector.
        self.is_clean = np.array([not (self.is_card(f) or self._is_veiled(_thumbnail(f))) for f in survey])
        """bool, of the survey's frames."""
        if not self.is_clean.any():
            self._lit = self._dark = np.zeros_like(self._lit)
            self.is_clean[:] = True
        opening, closing = (
            max(int(clean.argmax()) - 1, int(moves.argmax()) if moves.any() else 0)
            for clean, moves in ((self.is_clean, changed), (self.is_clean[::-1], changed[::-1]))
        )
        self.span = sorted((opening, len(survey) - 1 - closing))
        """The survey's frames between which the scan lies: the inner ends of the cards round it."""

    def is_card(self, frame: np.ndarray) -> bool:
        thumbnail = _thumbnail(frame)
        gone_dark = thumbnail[self._lit] <= self._dark_level
        lit_up = thumbnail[self._dark] > self._bright_level
        gone_smooth = (_grain(frame, thumbnail) < SMOOTH * self._grain)[self._lit]
        if any(_most(cells) for cells in (gone_dark | gone_smooth, lit_up)):
            return True
        return self._is_veiled(thumbnail) and bool(np.sum(_detail(thumbnail) * self._detail) < UNLIKE)

    def _is_veiled(self, thumbnail: np.ndarray) -> bool:
        return _most(thumbnail[self._dark] > self._dark_level)


def _likely_scans(changed: np.ndarray, speckled: np.ndarray) -> np.ndarray:
    """bool of the frames, from whether each differs from the next and its area of speckle.

    Cards may be the most, but they stand still or, if animated, have little speckle.
    """
    differs = np.pad(changed, 1, constant_values=True)
    is_live = differs[:-1] & differs[1:]
    if is_live.sum() < 3:
        return np.ones_like(is_live)
    return is_live & (speckled >= 0.4 * np.sort(speckled[is_live])[-2])


def _most(cells: np.ndarray) -> bool:
    return bool(cells.sum() > MOST * cells.size)


def _thumbnail(frame: np.ndarray) -> np.ndarray:
    return np.asarray(Image.fromarray(frame).resize(THUMBNAIL, Image.Resampling.BOX), dtype=np.float32)


def _grain(frame: np.ndarray, thumbnail: np.ndarray) -> np.ndarray:
    """Relative to the brightness, so that it survives a fade."""
    gap = max(len(frame) // 240, 1)
    rows = frame[::gap, :: 2 * gap].astype(np.float32)
    steps = Image.fromarray(np.abs(np.diff(rows, axis=0))).resize(THUMBNAIL, Image.Resampling.BOX)
    return np.asarray(steps) / (thumbnail + 5)


def _detail(thumbnail: np.ndarray) -> np.ndarray:
    """Without broad shading, and of unit length."""
    detail = thumbnail - scipy.ndimage.uniform_filter(thumbnail, 9)
    return detail / (np.linalg.norm(detail) + 1)
