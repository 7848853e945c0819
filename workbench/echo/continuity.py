"""Where a clip is not one unbroken acquisition: freezes, replayed loops, cuts and changes of view.

All of it is read from the frames themselves, so it holds for any format and for saved runs.
"""

from dataclasses import dataclass

import numpy as np
import scipy  # loads scipy.ndimage only when it is used

from workbench.echo.view_change import in_other_view

_THUMBNAIL = (64, 32)
"""Depths and lines. Averaging this much removes most compression noise and keeps the coarser speckle."""

# Differences between thumbnails are root mean squares, as shares of a thumbnail's standard deviation.
_SAME_PICTURE = 0.04
"""About what heavy compression changes in a picture that is shown twice."""
_STILL = 0.025
"""Less than a living heart moves in `_SHORTEST_FREEZE_S`, even in diastasis."""
_CAPTURE_NOISE = 0.08
"""The most that a frame grabber's noise is taken to change a frozen picture."""
_NOISE_DRIFT = 1.15
"""Noise differs no more over many frames than over one, and motion does."""
_SHORTEST_FREEZE_S = 0.1
_SHORTEST_FREEZE_HOLDS = 2.5
"""A video that was brought to a higher rate holds every picture; a freeze holds one far longer."""

_COPY_CORRELATION = 0.65
"""The flicker of a compressed copy correlates with its original's by about 0.8, and another beat's by 0.3."""
_COPIES_IN_WINDOW = (3, 7)
"""A replay is this many copies among this many pictures, since compression spoils some."""
_LONGEST_LOOP = 1024
"""Pictures. It bounds the search; the seam of a longer loop is still found as a cut."""

_CUT_RATIO = 1.4
"""How much more a cut changes than two ordinary steps do, so that one dropped frame is no cut."""
_LOW_RATE, _LOW_RATE_CUT_RATIO = 15, 1.6
"""With fewer pictures a second, a valve opens or a wall relaxes within a single step."""
_PATCHES = (8, 4)
_GAP_STEPS, _SHORTEST_GAP_S = 2.5, 0.1
"""A gap in the timestamps is this many usual steps long, and long enough to hide part of a systole."""


@dataclass(frozen=True, eq=False)
class Continuity:
    """Arrays are bool (frames,)."""

    held: np.ndarray
    """Shows no new picture: it is blank, or repeats the frame before."""
    frozen: np.ndarray
    replayed: np.ndarray
    """A copy of an earlier part of the clip, played either way."""
    other_view: np.ndarray
    """At another depth or zoom than the frames that are measured, or from another clip."""
    cut: np.ndarray
    """Does not follow from the frame before."""

    @classmethod
    def unbroken(cls, count: int) -> "Continuity":
        return cls(*np.zeros((5, count), bool))

    def breaks(self, count: int, times_s: np.ndarray | None) -> np.ndarray:
        """bool (count,): after a cut, or after a gap in the clock, which may be lost frames or a pause."""
        if times_s is None or count < 2:
            return self.cut[:count]
        steps = np.diff(times_s[:count])
        return self.cut[:count] | np.append(
            False, steps > max(_GAP_STEPS * np.median(steps), _SHORTEST_GAP_S)
        )

    def takes(self, count: int, times_s: np.ndarray | None) -> list[np.ndarray]:
        """Of the first `count` frames, the numbers of the new pictures in each stretch that runs unbroken."""
        left_out = (self.frozen | self.replayed | self.other_view)[:count]
        starts = self.breaks(count, times_s) | left_out
        return _split(np.flatnonzero(~(left_out | self.held[:count])), starts)


def find_continuity(frames: np.ndarray, fps: float, has_scale: bool) -> Continuity:
    """`frames` is uint8 (frames, depths, lines). `fps` need only be roughly right."""
    found = Continuity.unbroken(len(frames))
    if len(frames) < 2:
        return found
    thumbnails = _thumbnails(frames)
    blank = ~thumbnails.any(axis=(1, 2))
    firsts = _new_pictures(thumbnails)
    found.held[:] = blank | ~np.isin(np.arange(len(frames)), firsts)
    shown = np.flatnonzero(~found.held)
    if not len(shown):
        return found
    picture_of = (np.cumsum(~found.held) - 1).clip(0)

    usual_hold = np.quantile(np.diff(firsts, append=len(frames)), 0.75, method="lower")
    window = int(np.ceil(max(_SHORTEST_FREEZE_S * fps, _SHORTEST_FREEZE_HOLDS * usual_hold)))
    found.frozen[:] = np.isin(picture_of, picture_of[_frozen(thumbnails, window) & ~blank]) & ~blank
    found.replayed[:] = _replayed(thumbnails[shown])[picture_of] & ~blank
    rate = fps / usual_hold
    found.cut[shown] = _after_cut(thumbnails[shown], _CUT_RATIO if rate >= _LOW_RATE else _LOW_RATE_CUT_RATIO)
    # How long a title card or a black screen stood in for is not known.
    found.cut[shown[1:]] |= np.diff(np.cumsum(blank)[shown]) > _SHORTEST_GAP_S * fps
    takes = _split(np.arange(len(shown)), (found.cut | found.frozen)[shown])
    other = in_other_view(thumbnails[shown], takes, rate, has_scale)
    found.other_view[:] = other[picture_of] & ~blank
    return found


