"""Keeps each caliper on its own structure when a heatmap has several peaks."""

import torch

from workbench.echo.networks.landmark_net import heatmaps

_JUMP_CHANCE = 0.01
"""How plausible a far peak stays, so that a wrong start can be given up."""
_WALL_ROWS = (0.8, 13.0)


def _reach(gaps: torch.Tensor, free: float, width: float) -> torch.Tensor:
    """One within `free` cells, so that ordinary motion is not held back, then a Gaussian tail."""
    return (-0.5 * ((gaps.abs() - free).clamp(min=0) / width).square()).clamp(min=-20).exp()


class PeakGuide:
    """Two soft priors: a caliper stays near its last place, and a wall's two sides are a wall apart."""

    def __init__(self, grid: tuple[int, int], device: torch.device) -> None:
        """`grid` is the heatmaps' shape, whose rows are about 0.2 cm apart."""
        rows, columns = (cells - cells[:, None] for cells in (torch.arange(n, device=device) for n in grid))
        self._motion = _reach(rows, 2, 1.5), _reach(columns, 0, 1.5)
        deeper = (
            torch.sigmoid(3 * (rows - _WALL_ROWS[0])) * torch.sigmoid((_WALL_ROWS[1] - rows) / 1.5) + 1e-4
        )
        self._wall = torch.stack([deeper, deeper.T] * 2), _reach(columns, 2, 2)
        self._last = torch.zeros(4, *grid, device=device)

    def nearness(self) -> torch.Tensor:
        """(4, rows, columns) logits that favour the places near each caliper's last."""
        return (self._motion[0] @ self._last @ self._motion[1] + _JUMP_CHANCE).log()

    def __call__(self, logits: torch.Tensor) -> torch.Tensor:
        """One frame's heatmap logits (images, 4, rows, columns), with both priors added."""
        logits = logits + self.nearness()
        other_sides = heatmaps(logits, 1).unflatten(1, (2, 2)).flip(2).flatten(1, 2)
        logits = logits + (self._wall[0] @ other_sides @ self._wall[1] + 1e-4).log()
        self._last.copy_(heatmaps(logits.detach(), 1).mean(dim=0))
        return logits
