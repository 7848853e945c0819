"""The paper's action step: GIG's pixel entropy, and zea's window for K-Greedy."""

import numpy as np
import torch

TBIG_WINDOW = 5
GIG_WINDOW = 7
"""The windows' lengths in the paper's experiments."""


def pixel_entropy(particles: torch.Tensor, sigma: float) -> torch.Tensor:
    """(particles, depths, lines) to (depths, lines): -mean_i log mean_j exp(-(x_i - x_j)^2 / 2 sigma^2).

    The paper's sigma is 1 for images in -1..1, which is 0.5 for images in 0..1.
    """
    # A particle at a time, so that memory grows with their number and not with its square.
    densities = [torch.exp(-0.5 * ((x - particles) / sigma).square()).mean(dim=0) for x in particles]
    return -torch.stack(densities).log().mean(dim=0)


def damping_window(points: int) -> np.ndarray:
    """(points,) multipliers 1 - exp(-u^2 / 2), for u evenly spaced from -2 to 2."""
    if points < 3 or points % 2 == 0:
        raise ValueError(f"the window needs an odd number of points, 3 or more, not {points}")
    return -np.expm1(-0.5 * np.linspace(-2, 2, points) ** 2)
