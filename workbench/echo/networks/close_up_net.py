"""The second look: the calipers, from a scan-converted window on the ventricle."""

from typing import Any, NamedTuple, cast

import torch
from torch import nn

from workbench.core.filters import resize
from workbench.core.model_store import load_model
from workbench.echo.networks.landmark_net import TISSUE_CLASSES, LandmarkNet, grey_features
from workbench.echo.networks.unet import Conv, UNet
from workbench.echo.sector import DEPTHS, LINES, Sector
from workbench.echo.window import Window, centres

PICTURE = (112, 80)
"""Of an adult, about 0.11 cm a row and 0.13 cm a column."""
CLOSE_UP_GRID = (56, 40)
FINEST = (DEPTHS, LINES // 2)
"""The depths and lines from which the picture is cut. Scanners fire fewer beams than they display."""


def at_finest(images: torch.Tensor) -> torch.Tensor:
    return resize(images, FINEST, "area") if images.shape[-1] > FINEST[1] else images


class CloseUpOutput(NamedTuple):
    heatmap_logits: torch.Tensor
    """(batch, 4, *CLOSE_UP_GRID), the septum first."""
    tissue_logits: torch.Tensor
    """(batch, TISSUE_CLASSES, *CLOSE_UP_GRID); only training uses them."""
    long_axis_logit: torch.Tensor
    """(batch,): is it a parasternal long axis."""
    opening_logit: torch.Tensor
    """(batch,): its sigmoid is the mitral valve's opening, from 0, shut, to 1."""


class CloseUpNet(nn.Module):
    def __init__(self, widths: list[int], blocks: list[int]) -> None:
        super().__init__()
        self.stem = Conv(2, widths[0], kernel=4, stride=2)
        self.unet = UNet(widths, blocks, CLOSE_UP_GRID)
        self.maps = nn.Conv2d(widths[0], 4 + TISSUE_CLASSES, 1)
        self.view = nn.Linear(widths[-1], 2)

    def forward(self, images: torch.Tensor, sector: Sector, window: Window) -> CloseUpOutput:
        """`images` is (batch, depths, lines) in 0..1, at any polar resolution."""
        # Speckle is finer than a row, so two samples are averaged for each.
        picture = resize(window.cut(at_finest(images), sector, (2 * PICTURE[0], PICTURE[1])), PICTURE, "area")
        features, coarsest = self.unet(self.stem(grey_features(picture)).relu_())
        maps = self.maps(features).contiguous()
        return CloseUpOutput(maps[:, :4], maps[:, 4:], *self.view(coarsest.mean(dim=(2, 3))).unbind(1))


class CascadeNet(nn.Module):
    """An overview of the polar frame finds the ventricle, and a close-up measures it."""

    def __init__(self, overview: dict[str, Any], close_up: dict[str, Any]) -> None:
        super().__init__()
        self.config = {"overview": overview, "close_up": close_up}
        self.overview, self.close_up = LandmarkNet(**overview), CloseUpNet(**close_up)


def load_landmarks(name: str, device: torch.device) -> CascadeNet | LandmarkNet:
    """A frozen landmark model of either design."""
    return cast(CascadeNet | LandmarkNet, load_model(name, (CascadeNet, LandmarkNet), device))


def calipers_in_line(maps: torch.Tensor) -> torch.Tensor:
    """Heatmaps (..., 4, rows, columns) to (..., 4, 2) in the window: centres of mass, moved onto one line.

    A wall's place along its own length is vague, and a sideways gap between its two calipers would only
    ever make it thicker. The line is the least-squares fit of column against row.
    """
    down = maps.sum(dim=-1) @ centres(maps.shape[-2], maps.device)
    across = maps.sum(dim=-2) @ centres(maps.shape[-1], maps.device)
    offsets = down - down.mean(dim=-1, keepdim=True)
    slope = (offsets * across).sum(dim=-1, keepdim=True) / (offsets.square().sum(dim=-1, keepdim=True) + 1e-3)
    return torch.stack([down, across.mean(dim=-1, keepdim=True) + slope * offsets], dim=-1)
