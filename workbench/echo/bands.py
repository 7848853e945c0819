"""The 90% band: a quantile regression of the error on cues that need only the acquired lines."""

import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from workbench.echo.sector import LINES
from workbench.echo.step import EchoStep
from workbench.echo.trust import distance_to_calipers

LEVEL = 0.9
HISTORY = 6
"""How many steps, the current one included, the cues look at."""
POLICY_CUES = ("tbig", "gig", "random")
"""Each errs by a factor of its own, against that of the combs and of a user's policy."""
CALIBRATION = Path(__file__).with_name("bands.json")


def cues(recent: Sequence[EchoStep]) -> np.ndarray:
    """(measures, cues) for the last of `recent`; none depends on the unit."""
    step = recent[-1]
    estimates = np.array([earlier.estimate for earlier in recent])
    change = np.abs(np.diff(estimates, axis=0)).mean(axis=0) / step.estimate if len(recent) > 1 else 0.1
    acquired = LINES * step.lines.mean()
    columns = (
        1.0,
        np.log(step.deviation / step.estimate + 0.01),
        np.log(change + 0.005),
        np.log(step.noise + 0.01),
        np.log(acquired),
        np.log(1.002 - acquired / LINES),
        0.0 if step.settings.reads_mean else 1 / step.settings.samples,
        1 / len(recent),
        np.log(np.mean([distance_to_calipers(each, step.points) for each in recent[-2:]]) + 3),
        *(step.settings.policy == name for name in POLICY_CUES),
    )
    return np.stack(np.broadcast_arrays(*columns), axis=-1)


def band_model(step: EchoStep) -> str:
    """The tracker's errors and the landmark model's follow different laws."""
    return "calipers" if step.settings.calipers else "landmarks"


@cache
def _coefficients() -> dict[str, list[list[float]]]:
    return json.loads(CALIBRATION.read_text())["coefficients"]


def margin(recent: Sequence[EchoStep]) -> np.ndarray:
    """(measures,) half the width of the band around the last step's estimate."""
    step = recent[-1]
    return step.estimate * np.exp((cues(recent) * _coefficients()[band_model(step)]).sum(axis=-1))
