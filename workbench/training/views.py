"""Random changes of view, drawn once and then applied to any frames of a clip."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch.nn.functional import grid_sample

from workbench.core.device import constant
from workbench.core.filters import look_up, resize
from workbench.echo.sector import DEPTHS, LINES, Sector
from workbench.training.chance import chance, sometimes, uniform

WARP_GRID = (14, 12)


def changed_sectors(sector: Sector, change: Callable[[Any], Any]) -> Sector:
    """A batch of sectors, as `View.sector` gives, with `change` applied to each of its tensors."""
    (left, right), (near, far) = map(change, sector.angles), map(change, sector.radii)
    return Sector((0, 0), (left, right), (near, far))


class View(NamedTuple):
    """Geometry is in coordinates that run from -1 to 1, depth first; every field starts with the batch."""

    zoom: torch.Tensor
    """Negative along the lines for a mirrored view."""
    shift: torch.Tensor
    warp: torch.Tensor

    @classmethod
    def draw(cls, batch: int, mirrored_share: float = 0.4) -> "View":
        side = torch.where(chance(mirrored_share, batch), -1, 1)
        zoom = torch.stack([uniform(0.88, 1.1, batch), side * uniform(0.78, 1.06, batch)], dim=1)
        shift = uniform(-1, 1, batch, 2) * ((1 - zoom.abs()).abs() + 0.02)
        broad = uniform(0.008, 0.024, batch, 1, 1, 1) * torch.randn(batch, 2, 5, 5)
        # The fine part bends each wall by itself, since real outlines vary more than the simulator's.
        fine = sometimes(0.6, 0.01, batch, 1, 1, 1) * torch.randn(batch, 2, *WARP_GRID)
        return cls(zoom, shift, resize(broad, WARP_GRID, "bicubic") + fine)

    @property
    def mirrored(self) -> torch.Tensor:
        return self.zoom[:, 1] < 0

    def _resample(self, maps: torch.Tensor, shape: tuple[int, int], mode: str) -> torch.Tensor:
        source = resize(self.warp, shape, "bicubic")
        for axis, cells in enumerate(shape):
            centres = (2 * torch.arange(cells) + 1) / cells - 1
            source[:, axis] += (self.zoom[:, axis, None] * centres + self.shift[:, axis, None]).unsqueeze(
                2 - axis
            )
        lookup = torch.stack([source[:, 1], source[:, 0]], dim=-1)
        return grid_sample(maps[:, None].float(), lookup, mode, align_corners=False)[:, 0]

    def images(self, frames: torch.Tensor, shape: Sequence[int]) -> torch.Tensor:
        """uint8 (batch, depths, beams) to (batch, *shape) in 0..1."""
        return self._resample(frames, (shape[0], shape[1]), "bilinear") / 255

    def labels(self, tissue: torch.Tensor, shape: Sequence[int]) -> torch.Tensor:
        return self._resample(tissue, (shape[0], shape[1]), "nearest").long()

    def points(self, landmarks: torch.Tensor) -> torch.Tensor:
        """Where (batch, points, 2) depths and lines end up."""
        size = constant((DEPTHS, LINES), landmarks.device)
        source = (2 * landmarks + 1) / size - 1
        warp = resize(self.warp, (64, 64), "bicubic")
        moved = (source - self.shift[:, None]) / self.zoom[:, None]
        for _ in range(3):
            lookup = moved.nan_to_num().flip(-1)[:, None]
            offset = look_up(warp, lookup)[:, :, 0].mT
            moved = (source - offset - self.shift[:, None]) / self.zoom[:, None]
        return ((moved + 1) * size - 1) / 2

    def sector(self, extent: torch.Tensor) -> Sector:
        """What the changed view spans, given radii and angles (batch, 2, 2). Its fields are (batch, 1)."""
        ends = self.shift[..., None] + self.zoom[..., None] * constant((-1, 1), extent.device)
        spanned = torch.lerp(extent[..., :1], extent[..., 1:], (ends + 1) / 2)
        (near, far), (left, right) = spanned.permute(1, 2, 0)[..., None]
        return Sector((0, 0), (left, right), (near, far))
