"""Drawing masks with an exact count, and the hand-designed patterns that a learned mask must beat.

A mask is bool (frames, rows, 1) for whole lines, or (1, rows, columns) for single samples. Every frame has
the same count, which a cine sequence needs, and holds the centre of k-space if the data do.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import ceil, gcd
from typing import NamedTuple

import numpy as np
import torch

from workbench.core.errors import InputError
from workbench.mri.axes import frequencies
from workbench.mri.coils import CALIBRATION_SIDE
from workbench.mri.masks.poisson_disc import poisson_disc

_CERTAIN = 1e4
"""A logit whose probability is exactly 1, however it is shifted."""
_GOLDEN = 0.382
_STRIDES = 6
_JITTER = 0.3
"""Steps of 0.2 to 0.8 of the pitch: on simulated real-time scans, never worse than random lines."""
_OUTSIDE = 25.0
"""Taken from the log density outside a pattern's span, which is then used only if the budget is left over."""


@dataclass(frozen=True, eq=False)
class Budget:
    available: torch.Tensor
    """bool, in the shape of a mask: what may be chosen."""
    rate: float
    calibration: int = 0
    """This many central lines, or a central square with this side, are in every frame."""

    def __post_init__(self) -> None:
        fewest = int(self.available.flatten(1).sum(dim=1).min())
        if not 1 <= self.count <= fewest:
            raise InputError(
                f"rate {self.rate:g} asks for {self.count} a frame, but it must be from 1 to the {fewest} "
                "that the data hold"
            )
        if (block := int(self.certain.flatten(1).sum(dim=1).max())) > self.count:
            raise InputError(f"`calibration` takes {block} of a frame, but `rate` allows only {self.count}")

    @property
    def count(self) -> int:
        """Lines or samples in each frame."""
        return round(self.rate * self.available[0].numel())

    @property
    def radius(self) -> torch.Tensor:
        """(rows, 1 or columns): distance from the centre of k-space, as a share of the edge's."""
        rows, columns = (frequencies(size) / max(size // 2, 1) for size in self.available.shape[1:])
        return torch.hypot(rows[:, None], columns)

    def _centre(self, side: int) -> torch.Tensor:
        """bool, in the shape of a mask: what is available of the central `side` lines, or of that square."""
        rows, columns = (frequencies(size) + side // 2 for size in self.available.shape[1:])
        return self.available & ((rows >= 0) & (rows < side))[:, None] & (columns >= 0) & (columns < side)

    @cached_property
    def certain(self) -> torch.Tensor:
        return self._centre(max(self.calibration, 1))

    @cached_property
    def needed(self) -> torch.Tensor:
        """What coil sensitivities are estimated from, so that a cine must visit it once."""
        return self._centre(CALIBRATION_SIDE)

    @property
    def place(self) -> torch.Tensor:
        """The radius, negative where ky is."""
        return torch.where(frequencies(self.available.shape[1])[:, None] < 0, -self.radius, self.radius)

    def profile(self, probabilities: torch.Tensor) -> tuple[float, ...]:
        """The mean of `probabilities` at even places from -1 to 1, with one for each line."""
        half = max(self.available.shape[1] // 2, 1)
        cells = (
            ((self.place.clamp(-1, 1) + 1) * half).round().long().expand(self.available.shape)[self.available]
        )
        totals, counts = (
            cells.bincount(each, 2 * half + 1) for each in (probabilities[self.available], None)
        )
        seen = counts.nonzero()[:, 0]
        return tuple(np.interp(np.arange(2 * half + 1), seen, totals[seen] / counts[seen]).round(4).tolist())

    def pin(self, scores: torch.Tensor) -> torch.Tensor:
        """`scores` with the centre certain, and whatever is unavailable impossible."""
        return torch.where(self.available, torch.where(self.certain, _CERTAIN, scores), -_CERTAIN)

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


def comb_offsets(frames: int, stride: int, first: float, jittered: bool = False) -> torch.Tensor:
    """(frames, 1) where each frame's comb lies, as a share of its pitch. Every part is visited once.

    Over several heartbeats, a fixed stride can keep meeting a line at the same cardiac phase. A `jittered`
    comb takes irregular steps of about half its pitch instead, which are the same in every draw.
    """
    if jittered:
        steps = np.random.default_rng(0).uniform(0.5 - _JITTER, 0.5 + _JITTER, (frames, 1))
        return (torch.from_numpy(steps).float().cumsum(dim=0) + first / frames) % 1
    time = torch.arange(frames)[:, None]
    # A stride that shares a factor with the frames comes back early, and must then move on by one.
    return (time * stride + time * gcd(stride, frames) // frames + first) % frames / frames


class Pattern(NamedTuple):
    """A way to draw masks, for any size and rate. Its density falls as (width + radius) ^ -power."""

    power: float = 0.0
    width: float = 0.0
    stride: int | None = None
    """The comb moves by this many parts in `frames` of its pitch each frame. None is for random draws."""
    skew: float = 1.0
    """Scales the density at negative ky."""
    low: float = 1.0
    high: float = 1.0
    """How far the mask reaches towards each edge of ky. A short `low` is partial Fourier."""
    offset: float = 0.5
    """Of the first frame's comb, in those parts."""
    form: str = "comb"
    """Or "dense", "lattice" or "poisson"."""
    centre: float = 0.0
    """The least share of a lattice's lines that form a dense centre."""
    profile: tuple[float, ...] = ()
    """A learned density at even places from one edge of ky to the other, in place of the power law."""
    jittered: bool = False
    """Whether the comb takes irregular steps in place of its stride."""

    def rescaled(self, frames: int, new_frames: int) -> "Pattern":
        """For a series of another length, with the comb moving about as far each frame."""
        if self.stride is None or frames == new_frames:
            return self
        return self._replace(stride=strides(new_frames, self.stride / frames or _GOLDEN)[0])

    def _outside(self, budget: Budget) -> torch.Tensor:
        ky = frequencies(rows := budget.available.shape[1])[:, None] / max(rows // 2, 1)
        return (ky < -self.low) | (ky > self.high)

    def probabilities(self, budget: Budget) -> torch.Tensor:
        """Proportional to the density, but at most 1 and, if the budget allows, at least once a cycle.

        A learned density may skip lines altogether, except those that calibrate the coils.
        """
        frames, outside = len(budget.available), self._outside(budget)
        if self.profile:
            places = np.linspace(-1, 1, len(self.profile))
            weights = torch.from_numpy(np.interp(budget.place, places, self.profile)).clamp(min=1e-6).log()
            visited = budget.needed
        else:
            side = torch.where(budget.place < 0, self.skew, 1.0)
            weights = side.log() - self.power * (self.width + budget.radius + 1e-6).log() - _OUTSIDE * outside
            visited = budget.available & ~outside
        spare = (budget.count - int(budget.certain[0].sum()) + 1) * frames
        floor = visited / frames * (spare >= 2 * int(visited[0].sum()))
        weights = budget.pin(weights).double()

        def shifted(shift: torch.Tensor) -> torch.Tensor:
            return (weights + shift).clamp(max=0).exp().maximum(floor)

        return shifted(budget.shift_to_count(shifted))

    def _lattice(self, budget: Budget) -> torch.Tensor:
        """Every n-th line, sheared from frame to frame (Tsao et al. 2005, Magn Reson Med 53:1372).

        The pitch n is a whole number, and what it leaves of the budget goes to the centre.
        """
        (frames, rows, columns), inside = budget.available.shape, ~self._outside(budget)
        outer = max(budget.count - max(self.centre * budget.count, int(budget.certain[0].sum())), 1)
        pitch = max(ceil((int(inside.sum()) * columns - budget.count + outer) / outer), 1)
        shear = strides(pitch, (self.stride or 0) / frames or _GOLDEN)[0]
        steps = torch.arange(frames)[:, None, None] + torch.arange(columns)
        on_lattice = (frequencies(rows)[:, None] - shear * steps) % pitch == 0
        return budget.best(2.0 * (on_lattice & inside) - budget.radius - _OUTSIDE * ~inside)

    def draw(self, budget: Budget, generator: torch.Generator) -> torch.Tensor:
        """Systematic sampling, which meets both the density and the count exactly.

        A comb of unit pitch lies on the cumulative density: in order if interleaved, else shuffled.
        """
        if self.form == "dense":
            return budget.best(
                (-budget.radius - _OUTSIDE * self._outside(budget)).expand(budget.available.shape)
            )
        if self.form == "lattice":
            return self._lattice(budget)
        density = self.probabilities(budget)
        if self.form == "poisson":
            rng = np.random.default_rng(int(torch.randint(2**31, (), generator=generator)))
            return budget.best(torch.from_numpy(poisson_disc(density.numpy(), budget.count, rng)).float())
        density = density.flatten(1)
        frames = len(density)
        if self.stride is None:
            order = torch.rand(density.shape, generator=generator).argsort(dim=1)
            offsets = torch.rand(frames, 1, generator=generator)
        else:
            order = torch.arange(density.shape[1]).expand(density.shape)
            offsets = comb_offsets(frames, self.stride, self.offset, self.jittered)
        teeth = (density.gather(1, order).cumsum(dim=1) + offsets).floor()
        hits = teeth.diff(dim=1, prepend=torch.zeros(frames, 1))
        return budget.best(torch.zeros_like(hits).scatter_(1, order, hits).view(budget.available.shape))


def densities(stills: bool = False) -> list[Pattern]:
    """The variable densities that tuning tries, from flat to steep. A still has no other frame to draw on."""
    if stills:
        return [Pattern(power, width) for width in (0.02, 0.2) for power in (0.7, 1.0, 1.5, 2.2, 3.0)]
    peaked = [Pattern(power) for power in (0.15, 0.3, 0.45, 0.6, 0.8, 1.1)]
    return [*peaked, *(Pattern(power, 0.1) for power in (0.35, 0.5, 0.6, 1.0)), Pattern(1.6, 0.2)]


def strides(frames: int, share: float = _GOLDEN) -> list[int]:
    """The strides that tuning tries. The first is near `share` of a cycle, and has no factor in common."""
    order = sorted(range(1, frames // 2 + 1), key=lambda s: (gcd(s, frames) > 1, abs(s / frames - share)))
    return order[:_STRIDES] or [0]
