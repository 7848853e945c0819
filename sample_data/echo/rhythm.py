"""When the ventricle contracts and the valves open."""

import math
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Phase:
    """One instant of the cycle. Each field runs from 0 to about 1."""

    contraction: float = 0.0
    mitral_opening: float = 0.0
    aortic_opening: float = 0.0


def _ramp(time: float, start: float, end: float) -> float:
    return 0.5 - 0.5 * math.cos(math.pi * min(max((time - start) / (end - start), 0), 1))


class Rhythm:
    """Sinus rhythm, with ectopic beats, or atrial fibrillation. Beats are drawn as they are needed."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._period = 60 / float(np.clip(rng.lognormal(np.log(74), 0.22), 42, 140))
        self._fibrillating = rng.random() < 0.12
        self._systole = rng.uniform(0.34, 0.42) * math.sqrt(self._period)
        self._filling = rng.uniform(0.18, 0.32)
        self._kick_share = 0.0 if self._fibrillating else rng.uniform(0.08, 0.3)
        self._drift_shut = rng.uniform(0.4, 0.8)
        self._before, self._length = self._draw_length(), self._draw_length()
        self._start = -rng.uniform(0, self._length)

    def _draw_length(self) -> float:
        length = self._period * self._rng.lognormal(0, 0.18 if self._fibrillating else 0.025)
        return 0.7 * length if self._rng.random() < 0.03 else length

    def phase(self, time_s: float) -> Phase:
        """Times must not go back."""
        while time_s >= self._start + self._length:
            self._start += self._length
            self._before, self._length = self._length, self._draw_length()
        time, length = time_s - self._start, self._length
        systole = min(self._systole, 0.55 * length)
        filled = systole + min(self._filling, 0.75 * (length - systole))
        kick = length - min(0.16, 0.4 * (length - systole))

        contraction = (
            _ramp(time, 0.01, systole)
            - (0.9 - self._kick_share) * _ramp(time, systole + 0.01, filled)
            - 0.1 * _ramp(time, systole, length)
            - self._kick_share * _ramp(time, kick, length)
        )
        # A longer rest fills the ventricle more, and makes the next beat stronger.
        strength = min(max((self._before / self._period) ** 0.4, 0.75), 1.1)
        drift_shut = self._drift_shut * _ramp(time, systole + 0.13, filled + 0.1)
        reopen = (not self._fibrillating) * 0.8 * _ramp(time, kick - 0.03, kick + 0.06)
        mitral = _ramp(time, systole + 0.03, systole + 0.1) * (1 - drift_shut * (1 - reopen))
        mitral *= 1 - _ramp(time, length - 0.07, length)
        aortic = _ramp(time, 0.03, 0.07) * (1 - _ramp(time, systole - 0.05, systole))
        return Phase(contraction * strength, mitral, aortic)
