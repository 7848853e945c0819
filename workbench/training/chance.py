"""Random numbers for augmentation, on torch's default device."""

import torch


def uniform(low: float, high: float, *shape: int) -> torch.Tensor:
    return low + (high - low) * torch.rand(shape)


def chance(probability: float, *shape: int) -> torch.Tensor:
    return torch.rand(shape) < probability


def sometimes(probability: float, most: float, *shape: int) -> torch.Tensor:
    """Uniform up to `most` with this probability, and otherwise zero."""
    return chance(probability, *shape) * uniform(0, most, *shape)
