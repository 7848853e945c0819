"""What the diffusion model is conditioned on: the lines acquired so far, and its own last beliefs."""

from typing import NamedTuple

import torch

from workbench.core.device import constant
from workbench.core.filters import resize
from workbench.echo.sector import GRID, LINES

_NEVER = 1e4
_AGES = (0, 2, 6, _NEVER - 1)
_AVERAGE_OF = 8


class LineMemory(NamedTuple):
    """Fixed in size, so a frame costs the same however many came before. Grey levels are in 0..1."""

    latest: torch.Tensor
    """(batch, lines, depths): each line as last acquired."""
    average: torch.Tensor
    """(batch, lines, depths): each line's running mean."""
    age: torch.Tensor
    """(batch, lines) frames since each line was acquired."""
    visits: torch.Tensor
    """(batch, lines)."""
    beliefs: torch.Tensor
    """(batch, 3, *GRID): the last posterior mean, the one before it, and the last standard deviation."""

    @classmethod
    def empty(cls, batch: int, device: torch.device) -> "LineMemory":
        def filled(value: float, *shape: int) -> torch.Tensor:
            return torch.full((batch, *shape), value, device=device)

        lines = (LINES, GRID[0])
        return cls(
            filled(0.0, *lines),
            filled(0.0, *lines),
            filled(_NEVER, LINES),
            filled(0.0, LINES),
            filled(0.25, 3, *GRID),
        )

    def record(self, measured: torch.Tensor, mask: torch.Tensor) -> "LineMemory":
        """Move on one frame. `measured` is (batch, depths, lines) and is read only where `mask` is true."""
        lines = resize(measured, (GRID[0], LINES), "area").mT
        visits = self.visits + mask
        blended = torch.lerp(self.average, lines, 1 / visits.clamp(1, _AVERAGE_OF)[..., None])
        return self._replace(
            latest=torch.where(mask[..., None], lines, self.latest),
            average=torch.where(mask[..., None], blended, self.average),
            age=torch.where(mask, 0.0, self.age + 1),
            visits=visits,
        )

    def believe(self, mean: torch.Tensor, deviation: torch.Tensor) -> "LineMemory":
        return self._replace(
            beliefs=torch.stack([mean.clamp(0, 1), self.beliefs[:, 0], deviation], dim=1).detach()
        )

    def interpolations(self) -> tuple[list[torch.Tensor], list[torch.Tensor]]:
        """Maps of (batch, *GRID): six images, and how near the lines behind them are.

        The images interpolate the lines no older than each of `_AGES`, then the running means, then the
        last belief at this frame's lines. The first and last differ by the motion since the last frame.
        """
        ages = constant(_AGES, self.age.device)[:, None]
        weights, distance = _lateral_interpolation(self.age[:, None] <= ages)
        images = [*(weights @ self.latest[:, None]).unbind(1), weights[:, -1] @ self.average]
        expected = resize(self.beliefs[:, 0], (GRID[0], LINES)) @ weights[:, 0].mT
        staleness = (weights[:, -1] @ self.age.clamp(max=60).log1p()[..., None])[..., 0] / 4
        nearness = [*torch.exp(-distance / 6).unbind(1), torch.exp(-distance[:, 0] / 30), staleness]
        return [*(image.mT for image in images), expected], [
            row[:, None].expand_as(expected) for row in nearness
        ]


def _lateral_interpolation(known: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Linear interpolation between the `known` (..., lines).

    Returns weights (..., GRID columns, lines), and each column's distance in lines to a known line.
    """
    lines = torch.arange(LINES, device=known.device, dtype=torch.float32)
    left = torch.where(known, lines, -_NEVER).cummax(dim=-1).values
    right = torch.where(known, lines, _NEVER).flip(-1).cummin(dim=-1).values.flip(-1)
    share = (
        ((lines - left) / (right - left).clamp(min=1)).masked_fill(left < 0, 1).masked_fill(right > LINES, 0)
    )
    by_column = (*known.shape[:-1], GRID[1], -1)
    weights = lines.new_zeros(*known.shape[:-1], GRID[1], LINES)
    for side, weight in ((left, 1 - share), (right, share)):
        weights.scatter_add_(
            -1, side.clamp(0, LINES - 1).long().reshape(by_column), weight.reshape(by_column)
        )
    distance = torch.minimum(lines - left, right - lines).reshape(by_column).mean(dim=-1)
    return weights * (GRID[1] / LINES), distance
