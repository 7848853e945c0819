"""Heatmaps of the four long-axis calipers, and a judgement of the view."""

from functools import cache
from typing import NamedTuple

import torch
from torch import nn

from workbench.core.device import constant
from workbench.core.filters import resize
from workbench.echo.networks.unet import Conv, UNet, channels_last
from workbench.echo.sector import DEPTHS, GRID, LINES

HEATMAP_GRID = (64, 32)
TISSUE_CLASSES = 10
"""The first values of the simulator's `Tissue`."""
_BLOOD, _MUSCLE = (1, 4, 5, 6, 7), (2, 3)


class LandmarkOutput(NamedTuple):
    heatmap_logits: torch.Tensor
    """(batch, 4, *HEATMAP_GRID), nearest the probe first."""
    tissue_logits: torch.Tensor
    """(batch, TISSUE_CLASSES, *HEATMAP_GRID)."""
    view_logits: torch.Tensor
    """(batch, 2): is it a parasternal long axis, and is it mirrored."""


def grey_features(images: torch.Tensor) -> torch.Tensor:
    """(batch, rows, columns) to two channels, free of the scanner's gain. The root lifts dark walls."""
    grey = images.clamp(min=0)
    grey = grey / (grey.square().mean(dim=(1, 2), keepdim=True) + 1e-5).sqrt()
    return channels_last(grey - 0.7, 2 * (grey + 0.03).sqrt() - 1.5)


class LandmarkNet(nn.Module):
    def __init__(self, widths: list[int], blocks: list[int]) -> None:
        super().__init__()
        self.config = {"widths": widths, "blocks": blocks}
        self.stem = Conv(2, widths[0], kernel=4, stride=2)
        self.unet = UNet(widths, blocks, HEATMAP_GRID)
        self.maps = nn.Conv2d(widths[0], 4 + TISSUE_CLASSES, 1)
        self.view = nn.Linear(widths[-1], 2)

    def forward(self, images: torch.Tensor) -> LandmarkOutput:
        """`images` is (batch, depths, lines) in 0..1, at any polar resolution from GRID up."""
        patches = self.stem(grey_features(resize(images, GRID, "area"))).relu_()
        features, coarsest = self.unet(patches)
        maps = self.maps(features).contiguous()
        return LandmarkOutput(maps[:, :4], maps[:, 4:], self.view(coarsest.mean(dim=(2, 3))))


def heatmaps(logits: torch.Tensor, power: float = 2.0) -> torch.Tensor:
    """Maps that each sum to one. Squaring keeps a faint second peak from dragging the centre of mass."""
    flat = power * logits.flatten(-2)
    # The clamp keeps subnormal numbers, which are slow, out of the maps and their gradients.
    return (
        (flat - flat.detach().amax(dim=-1, keepdim=True)).clamp(min=-30).softmax(dim=-1).reshape(logits.shape)
    )


def blood_and_muscle(tissue_logits: torch.Tensor) -> torch.Tensor:
    """(batch, 2, *HEATMAP_GRID) probabilities. Leaflets count as blood, since they sweep through it."""
    probabilities = tissue_logits.softmax(dim=1)
    groups = (constant(classes, tissue_logits.device) for classes in (_BLOOD, _MUSCLE))
    return torch.stack([probabilities.index_select(1, group).sum(dim=1) for group in groups], dim=1)


@cache
def cell_centres(device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
    """The depth of each heatmap row and the line of each column."""
    rows, columns = (
        (torch.arange(cells, device=device) + 0.5) * (size / cells) - 0.5
        for cells, size in zip(HEATMAP_GRID, (DEPTHS, LINES), strict=True)
    )
    return rows, columns


def centre_of_mass(maps: torch.Tensor) -> torch.Tensor:
    """Heatmaps (..., rows, columns) to (..., 2) depth and line."""
    depths, lines = cell_centres(maps.device)
    return torch.stack([maps.sum(dim=-1) @ depths, maps.sum(dim=-2) @ lines], dim=-1)
