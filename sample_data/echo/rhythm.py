"""When the ventricle contracts and the valves open."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Phase:
    """One instant of the cycle. Each field runs from 0 to about 1."""

    contraction: float = 0.0
    mitral_opening: float = 0.0
    aortic_opening: float = 0.0


def _ramp(time: np.ndarray, start: float | np.ndarray, end: float | np.ndarray) -> np.ndarray:
    return 0.5 - 0.5 * np.cos(np.pi * np.clip((time - start) / (end - start), 0, 1))


def draw_phases(rng: np.random.Generator, times_s: np.ndarray) -> list[Phase]:
    """The phase at each time, in sinus rhythm, with ectopic beats, or in atrial fibrillation."""
    period = 60 / np.clip(rng.lognormal(np.log(74), 0.22), 42, 140)
    fibrillating = rng.random() < 0.12
    count = int(times_s[-1] / period * 2.5) + 4
    lengths = period * np.exp(rng.normal(0, 0.18 if fibrillating else 0.025, count))
    lengths[rng.random(count) < 0.03] *= 0.7
    starts = np.cumsum(lengths) - lengths - rng.uniform(0, lengths[0])
    strengths = np.clip((np.roll(lengths, 1) / period) ** 0.4, 0.75, 1.1)

    beat = np.searchsorted(starts, times_s, side="right") - 1
    time, length = times_s - starts[beat], lengths[beat]
    systole = np.minimum(rng.uniform(0.34, 0.42) * np.sqrt(period), 0.55 * length)
    diastole = length - systole
    filled = systole + np.minimum(rng.uniform(0.18, 0.32), 0.75 * diastole)
    kick = length - np.minimum(0.16, 0.4 * diastole)
    kick_share = 0.0 if fibrillating else rng.uniform(0.08, 0.3)

    contraction = (
        _ramp(time, 0.01, systole)
        - (0.9 - kick_share) * _ramp(time, systole + 0.01, filled)
        - 0.1 * _ramp(time, systole, length)
        - kick_share * _ramp(time, kick, length)
    )
    drift_shut = rng.uniform(0.4, 0.8) * _ramp(time, systole + 0.13, filled + 0.1)
    reopen = (not fibrillating) * 0.8 * _ramp(time, kick - 0.03, kick + 0.06)
    mitral = _ramp(time, systole + 0.03, systole + 0.1) * (1 - drift_shut * (1 - reopen))
    mitral *= 1 - _ramp(time, length - 0.07, length)
    aortic = _ramp(time, 0.03, 0.07) * (1 - _ramp(time, systole - 0.05, systole))
    return [Phase(*values) for values in zip(contraction * strengths[beat], mitral, aortic, strict=True)]
