"""Random numbers for augmentation, on torch's default device."""

import torch

from workbench.filters import resize


def uniform(low: float, high: float, *shape: int) -> torch.Tensor:
    return low + (high - low) * torch.rand(shape)


def chance(probability: float, *shape: int) -> torch.Tensor:
    return torch.rand(shape) < probability


def sometimes(probability: float, most: float, *shape: int) -> torch.Tensor:
    """Uniform up to `most` with this probability, and otherwise zero."""
    return chance(probability, *shape) * uniform(0, most, *shape)


def smooth_noise(knots: tuple[int, ...], shape: tuple[int, int]) -> torch.Tensor:
    """Unit normal values at `knots` (..., rows, columns), interpolated to (..., *shape)."""
    return resize(torch.randn(knots), shape, "bicubic")
