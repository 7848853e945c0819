"""Random changes of view and of display, drawn once and then applied to any frames of a clip."""

from typing import NamedTuple

import torch
from torch.nn.functional import grid_sample

from workbench.echo.sector import DEPTHS, LINES
from workbench.filters import resize


def uniform(low: float, high: float, *shape: int) -> torch.Tensor:
    return low + (high - low) * torch.rand(shape)


def chance(probability: float, *shape: int) -> torch.Tensor:
    return torch.rand(shape) < probability


class Augmentation(NamedTuple):
    """Geometry is in coordinates that run from -1 to 1, depth first; every field starts with the batch."""

    zoom: torch.Tensor
    """Negative along the lines for a mirrored view."""
    shift: torch.Tensor
    warp: torch.Tensor
    shading: torch.Tensor
    tone: torch.Tensor
    """Black level, gain, gamma and number of grey levels."""

    @classmethod
    def draw(cls, batch: int) -> "Augmentation":
        zoom = torch.stack([uniform(0.88, 1.1, batch), uniform(0.78, 1.06, batch)], dim=1)
        zoom[:, 1] *= torch.where(chance(0.4, batch), -1, 1)
        shift = uniform(-1, 1, batch, 2) * ((1 - zoom.abs()).abs() + 0.02)
        levels = torch.where(chance(0.2, batch), uniform(5, 24, batch).round(), 255)
        black = uniform(-0.08, 0.12, batch) * chance(0.5, batch)
        glare = 1 + chance(0.25, batch) * uniform(0, 1.2, batch)
        tone = [black, glare * (0.25 * torch.randn(batch)).exp(), (0.25 * torch.randn(batch)).exp(), levels]
        warp, shading = (
            0.014 * torch.randn(batch, 2, 5, 5),
            uniform(0.15, 0.4, batch, 1, 1) * torch.randn(batch, 6, 5),
        )
        return cls(zoom, shift, warp, shading, torch.stack(tone, dim=1))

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

    def images(self, frames: torch.Tensor, shape: tuple[int, int]) -> torch.Tensor:
        """uint8 (batch, depths, beams) to (batch, *shape) in 0..1."""
        black, gain, gamma, levels = self.tone.T[..., None, None]
        grey = self._resample(frames, shape, "bilinear") / 255 * resize(self.shading.exp(), shape)
        grey = (((grey - black) * gain).clamp(1e-4, 1).log() * gamma).exp()
        return (grey * levels).round() / levels

    def labels(self, tissue: torch.Tensor) -> torch.Tensor:
        return self._resample(tissue, (tissue.shape[1], tissue.shape[2]), "nearest").long()

    def points(self, landmarks: torch.Tensor) -> torch.Tensor:
        """Where (batch, points, 2) depths and lines end up."""
        size = torch.tensor([DEPTHS, LINES])
        source = (2 * landmarks + 1) / size - 1
        warp = resize(self.warp, (64, 64), "bicubic")
        moved = (source - self.shift[:, None]) / self.zoom[:, None]
        for _ in range(3):
            lookup = moved.nan_to_num().flip(-1)[:, None]
            offset = grid_sample(warp, lookup, padding_mode="border", align_corners=False)[:, :, 0].mT
            moved = (source - offset - self.shift[:, None]) / self.zoom[:, None]
        return ((moved + 1) * size - 1) / 2

    def extent(self, extent: torch.Tensor) -> torch.Tensor:
        """The radii and angles (batch, 2, 2) that the changed view spans."""
        ends = self.shift[..., None] + self.zoom[..., None] * torch.tensor([-1, 1])
        return torch.lerp(extent[..., :1], extent[..., 1:], (ends + 1) / 2)
