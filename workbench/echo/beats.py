"""End-diastole and end-systole of each contraction, and whether they can be trusted.

End-diastole is the first frame after mitral closure, or else the last of the largest cavity, and
end-systole that of the smallest cavity (Lang et al. 2015, J Am Soc Echocardiogr 28:1).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from workbench.echo.contractions import Contraction, Take, swing

_LOOK_BACK = 1.2
"""How far before a contraction's `fall` its end-diastole may lie, in widths of that contraction."""
_MIN_VALVE_SWING = 0.25
"""A valve whose opening changes by less, on its scale from 0 to 1, was not seen to close."""
_SHUT = 0.2
"""The share of its swing that a closed valve may still show."""

# Levels below are shares of a beat's swing, up from its trough.
_SHOULDER = 0.97
"""Above this, the cavity cannot be told from its largest."""
_FULL = 0.85
"""Below this, the cavity has begun to contract."""
_CLOSURE_LEVEL = 0.6
"""A valve that shuts later than this was misread."""
_FLOOR = 0.1
"""The smallest cavity may lie in any frame below this."""
_FASTEST_STEP = 6
"""Swings in a contraction's width. Early filling, the wall's fastest motion, reaches about 4.5."""
_USUAL_WIDTH_S = 0.28
_SMALLEST_JUMP = (0.35, 0.1)
"""Of the swing and of the diameter: smaller steps from frame to frame are the tracking's noise."""
_WEAKEST = 0.5
"""Of the whole trace's swing. A weaker beat is ectopic, or the calipers did not follow the wall."""
_STRAY_SYSTOLE = 0.4
"""Of the usual swing: further from the other beats' end-systoles than atrial fibrillation puts one."""
_MOST_DOUBTFUL = 2
"""For each sound beat. With more, the calipers do not follow the wall, and a beat passes by luck."""


class Beat(NamedTuple):
    """Frame numbers."""

    end_diastole: int
    end_systole: int


class FoundBeats(NamedTuple):
    sound: list[Beat]
    doubtful: list[Beat]
    """Their end-systole is hidden, or the calipers jump near it, or it is unlike the other beats'."""


def find_beats(
    takes: Sequence[Take], lvid: np.ndarray, mitral_opening: np.ndarray | None = None
) -> FoundBeats:
    """`lvid` and `mitral_opening` (0 shut, 1 open) are (frames,), and NaN where they are not known."""
    sound: list[Beat] = []
    doubtful: list[Beat] = []
    if not takes:
        return FoundBeats(sound, doubtful)
    pooled = np.concatenate([take.values for take in takes])
    full = np.quantile(pooled, 0.95) - (1 - _FULL) * np.ptp(pooled)
    weakest = _WEAKEST * swing(pooled)
    for take in takes:
        previous = 0
        for contraction in take.contractions:
            start = max(previous, int(contraction.fall - _LOOK_BACK * contraction.width))
            previous = contraction.trough
            peak = start + int(take.values[start:previous].argmax())
            diastole = _mitral_closure(take, contraction, start, peak, mitral_opening)
            if diastole is None:
                # A trace that starts or resumes already falling has missed the largest cavity.
                if (peak == 0 or not take.known[peak - 1]) and take.values[peak] < full:
                    continue
                diastole = _shoulder(take, contraction, peak)
            beat = Beat(*take.frames[[diastole, contraction.trough]].tolist())
            if beat.end_diastole < beat.end_systole and take.known[diastole]:
                is_strong = take.values[peak] - take.values[contraction.trough] > weakest
                is_sound = is_strong and _has_sound_systole(take, contraction, peak, lvid)
                (sound if is_sound else doubtful).append(beat)
    stray = _stray_systoles(sound, lvid)
    sound, doubtful = [beat for beat in sound if beat not in stray], sorted(doubtful + stray)
    if len(doubtful) > _MOST_DOUBTFUL * len(sound):
        return FoundBeats([], sorted(sound + doubtful))
    return FoundBeats(sound, doubtful)


def _mitral_closure(
    take: Take, contraction: Contraction, start: int, peak: int, mitral_opening: np.ndarray | None
) -> int | None:
    """The first tick of the valve's last closure from `start` on; None unless the cavity is full there."""
    if mitral_opening is None:
        return None
    opening = mitral_opening[take.frames[start : contraction.trough + 1]]
    diastolic, systolic = np.split(opening, [int(np.ceil(contraction.fall)) - start])
    if np.isnan(diastolic).all() or np.isnan(systolic).all():
        return None
    shut, wide = np.nanmedian(systolic), np.nanmax(diastolic)
    if wide - shut < _MIN_VALVE_SWING:
        return None
    closure = int(np.flatnonzero(diastolic > shut + _SHUT * (wide - shut))[-1]) + 1
    level = _level(take, contraction, peak, take.values[start + closure])
    # Before the peak, a valve that drifts shut in diastasis has yet to open for the atrial kick.
    is_full = level > (_CLOSURE_LEVEL if start + closure >= peak else _FULL)
    return start + closure if is_full and np.isfinite(opening[closure]) else None


def _shoulder(take: Take, contraction: Contraction, peak: int) -> int:
    """The last known tick of the full cavity. Noise puts the `peak` anywhere on its plateau, when the valve
    may still be open, and the valve shuts as the plateau ends.
    """
    ticks = slice(peak, contraction.trough)
    is_full = (_level(take, contraction, peak, take.values[ticks]) >= _SHOULDER) & take.known[ticks]
    return peak + int(np.flatnonzero(is_full).max(initial=0))


def _level(take: Take, contraction: Contraction, peak: int, diameters: np.ndarray) -> np.ndarray:
    """0 at the contraction's trough and 1 at its `peak`."""
    smallest = take.values[contraction.trough]
    return (diameters - smallest) / (take.values[peak] - smallest)


def _has_sound_systole(take: Take, contraction: Contraction, peak: int, lvid: np.ndarray) -> bool:
    ticks = slice(int(contraction.fall), int(np.ceil(contraction.fall + contraction.width)) + 1)
    on_floor = _level(take, contraction, peak, take.values[ticks]) < _FLOOR
    # The frames beside the floor count too: a gap that begins there may hide a smaller cavity.
    if not take.known[ticks][np.convolve(on_floor, np.ones(3))[1:-1] > 0].all():
        return False
    diameters = lvid[np.unique(take.frames[ticks])]
    levels = _level(take, contraction, peak, diameters)
    # A jump deepens the trough and so narrows it, which must not excuse the jump.
    width = max(contraction.width, _USUAL_WIDTH_S / take.tick_s if take.tick_s else 0)
    fastest = max(_FASTEST_STEP / width, _SMALLEST_JUMP[0])
    jumps = (np.abs(np.diff(levels)) > fastest) & (
        np.abs(np.diff(diameters)) > _SMALLEST_JUMP[1] * take.values[peak]
    )
    return not (jumps & (np.minimum(levels[:-1], levels[1:]) < 2 * _FLOOR)).any()


def _stray_systoles(beats: list[Beat], lvid: np.ndarray) -> list[Beat]:
    """It takes three beats for a majority."""
    if len(beats) < 3:
        return []
    diastolic, systolic = lvid[np.array(beats)].T
    limit = _STRAY_SYSTOLE * np.median(diastolic - systolic)
    return [beat for beat, off in zip(beats, systolic - np.median(systolic), strict=True) if abs(off) > limit]
