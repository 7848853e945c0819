"""A scan-converted picture of the ventricle, turned and scaled so that the calipers run down it."""

from typing import NamedTuple

import torch
from torch.nn.functional import grid_sample

from workbench.echo.sector import DEPTHS, LINES, Sector

# In spans, a span being the distance between the outer calipers. The window takes in the right ventricle,
# the pericardium, the valve and the root, by which a reader finds the level.
_HALF_HEIGHT = 0.85
_HALF_WIDTH = 0.75
_TOWARD_BASE = 0.15
_FOLLOWING = 0.2
"""How far an aim moves toward each frame's calipers. It follows the probe more than the beat."""


def in_plane(sector: Sector, points: torch.Tensor) -> torch.Tensor:
    """(..., 2) depths and lines to (down, right) from the probe, in the unit of the sector's radii."""
    return torch.stack(sector.to_plane(points[..., 0], points[..., 1], torch), dim=-1)


def on_grid(sector: Sector, places: torch.Tensor) -> torch.Tensor:
    """The inverse of `in_plane`."""
    return torch.stack(sector.from_plane(places[..., 0], places[..., 1], torch), dim=-1)


def centres(cells: int, device: torch.device) -> torch.Tensor:
    """(cells,) of an axis that runs from -1 to 1."""
    return (2 * torch.arange(cells, device=device) + 1) / cells - 1


class Aim(NamedTuple):
    """Where the outer calipers have lately been, for a batch of scans."""

    ends: torch.Tensor
    """(batch, 2, 2) in the plane."""
    seen: torch.Tensor
    """(batch,) how many frames have shown the long axis."""

    @classmethod
    def unset(cls, batch: int, device: torch.device) -> "Aim":
        return cls(torch.zeros(batch, 2, 2, device=device), torch.zeros(batch, device=device))

    @torch.no_grad()
    def follow(self, ends: torch.Tensor, long_axis: torch.Tensor, frames: int = 1) -> torch.Tensor:
        """Move toward a frame's `ends`, as far as it is likely to be a `long_axis`, and give the new aim.

        The frame stands for this many `frames`.
        """
        weight = long_axis.clamp(min=1e-3)
        share = weight * self.seen.add_(weight).reciprocal().clamp(min=1 - (1 - _FOLLOWING) ** frames)
        return self.ends.lerp_(ends, share[:, None, None]).clone()


class Window(NamedTuple):
    """Its own coordinates run from -1 to 1: down the calipers, then toward the base of the heart."""

    centre: torch.Tensor
    """(batch, 1, 2) in the plane."""
    axes: torch.Tensor
    """(batch, 2, 2): a row for each axis, from the centre to the edge."""

    @classmethod
    def around(cls, ends: torch.Tensor, mirrored: torch.Tensor | None = None) -> "Window":
        """`ends` (batch, 2, 2) are the outer calipers in the plane; `mirrored` is bool (batch,)."""
        span = ends[:, 1] - ends[:, 0]
        across = torch.stack([-span[:, 1], span[:, 0]], dim=1)
        if mirrored is not None:
            across = torch.where(mirrored[:, None], -across, across)
        centre = ends.mean(dim=1) + _TOWARD_BASE * across
        return cls(centre[:, None], torch.stack([_HALF_HEIGHT * span, _HALF_WIDTH * across], dim=1))

    def to_plane(self, points: torch.Tensor) -> torch.Tensor:
        """(batch, points, 2) of the window to the plane."""
        return self.centre + points @ self.axes

    def from_plane(self, places: torch.Tensor) -> torch.Tensor:
        """The inverse of `to_plane`; the axes are at right angles."""
        return (places - self.centre) @ self.axes.mT / (self.axes.square().sum(dim=-1)[:, None] + 1e-9)

    def cut(
        self, maps: torch.Tensor, sector: Sector, shape: tuple[int, int], mode: str = "bilinear"
    ) -> torch.Tensor:
        """Polar maps (batch, rows, columns) of any resolution to (batch, *shape); 0 outside the sector."""
        rows, columns = (centres(cells, maps.device) for cells in shape)
        # A plane for each coordinate, since trigonometry on interleaved ones is several times slower.
        down, right = (
            (
                (self.centre[..., axis] + self.axes[:, :1, axis] * rows)[..., None]
                + self.axes[:, 1:, axis, None] * columns
            ).flatten(1)
            for axis in range(2)
        )
        depth, line = sector.from_plane(down, right, torch)
        lookup = torch.stack(
            [line * (2 / LINES) + (1 / LINES - 1), depth * (2 / DEPTHS) + (1 / DEPTHS - 1)], dim=-1
        )
        lookup = lookup.unflatten(1, shape).expand(len(maps), -1, -1, -1)
        return grid_sample(maps[:, None], lookup, mode, align_corners=False)[:, 0]
