"""Random changes of display and of image quality."""

from typing import NamedTuple

import torch

from workbench.core.filters import blur_matrix, resize
from workbench.echo.networks.close_up_net import FINEST
from workbench.training.chance import chance, sometimes, uniform


class Look(NamedTuple):
    """Drawn once and then applied to any frames of a clip. Every field starts with the batch."""

    shading: torch.Tensor
    """Log gain by place."""
    tone: torch.Tensor
    """Black level, gain, gamma and number of grey levels."""
    ghost: torch.Tensor
    """By place, the strength of another patient's echoes. They stand for clutter that has a structure."""

    @classmethod
    def draw(cls, batch: int) -> "Look":
        tone = [
            uniform(-0.08, 0.12, batch) * chance(0.5, batch),
            (1 + sometimes(0.25, 1.2, batch)) * (0.25 * torch.randn(batch)).exp(),
            (0.25 * torch.randn(batch)).exp(),
            torch.where(chance(0.2, batch), uniform(5, 24, batch).round(), 255),
        ]
        ghost = sometimes(0.3, 0.55, batch, 1, 1) * uniform(-0.4, 1.3, batch, 5, 4).clamp(0, 1)
        return cls(
            uniform(0.15, 0.4, batch, 1, 1) * torch.randn(batch, 6, 5), torch.stack(tone, dim=1), ghost
        )

    def __call__(self, grey: torch.Tensor) -> torch.Tensor:
        """(batch, rows, columns) in 0..1, before and after."""
        black, gain, gamma, levels = self.tone.T[..., None, None]
        shading, ghost = (
            resize(field, (grey.shape[1], grey.shape[2])) for field in (self.shading.exp(), self.ghost)
        )
        grey = grey.hypot(ghost * grey.roll(1, dims=0) * (grey > 0)) * shading
        grey = (((grey - black) * gain).clamp(1e-4, 1).log() * gamma).exp()
        return (grey * levels).round() / levels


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
