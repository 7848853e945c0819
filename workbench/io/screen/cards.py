"""Tell title cards and black screens from the frames of the scan."""

import numpy as np
from PIL import Image

THUMBNAIL = (48, 48)


class CardDetector:
    """A card is dark where the scan is usually lit, or lit where the screen is usually dark."""

    def __init__(self, survey: np.ndarray) -> None:
        """`survey`: uint8 (frames, rows, columns), spread over the clip."""
        thumbnails = np.stack([_thumbnail(frame) for frame in survey])
        # Cards stand still, so the frames that differ from both neighbours are scans even when they are few.
        changed = np.abs(np.diff(thumbnails, axis=0)).mean(axis=(1, 2)) > 0.05
        self.opening = int(changed.argmax()) if changed.any() else 0
        """The last frame of the survey that looks just like the first, if any other follows."""
        differs = np.pad(changed, 1, constant_values=True)
        is_live = differs[:-1] & differs[1:]
        scans = thumbnails[is_live] if is_live.sum() >= 3 else thumbnails
        usual = np.quantile(scans, 0.5, axis=0, method="higher")
        black, white = np.percentile(usual, [5, 99])
        self._dark_level, self._bright_level = black + 0.04 * (white - black), black + 0.2 * (white - black)
        # Two frames have no majority, so only the loss of the brightest echoes tells against one of them.
        lit_level = self._bright_level if len(survey) > 2 else (black + white) / 2
        self._lit, self._dark = usual > lit_level, usual <= self._dark_level
        if all(self.is_card(frame) for frame in survey):
            self._lit = self._dark = np.zeros_like(self._lit)

    def is_card(self, frame: np.ndarray) -> bool:
        thumbnail = _thumbnail(frame)
        gone_dark = thumbnail[self._lit] <= self._dark_level
        lit_up = thumbnail[self._dark] > self._bright_level
        return bool(gone_dark.sum() > 0.6 * gone_dark.size or lit_up.sum() > 0.6 * lit_up.size)


def _thumbnail(frame: np.ndarray) -> np.ndarray:
    return np.asarray(Image.fromarray(frame).resize(THUMBNAIL, Image.Resampling.BOX), dtype=np.float32)
