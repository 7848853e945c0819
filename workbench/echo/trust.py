"""When a reading is no measurement, and why.

The estimate is judged from acquired lines alone, and the reference from its own reading. A frame is never
dropped because the two disagree, which would flatter the error.
"""

from collections.abc import Sequence

import numpy as np

from workbench.echo.problems import EchoProblem
from workbench.echo.sector import LINES
from workbench.echo.step import EchoStep

VENTRICLE_LINES = 44
"""How far the ventricle reaches to either side of its calipers, on the 256-line grid: about 2 cm."""
_VIEW_MEMORY = 0.15
"""The newest frame's share in the running probability of the view."""
_DRIFT_A_FRAME = 0.05
"""Of a length: what a wall's motion can change it by between two frames."""
_UNSEEN_FRAMES = 2
"""A wall can move a tenth of LVID in this many frames, so an older line predicts rather than measures."""
MAX_REFERENCE_DOUBT = 0.065
MAX_ESTIMATE_DOUBT = 0.08
"""Limits of `doubt`. A reconstruction is smoother than a full frame, and so are its heatmaps."""
_MAX_DISAGREEMENT = 0.15
"""Of the two readers' LVID."""
_MAX_ESTIMATE_DISAGREEMENT = 0.25
"""On a reconstruction the overview also reads what lies far from any line, which is a guess."""
_MAX_SECOND_DOUBT = 0.095
"""The overview is coarser, and so less sure: about one simulated picture in 25 is beyond this."""
_FASTEST_CHANGE = 4.8
"""Of LVID, in lengths a second: about the early filling of a hyperdynamic heart."""
_HARMLESS_JUMP = 0.1
"""A video may hold each picture for several frames, and then moves this much in one."""


def relative_gap(one: float | np.ndarray, other: float | np.ndarray) -> np.ndarray:
    """The difference of two lengths, over the larger."""
    return np.abs(np.subtract(one, other)) / np.maximum(one, other).clip(min=1e-9)


def doubt(deviation: np.ndarray, lengths: np.ndarray) -> float:
    """LVID's deviation over the width of the whole ventricle; over LVID alone, it would flag systole."""
    return deviation[0] / (np.nansum(lengths) + 1e-9)


def distance_to_calipers(step: EchoStep, points: np.ndarray) -> float:
    """From the cavity's calipers among `points` to the step's nearest line, in lines of the 256-line grid."""
    lines = (np.flatnonzero(step.lines) + 0.5) * LINES / len(step.lines) - 0.5
    left, right = np.sort(points[1:3, 1])
    return float(np.abs(lines - lines.clip(left, right)).min(initial=LINES))


def unseen_drift(step: EchoStep) -> np.ndarray:
    """(measures,): how far the lengths may have moved in a frame whose lines all missed the ventricle."""
    return step.estimate * _DRIFT_A_FRAME * (distance_to_calipers(step, step.points) > VENTRICLE_LINES)


class ViewJudge:
    """Follows one task's readings in order, since a single frame may look like another view."""

    def __init__(self, tracks_calipers: bool) -> None:
        self._wrong = EchoProblem.LOST if tracks_calipers else EchoProblem.NOT_LONG_AXIS
        self._probability, self._seen = 0.0, 0

    def problem(self, probability: float) -> EchoProblem | None:
        """From the `probability` that this frame suits the task."""
        self._seen += 1
        self._probability += (probability - self._probability) * max(_VIEW_MEMORY, 1 / self._seen)
        if self._probability < 0.5:
            return self._wrong
        return EchoProblem.LOST if probability < 0.5 else None


def reference_problem(
    disagreement: float, second_doubt: float, jump: float, fps: float | None
) -> EchoProblem | None:
    """Whether a second reader and the motion bear the calipers out. `jump` is a share of LVID."""
    if disagreement > _MAX_DISAGREEMENT:
        return EchoProblem.DISPUTED
    if second_doubt > _MAX_SECOND_DOUBT:
        return EchoProblem.LOST
    return EchoProblem.LOST if fps and jump > max(_FASTEST_CHANGE / fps, _HARMLESS_JUMP) else None


def estimate_problem(recent: Sequence[EchoStep], disagreement: float = 0.0) -> EchoProblem | None:
    """Whether the lines so far support the last of the `recent` steps."""
    step = recent[-1]
    if not doubt(step.deviation, step.estimate) < MAX_ESTIMATE_DOUBT:
        return EchoProblem.UNSEEN
    if min(distance_to_calipers(each, step.points) for each in recent[-_UNSEEN_FRAMES:]) > VENTRICLE_LINES:
        return EchoProblem.OFF_TARGET
    return EchoProblem.DISPUTED if disagreement > _MAX_ESTIMATE_DISAGREEMENT else None
