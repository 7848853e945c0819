"""Random changes of display and of image quality."""

from typing import NamedTuple

import torch
from torch.nn.functional import conv2d

from workbench.core.filters import blur_matrix, resize
from workbench.echo.networks.close_up_net import FINEST
from workbench.training.chance import chance, sometimes, uniform

PATCH_GRID = (24, 12)
_KERNEL = 7
_DESPECKLING_CELLS = (2.0, 1.6)
"""The neighbourhood of the speckle filter, as standard deviations in depths and beams."""


def _random_kernels(batch: int) -> torch.Tensor:
    """(batch, 1, _KERNEL, _KERNEL). Each sums to one and is point-symmetric, so it moves no border."""
    offsets = (torch.arange(_KERNEL) - _KERNEL // 2).square()
    distances = offsets[:, None] + offsets
    envelope = (-0.5 * distances / uniform(0.7, 2.0, batch, 1, 1, 1).square()).exp()
    weights = envelope * (0.6 + torch.randn(envelope.shape))
    weights = weights + weights.flip(2, 3)
    weights = sometimes(0.5, 1.6, batch, 1, 1, 1) * weights / weights.abs().sum(dim=(2, 3), keepdim=True)
    return weights + (distances == 0) * (1 - weights.sum(dim=(2, 3), keepdim=True))


def _despeckled(grey: torch.Tensor, noise: torch.Tensor) -> torch.Tensor:
    """Lee's filter (1980): contrast below `noise` is smoothed, and borders are kept."""
    down, across = map(blur_matrix, grey.shape[1:], _DESPECKLING_CELLS)
    mean, mean_square = down @ torch.stack([grey, grey.square()]) @ across.T
    variance = (mean_square - mean.square()).clamp(min=0) + 1e-8
    return mean.lerp(grey, variance / (variance + noise.square()))


class Look(NamedTuple):
    """Drawn once and then applied to any frames of a clip. Every field starts with the batch."""

    shading: torch.Tensor
    """Log gain by place."""
    patches: torch.Tensor
    """The same on a finer grid, by which a stretch of a wall fades or lights up."""
    tone: torch.Tensor
    """Black level, gain, gamma, the grey of an empty cavity, and number of grey levels."""
    ghost: torch.Tensor
    """By place, the strength of another patient's echoes. They stand for clutter that has a structure."""
    kernel: torch.Tensor
    """A scanner's own filter, so that the texture of our speckle is no cue."""
    despeckling: torch.Tensor

    @classmethod
    def draw(cls, batch: int) -> "Look":
        tone = [
            uniform(-0.08, 0.12, batch) * chance(0.5, batch) + sometimes(0.1, 0.15, batch),
            (1 + sometimes(0.25, 1.2, batch)) * (0.25 * torch.randn(batch)).exp(),
            (0.25 * torch.randn(batch) - sometimes(0.2, 0.8, batch)).exp(),
            sometimes(0.15, 0.3, batch),
            torch.where(chance(0.2, batch), uniform(5, 24, batch).round(), 255),
        ]
        return cls(
            shading=uniform(0.15, 0.4, batch, 1, 1) * torch.randn(batch, 6, 5),
            patches=sometimes(0.5, 0.35, batch, 1, 1) * torch.randn(batch, *PATCH_GRID),
            tone=torch.stack(tone, dim=1),
            ghost=sometimes(0.3, 0.55, batch, 1, 1) * uniform(-0.4, 1.3, batch, 5, 4).clamp(0, 1),
            kernel=_random_kernels(batch),
            despeckling=sometimes(0.4, 0.2, batch, 1, 1),
        )

    def __call__(self, grey: torch.Tensor) -> torch.Tensor:
        """(batch, rows, columns) in 0..1, before and after."""
        black, gain, gamma, floor, levels = self.tone.T[..., None, None]
        shading, patches, ghost = (
            resize(field, (grey.shape[1], grey.shape[2]))
            for field in (self.shading.exp(), self.patches.exp(), self.ghost)
        )
        shown = grey.amax(dim=1, keepdim=True) > 0
        grey = grey.hypot(ghost * grey.roll(1, dims=0) * (grey > 0)) * shading * patches
        grey = _despeckled(conv2d(grey, self.kernel, padding="same", groups=len(grey)), self.despeckling)
        grey = (((grey - black) * gain).clamp(1e-6, 1).log() * gamma).exp()
        return ((grey + floor * shown * (1 - grey)) * levels).round() / levels


def degrade(images: torch.Tensor) -> torch.Tensor:
    """(batch, *FINEST) with blur as in posterior samples, edge enhancement, haze, dropouts and noise."""
    batch = len(images)
    soft = blur_matrix(FINEST[0], uniform(0.9, 2.6)) @ images @ blur_matrix(FINEST[1], uniform(1.0, 4.4)).T
    blurred = chance(0.35, batch, 1, 1) * resize(uniform(0.4, 2.0, batch, 1, 6), FINEST).clamp(max=1)
    images = torch.lerp(images, soft, blurred - sometimes(0.2, 1.2, batch, 1, 1)).clamp(0, 1)
    haze = resize(uniform(-0.05, 0.25, batch, 4, 3).clamp(min=0) * chance(0.15, batch, 1, 1), FINEST)
    images = images + haze * (1 - images) * (images.amax(dim=1, keepdim=True) > 0)
    dropout = resize(torch.randn(batch, 10, 8), FINEST, "bicubic").sub(1.0).clamp(0, 0.8)
    images = images * (1 - dropout * chance(0.25, batch, 1, 1))
    return images + sometimes(0.2, 0.04, batch, 1, 1) * torch.randn(FINEST)
