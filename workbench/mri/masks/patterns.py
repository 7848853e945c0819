"""Drawing masks with an exact count, and the hand-designed patterns that a learned mask must beat.

A mask is bool (frames, rows, 1) for whole lines, or (1, rows, columns) for single samples. Every frame has
the same count, which a cine sequence needs, and holds the centre of k-space if the data do.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import gcd
from typing import NamedTuple

import torch

from workbench.core.errors import InputError
from workbench.mri.axes import frequencies

_CERTAIN = 1e4
"""A logit whose probability is exactly 1, however it is shifted."""


@dataclass(frozen=True, eq=False)
class Budget:
    available: torch.Tensor
    """bool, in the shape of a mask: what may be chosen."""
    rate: float

    def __post_init__(self) -> None:
        fewest = int(self.available.flatten(1).sum(dim=1).min())
        if not 1 <= self.count <= fewest:
            raise InputError(
                f"rate {self.rate:g} asks for {self.count} a frame, but it must be from 1 to the {fewest} "
                "that the data hold"
            )

    @property
    def count(self) -> int:
        """Lines or samples in each frame."""
        return round(self.rate * self.available[0].numel())

    @property
    def radius(self) -> torch.Tensor:
        """(rows, 1 or columns): distance from the centre of k-space, as a share of the edge's."""
        rows, columns = (frequencies(size) / max(size // 2, 1) for size in self.available.shape[1:])
        return torch.hypot(rows[:, None], columns)

    def pin(self, scores: torch.Tensor) -> torch.Tensor:
        """`scores` with the centre certain, and whatever is unavailable impossible."""
        return torch.where(self.available, torch.where(self.radius == 0, _CERTAIN, scores), -_CERTAIN)

    def best(self, scores: torch.Tensor) -> torch.Tensor:
        """The mask of each frame's `count` highest scores."""
        flat = self.pin(scores).flatten(1)
        chosen = torch.zeros_like(flat, dtype=torch.bool).scatter_(1, flat.topk(self.count).indices, True)
        return chosen.view(self.available.shape)

    def project(self, logits: torch.Tensor) -> torch.Tensor:
        """Shift each frame's logits until its probabilities sum to `count`."""
        logits = self.pin(logits)
        return logits + self.shift_to_count(lambda shift: (logits + shift).sigmoid())

    def shift_to_count(self, probabilities: Callable[[torch.Tensor], torch.Tensor]) -> torch.Tensor:
        """The shift (frames, 1, 1) at which rising `probabilities` sum to `count` in each frame."""
        shift, reach = torch.zeros(len(self.available), 1, 1), 32.0
        for _ in range(30):
            excess = probabilities(shift).sum(dim=(1, 2), keepdim=True) - self.count
            shift, reach = shift - reach * excess.sign(), reach / 2
        return shift


class Pattern(NamedTuple):
    """A density that falls as (width + radius) ^ -power. A `stride` makes the mask interleaved."""

    power: float = 0.0
    width: float = 0.0
    stride: int | None = None
    """The comb moves by this many parts in `frames` of its pitch each frame."""
    skew: float = 1.0
    """Scales the density at negative ky, as in partial Fourier. No baseline uses it."""

    def probabilities(self, budget: Budget) -> torch.Tensor:
        """Proportional to the density, but at most 1 and, if the budget allows, at least once a cycle."""
        frames, rows, _ = budget.available.shape
        side = torch.where(frequencies(rows)[:, None] < 0, self.skew, 1.0)
        weights = budget.pin(side.log() - self.power * (self.width + budget.radius + 1e-6).log()).double()
        floor = budget.available / frames * (budget.count * frames >= 2 * budget.available[0].numel())

        def shifted(shift: torch.Tensor) -> torch.Tensor:
            return (weights + shift).clamp(max=0).exp().maximum(floor)

        return shifted(budget.shift_to_count(shifted))

    def draw(self, budget: Budget, generator: torch.Generator) -> torch.Tensor:
        """Systematic sampling, which meets both the density and the count exactly.

        A comb of unit pitch lies on the cumulative density: in order if interleaved, else shuffled.
        """
        density = self.probabilities(budget).flatten(1)
        frames = len(density)
        if self.stride is None:
            order = torch.rand(density.shape, generator=generator).argsort(dim=1)
            offsets = torch.rand(frames, 1, generator=generator)
        else:
            order = torch.arange(density.shape[1]).expand(density.shape)
            offsets = (torch.arange(frames)[:, None] * self.stride % frames + 0.5) / frames
        teeth = (density.gather(1, order).cumsum(dim=1) + offsets).floor()
        hits = teeth.diff(dim=1, prepend=torch.zeros(frames, 1))
        return budget.best(torch.zeros_like(hits).scatter_(1, order, hits).view(budget.available.shape))


def densities() -> list[Pattern]:
    """The variable densities that tuning tries, from nearly flat to steep."""
    peaked = [Pattern(power) for power in (0.05, 0.12, 0.2, 0.3, 0.45, 0.7, 1.0, 1.5)]
    return [*peaked, Pattern(0.4, 0.2), Pattern(0.8, 0.2), Pattern(1.5, 0.2), Pattern(3.0, 0.2)]


def strides(frames: int) -> list[int]:
    """The strides that tuning tries. The first is near golden, and visits every offset once a cycle."""
    order = sorted(range(1, frames // 2 + 1), key=lambda s: (gcd(s, frames) > 1, abs(s / frames - 0.382)))
    return order[:12] or [0]
