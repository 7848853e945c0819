"""The colour map that a scanner paints tissue with; any other colour is drawn on top."""

from dataclasses import dataclass

import numpy as np

NEUTRAL = 128
COLOURED = 18
"""Chroma levels off the tissue's colour, beyond what compression and GIF palettes cause."""
BAND = 16
"""Grey levels that share one estimate of the colour."""


@dataclass(frozen=True, eq=False)
class Tint:
    chroma: np.ndarray
    """int16 (2, 256): blue and red chroma of tissue at each luma."""
    gain: float
    """Makes the brightest tissue as bright in grey as its strongest colour channel was."""

    @property
    def is_grey(self) -> bool:
        return bool(np.all(self.chroma == NEUTRAL))

    def departure(self, frame: np.ndarray) -> np.ndarray:
        """uint8 (3, ...) luma and chroma to (...): how far each pixel's colour is from that of tissue."""
        expected = np.full(2, NEUTRAL, np.int16) if self.is_grey else self.chroma.take(frame[0], axis=1)
        first, second = frame[1] - expected[0], frame[2] - expected[1]
        return np.maximum(np.abs(first), np.abs(second))


def find_tint(pixels: np.ndarray) -> Tint:
    """`pixels`: uint8 (3, samples), the luma and chroma of mostly tissue."""
    colours, bands = [], pixels[0] // BAND
    for band in range(256 // BAND):
        members = pixels.compress(bands == band, axis=1).astype(np.int16)
        if members.shape[1] > 0.005 * pixels.shape[1]:
            colour = np.median(members, axis=1)
            # Colour flow may outnumber the tissue at some brightness, but a tinted scan has no grey at all.
            if np.mean(np.abs(members[1:] - NEUTRAL).max(axis=0) <= 2) > 0.2:
                colour[1:] = NEUTRAL
            colours.append(colour)
    luma, blue, red = np.transpose(colours)
    if np.median(np.hypot(blue - NEUTRAL, red - NEUTRAL)) <= 2:
        return Tint(np.full((2, 256), NEUTRAL, np.int16), 1.0)
    chroma = np.rint([np.interp(np.arange(256), luma, part) for part in (blue, red)]).astype(np.int16)
    blue, red = blue[-1] - NEUTRAL, red[-1] - NEUTRAL
    excess = max(1.402 * red, -0.344 * blue - 0.714 * red, 1.772 * blue)  # BT.601: a channel over luma.
    return Tint(chroma, float(min(luma[-1] + excess, 255) / max(luma[-1], 1)))
