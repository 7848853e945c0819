"""The Cartesian image that a published task model looks at, drawn from the polar grid."""

import numpy as np
import torch
from torch.nn.functional import grid_sample

from workbench.echo.recording import Recording
from workbench.echo.sector import DEPTHS, LINES, Sector

Box = tuple[tuple[float, float], tuple[float, float]]
"""Top and bottom, then left and right, from the apex in pixel heights."""


def sector_box(sector: Sector) -> Box:
    """The smallest box around the fan."""
    down, right = sector.to_plane(np.array([[-0.5], [DEPTHS - 0.5]]), np.arange(LINES + 1) - 0.5)
    return (down.min(), down.max()), (right.min(), right.max())


def screen_box(recording: Recording, proportion: float) -> Box:
    """The largest box in the middle of the input file's frame whose width over height is `proportion`."""
    (rows, columns), sector = recording.shape, recording.sector
    down, right = (rows - 1) / 2 - sector.apex[0], ((columns - 1) / 2 - sector.apex[1]) * sector.aspect
    half = min(rows, columns * sector.aspect / proportion) / 2
    return (down - half, down + half), (right - half * proportion, right + half * proportion)


class Canvas:
    """`size` (rows, columns) cells that fill a box; they need not be square."""

    def __init__(self, sector: Sector, box: Box, size: tuple[int, int], device: torch.device) -> None:
        self._sector = sector
        down, right = (
            start + (torch.arange(cells, device=device) + 0.5) * float((end - start) / cells)
            for (start, end), cells in zip(box, size, strict=True)
        )
        self.axes = (down, right)
        """The cells' centres, down (rows,) and to the right (columns,) of the apex, in pixel heights."""
        cells = self.to_grid(torch.cartesian_prod(down, right)).view(*size, 2)
        self._places = (2 * (cells + 0.5) / cells.new_tensor([DEPTHS, LINES]) - 1).flip(-1)
        self._inside = (self._places.abs() <= 1).all(dim=-1)

    def to_grid(self, plane: torch.Tensor) -> torch.Tensor:
        """(..., 2) down and right to (..., 2) depth and line: `Sector.from_plane`, differentiable."""
        # At the apex itself neither the radius nor the angle has a gradient.
        down, right = torch.where(plane.abs().sum(dim=-1, keepdim=True) < 1e-3, 1e-3, plane).unbind(-1)
        return torch.stack(self._sector.from_plane(down, right, torch), dim=-1)

    def draw(self, images: torch.Tensor) -> torch.Tensor:
        """Bilinear scan conversion of (n, depths, lines) to (n, rows, columns), black outside the fan."""
        drawn = grid_sample(images[None], self._places[None], padding_mode="border", align_corners=False)
        return drawn[0] * self._inside
