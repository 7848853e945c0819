"""A budget that follows a target uncertainty."""

from dataclasses import replace

import numpy as np

from workbench.core.settings import MOST_LINES, LoopSettings
from workbench.core.step import Step

_FASTEST_CHANGE = (0.7, 1.5)
"""A frame's factor on the budget. It rises faster than it falls, as a lost track costs more than a line."""


class AdaptiveBudget:
    """Starts at the ceiling `lines`, and scales each frame by the band's width over its target."""

    def __init__(self) -> None:
        self._lines = float(MOST_LINES)

    def limit(self, settings: LoopSettings) -> LoopSettings:
        if settings.target_uncertainty is None:
            return settings
        return replace(settings, lines=min(round(self._lines), settings.lines))

    def update(self, step: Step) -> None:
        settings = step.settings
        if settings.target_uncertainty is None:
            return
        target = min(settings.targets[0], len(step.estimate) - 1)
        percent = 100 * step.margin[target] / (abs(step.estimate[target]) + 1e-30)
        change = np.clip(np.nan_to_num(percent / settings.target_uncertainty, nan=2), *_FASTEST_CHANGE)
        self._lines = float(np.clip(min(self._lines, settings.lines) * change, 1, settings.lines))
