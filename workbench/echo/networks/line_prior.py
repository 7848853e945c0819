"""A diffusion model of the current frame, conditioned on the lines acquired so far.

The conditioning runs once a frame and gives a mean and a standard deviation for each pixel. Diffusion
then runs on the standardised residual, where a much smaller network and a few steps are enough.
"""

from typing import NamedTuple

import torch
from torch import nn
from torch.nn.functional import pixel_shuffle, softplus

from workbench.core.filters import resize
from workbench.echo.networks.landmark_net import HEATMAP_GRID, TISSUE_CLASSES
from workbench.echo.networks.line_memory import LineMemory, moved
from workbench.echo.networks.unet import Conv, UNet, channels_last
from workbench.echo.sector import GRID

_CANDIDATES = 5
_PATCH = 4


class Condition(NamedTuple):
    mean: torch.Tensor
    """(batch, *GRID) grey level in about 0..1."""
    deviation: torch.Tensor
    """(batch, *GRID)."""
    features: torch.Tensor
    """What the denoiser is told."""
    tissue_logits: torch.Tensor
    """(batch, TISSUE_CLASSES, *HEATMAP_GRID); only training uses them."""


class LinePrior(nn.Module):
    def __init__(self, widths: list[int], blocks: list[int], denoiser_widths: list[int]) -> None:
        super().__init__()
        self.config = {"widths": widths, "blocks": blocks, "denoiser_widths": denoiser_widths}
        self.stem = Conv(16, widths[0], kernel=2, stride=2)
        self.unet = UNet(widths, blocks, HEATMAP_GRID)
        self.head = nn.Conv2d(widths[0], 2 + _CANDIDATES + 1 + 4 + TISSUE_CLASSES, 1)

        width = denoiser_widths[0]
        self.tell = Conv(widths[0], width, kernel=2, stride=2)
        self.noisy_stem = nn.Conv2d(1, width, _PATCH + 2, _PATCH, 1)
        self.noise_level = nn.Sequential(nn.Linear(1, 32), nn.SiLU(), nn.Linear(32, 2 * width))
        self.denoiser = UNet(denoiser_widths, [1], (GRID[0] // _PATCH, GRID[1] // _PATCH))
        self.clean_head = nn.Conv2d(2 * width, _PATCH**2, 1)
        for layer in (self.head, self.clean_head):
            layer.weight.data *= 0.05

    def condition(self, memory: LineMemory) -> Condition:
        last, before, deviation = memory.beliefs.unbind(1)
        images, expected, columns = memory.interpolations(last)
        images, nearness = images + expected, [row[:, None].expand_as(last) for row in columns]
        greys = [4 * image - 1 for image in (*images, last)]
        changes = [8 * (last - before), 8 * (images[0] - images[-1]), 10 * deviation - 1]
        features, _ = self.unet(self.stem(channels_last(*greys, *changes, *nearness)).relu_())
        smooth, detail, tissue = (
            self.head(features).contiguous().split([_CANDIDATES + 3, 4, TISSUE_CLASSES], 1)
        )
        flow, choice, spread = resize(smooth, GRID).split([2, _CANDIDATES, 1], dim=1)

        # The last belief is moved with the tissue, then mixed with the interpolations.
        carried = moved(last, flow)
        candidates = torch.stack(
            [carried, carried + images[0] - images[-1], images[0], images[2], images[4]], dim=1
        )
        mean = (choice.softmax(dim=1) * candidates).sum(dim=1) + 0.1 * pixel_shuffle(detail, 2)[:, 0]
        # The denoiser's loss must not pull the mean away from its own optimum.
        return Condition(mean, 0.1 * softplus(spread[:, 0]) + 0.004, self.tell(features.detach()), tissue)

    def denoise(self, noisy: torch.Tensor, sigma: torch.Tensor, condition: Condition) -> torch.Tensor:
        """The standardised residual, from `noisy` (batch, *GRID) = residual + `sigma` (batch,) x noise."""
        scale = (1 + sigma.square()).rsqrt()[:, None, None]
        gain, shift = self.noise_level(sigma.log()[:, None])[..., None, None].chunk(2, dim=1)
        patches = self.noisy_stem(channels_last(scale * noisy)) * (1 + gain)
        features, _ = self.denoiser((condition.features + patches + shift).relu_())
        correction = pixel_shuffle(self.clean_head(torch.cat([features, patches], dim=1)), _PATCH)[:, 0]
        return scale * (scale * noisy + sigma[:, None, None] * correction)
