"""End-diastole, end-systole and heart rate, from an LVID trace alone."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import scipy  # loads scipy.signal, which takes most of a second, only when it is used

_SHORTEST_BEAT_S = 0.28
_LONGEST_SYSTOLE_S = 0.65
_SMOOTHING_S = 0.03
_MIN_SHORTENING = 0.06
"""A smaller swing, as a share of the diameter, cannot be told from tracking noise."""
_MIN_REPETITION = 0.5


class Beat(NamedTuple):
    """Frame numbers."""

    end_diastole: int
    end_systole: int


class _Signal(NamedTuple):
    """The trace on an even clock, with gaps bridged."""

    clock: np.ndarray
    values: np.ndarray
    known: np.ndarray
    tick_s: float | None


def _signal(lvid: np.ndarray, times_s: np.ndarray | None) -> _Signal | None:
    known = np.isfinite(lvid)
    if known.sum() < 4:
        return None
    times = np.arange(len(lvid), dtype=float) if times_s is None else times_s
    clock = np.linspace(times[0], times[-1], len(times))
    tick_s = None if times_s is None else float(clock[1] - clock[0])
    values = scipy.ndimage.gaussian_filter1d(
        np.interp(clock, times[known], lvid[known]), _SMOOTHING_S / tick_s if tick_s else 0.6
    )
    if np.ptp(values) < _MIN_SHORTENING * values.max():
        return None
    return _Signal(clock, values, np.interp(clock, times, known) > 0.5, tick_s)


def _period(signal: _Signal) -> float | None:
    """In ticks: the shortest lag at which the trace repeats about as well as at any."""
    lags = np.arange(
        1, min(int(0.75 * len(signal.values)), int(2.5 / signal.tick_s) if signal.tick_s else 300)
    )
    repetition = np.zeros(len(lags))
    for index, lag in enumerate(lags):
        both = signal.known[lag:] & signal.known[:-lag]
        later, earlier = signal.values[lag:][both], signal.values[:-lag][both]
        if both.sum() >= max(4, 0.3 * lag):
            # Unlike a correlation, this is not fooled by a short overlap that merely slopes the same way.
            repetition[index] = 1 - np.var(later - earlier) / (np.var(later) + np.var(earlier) + 1e-12)
            repetition[index] -= np.mean(later - earlier) ** 2 / (2 * np.var(signal.values))
    peaks, _ = scipy.signal.find_peaks(repetition, height=_MIN_REPETITION, prominence=0.25)
    peaks = peaks[lags[peaks] >= (_SHORTEST_BEAT_S / signal.tick_s if signal.tick_s else 3)]
    if not len(peaks):
        return None
    peak = peaks[repetition[peaks] >= repetition[peaks].max() - 0.25][0]
    before, at, after = repetition[peak - 1 : peak + 2]
    return float(lags[peak] + 0.5 * (before - after) / (before - 2 * at + after - 1e-12))


def _troughs(signal: _Signal) -> np.ndarray:
    swing = np.ptp(np.quantile(signal.values, [0.05, 0.95]))
    period = _period(signal)
    apart = 0.4 * period if period else _SHORTEST_BEAT_S / signal.tick_s if signal.tick_s else 3
    return scipy.signal.find_peaks(-signal.values, prominence=0.35 * swing, distance=max(apart, 1))[0]


def find_beats(lvid: np.ndarray, times_s: np.ndarray | None) -> list[Beat]:
    """Beats whose whole contraction was measured. `lvid` is (frames,), NaN where it is unreliable."""
    signal = _signal(lvid, times_s)
    if signal is None:
        return []
    times = signal.clock if times_s is None else times_s
    period = _period(signal)
    reach = _LONGEST_SYSTOLE_S / signal.tick_s if signal.tick_s else 0.7 * (period or len(lvid))
    beats, previous = [], 0
    for trough in _troughs(signal):
        start = max(previous, trough - int(np.ceil(reach)))
        peak, previous = start + int(signal.values[start:trough].argmax()), trough
        first, last = (int(np.abs(times - signal.clock[tick]).argmin()) for tick in (peak, trough))
        # A trace that starts or resumes already falling has missed the largest cavity.
        opens = peak == 0 or not signal.known[peak - 1]
        missed = opens and signal.values[peak] < np.quantile(signal.values, 0.95) - 0.15 * np.ptp(
            signal.values
        )
        contraction = lvid[first : last + 1]
        if last > first and not missed and np.isfinite(contraction[[0, -1]]).all():
            beats.append(Beat(first, last))
    return beats


def heart_rate_bpm(lvid: np.ndarray, times_s: np.ndarray | None) -> float | None:
    """None without true timing, or without a beat that repeats."""
    signal = _signal(lvid, times_s)
    if signal is None or signal.tick_s is None:
        return None
    troughs = _troughs(signal)
    intervals = [b - a for a, b in pairwise(troughs) if signal.known[a : b + 1].mean() > 0.8]
    # Counting suits irregular rhythms; with few beats, matching whole cycles is more exact than two minima.
    period = float(np.mean(intervals)) if len(intervals) >= 4 else _period(signal)
    if period is None and len(intervals) >= 2:
        period = float(np.mean(intervals))
    return 60 / (period * signal.tick_s) if period else None
