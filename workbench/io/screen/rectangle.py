"""The rectangle that a linear probe scans. Lengths are in the footprint's cells."""

import numpy as np
import scipy

from workbench.io.screen.footprint import SIDE, Footprint

SMALLEST_SIDE = SIDE // 6


def find_rectangle(footprint: Footprint) -> tuple[float, float, float, float] | None:
    """Top, left, bottom and right edge, if the echoes hang from a level line and keep its width."""
    echoes = scipy.ndimage.binary_fill_holes(footprint.echoes)
    widths = echoes.sum(axis=1)
    # The skin is always bright, so the first wide row is the probe's face.
    top = int(np.argmax(widths > 0.6 * widths.max()))
    face = echoes[top + 2 : top + 8].mean(axis=0) > 0.5 if top + 8 < len(echoes) else np.zeros(0, bool)
    if face.sum() < SMALLEST_SIDE:
        return None
    left, right = np.flatnonzero(face)[[0, -1]] + [0, 1]
    # Deep tissue fades, and a dark vessel may cross the whole width.
    bottom = np.flatnonzero(echoes[:, left:right].mean(axis=1) > 0.15)[-1] + 1
    inside = echoes[top:bottom, left:right]
    margin = max((right - left) // 15, 1)
    has_sides = min(inside[:, :margin].any(axis=1).mean(), inside[:, -margin:].any(axis=1).mean()) > 0.4
    is_level = face[left:right].mean() > 0.85
    if bottom - top < SMALLEST_SIDE or not (has_sides and is_level and inside.sum() > 0.97 * echoes.sum()):
        return None
    return top - 0.5, left - 0.5, bottom - 0.5, right - 0.5
