"""Poisson-disc masks of variable density, in k-t or in ky-kx, with an exact count."""

import numpy as np

_REACH = 10
"""In cells. Points that are further apart than this do not feel each other."""
_JITTER = 0.25
"""How much less room than the most a new point may have."""


def poisson_disc(density: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """A bool mask like `density` (frames, rows, 1) or (1, rows, columns), with `count` points in each frame.

    The frames take turns to add a point at about the place with the most room, measured in the spacing that
    the density calls for there (Mitchell 1991, SIGGRAPH). Time is a cycle.
    """
    frames = len(density)
    plane = density[0] if frames == 1 else density[..., 0]
    # The mask of a frame is a row of a k-t plane, or the whole of a ky-kx one.
    weights = (np.sqrt(plane) * (1 - _JITTER * rng.random(plane.shape))).reshape(frames, -1)
    distance = np.full(plane.shape, float(_REACH))
    urgency = np.where(density.reshape(frames, -1) >= 1, 2.0 * _REACH, 0.0)
    offsets = np.arange(-_REACH, _REACH + 1)
    near = np.hypot(offsets[:, None], offsets)
    densest = plane[plane < 1].max(initial=0)
    mask = np.zeros(weights.shape, bool)
    for frame in np.tile(rng.permutation(frames), count):
        place = int((distance.reshape(frames, -1)[frame] * weights[frame] + urgency[frame]).argmax())
        mask[frame, place], urgency[frame, place] = True, -np.inf
        # A line that every frame takes would keep its neighbours out of all of them, so it repels only as
        # often as the densest other line is taken.
        if frames > 1 and plane[frame, place] >= 1 and rng.random() > densest:
            continue
        row, column = np.unravel_index(frame * weights.shape[1] + place, plane.shape)
        rows, columns = (row + offsets) % len(plane), column + offsets
        inside = (columns >= 0) & (columns < plane.shape[1])
        np.minimum.at(distance, (rows[:, None], columns[inside]), near[:, inside])
    return mask.reshape(density.shape)
