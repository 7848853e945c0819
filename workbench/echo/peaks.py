"""Peaks of a trace. `scipy.signal.find_peaks` gives the same, but importing it takes half a second."""

import numpy as np


def find_peaks(values: np.ndarray, prominence: float, distance: float = 1) -> np.ndarray:
    """The indices of the local maxima that stand at least `prominence` above their higher base.

    A flat top counts at its middle. Of two maxima less than `distance` apart, the lower is dropped first.
    """
    changes = np.flatnonzero(np.diff(values))
    rises = values[changes + 1] > values[changes]
    tops = np.flatnonzero(rises[:-1] & ~rises[1:])
    peaks = (changes[tops] + 1 + changes[tops + 1]) // 2
    kept = np.ones(len(peaks), bool)
    for index in np.argsort(values[peaks])[::-1]:
        if kept[index]:
            first = peaks.searchsorted(peaks[index] - distance, "right")
            kept[first : peaks.searchsorted(peaks[index] + distance)] = False
            kept[index] = True
    sides = ((peak, (values[peak::-1], values[peak:])) for peak in peaks[kept])
    return np.array([peak for peak, both in sides if all(_falls(side, prominence) for side in both)], int)


def _falls(side: np.ndarray, depth: float) -> bool:
    """Whether the values fall by `depth` from the first before any rises above it."""
    for value in side:
        if value > side[0] or side[0] - value >= depth:
            return bool(value <= side[0])
    return False
