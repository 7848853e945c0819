"""Two policies that bound what choosing lines can gain: the best blind one, and an oracle."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from workbench.core.filters import resize
from workbench.core.measurement import grey_levels
from workbench.core.policies import GOLDEN, Choice, Evidence, tbig
from workbench.core.settings import LoopSettings
from workbench.core.step import Belief
from workbench.echo.line_grid import line_scores, to_grid
from workbench.echo.reading import read_with_gradient
from workbench.echo.recording import Recording
from workbench.echo.sector import GRID
from workbench.echo.settings import EchoSettings
from workbench.echo.tasks import make_task


@dataclass(frozen=True)
class BlindComb:
    """A moving comb from `first` to `last`, as shares of the sector, that moves by `stride` of its pitch.

    Unlike `central`, it may lie to one side, and so knows on which side the apex is shown.
    """

    first: float
    last: float
    stride: float = GOLDEN

    def __call__(self, evidence: Evidence, settings: LoopSettings, rng: np.random.Generator) -> list[int]:
        total, count = len(evidence.age), settings.lines
        span = max(round((self.last - self.first) * total), count)
        offset = (0.5 + settings.seed * GOLDEN**2 + evidence.frame * self.stride) % 1
        start = min(round(self.first * total), total - span)
        return (start + (np.arange(count) * span + int(offset * span)) // count).tolist()


_BEST_COMBS = {2: BlindComb(0.1, 0.65), 5: BlindComb(0.05, 0.65)}
"""By budget, from `linewise evaluate comb`. One that ends sooner can win there, but misses other hearts."""


def tuned_comb(evidence: Evidence, settings: LoopSettings, rng: np.random.Generator) -> list[int]:
    """The comb that was tuned for the nearest budget, by ratio."""
    nearest = min(_BEST_COMBS, key=lambda lines: abs(np.log(lines / settings.lines)))
    return _BEST_COMBS[nearest](evidence, settings, rng)


RIVALS = {"tuned-comb": tuned_comb}


class Oracle:
    """TBIG, had it seen the coming frame. Eq. 2 takes the true gradient and the last belief's true error."""

    def __init__(self, recording: Recording, settings: EchoSettings, device: torch.device) -> None:
        self._frames, self._device = iter(recording.frames), device
        self._task = make_task(recording, settings, device)
        self.belief: Belief | None = None
        """The last frame's, which whoever runs the scan must set."""

    def __call__(self, evidence: Evidence, settings: LoopSettings, rng: np.random.Generator) -> Choice:
        frame = to_grid(grey_levels(next(self._frames), self._device))
        _, weights = read_with_gradient(self._task, frame[None], GRID, settings.targets)
        believed = np.zeros(GRID, np.float32) if self.belief is None else self.belief.mean / 255
        error = resize(frame, GRID, "area") - resize(torch.from_numpy(believed).to(frame), GRID, "area")
        saliency, variance = (
            line_scores(each, len(evidence.age)).cpu().numpy()
            for each in (weights * error.square(), error.square())
        )
        # Its first frame too is informed.
        return tbig(
            replace(evidence, frame=evidence.frame + 1, saliency=saliency, variance=variance), settings, rng
        )
