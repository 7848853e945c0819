"""A pool of simulated scans in progress, from which the prior's training batches are drawn.

The prior is conditioned on its own last belief, so it must meet its own beliefs in training. Each step
moves a few random scans on by one frame, which keeps consecutive batches unrelated.
"""

from itertools import chain
from typing import Any, NamedTuple

import torch

from workbench.core.device import constant
from workbench.core.filters import resize
from workbench.echo.networks.line_memory import LineMemory
from workbench.echo.networks.line_prior import Condition, LinePrior
from workbench.echo.sector import DEPTHS, LINES, Sector
from workbench.training.chance import chance, uniform
from workbench.training.corpus import Corpus
from workbench.training.looks import Look
from workbench.training.views import View

_BUDGETS = (1, 1, 2, 3, 3, 4, 5, 5, 5, 5, 5, 5, 7, 10, 16, 32, 64)
_MEAN_LENGTH = 36


class Batch(NamedTuple):
    images: torch.Tensor
    """(batch, depths, lines), fully sampled."""
    landmarks: torch.Tensor
    tissue: torch.Tensor
    """(batch, *TISSUE_GRID)."""
    mitral_opening: torch.Tensor
    sector: Sector
    """In cm."""
    mirrored: torch.Tensor
    acquired: torch.Tensor
    """bool (batch, lines): this frame's lines."""
    condition: Condition
    """The prior's belief after this frame's lines."""

    def with_lines(self, images: torch.Tensor) -> torch.Tensor:
        """Reconstructions (batch, *GRID) as a task is given them: enlarged, and with this frame's lines."""
        return torch.where(self.acquired[:, None], self.images, resize(images, (DEPTHS, LINES)))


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


_Scans = tuple[_Plan, View, Look, LineMemory]


class ScanPool:
    """Half of the scans spread their lines and half focus them, so that no policy is favoured."""

    def __init__(self, corpus: Corpus, size: int) -> None:
        self._corpus, self._device = corpus, corpus.frames.device
        with self._device:
            self._scans = self._begin(size)

    def _begin(self, count: int) -> _Scans:
        return (
            self._draw_plan(count),
            View.draw(count),
            Look.draw(count),
            LineMemory.empty(count, self._device),
        )

    def _draw_plan(self, count: int) -> _Plan:
        clips, frames = self._corpus.frames.shape[:2]
        return _Plan(
            clip=torch.randint(clips, (count,)),
            position=torch.randint(frames // 4, (count,)),
            stride=1 + chance(0.25, count).long() * torch.randint(1, 4, (count,)),
            budget=constant(_BUDGETS, self._device)[torch.randint(len(_BUDGETS), (count,))],
            focus=chance(0.5, count) * uniform(1.5, 5, count).exp(),
            repulsion=torch.where(chance(0.7, count), uniform(3, 25, count), 0.1),
            fixed=chance(0.04, count),
        )

    def _take(self, chosen: torch.Tensor) -> _Scans:
        """These scans, some of which end here and begin anew."""
        ended = chance(1 / _MEAN_LENGTH, len(chosen))

        def part(kept: Any, fresh: Any) -> Any:
            return kept._make(
                torch.where(ended.view(-1, *[1] * (new.ndim - 1)), new, old[chosen])
                for old, new in zip(kept, fresh, strict=True)
            )

        return tuple(map(part, self._scans, self._begin(len(chosen))))

    def _put(self, chosen: torch.Tensor, scans: _Scans) -> None:
        for kept, new in zip(chain(*self._scans), chain(*scans), strict=True):
            kept[chosen] = new

    def advance(self, prior: LinePrior, count: int) -> Batch:
        """The default device must be the corpus's."""
        chosen = torch.rand(len(self._scans[0].clip)).topk(count).indices
        plan, view, look, memory = self._take(chosen)

        # Playing a clip back and forth makes it as long as the scan needs.
        corpus, last = self._corpus, self._corpus.frames.shape[1] - 1
        frame = last - (plan.position % (2 * last) - last).abs()
        images = look(view.images(corpus.frames[plan.clip, frame], (DEPTHS, LINES)))
        landmarks = view.points(corpus.landmarks[plan.clip, frame])
        tissue = view.labels(corpus.tissue[plan.clip, frame], corpus.tissue.shape[2:])

        acquired = _draw_lines(plan, landmarks, memory.age)
        memory = memory.record(images, acquired)
        condition = prior.condition(memory)
        plan = plan._replace(position=plan.position + plan.stride)
        self._put(chosen, (plan, view, look, memory.believe(condition.mean, condition.deviation)))
        opening, sector = corpus.mitral_opening[plan.clip, frame], view.sector(corpus.extent[plan.clip])
        return Batch(images, landmarks, tissue, opening, sector, view.mirrored, acquired, condition)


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
    for pick in range(max(_BUDGETS)):
        line = score.masked_fill(mask, -torch.inf).argmax(dim=1)
        mask |= (lines == line[:, None]) & (pick < plan.budget[:, None])
        score -= 4 * (-gaps[line] / plan.repulsion[:, None]).clamp(min=-20).exp()
    return mask
