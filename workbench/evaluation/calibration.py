"""Fitting the 90% band: its law on simulated clips, then a few numbers a measure on real ones."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import cycle, product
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
from workbench.evaluation.policies import Case
from workbench.evaluation.real import labelled_calipers
from workbench.evaluation.scoring import Row, steps_of

_FIRST_SEED = 5000
_BUDGETS = (1, 2, 3, 5, 5, 8, 1, 3, 16, 64, 200)
_SAMPLES = (0, 1, 0, 2, 0, 0, 4)
"""How many the task reads; 0 for the mean."""
_POLICIES = ("tbig", "central", "gig", "tbig", "random")
_RATES = (None, None, 12.0)
_REFITTED_CUES = [0, 4, *range(-len(bands.POLICY_CUES), 0)]
"""The constant, the logarithm of the budget and the policy, in `bands.cues`."""
_REAL_TRIALS = {
    "landmarks": [*product((*bands.POLICY_CUES, "central"), (2, 5)), ("tbig", 1), ("tbig", 20)],
    "calipers": [("tbig", 1), ("tbig", 5), ("gig", 5), ("random", 5), ("central", 5)],
}
_FRAMES = 32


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
            samples=max(samples, 1),
            reading="samples" if samples else "mean",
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
    """Real clips are harder than simulated ones, by a factor for each policy and a power of the budget."""

    def __init__(self, coefficients: np.ndarray, runs: Iterable[tuple[str, Sequence[EchoStep]]]) -> None:
        """`runs` holds a file's name, and the steps of a scan of it."""
        self._coefficients = coefficients
        self._errors: dict[tuple[str, int], list[tuple[str, Errors]]] = defaultdict(list)
        for name, steps in runs:
            if len((errors := Errors.of([steps])).cues):
                self._errors[str(steps[0].settings.policy), steps[0].settings.lines].append(
                    (patient_of(name), errors)
                )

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
        """A row for each policy and budget; a patient is scored with the fit of the others."""
        refitted = cache(self.refitted)
        for (policy, lines), trial in self._errors.items():
            held = np.concatenate([errors.excess(refitted(patient)) <= 0 for patient, errors in trial])
            coverage = dict(zip(MEASURES, held.mean(axis=0).tolist(), strict=True))
            yield {"policy": policy, "lines": lines, "frames": len(held), **coverage}


def calibrate(model: str, clips: int, recordings: Mapping[str, Recording]) -> RealCalibration:
    """Of "landmarks" or "calipers", on this many simulated `clips` and on real `recordings` by name."""
    cases = {
        name: Case.of(
            recording, Settings(samples=1, **labelled_calipers(name) if model == "calipers" else {})
        )
        for name, recording in recordings.items()
    }
    runs = (
        (name, case.steps(policy, lines=lines))
        for policy, lines in _REAL_TRIALS[model]
        for name, case in cases.items()
    )
    return RealCalibration(fit_simulated(model, clips, _FRAMES), runs)
