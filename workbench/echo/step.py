"""One step of an echo run."""

from dataclasses import dataclass

import numpy as np

from workbench.core.run import Run
from workbench.core.step import Step, unknown
from workbench.echo.recording import Recording
from workbench.echo.settings import MEASURES, EchoSettings


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class EchoStep(Step):
    """Values are in the order of MEASURES. Points are depths and lines of the 256 x 256 grid."""

    settings: EchoSettings
    estimate: np.ndarray = unknown(len(MEASURES))
    margin: np.ndarray = unknown(len(MEASURES))
    points: np.ndarray = unknown(4, 2)
    """The estimated calipers, nearest the probe first; NaN for a task that has none."""
    deviation: np.ndarray = unknown(len(MEASURES))
    """The standard deviation that the task itself gives each length."""
    noise: float = 0.0
    """Posterior standard deviation where the task looks, over the image's brightness."""
    view: np.ndarray = unknown(2)
    """The probabilities that the view suits the task and that it is mirrored; from the full frame if any."""
    mitral_opening: float = np.nan
    """From 0, shut, to 1, where the task reads it; from the full frame if any. It only times the beats."""
    patient_weight: float = 0.0
    """Held by runs of format 3 or earlier: how far their patient prior was trusted, from 0 to 1."""
    reference: np.ndarray = unknown(len(MEASURES))
    reference_points: np.ndarray = unknown(4, 2)
    reference_deviation: np.ndarray = unknown(len(MEASURES))


EchoRun = Run[Recording, EchoSettings, EchoStep]
