"""The heart rate from the cycles that lie within one take, where the clip's clock is believable."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from workbench.echo.contractions import Take

_RATE_LIMITS_BPM = (25, 220)
# A contraction's width is about 0.33 s at rest, and shrinks about as the root of the cycle's length.
_WIDEST_S = 0.65
"""No systole lasts this long."""
_WIDEST_IN_VIDEO_S = 0.46
"""A video is more often slowed than a heart is this slow."""
_NARROWEST_IN_VIDEO = (0.21, 0.25)
"""In seconds at rest, and over the root of the cycle's seconds at higher rates."""
_MIN_KNOWN_SHARE = 0.8
"""Of a cycle's frames; a longer gap could hide a beat."""
_STRAY_CYCLE = (0.15, 3)
"""A cycle is left out where it is off the median by this share of it, and by this many robust SDs."""
_MAX_STANDARD_ERROR = 0.12
"""Of the mean cycle, as a share of it."""
_CYCLES_TO_COUNT = 4


class HeartRate(NamedTuple):
    bpm: float | None
    doubt: str = ""
    """Why a rate is withheld, where the clip has beats and times."""


def heart_rate(takes: Sequence[Take], timed_by_playback: bool = False) -> HeartRate:
    cycles, widths, periods = [], [], []
    for take in takes:
        if take.tick_s is None:
            return HeartRate(None)
        widths += [contraction.width * take.tick_s for contraction in take.contractions]
        cycles += [
            (later.fall - earlier.fall) * take.tick_s
            for earlier, later in pairwise(take.contractions)
            if take.known[earlier.trough : later.trough + 1].mean() > _MIN_KNOWN_SHARE
        ]
        periods += [take.period * take.tick_s] if take.period else []
    if not widths:
        return HeartRate(None)
    width_s = float(np.median(widths))
    if width_s > (_WIDEST_IN_VIDEO_S if timed_by_playback else _WIDEST_S):
        return HeartRate(None, f"systole lasts {width_s:.2f} s, so the clip seems to be slowed down")

    # Counting suits irregular rhythms; with few beats, matching whole cycles is more exact than two falls.
    counted = len(cycles) >= _CYCLES_TO_COUNT or (len(cycles) >= 2 and not periods)
    if not (counted or periods):
        return HeartRate(None, "no stretch of the clip shows a whole cycle repeat")
    cycles = _without_strays(cycles)
    if _disagree(cycles) or (not counted and _disagree(periods)):
        return HeartRate(None, "the few cycles differ too much, from an irregular rhythm or a cut")
    cycle_s = float(np.mean(cycles if counted else periods))
    if timed_by_playback and width_s < min(_NARROWEST_IN_VIDEO[0], _NARROWEST_IN_VIDEO[1] * cycle_s**0.5):
        return HeartRate(None, f"systole lasts {width_s:.2f} s, so the clip seems to be sped up")
    if not _RATE_LIMITS_BPM[0] <= 60 / cycle_s <= _RATE_LIMITS_BPM[1]:
        return HeartRate(None, f"a cycle lasts {cycle_s:.2f} s, so the frame times seem to be wrong")
    return HeartRate(60 / cycle_s)


def _without_strays(cycles: list[float]) -> list[float]:
    """Frames that were dropped in diastasis leave no cut to find, but they leave one short cycle."""
    if not cycles:
        return cycles
    usual = np.median(cycles)
    spread = np.median(np.abs(np.subtract(cycles, usual))) / NormalDist().inv_cdf(0.75)
    limit = max(_STRAY_CYCLE[0] * usual, _STRAY_CYCLE[1] * spread)
    return [cycle for cycle in cycles if abs(cycle - usual) <= limit]


def _disagree(cycles: list[float]) -> bool:
    return len(cycles) > 1 and bool(
        np.std(cycles, ddof=1) / len(cycles) ** 0.5 > _MAX_STANDARD_ERROR * np.mean(cycles)
    )
