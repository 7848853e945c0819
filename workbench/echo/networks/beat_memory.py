"""The beliefs of the last beat or two, from which those of the present cardiac phase are recalled.

No phase is estimated. An earlier belief is recalled as far as it predicts this frame's lines, and as far as
its forerunners predicted the last frames' lines. So it needs no steady rhythm, and after an ectopic beat the
match moves to wherever it fits.
"""

from typing import NamedTuple

import torch

from workbench.core.device import constant
from workbench.echo.sector import GRID

CAPACITY = 96
"""Frames: a beat at 60 frames/s and 38 beats a minute."""
_RIPE = 5
"""Younger beliefs always match well, and hold nothing that the last one lacks."""
_PATH_MEMORY = 0.65
_PACES, _PACE_COSTS = (1, 0, 2, -1), (0.0, 0.03, 0.03, 0.05)
"""How far a match may move on in a frame. Backward too, since filling retraces the contraction."""
_SHARPNESS = (5.0, 1.5)
"""Of the two recollections' weights, for each standard deviation of the cost."""


class Recollection(NamedTuple):
    images: torch.Tensor
    """(batch, 2, *GRID): the mean of the few best matches, and of many."""
    deviation: torch.Tensor
    """(batch, columns): how uncertain the best matches were."""
    filled: torch.Tensor
    """(batch,) the share of the memory that could be recalled."""

    def images_or(self, belief: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """Both images (batch, *GRID), with `belief` standing in while there is nothing to recall."""
        return torch.where(self.filled[:, None, None, None] > 0, self.images, belief[:, None]).unbind(1)


class BeatMemory(NamedTuple):
    """A ring of CAPACITY frames. It is large, so its methods change it in place."""

    means: torch.Tensor
    """(batch, CAPACITY, cells of GRID)."""
    columns: torch.Tensor
    """(batch, CAPACITY, 2 * columns): each column's sum of squares, then its mean deviation."""
    cost: torch.Tensor
    """(batch, CAPACITY) of the best path of matches that ends at each frame; 0 is a usual one."""
    frames: torch.Tensor
    """(batch,) frames so far."""

    @classmethod
    def empty(cls, batch: int, device: torch.device) -> "BeatMemory":
        shapes = ((GRID[0] * GRID[1],), (2 * GRID[1],), ())
        means, columns, cost = (torch.zeros(batch, CAPACITY, *shape, device=device) for shape in shapes)
        return cls(means, columns, cost, torch.zeros(batch, dtype=torch.long, device=device))

    @torch.no_grad()
    def recall(self, lines: torch.Tensor, mask: torch.Tensor) -> Recollection:
        """`lines` (batch, lines, GRID rows) is read where `mask` (batch, lines) is true."""
        counts = mask.unflatten(1, (GRID[1], -1)).sum(dim=2)
        seen = (lines * mask[..., None]).unflatten(1, (GRID[1], -1)).sum(dim=2) / counts.clamp(min=1)[
            ..., None
        ]
        seen = seen.mT.flatten(1)[:, None]
        # The squared distance to each belief on the acquired columns, expanded so that it is one product.
        misfit = (counts > 0).float()[:, None] @ self.columns[..., : GRID[1]].mT - 2 * seen @ self.means.mT
        misfit = (misfit + seen.square().sum(dim=2, keepdim=True))[:, 0].clamp(min=1e-4).log()

        slots, count = torch.arange(CAPACITY, device=mask.device), self.frames[:, None]
        usable = ((slots < count) & ((count - 1 - slots) % CAPACITY >= _RIPE - 1)).float()
        total = usable.sum(dim=1, keepdim=True)
        even = usable / total.clamp(min=1)
        sources = (slots - constant(_PACES, mask.device)[:, None]) % CAPACITY
        before = (self.cost[:, sources] + constant(_PACE_COSTS, mask.device)[:, None]).amin(dim=1)
        cost = misfit + _PATH_MEMORY * before.clamp(max=0)
        self.cost.copy_((cost - (even * cost).sum(dim=1, keepdim=True)) * usable)

        scores = self.cost / ((even * self.cost.square()).sum(dim=1, keepdim=True).sqrt() + 0.02)
        logits = -constant(_SHARPNESS, mask.device)[:, None] * scores[:, None] + 1e3 * usable[:, None]
        # The clamp keeps subnormal numbers, which are slow, out of the product.
        weights = (logits - logits.amax(dim=2, keepdim=True)).clamp(min=-20).softmax(dim=2) * usable[:, None]
        deviation = (weights[:, :1] @ self.columns[..., GRID[1] :])[:, 0]
        return Recollection((weights @ self.means).unflatten(2, GRID), deviation, total[:, 0] / CAPACITY)

    @torch.no_grad()
    def keep(self, mean: torch.Tensor, deviation: torch.Tensor) -> None:
        """Both are (batch, *GRID)."""
        slot = (self.frames % CAPACITY)[:, None, None]
        columns = torch.cat([mean.square().sum(dim=1), deviation.mean(dim=1)], dim=1)
        for ring, new in ((self.means, mean.flatten(1)), (self.columns, columns)):
            ring.scatter_(1, slot.expand(-1, 1, new.shape[1]), new[:, None])
        self.frames.add_(1)
