"""Tell colour Doppler from what is drawn in colour."""

import numpy as np
import scipy

from workbench.io.screen.tint import COLOURED, NEUTRAL

OTHER_HUE = np.radians(35)
"""Red is about 70 degrees from yellow and 115 from blue; compression turns a hue by under 20."""
BROAD = 3
"""Times the widest stroke: even bold lettering is narrower."""
SHADED = 3
"""The median departure in grey levels from a patch's median, above which it is not one flat ink."""


def find_flow(survey: np.ndarray, coloured: np.ndarray, stroke: int) -> np.ndarray:
    """bool (rows, columns): the middle of the places that show flow at some time.

    `survey`: uint8 (frames, 3, rows, columns), and `coloured`: bool (frames, rows, columns). Traces are
    thinner than `stroke` pixels, logos stand still, and labels are of one ink. Flow is none of these.
    """
    thick = np.stack([_eroded(frame, stroke) for frame in coloured])
    if len(survey) > 1 and thick.any():
        thick &= np.ptp(survey, axis=0).max(axis=0) > 2 * COLOURED
    flow = np.asarray(thick.any(axis=0))
    if not flow.any():
        return flow
    patches, count = scipy.ndimage.label(scipy.ndimage.maximum_filter(flow, 2 * stroke + 1))
    colours, owners = np.moveaxis(survey, 1, 0)[:, thick], np.broadcast_to(patches, thick.shape)[thick]
    broad = patches[_eroded(flow, (BROAD - 1) * stroke)]
    return flow & any(
        _shows_speed(colours[:, owners == patch], patch in broad) for patch in range(1, count + 1)
    )


def _shows_speed(colours: np.ndarray, is_broad: bool) -> bool:
    """Of uint8 (3, samples). A scanner codes direction and speed as hue and shade."""
    luma, blue, red = colours.astype(float)
    hues = np.exp(1j * np.arctan2(red - NEUTRAL, blue - NEUTRAL))
    has_several_hues = np.mean(np.abs(np.angle(hues * hues.mean().conj())) > OTHER_HUE) > 0.05
    return bool(has_several_hues or (is_broad and np.median(np.abs(luma - np.median(luma))) > SHADED))


def _eroded(mask: np.ndarray, size: int) -> np.ndarray:
    return scipy.ndimage.minimum_filter(mask, size) if mask.sum() >= size**2 else np.zeros_like(mask)