def _split(members: np.ndarray, starts: np.ndarray) -> list[np.ndarray]:
    """`members` index the bool `starts`, and are parted wherever a start lies between two of them."""
    parts = np.split(members, np.flatnonzero(np.diff(np.cumsum(starts)[members])) + 1)
    return [part for part in parts if len(part)]


def _thumbnails(frames: np.ndarray) -> np.ndarray:
    """float32 (frames, *_THUMBNAIL) means over boxes."""

    def averaging(size: int, boxes: int) -> np.ndarray:
        edges = np.linspace(0, size, boxes + 1)[:, None] - np.arange(size)
        return (np.diff(edges.clip(0, 1), axis=0) * boxes / size).astype(np.float32)

    rows, columns = map(averaging, frames.shape[1:], _THUMBNAIL)
    return np.stack([rows @ (frame @ columns.T) for frame in frames])


def _rms(differences: np.ndarray) -> np.ndarray:
    return np.sqrt(np.square(differences).mean(axis=(-2, -1)))


def _new_pictures(thumbnails: np.ndarray) -> np.ndarray:
    """The frames that differ from the last such frame."""
    firsts, limits = [0], _SAME_PICTURE * thumbnails.std(axis=(1, 2))
    for frame in range(1, len(thumbnails)):
        if _rms(thumbnails[frame] - thumbnails[firsts[-1]]) > limits[frame]:
            firsts.append(frame)
    return np.array(firsts)


def _frozen(thumbnails: np.ndarray, window: int) -> np.ndarray:
    """bool (frames,): in `window` frames whose last differs from their first by no more than noise."""
    if window > len(thumbnails):
        return np.zeros(len(thumbnails), bool)
    span = window - 1
    contrast = thumbnails[:-span].std(axis=(1, 2))
    steps = np.lib.stride_tricks.sliding_window_view(_rms(np.diff(thumbnails, axis=0)), span)
    drift = np.maximum(_rms(thumbnails[span:] - thumbnails[:-span]), steps.max(axis=1))
    noise = np.clip(_NOISE_DRIFT * steps.min(axis=1), _STILL * contrast, _CAPTURE_NOISE * contrast)
    return np.convolve(drift <= noise, np.ones(window)) > 0


def _replayed(pictures: np.ndarray) -> np.ndarray:
    """bool (pictures,). The next beat repeats the anatomy, but only a copy repeats the speckle's flicker.

    The flicker is the fine detail of the second difference in time, which is the same played backwards.
    """
    needed, window = _COPIES_IN_WINDOW
    if len(pictures) < window:
        return np.zeros(len(pictures), bool)
    flicker = np.diff(pictures, 2, axis=0)
    flicker -= scipy.ndimage.uniform_filter(flicker, (1, 3, 3))
    # Evened out, or the valves, which do move alike in every beat, would outweigh the rest.
    flicker /= np.sqrt(scipy.ndimage.uniform_filter(np.square(flicker), (1, 7, 7)).clip(0) + 0.2)
    flicker = flicker.reshape(len(flicker), -1)
    flicker /= np.linalg.norm(flicker, axis=1, keepdims=True) + 1e-9
    is_copy = np.zeros(len(pictures), bool)
    for start in range(0, len(flicker), _LONGEST_LOOP):
        stop, earliest = min(start + _LONGEST_LOOP, len(flicker)), max(start - _LONGEST_LOOP, 0)
        earlier = np.tril(flicker[start:stop] @ flicker[earliest:stop].T, start - earliest - 2)
        is_copy[start + 1 : stop + 1] = earlier.max(axis=1) > _COPY_CORRELATION
    crowded = np.convolve(is_copy, np.ones(window), "same") >= needed
    is_copy &= scipy.ndimage.maximum_filter1d(crowded, window)
    # The pictures at either end of a replay have a neighbour outside it, which hides that they are copies.
    bridged = scipy.ndimage.binary_closing(np.pad(is_copy, window), np.ones(window))
    return scipy.ndimage.binary_dilation(bridged)[window:-window]


def _after_cut(pictures: np.ndarray, ratio: float) -> np.ndarray:
    """bool (pictures,): changed `ratio` times more in one step than in the two steps on either side.

    A valve can do that to the picture as a whole, so it must also hold in the geometric mean over patches.
    """
    cut = np.zeros(len(pictures), bool)
    if len(pictures) < 6:
        return cut

    def log_change(lag: int) -> np.ndarray:
        """(pictures - lag, 2): overall, and in the mean over patches."""
        changes = pictures[lag:] - pictures[:-lag]
        squares = np.square(changes)
        patches = squares.reshape(len(squares), _PATCHES[0], -1, _PATCHES[1], _THUMBNAIL[1] // _PATCHES[1])
        # The floor, in grey levels, keeps patches outside the screen from deciding the mean.
        sizes = np.sqrt(patches.mean(axis=(2, 4))) + 0.3
        return np.stack([np.log(_rms(sizes)), np.log(sizes).mean(axis=(1, 2))], axis=1)

    single, double = log_change(1), log_change(2)
    # Near either end of the clip, the one side that there is stands for both.
    before, after = np.arange(len(single)) - 2, np.arange(len(single)) + 1
    before, after = np.where(before < 0, after, before), np.where(after >= len(double), before, after)
    cut[1:] = (single - (double[before] + double[after]) / 2 > np.log(ratio)).all(axis=1)
    return cut
