"""A diffusion model of the current frame, given every line so far and the beliefs of earlier beats.

A recurrent network runs once a frame and gives each pixel a mean and a standard deviation. A much smaller
one then draws the standardised residual. It is a distributional denoiser: from a noisy residual it draws a
clean one, where the usual kind gives their mean. So the spread is right after any number of steps, even one.
"""

from typing import NamedTuple

import torch
from torch import nn
from torch.nn.functional import avg_pool2d, pad, pixel_shuffle, softplus

from workbench.core.filters import resize
from workbench.echo.networks.landmark_net import TISSUE_CLASSES
from workbench.echo.networks.line_memory import moved
from workbench.echo.networks.scan_memory import STATE_CHANNELS, STATE_GRID, ScanMemory
from workbench.echo.networks.unet import Conv, UNet, channels_last
from workbench.echo.sector import GRID

PURE_NOISE = 30.0
"""The first step's noise level, at which nothing of a residual of unit variance is left."""
_CELL = (GRID[0] // STATE_GRID[0], GRID[1] // STATE_GRID[1])
_CANDIDATES = 7
_PATCH = 4


class Moments(NamedTuple):
    mean: torch.Tensor
    """(batch, *GRID) grey level in about 0..1."""
    deviation: torch.Tensor
    """(batch, *GRID)."""
    grain: torch.Tensor
    """(batch, *GRID): the deviation of the speckle that is finer than GRID, for each root of grey level."""
    features: torch.Tensor
    """What the denoiser is told."""


class RecurrentPrior(nn.Module):
    def __init__(self, widths: list[int], blocks: list[int], denoiser_widths: list[int]) -> None:
        super().__init__()
        self.config = {"widths": widths, "blocks": blocks, "denoiser_widths": denoiser_widths}
        self.stem = nn.Conv2d(12, widths[0], (6, 2), _CELL, (1, 0))
        self.column_stem = nn.Conv2d(8, widths[0], (1, 4), (1, 2), (0, 1))
        self.state_stem = nn.Conv2d(STATE_CHANNELS, widths[0], 1)
        self.unet = UNet(widths, blocks, STATE_GRID)
        self._outputs = [2 + _CANDIDATES + 1, 2 * _CELL[0] * _CELL[1], STATE_CHANNELS, STATE_CHANNELS]
        self.head = nn.Conv2d(widths[0], sum(self._outputs), 1)
        self.tissue = nn.Conv2d(widths[0], TISSUE_CLASSES, 1)
        """Only training uses it."""

        width = denoiser_widths[0]
        self.tell = Conv(widths[0], width, kernel=1)
        self.noisy_stem = nn.Conv2d(3, width, _PATCH + 2, _PATCH, 1)
        self.noise_level = nn.Linear(1, width)
        self.denoiser = UNet(denoiser_widths, [1], (GRID[0] // _PATCH, GRID[1] // _PATCH))
        self.clean_head = nn.Conv2d(2 * width, _PATCH**2 + 1, 1)
        self.head.weight.data[: sum(self._outputs[:2])] *= 0.05

    def observe(
        self, memory: ScanMemory, values: torch.Tensor, mask: torch.Tensor
    ) -> tuple[Moments, ScanMemory]:
        """Move on one frame. `values` (batch, depths, lines) is read only where `mask` is true."""
        lines = memory.lines.record(values, mask)
        last, before, doubt = lines.beliefs.unbind(1)
        recalled = memory.beats.recall(lines.latest, mask)
        sharp, broad = recalled.images_or(last)
        images, expected, nearness = lines.interpolations(last, sharp)
        surprise, sharp_surprise = (images[0] - each for each in expected)

        # Grey levels are given in units of the picture's own brightness, so that the gain does not matter.
        unit = images[4].square().mean(dim=(1, 2), keepdim=True).sqrt() + 0.02
        greys = channels_last(
            *images, last, sharp, broad, 2 * (last - before), 2 * surprise, 2 * sharp_surprise, 3 * doubt
        )
        filled = recalled.filled.sqrt()[:, None].expand_as(recalled.deviation)
        columns = torch.stack([*nearness, 3 * recalled.deviation / unit[:, 0], filled], dim=1)[:, :, None]
        cells = self.stem(greys / unit[:, None]) + self.column_stem(columns) + self.state_stem(memory.state)
        features, _ = self.unet(cells.relu_())
        smooth, fine, news, gate = self.head(features).split(self._outputs, dim=1)
        flow, choice, grain = resize(smooth.contiguous(), GRID).split([2, _CANDIDATES, 1], dim=1)
        detail, spread = fine.unflatten(1, (2, *_CELL)).permute(1, 0, 4, 2, 5, 3).reshape(2, -1, *GRID)

        # The last belief is moved with the tissue, then mixed with the lines and with the earlier beats.
        carried = moved(last, flow)
        candidates = [
            carried,
            carried + surprise,
            images[0],
            images[2],
            images[4],
            sharp + sharp_surprise,
            broad,
        ]
        mean = (choice.softmax(dim=1) * torch.stack(candidates, dim=1)).sum(dim=1) + 0.4 * unit * detail
        deviation = 0.3 * unit * softplus(spread) + 0.003
        moments = Moments(mean, deviation, 0.06 * softplus(grain[:, 0]), features)
        state = memory.state.lerp(news.tanh(), gate.sigmoid())
        return moments, ScanMemory(lines, memory.beats, state).believe(mean, deviation)

    def guidance(self, moments: Moments) -> tuple[torch.Tensor, torch.Tensor]:
        """What `redraw` needs of a frame: features, and the residual that moving the walls would leave.

        It takes no gradient, since the denoiser's loss must not pull the moments from their own optimum.
        """
        mean, deviation = moments.mean.detach(), moments.deviation.detach()
        edges = pad(mean[:, 2:] - mean[:, :-2], (0, 0, 1, 1)) / (2 * deviation)
        return self.tell(avg_pool2d(moments.features.detach(), (1, 2))), edges.clamp(-4, 4)

    def redraw(
        self,
        noisy: torch.Tensor,
        sigma: torch.Tensor,
        noise: torch.Tensor,
        told: torch.Tensor,
        edges: torch.Tensor,
    ) -> torch.Tensor:
        """A clean residual, drawn by fresh unit `noise`, given `noisy` (n, *GRID) at the level `sigma` (n,).

        It is scaled as a unit Gaussian's posterior is, so that the network gives unit variance at any level.
        """
        scale = (1 + sigma.square()).rsqrt()[:, None, None]
        patches = self.noisy_stem(channels_last(scale * noisy, noise, edges.expand_as(noise)))
        features, _ = self.denoiser((told + patches + self.noise_level(scale[:, 0])[..., None, None]).relu_())
        texture, shift = self.clean_head(torch.cat([features, patches], dim=1)).split(_PATCH**2, dim=1)
        drawn = pixel_shuffle(texture, _PATCH)[:, 0] + resize(shift[:, 0], GRID) * edges
        return scale * (scale * noisy + sigma[:, None, None] * drawn)
