"""How corrected calipers carry over to the frames around them.

From a corrected frame, each moved caliper follows the model's own motion, less its jumps, and fades into the
model's reading with a raised cosine. The fade ends at the next end-diastole or end-systole, so that no other
measured frame moves. Points are (down, right) in the scan's plane.
"""

from collections.abc import Collection, Mapping

import numpy as np

_REACH_S = 0.4
"""The longest fade: about one systole."""
_SAME_MARK_S = 0.07
"""A correction this near a mark is meant for that mark too."""
_FASTEST_WALL = 3.0
"""In diameters of the cavity a second. Early filling reaches about 15 cm/s; a faster step changed walls."""
_SMALLEST_JUMP = 0.08
"""Of the diameter. Smaller steps may be noise on a true motion."""
UNMOVED = 1e-3
"""In pixels: rounding, where a caliper was left as it was."""


def _fade_ends(frame: int, marks: Collection[int], fps: float) -> tuple[int, int]:
    """The nearest frames before and after `frame` that do not move."""
    own = min(marks, key=lambda mark: abs(mark - frame), default=frame)
    others = [mark for mark in marks if mark != own or abs(own - frame) > _SAME_MARK_S * fps]
    reach = max(round(_REACH_S * fps), 1)
    return (
        max([frame - reach, *(mark for mark in others if mark < frame)]),
        min([frame + reach, *(mark for mark in others if mark > frame)]),
    )


def _followed(read: np.ndarray, placed: np.ndarray, fps: float) -> np.ndarray:
    """(frames, 4, 2) shifts of the readings that lead away from the corrected frame, which is the first."""
    shift, steps = placed - read[0], np.diff(read, axis=0)
    limit = max(_FASTEST_WALL / fps, _SMALLEST_JUMP) * np.linalg.norm(placed[2] - placed[1])
    jumps = np.where(np.linalg.norm(steps, axis=-1, keepdims=True) > limit, steps, 0)
    return (shift - np.cumsum(jumps, axis=0)) * (np.linalg.norm(shift, axis=-1, keepdims=True) > UNMOVED)


def spread_corrections(
    read: np.ndarray, placed: Mapping[int, np.ndarray], marks: Collection[int], breaks: np.ndarray, fps: float
) -> np.ndarray:
    """The model's (frames, 4, 2) points with the corrections in them. NaN stays so.

    `breaks` is bool (frames,), true where a frame does not follow from the one before.
    """
    shifts, weights = np.zeros_like(read), np.zeros(len(read))
    stretch = np.cumsum(breaks | np.isnan(read).any(axis=(1, 2)))
    stretch[np.isnan(read).any(axis=(1, 2))] = -1
    for frame, points in placed.items():
        for end, direction in zip(_fade_ends(frame, marks, fps), (-1, 1), strict=True):
            # Another correction takes over where this one ends, so the two fade into each other.
            end = min(
                [end, *(at for at in placed if (at - frame) * direction > 0)], key=lambda at: at * direction
            )
            frames = np.arange(frame, np.clip(end, -1, len(read)), direction)
            frames = frames[stretch[frames] == stretch[frame]]
            weight = np.cos(np.pi / 2 * (frames[1:] - frame) / (end - frame)) ** 2
            shifts[frames[1:]] += weight[:, None, None] * _followed(read[frames], points, fps)
            weights[frames[1:]] += weight
    corrected = read + shifts / np.maximum(weights, 1)[:, None, None]
    for frame, points in placed.items():
        corrected[frame] = points
    return corrected
