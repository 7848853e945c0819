"""Find what is burned into the scan and stays put: text, ticks, labels and logos, whatever their colour.

Tissue can be thin and still too, but then so is the tissue around it, and the beam blurs its edges.
Thresholds are in grey levels.
"""

import numpy as np
import scipy


def find_lettering(frames: np.ndarray, inside: np.ndarray, black: float, stroke: int) -> np.ndarray:
    """bool (rows, columns) from uint8 (frames, rows, columns) spread over the clip.

    `inside` marks the sector, `black` is the background's level and `stroke` the widest stroke in pixels.
    """
    low, high = frames.min(axis=0), frames.max(axis=0)
    usual = frames.mean(axis=0, dtype=np.float32).astype(np.uint8)
    motion = (high - low).astype(np.int16)
    reach = max(stroke // 5, 1)
    edge = scipy.ndimage.morphological_gradient(usual, 2 * reach + 1)

    contrast = scipy.ndimage.white_tophat(low, stroke).astype(np.int16)
    # Saturated tissue has a thin core that never dims, but in the average frame it is broad.
    is_thin = (contrast > 30) & (scipy.ndimage.white_tophat(usual, stroke) > 0.4 * contrast)
    is_crisp = edge > 0.75 * np.maximum(contrast, 160)
    over_motion = scipy.ndimage.grey_closing(motion, stroke) > 3 * motion + 20
    over_black = scipy.ndimage.grey_opening(high, stroke) < black + 6
    stands_out = over_motion | (over_black & (contrast > 50)) | (is_crisp & (contrast > 120))
    marks = is_thin & (motion < 0.4 * contrast) & stands_out
    marks |= is_crisp & (scipy.ndimage.black_tophat(high, stroke) > 150) & (motion < 40)

    lit = inside & (usual > black + 10)
    speckle = np.abs(_ridge(frames[len(frames) // 2], reach))[lit]
    ridge = _ridge(usual, reach)
    # Echoes are smeared sideways, so nothing in them is as narrow as the upright strokes of letters.
    uprights = (ridge > 25 + 3 * np.percentile(np.r_[speckle, 0], 90)) & (motion < ridge) & inside
    uprights &= (
        scipy.ndimage.white_tophat(usual, (1, stroke)) > 0.4 * ridge
    )  # The foot of a step is no stroke.
    marks |= scipy.ndimage.grey_closing(uprights, (1, 3 * stroke))

    # Speckle passes these tests by chance, a pixel or two at a time.
    labels, _ = scipy.ndimage.label(marks & inside, np.ones((3, 3)))
    marks &= inside & (np.bincount(labels.ravel()) > 3)[labels]

    if len(frames) > 1:
        marks |= _badges((motion < 12) & (low > black + 30) & inside, edge > 60, inside, reach)
    return marks


def _ridge(image: np.ndarray, reach: int) -> np.ndarray:
    """How far each pixel is above the pixels `reach` to its left and right, summed."""
    kernel = np.zeros(2 * reach + 1)
    kernel[[0, reach, -1]] = -1, 2, -1
    return scipy.ndimage.correlate1d(image.astype(np.int16), kernel, axis=1)


def _badges(is_still: np.ndarray, is_edge: np.ndarray, inside: np.ndarray, reach: int) -> np.ndarray:
    """The small still patches with a hard outline. The sector's own edge is hard too, and does not count."""
    labels, count = scipy.ndimage.label(is_still)
    outline = is_still & ~scipy.ndimage.minimum_filter(is_still, 3)
    hard_outline = outline & is_edge & scipy.ndimage.minimum_filter(inside, 2 * reach + 5)
    area, length, hard_length = (
        np.bincount(labels[part], minlength=count + 1) for part in (is_still, outline, hard_outline)
    )
    is_badge = (hard_length > 0.7 * length) & (area > 25 * reach**2) & (area < 0.1 * inside.sum())
    return is_badge[labels]
