"""A pool of simulated scans in progress, from which the prior's training batches are drawn.

The prior is conditioned on its own last belief, so it must meet its own beliefs in training. Each step
moves a few random scans on by one frame, which keeps consecutive batches unrelated.
"""

from typing import NamedTuple

import torch

from workbench.echo.sector import DEPTHS, LINES
from workbench.models.line_memory import LineMemory
from workbench.models.line_prior import Condition, LinePrior
from workbench.training.augment import Augmentation, chance, uniform
from workbench.training.corpus import Corpus

_BUDGETS = torch.tensor([1, 1, 2, 3, 3, 4, 5, 5, 5, 5, 5, 5, 7, 10, 16, 32, 64])
_MEAN_LENGTH = 36
CLIP_FRAMES = 28


class Batch(NamedTuple):
    images: torch.Tensor
    """(batch, depths, lines), fully sampled."""
    landmarks: torch.Tensor
    tissue: torch.Tensor
    extent: torch.Tensor
    condition: Condition
    """The prior's belief after this frame's lines."""
    mirrored: torch.Tensor


class _Plan(NamedTuple):
    clip: torch.Tensor
    position: torch.Tensor
    stride: torch.Tensor
    budget: torch.Tensor
    focus: torch.Tensor
    """How much more often lines fall near the calipers; 0 spreads them over the sector."""
    repulsion: torch.Tensor
    """How far, in lines, a line keeps others away; near 0 they are independent."""
    fixed: torch.Tensor
    """Whether the first frame's lines are kept throughout."""


class ScanPool:
    """Half of the scans spread their lines and half focus them, so that no policy is favoured."""

    def __init__(self, corpus: Corpus, size: int, device: torch.device) -> None:
        self._corpus, self._device = corpus, device
        self._plan, self._change = self._draw_plan(size), Augmentation.draw(size)
        self._memory = LineMemory.empty(size, device)

    def _draw_plan(self, count: int) -> _Plan:
        clips, frames = self._corpus.frames.shape[:2]
        return _Plan(
            clip=torch.randint(clips, (count,)),
            position=torch.randint(frames // 4, (count,)),
            stride=1 + chance(0.25, count).long() * torch.randint(1, 4, (count,)),
            budget=_BUDGETS[torch.randint(len(_BUDGETS), (count,))],
            focus=chance(0.5, count) * uniform(1.5, 5, count).exp(),
            repulsion=torch.where(chance(0.7, count), uniform(3, 25, count), 0.1),
            fixed=chance(0.04, count),
        )

    def _restart(self, scans: torch.Tensor) -> None:
        count = len(scans)
        fresh = (*self._draw_plan(count), *Augmentation.draw(count), *LineMemory.empty(count, self._device))
        for field, values in zip((*self._plan, *self._change, *self._memory), fresh, strict=True):
            field[scans] = values

    def advance(self, prior: LinePrior, count: int) -> Batch:
        scans = torch.randperm(len(self._plan.clip))[:count]
        self._restart(scans[chance(1 / _MEAN_LENGTH, count)])
        plan = _Plan(*(field[scans] for field in self._plan))
        change = Augmentation(*(field[scans] for field in self._change))
        memory = LineMemory(*(field[scans] for field in self._memory))
        self._plan.position[scans] += plan.stride

        # Playing a clip back and forth makes it as long as the scan needs.
        corpus, last = self._corpus, self._corpus.frames.shape[1] - 1
        frame = last - (plan.position % (2 * last) - last).abs()
        images = change.images(corpus.frames[plan.clip, frame], (DEPTHS, LINES)).to(self._device)
        landmarks = change.points(corpus.landmarks[plan.clip, frame])
        mask = _draw_lines(plan, landmarks, memory.age.cpu()).to(self._device)
        tissue, extent = (
            change.labels(corpus.tissue[plan.clip, frame]),
            change.extent(corpus.extent[plan.clip]),
        )
        landmarks, extent = landmarks.to(self._device), extent.to(self._device)

        memory = memory.record(images, mask)
        condition = prior.condition(memory)
        for field, values in zip(
            self._memory, memory.believe(condition.mean, condition.deviation), strict=True
        ):
            field[scans] = values
        return Batch(images, landmarks, tissue, extent, condition, change.mirrored)


def _draw_lines(plan: _Plan, landmarks: torch.Tensor, age: torch.Tensor) -> torch.Tensor:
    """bool (batch, lines): a cheap imitation of the policies, with no network in it."""
    lines = torch.arange(LINES)
    gaps = (lines[:, None] - lines).abs()
    targets = landmarks[:, 1:3, 1, None].nan_to_num(LINES / 2)
    near_calipers = (-0.5 * ((lines - targets) / 20).square()).clamp(min=-20).exp().amax(dim=1)
    score = (1 + plan.focus[:, None] * near_calipers).log() + 0.5 * torch.randn(age.shape)
    recent = (-age.clamp(max=60) / 2).exp() @ (-gaps / 4).clamp(min=-20).exp()
    score -= 3 * recent * (plan.repulsion[:, None] > 1)
    score += 1e3 * (plan.fixed[:, None] & (age == 0))
    mask = torch.zeros(age.shape, dtype=torch.bool)
    for pick in range(int(plan.budget.max())):
        line = score.masked_fill(mask, -torch.inf).argmax(dim=1)
        mask |= (lines == line[:, None]) & (pick < plan.budget[:, None])
        score -= 4 * (-gaps[line] / plan.repulsion[:, None]).clamp(min=-20).exp()
    return mask
