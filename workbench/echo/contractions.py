"""The contractions in an LVID trace, and the lag at which it repeats."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy  # loads scipy.ndimage only when it is used

from workbench.echo.peaks import find_peaks

_SMOOTHING_S, _UNTIMED_SMOOTHING = 0.03, 0.6
_MOST_SMOOTHING = 0.04
"""Of a cycle: more would move the extremes of a fast heart."""
_MIN_SHORTENING = 0.06
"""A smaller swing, as a share of the diameter, cannot be told from tracking noise."""
_MIN_PROMINENCE = 0.35
"""Of a trough, as a share of the swing; the dip between early filling and the atrial kick is shallower."""
_MIN_REPETITION = 0.5
_CONTRACTED = 0.3
"""The share of the swing, up from the trough, below which the ventricle is surely in systole."""
_SHORTEST_LAG_S, _LONGEST_LAG_S, _LONGEST_UNTIMED_LAG = 0.12, 5.0, 300
"""Beyond what a heart does, so that a video at the wrong speed is not read at a multiple of its beat."""
_CLOSEST_TROUGHS_S = 0.28
"""Closer troughs are taken for one, unless the trace repeats faster."""
_LONGEST_PERIOD = 1.15
"""In mean spacings of the contractions. Around an ectopic beat, a trace repeats best every second beat."""


class Contraction(NamedTuple):
    """Ticks of its take's clock."""

    fall: float
    """Where the cavity has made half of its contraction: the sharpest point of a beat."""
    trough: int
    width: float
    """From `fall` until the cavity is half filled again, which takes about as long as systole."""


@dataclass(frozen=True, eq=False)
class Take:
    """A stretch of the trace with no cut in it. Arrays are (ticks,), on an even clock."""

    frames: np.ndarray
    """The frame nearest to each tick."""
    values: np.ndarray
    """Smoothed, with unreliable frames bridged."""
    known: np.ndarray
    tick_s: float | None
    period: float | None
    """In ticks."""
    contractions: list[Contraction]


def find_takes(
    lvid: np.ndarray, times_s: np.ndarray | None, stretches: Sequence[np.ndarray] | None = None
) -> list[Take]:
    """`lvid` is (frames,), NaN where unreliable. `stretches` hold frame numbers; all are one by default."""
    stretches = [np.arange(len(lvid))] if stretches is None else stretches
    takes = [_take(lvid, times_s, frames) for frames in stretches if np.isfinite(lvid[frames]).sum() > 3]
    if not takes:
        return []
    # The swing is the whole clip's, or the noise of a take that holds only diastole would pass for beats.
    pooled = np.concatenate([take.values for take in takes])
    if np.ptp(pooled) < _MIN_SHORTENING * pooled.max():
        return []
    return [_with_contractions(take, _MIN_PROMINENCE * swing(pooled)) for take in takes]


def swing(values: np.ndarray) -> float:
    """From the smallest cavity to the largest, without the few frames at either extreme."""
    return float(np.ptp(np.quantile(values, [0.05, 0.95])))


def _take(lvid: np.ndarray, times_s: np.ndarray | None, frames: np.ndarray) -> Take:
    """With no contractions yet, and a period that they have yet to confirm."""
    times, known = frames.astype(float) if times_s is None else times_s[frames], np.isfinite(lvid[frames])
    clock = np.linspace(times[0], times[-1], len(times))
    tick_s = None if times_s is None else float(clock[1] - clock[0])
    bridged = np.interp(clock, times[known], lvid[frames][known])
    nearest = np.interp(clock, times, np.arange(len(times))).round().astype(int)
    sigma = min(_SMOOTHING_S / tick_s, len(clock)) if tick_s else _UNTIMED_SMOOTHING
    period = _period(scipy.ndimage.gaussian_filter1d(bridged, sigma), known[nearest], tick_s)
    values = scipy.ndimage.gaussian_filter1d(bridged, min(sigma, _MOST_SMOOTHING * (period or np.inf)))
    return Take(frames[nearest], values, known[nearest], tick_s, period, [])


def _with_contractions(take: Take, prominence: float) -> Take:
    apart = _CLOSEST_TROUGHS_S / take.tick_s if take.tick_s else 3
    if take.period:
        apart = min(apart, 0.4 * take.period) if take.tick_s else 0.4 * take.period
    troughs = find_peaks(-take.values, prominence, max(apart, 1))
    contractions = _contractions(take.values, troughs)
    repeats = take.period and _contractions_repeat(take.values, contractions, take.period)
    return replace(take, period=take.period if repeats else None, contractions=contractions)


def _period(values: np.ndarray, known: np.ndarray, tick_s: float | None) -> float | None:
    """In ticks: the shortest lag at which the trace repeats about as well as at any."""
    longest = int(_LONGEST_LAG_S / tick_s) if tick_s else _LONGEST_UNTIMED_LAG
    lags = np.arange(1, min(int(0.75 * len(values)), longest))
    repetition = np.zeros(len(lags))
    for index, lag in enumerate(lags):
        both = known[lag:] & known[:-lag]
        later, earlier = values[lag:][both], values[:-lag][both]
        if both.sum() >= max(4, 0.3 * lag):
            # Unlike a correlation, this is not fooled by a short overlap that merely slopes the same way.
            repetition[index] = 1 - np.var(later - earlier) / (np.var(later) + np.var(earlier) + 1e-12)
            repetition[index] -= np.mean(later - earlier) ** 2 / (2 * np.var(values) + 1e-12)
    peaks = find_peaks(repetition, prominence=0.25)
    peaks = peaks[repetition[peaks] >= _MIN_REPETITION]
    peaks = peaks[lags[peaks] >= (_SHORTEST_LAG_S / tick_s if tick_s else 3)]
    if not len(peaks):
        return None
    peak = peaks[repetition[peaks] >= repetition[peaks].max() - 0.25][0]
    before, at, after = repetition[peak - 1 : peak + 2]
    return float(lags[peak] + 0.5 * (before - after) / (before - 2 * at + after - 1e-12))


def _contractions(values: np.ndarray, troughs: np.ndarray) -> list[Contraction]:
    found, edges = [], [0, *troughs, len(values)]
    for previous, trough, following in zip(edges, troughs, edges[2:], strict=False):
        before, after = values[previous : trough + 1][::-1], values[trough:following]
        half = (before.max() + values[trough]) / 2
        falling = _ticks_to_reach(before, half)
        filling = _ticks_to_reach(after, half) if after.max() > half else falling
        found.append(Contraction(trough - falling, int(trough), falling + filling))
    return found


def _contractions_repeat(values: np.ndarray, contractions: list[Contraction], period: float) -> bool:
    """Whether `period` leads from one contraction to the next, which may be cut off by the take's end."""
    if len(contractions) != 1:
        spacings = np.diff([contraction.fall for contraction in contractions])
        return bool(len(spacings) and period < _LONGEST_PERIOD * spacings.mean())
    # Within one beat, early filling and the atrial kick look enough alike to give a false period.
    fall, trough, width = contractions[0]
    away = np.abs(np.abs(np.arange(len(values)) - (fall + width / 2)) - period) <= width / 2
    return bool((values[away] < values[trough] + _CONTRACTED * np.ptp(values)).any())


def _ticks_to_reach(rising: np.ndarray, level: float) -> float:
    past = int((rising > level).argmax())
    return float(np.interp(level, rising[past - 1 : past + 1], [past - 1, past]))
