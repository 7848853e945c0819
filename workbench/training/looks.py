"""Random brightness and texture, far beyond the simulator's, so that no model can learn its quirks."""

import math
from typing import NamedTuple

import torch

from workbench.echo.sector import GRID
from workbench.filters import blur_matrix, resize
from workbench.training.chance import chance, smooth_noise, sometimes, uniform

_FIELD = (64, 32)


class Look(NamedTuple):
    """Drawn once and then applied to any frames of a clip. Every field starts with the batch."""

    shading: torch.Tensor
    """Log gain by place: broad, then in patches and layers that break up walls."""
    clutter: torch.Tensor
    """Haze, and bright streaks that belong to no structure."""
    ghost: torch.Tensor
    """The strength, by place, of an upside-down copy: clutter that beats with the heart."""
    unrest: torch.Tensor
    """What changes with each frame: gain in patches, as tissue leaves the plane, and noise."""
    tone: torch.Tensor
    """Black level, gain, gamma, two bends of the grey map, and the number of grey levels."""

    @classmethod
    def draw(cls, batch: int) -> "Look":
        def field(rows: int, columns: int) -> torch.Tensor:
            return smooth_noise((batch, rows, columns), _FIELD)

        def amount(probability: float, most: float) -> torch.Tensor:
            return sometimes(probability, most, batch, 1, 1)

        shading = uniform(0.12, 0.4, batch, 1, 1) * field(6, 5) + amount(0.5, 0.35) * field(16, 10)
        shading = shading + amount(0.5, 0.35) * field(48, 8) + amount(0.3, 0.25) * field(48, 24)
        shading = shading - amount(0.3, 2.0) * (field(10, 8) - 1).clamp(0, 0.8)
        haze = amount(0.35, 0.2) * (0.7 + 0.6 * field(4, 3)).clamp(min=0) * (1 + 0.2 * field(48, 12))
        streaks = amount(0.35, 0.5) * (field(48, 10) - 1.4).clamp(min=0) * field(5, 4).clamp(0, 1)
        tone = [
            uniform(-0.08, 0.12, batch) * chance(0.5, batch),
            (1 + sometimes(0.25, 1.2, batch)) * (0.25 * torch.randn(batch)).exp(),
            (0.25 * torch.randn(batch)).exp(),
            *uniform(-0.45, 0.45, 2, batch),
            torch.where(chance(0.15, batch), uniform(5, 24, batch).round(), 255),
        ]
        return cls(
            shading,
            haze + streaks,
            amount(0.25, 0.35) * (0.5 + field(4, 4)).clamp(0, 1),
            torch.stack([sometimes(0.5, 0.25, batch), sometimes(0.3, 0.04, batch)], dim=1),
            torch.stack(tone, dim=1),
        )

    def __call__(self, grey: torch.Tensor) -> torch.Tensor:
        """(batch, rows, columns) in 0..1, before and after."""
        batch, shape = len(grey), (grey.shape[1], grey.shape[2])
        flicker, noise = self.unrest.T[..., None, None]
        black, gain, gamma, bend, ripple, levels = self.tone.T[..., None, None]
        shading = self.shading + flicker * smooth_noise((batch, 24, 10), _FIELD)
        added = resize(self.clutter, shape) + resize(self.ghost, shape) * grey.flip(1)
        grey = grey * resize(shading.exp(), shape)
        grey = grey + added * (1 - grey).clamp(min=0) + noise * resize(torch.randn(batch, *GRID), shape)
        grey = (((grey - black) * gain).clamp(1e-4, 1).log() * gamma).exp()
        turn = 2 * math.pi * grey
        grey = grey + (bend * turn.sin() + ripple * (2 * turn).sin() / 2) / (2 * math.pi)
        return (grey * levels).round() / levels


def refocus(images: torch.Tensor) -> torch.Tensor:
    """Some of (batch, *GRID) blurred in places, as posterior samples are, and some with enhanced edges."""
    batch = len(images)
    soft = blur_matrix(GRID[0], uniform(0.5, 1.4)) @ images @ blur_matrix(GRID[1], uniform(0.6, 2.2)).T
    blurred = chance(0.45, batch, 1, 1) * resize(uniform(0.2, 1.6, batch, 1, 6), GRID).clamp(max=1)
    return torch.lerp(images, soft, blurred - sometimes(0.2, 1.5, batch, 1, 1)).clamp(0, 1)
