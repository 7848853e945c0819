"""What the loop needs of a modality."""

from typing import Any, Protocol

import numpy as np

from workbench.core.policies import Evidence
from workbench.core.step import LateBelief, Problem, Request, Step


class Perception(Protocol):
    """One scan's sampler and task. It sees acquired lines alone, a frame at a time and in order."""

    def evidence(self, frame: int, age: np.ndarray) -> Evidence:
        """What each line of the coming frame would tell."""

    def sample(self, request: Request, values: np.ndarray) -> Any:
        """The posterior, given these lines and all earlier ones. A failure raises FloatingPointError."""

    def read(self, request: Request, posterior: Any) -> tuple[Step, LateBelief]:
        """The task's value on the posterior, with its band and saliency."""

    def skip(self, request: Request, problem: Problem) -> tuple[Step, LateBelief]:
        """The step of a frame that gave no posterior."""
