"""Pictures that were taken at another depth or zoom than the rest of a clip, or belong to another clip.

Each picture is matched against a beat's worth of reference pictures, so it finds its own phase among them
and the heart's contraction is not taken for a zoom. On the polar grid, a zoom is a stretch along the lines.
"""

import numpy as np
import scipy  # loads scipy.ndimage only when it is used

_BEAT_S = 1.2
_SHORTEST_REFERENCE_S = 0.4
"""About a systole, so that the references run from the largest cavity to the smallest."""
_REFERENCES = 10
_SMALLEST_ZOOM = 0.05
"""One step of a depth knob, 1 cm in 20, as a logarithm."""
_ZOOMS = np.outer([-1, 1], np.geomspace(_SMALLEST_ZOOM, 0.5, 12)).ravel()
"""A larger zoom leaves nothing alike, and is found as another clip."""
_SHIFTS = np.arange(-3, 4)
"""Rows of 64: breathing moves the heart, and a zoom need not be about the probe."""
_ALIKE = 0.65
"""Pictures of one view correlate by about 0.9 with their best reference, and those of two by about 0.4."""
_ZOOMED_MISFIT = 0.75
"""A zoom is believed where it leaves this share of the misfit without it."""
_GRADUAL_MISFIT = 0.5
"""The same where no cut announces it: breathing alone can leave 0.65, and a step of the knob is a cut."""
_AFTER_PRELUDE = 0.75
"""Where more than this follows it and no scale is tied to it, the opening view is only a prelude."""
_BLOCK = 256
"""Pictures matched at once, which bounds the memory."""


def in_other_view(pictures: np.ndarray, takes: list[np.ndarray], rate: float, has_scale: bool) -> np.ndarray:
    """bool (pictures,) for float (pictures, 64, 32) thumbnails, `rate` a second, in `takes` between cuts.

    The view in which the clip opens is the one that is measured. If the file `has_scale`, it is of that view.
    """
    beat = max(round(min(_BEAT_S * rate, len(pictures))), 3)
    longest = max(takes, key=len)
    first = next((take for take in takes if len(take) >= _SHORTEST_REFERENCE_S * rate), longest)
    other = _unlike(pictures, takes, first[:beat], beat)
    if not has_scale and other.mean() > _AFTER_PRELUDE:
        return _unlike(pictures, takes, longest[:beat], beat)
    return other


def _unlike(pictures: np.ndarray, takes: list[np.ndarray], opening: np.ndarray, beat: int) -> np.ndarray:
    """bool (pictures,): of another view than the pictures `opening`. A beat lasts `beat` pictures."""
    other = np.zeros(len(pictures), bool)
    if len(opening) == len(pictures):
        return other
    layers = _layers(pictures)
    references = layers[opening[:: int(np.ceil(len(opening) / _REFERENCES))]]
    plain, zoomed = (_best_match(layers, references, zooms) for zooms in (np.zeros(1), _ZOOMS))
    is_zoomed, has_drifted = (
        (zoomed > _ALIKE) & (1 - zoomed < misfit * (1 - plain))
        for misfit in (_ZOOMED_MISFIT, _GRADUAL_MISFIT)
    )
    for take in takes:
        # Only a cut can bring another clip; a view that drifts away with the probe keeps its scale.
        start = take[:beat]
        if np.quantile(plain[start], 0.75) < _ALIKE or is_zoomed[start].mean() > 0.5:
            other[take] = True
        else:
            other[take] = scipy.ndimage.median_filter(has_drifted[take].astype(np.uint8), beat | 1)
    other[opening] = False
    return other


def _layers(pictures: np.ndarray) -> np.ndarray:
    """(pictures, depths, 16): the walls and interfaces, without speckle or the gain's trend with depth."""
    paired = pictures[..., ::2] + pictures[..., 1::2]
    tone = np.sqrt(paired)
    fine, coarse = (scipy.ndimage.gaussian_filter1d(tone, sigma, axis=1) for sigma in (0.7, 5))
    return fine - coarse


def _unit_rows(layers: np.ndarray) -> np.ndarray:
    rows = layers.reshape(-1, layers.shape[-2] * layers.shape[-1])
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9)


def _best_match(layers: np.ndarray, references: np.ndarray, zooms: np.ndarray) -> np.ndarray:
    """(pictures,) the highest correlation with any reference, at any of the log `zooms` and any shift."""
    depths = np.arange(layers.shape[1]) + 0.5
    sources = (depths - _SHIFTS[:, None]) * np.exp(zooms)[:, None, None]
    interpolation = (1 - np.abs(sources[..., None] - depths)).clip(0).astype(np.float32)
    templates = _unit_rows(interpolation[:, :, None] @ references)
    blocks = np.split(_unit_rows(layers), range(_BLOCK, len(layers), _BLOCK))
    return np.concatenate([(templates @ block.T).max(axis=0) for block in blocks])
