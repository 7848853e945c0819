"""Fitting the 90% band: its law on simulated clips, then two numbers a measure on real ones."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import NamedTuple

import numpy as np
from scipy.optimize import linprog

from sample_data.echo import simulate
from workbench.api.settings import Settings
from workbench.echo import bands
from workbench.echo.caliper_points import calipers_in_pixels
from workbench.echo.recording import Recording
from workbench.echo.settings import MEASURES
from workbench.echo.step import EchoStep
from workbench.evaluation.labels import patient_of
from workbench.evaluation.scoring import Row, steps_of

_FIRST_SEED = 5000
_BUDGETS = (1, 2, 3, 5, 5, 8, 1, 3, 16, 64, 200)
_SAMPLES = (4, 1, 4, 2, 4, 1, 8)
_POLICIES = ("tbig", "tbig", "gig", "tbig", "random")
_RATES = (None, None, 12.0)
_REFITTED_CUES = [0, 4]
"""The constant and the logarithm of the budget, in `bands.cues`."""


class Errors(NamedTuple):
    """Of reliable frames. A full frame has next to no error, and would bend the fit."""

    cues: np.ndarray
    """(frames, measures, cues)."""
    log_error: np.ndarray
    """(frames, measures), of the error as a share of the estimate."""

    @classmethod
    def of(cls, runs: Sequence[Sequence[EchoStep]]) -> "Errors":
        histories = [
            steps[max(0, end - bands.HISTORY) : end]
            for steps in runs
            for end in range(1, len(steps) + 1)
            if not (steps[end - 1].problem or steps[end - 1].lines.all())
        ]
        errors = [np.abs(recent[-1].reference / recent[-1].estimate - 1) for recent in histories]
        return cls(np.array([bands.cues(recent) for recent in histories]), np.log(np.array(errors) + 1e-5))

    def excess(self, coefficients: np.ndarray) -> np.ndarray:
        """(frames, measures): the log of error over margin, so at most 0 where the band holds."""
        return self.log_error - (self.cues * coefficients).sum(axis=-1)


def quantile_regression(cues: np.ndarray, values: np.ndarray, level: float) -> np.ndarray:
    """Coefficients that put `level` of the (rows,) values below `cues @ coefficients`."""
    # The dual programme has a constraint a cue, where the primal has one a row.
    result = linprog(-values, A_eq=cues.T, b_eq=np.zeros(cues.shape[1]), bounds=(level - 1, level))
    return -result.eqlin.marginals


def fit_simulated(model: str, clips: int, frames: int) -> np.ndarray:
    """(measures, cues) coefficients of "landmarks" or "calipers", over a mix of settings."""
    runs = []
    mix = zip(range(clips), cycle(_RATES), cycle(_BUDGETS), cycle(_SAMPLES), cycle(_POLICIES))
    for index, fps, lines, samples, policy in mix:
        clip = simulate(_FIRST_SEED + index, frames, fps=fps)
        points = (
            calipers_in_pixels(clip.landmarks[0].clip(0, 255), clip.recording)
            if model == "calipers"
            else None
        )
        settings = Settings(
            lines=lines,
            samples=samples,
            policy=policy,
            task="calipers" if points else "lvid",
            calipers=points,
        )
        runs.append(steps_of(clip.recording, settings))
    errors = Errors.of(runs)
    return np.array(
        [
            quantile_regression(errors.cues[:, m], errors.log_error[:, m], bands.LEVEL)
            for m in range(len(MEASURES))
        ]
    )


class RealCalibration:
    """Real clips are harder than simulated ones, by a factor and a power of the budget that this measures."""

    def __init__(self, coefficients: np.ndarray, runs: Sequence[tuple[str, Recording, Settings]]) -> None:
        """`runs` holds a file name, its recording, and the settings to scan it with."""
        self._coefficients = coefficients
        self._errors: dict[tuple[int, int], list[tuple[str, Errors]]] = defaultdict(list)
        for name, recording, settings in runs:
            errors = Errors.of([steps_of(recording, settings)])
            if len(errors.cues):
                self._errors[settings.lines, settings.samples].append((patient_of(name), errors))

    def refitted(self, without: str | None = None) -> np.ndarray:
        """(measures, cues) coefficients, corrected by every patient but one."""
        used = [errors for trial in self._errors.values() for patient, errors in trial if patient != without]
        pooled = Errors(*map(np.concatenate, zip(*used, strict=True)))
        coefficients = self._coefficients.copy()
        for measure, excess in enumerate(pooled.excess(self._coefficients).T):
            cues = pooled.cues[:, measure, _REFITTED_CUES]
            coefficients[measure, _REFITTED_CUES] += quantile_regression(cues, excess, bands.LEVEL)
        return coefficients

    def held_out_coverage(self) -> Iterator[Row]:
        """A row for each budget and sample count; a patient is scored with the fit of the others."""
        for (lines, samples), trial in self._errors.items():
            held = np.concatenate([errors.excess(self.refitted(patient)) <= 0 for patient, errors in trial])
            coverage = dict(zip(MEASURES, held.mean(axis=0).tolist(), strict=True))
            yield {"lines": lines, "samples": samples, "frames": len(held), **coverage}
