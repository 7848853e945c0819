"""Frames that are numbers of any type, as pictures: what the array, TIFF, folder and zea readers share."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from PIL import Image

from workbench.core.errors import InputError
from workbench.io.clip import Frames, spread
from workbench.io.limits import require_frames, require_sides

Arrays = Callable[[Sequence[int]], Iterator[np.ndarray]]
"""Ascending indices to frames, each (rows, columns) or (rows, columns, channels)."""

LEVEL_FRAMES = 20
# No screen of 255 grey levels is as dark as this, so such values are in some other unit.
DIMMEST_WHITE = 16
DISPLAY_RANGE_DB = 60.0
"""The dynamic range that B-mode is usually shown in."""
# No display spans more than this, so such decibels were never clipped, and their least is noise or log(0).
WIDEST_DISPLAY_DB = 100.0


def as_pictures(count: int, arrays: Arrays) -> Frames:
    """One scale for the whole clip, from a few frames, takes the values to grey levels."""
    require_frames(count)
    first = next(arrays([0]))
    require_sides(*first.shape[:2])
    # Scan converters fill the corners with NaN; anywhere else it is damage. Minus infinity is silence in dB.
    unfilled = ~np.isfinite(first)
    if not unfilled[0, 0].all() or unfilled.all():
        unfilled[:] = False
    black, white = 0.0, 255.0
    if first.dtype != np.uint8:
        black, white = _levels(arrays(spread(count, LEVEL_FRAMES)))

    def picture(frame: np.ndarray) -> Image.Image:
        if frame.shape[:2] != first.shape[:2]:
            sizes = (f"{each.shape[1]} x {each.shape[0]}" for each in (first, frame))
            raise InputError(f"the frames change size, from {' to '.join(sizes)} pixels")
        if frame.dtype != np.uint8:
            is_finite = np.isfinite(frame)
            if not is_finite.all():
                is_background = unfilled if frame.shape == first.shape else False
                if not (is_finite | np.isneginf(frame) | is_background).all():
                    raise InputError("holds NaN or infinite values inside the image")
            levels = (np.where(is_finite, frame, np.float32(black)) - black) * (255 / (white - black))
            frame = np.rint(levels).clip(0, 255).astype(np.uint8)
        if frame.ndim == 3:
            frame = frame[..., :3] if frame.shape[2] >= 3 else frame[..., 0]
        return Image.fromarray(frame)

    return lambda indices: map(picture, arrays(indices))


def _levels(frames: Iterator[np.ndarray]) -> tuple[float, float]:
    """Black and white. The usual ranges keep their brightness, and any other is stretched."""
    # An alpha channel, the last of two or four, is no brightness.
    greys = (frame[..., : 3 if frame.shape[2] >= 3 else 1] if frame.ndim == 3 else frame for frame in frames)
    finite = (values[np.isfinite(values)] for values in greys)
    ends = [float(end) for values in finite if values.size for end in (values.min(), values.max())]
    if not ends:
        raise InputError("holds NaN or infinite values inside the image")
    low, high = min(ends), max(ends)
    if low >= 0 and (high <= 1 or DIMMEST_WHITE <= high <= 255):
        return 0.0, 1.0 if high <= 1 else 255.0
    for black, white in ((-1.0, 1.0), (-DISPLAY_RANGE_DB, 0.0)):
        if black <= low and high <= white and high - low > 0.75 * (white - black):
            return black, white
    if high <= 0 and high - low > WIDEST_DISPLAY_DB:
        return high - DISPLAY_RANGE_DB, high
    return min(low, 0), max(high, min(low, 0) + 1)
