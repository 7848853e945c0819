"""What the diffusion model is conditioned on: the lines acquired so far, and its own last beliefs."""

from functools import cache
from typing import NamedTuple

import torch
from torch.nn.functional import affine_grid

from workbench.core.device import constant
from workbench.core.filters import look_up, resize
from workbench.echo.sector import GRID, LINES

_NEVER = 1e4
_AGES = (0, 2, 6, _NEVER - 1)
_AVERAGE_OF = 8

Maps = list[torch.Tensor]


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

    def interpolations(self, *guesses: torch.Tensor) -> tuple[Maps, Maps, Maps]:
        """Five images (batch, *GRID), what `guesses` make of the first, and six (batch, columns) of nearness.

        The images interpolate the lines no older than each of `_AGES`, then the running means. A guess is
        interpolated from this frame's lines too, so it differs from the first image by its error on them.
        """
        ages = constant(_AGES, self.age.device)[:, None]
        weights, distance = _lateral_interpolation(self.age[:, None] <= ages)
        images = [*(weights @ self.latest[:, None]).unbind(1), weights[:, -1] @ self.average]
        expected = [resize(guess, (GRID[0], LINES)) @ weights[:, 0].mT for guess in guesses]
        staleness = (weights[:, -1] @ self.age.clamp(max=60).log1p()[..., None])[..., 0] / 4
        nearness = [*torch.exp(-distance / 6).unbind(1), torch.exp(-distance[:, 0] / 30), staleness]
        return [image.mT for image in images], expected, nearness


@cache
def _identity_lookup(device: torch.device) -> torch.Tensor:
    return affine_grid(torch.eye(2, 3, device="cpu")[None], [1, 1, *GRID], align_corners=False).to(device)


def moved(belief: torch.Tensor, flow: torch.Tensor) -> torch.Tensor:
    """`belief` (batch, *GRID) carried along a network's `flow` (batch, 2, *GRID)."""
    return look_up(belief[:, None], _identity_lookup(belief.device) + 0.03 * flow.permute(0, 2, 3, 1))[:, 0]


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
