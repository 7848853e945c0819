"""A diffusion model of the current frame, conditioned on the lines acquired so far and on earlier beats.

The conditioning runs once a frame and gives a mean and a standard deviation for each pixel. Diffusion
then runs on the standardised residual, where a much smaller network and a few steps are enough.
"""

from typing import Any, NamedTuple

import torch
from torch import nn
from torch.nn.functional import pixel_shuffle, softplus

from workbench.core.filters import resize
from workbench.echo.networks.landmark_net import HEATMAP_GRID, TISSUE_CLASSES
from workbench.echo.networks.line_memory import moved
from workbench.echo.networks.scan_memory import ScanMemory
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
    def __init__(
        self, widths: list[int], blocks: list[int], denoiser_widths: list[int], recalls_beats: bool = False
    ) -> None:
        super().__init__()
        self.config: dict[str, Any] = {"widths": widths, "blocks": blocks, "denoiser_widths": denoiser_widths}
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
        if recalls_beats:
            self.add_recall()

    @property
    def recalls_beats(self) -> bool:
        return "recalls_beats" in self.config

    def add_recall(self) -> None:
        """Layers for the earlier beats. They start all but silent, so that trained weights stay good."""
        width = self.config["widths"][0]
        self.config["recalls_beats"] = True
        self.recall_stem, self.recall_head = nn.Conv2d(7, width, 2, 2, bias=False), nn.Conv2d(width, 3, 1)
        for layer in (self.recall_stem, self.recall_head):
            nn.init.zeros_(layer.weight)
        nn.init.constant_(self.recall_head.get_parameter("bias"), -2.5)

    def observe(
        self, memory: ScanMemory, values: torch.Tensor, mask: torch.Tensor
    ) -> tuple[Condition, ScanMemory]:
        """Move on one frame. `values` (batch, depths, lines) is read only where `mask` is true."""
        lines = memory.lines.record(values, mask)
        last, before, doubt = lines.beliefs.unbind(1)
        recalled = memory.beats.recall(lines.latest, mask) if self.recalls_beats else None
        earlier = recalled.images_or(last) if recalled else ()
        images, expected, columns = lines.interpolations(last, *earlier)
        surprise, *earlier_surprises = (images[0] - each for each in expected)
        greys = [4 * image - 1 for image in (*images, expected[0], last)]
        changes = [8 * (last - before), 8 * surprise, 10 * doubt - 1]
        nearness = [row[:, None].expand_as(last) for row in columns]
        cells = self.stem(channels_last(*greys, *changes, *nearness))
        if recalled:
            gaps = [8 * each for each in (*(image - last for image in earlier), *earlier_surprises)]
            fits_better = 12 * (surprise.abs() - earlier_surprises[0].abs())
            surer = (
                20 * (doubt.mean(dim=1) - recalled.deviation)[:, None] * recalled.filled.sign()[:, None, None]
            )
            ripeness = recalled.filled.sqrt()[:, None, None]
            cells = cells + self.recall_stem(
                channels_last(*gaps, fits_better, surer.expand_as(last), ripeness.expand_as(last))
            )
        features, _ = self.unet(cells.relu_())
        smooth, detail, tissue = (
            self.head(features).contiguous().split([_CANDIDATES + 3, 4, TISSUE_CLASSES], 1)
        )
        flow, choice, spread = resize(smooth, GRID).split([2, _CANDIDATES, 1], dim=1)

        # The last belief is moved with the tissue, then mixed with the lines and with the earlier beats.
        carried = moved(last, flow)
        candidates = [carried, carried + surprise, images[0], images[2], images[4]]
        if recalled:
            candidates += [earlier[0], *map(torch.add, earlier, earlier_surprises)]
            choice = torch.cat([choice, resize(self.recall_head(features).contiguous(), GRID)], dim=1)
        mean = (choice.softmax(dim=1) * torch.stack(candidates, dim=1)).sum(dim=1)
        mean, deviation = mean + 0.1 * pixel_shuffle(detail, 2)[:, 0], 0.1 * softplus(spread[:, 0]) + 0.004
        # The denoiser's loss must not pull the mean away from its own optimum.
        condition = Condition(mean, deviation, self.tell(features.detach()), tissue)
        return condition, memory._replace(lines=lines).believe(mean, deviation)

    def denoise(self, noisy: torch.Tensor, sigma: torch.Tensor, condition: Condition) -> torch.Tensor:
        """The standardised residual, from `noisy` (batch, *GRID) = residual + `sigma` (batch,) x noise."""
        scale = (1 + sigma.square()).rsqrt()[:, None, None]
        gain, shift = self.noise_level(sigma.log()[:, None])[..., None, None].chunk(2, dim=1)
        patches = self.noisy_stem(channels_last(scale * noisy)) * (1 + gain)
        features, _ = self.denoiser((condition.features + patches + shift).relu_())
        correction = pixel_shuffle(self.clean_head(torch.cat([features, patches], dim=1)), _PATCH)[:, 0]
        return scale * (scale * noisy + sigma[:, None, None] * correction)
