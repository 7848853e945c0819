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


def as_pictures(count: int, arrays: Arrays) -> Frames:
    """One scale for the whole clip, from a few frames, takes the values to grey levels."""
    require_frames(count)
    first = next(arrays([0]))
    require_sides(*first.shape[:2])
    # Scan converters fill the corners with NaN or minus infinity; anywhere else those are damage.
    unfilled = ~np.isfinite(first)
    if not unfilled[0, 0].all() or unfilled.all():
        unfilled[:] = False
    black, white = 0.0, 255.0
    if first.dtype != np.uint8:
        black, white = _levels([_range_of(frame) for frame in arrays(spread(count, LEVEL_FRAMES))])

    def picture(frame: np.ndarray) -> Image.Image:
        if frame.shape[:2] != first.shape[:2]:
            sizes = (f"{each.shape[1]} x {each.shape[0]}" for each in (first, frame))
            raise InputError(f"the frames change size, from {' to '.join(sizes)} pixels")
        if frame.dtype != np.uint8:
            is_finite = np.isfinite(frame)
            if not is_finite.all() and (frame.shape != first.shape or not (is_finite | unfilled).all()):
                raise InputError("holds NaN or infinite values inside the image")
            levels = (np.where(is_finite, frame, black) - black) * (255 / (white - black))
            frame = np.rint(levels).clip(0, 255).astype(np.uint8)
        if frame.ndim == 3:
            frame = frame[..., :3] if frame.shape[2] >= 3 else frame[..., 0]
        return Image.fromarray(frame)

    return lambda indices: map(picture, arrays(indices))


def _range_of(frame: np.ndarray) -> tuple[float, float]:
    finite = frame[np.isfinite(frame)]
    if not finite.size:
        raise InputError("holds NaN or infinite values inside the image")
    return float(finite.min()), float(finite.max())


def _levels(ranges: list[tuple[float, float]]) -> tuple[float, float]:
    """Black and white. The usual ranges keep their brightness; any other, such as decibels, is stretched."""
    low, high = np.min(ranges), np.max(ranges)
    if low >= 0 and (high <= 1 or DIMMEST_WHITE <= high <= 255):
        return 0.0, 1.0 if high <= 1 else 255.0
    return float(min(low, 0)), float(max(high, min(low, 0) + 1))
