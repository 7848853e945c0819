"""Some lines of an image, and the posterior that a sampler makes of them."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
import torch

_SPECKLE_REACH = 1.5 / 256
"""How far a line's speckle reaches, as the standard deviation of a Gaussian, in widths of the sector."""


class Measurement(NamedTuple):
    values: torch.Tensor
    """(depths, lines), zero off the acquired lines."""
    mask: torch.Tensor
    """bool (lines,)."""


class Posterior(NamedTuple):
    samples: torch.Tensor
    """(samples, depths, lines) in 0..1."""
    variance: torch.Tensor
    """(depths, lines)."""


class PosteriorWithMean(NamedTuple):
    """From a sampler that knows the mean better than a few samples tell. The first two may be coarser."""

    draw: Callable[[], torch.Tensor]
    """Gives the samples, which cost nothing until they are wanted."""
    variance: torch.Tensor
    mean: torch.Tensor
    """(depths, lines)."""


class Sampler(Protocol):
    """Called once a frame, in order; it remembers one scan's lines."""

    def sample(self, measurement: Measurement, count: int, steps: int) -> Posterior | PosteriorWithMean: ...


def grey_levels(pixels: np.ndarray, device: torch.device) -> torch.Tensor:
    """uint8 to float32 in 0..1."""
    return torch.from_numpy(pixels.copy()).to(device) / 255


def project(images: torch.Tensor, measurement: Measurement) -> torch.Tensor:
    """The nearest images (..., depths, lines) that agree with the measurement."""
    return torch.where(measurement.mask, measurement.values, images)


def blend_in(images: torch.Tensor, measurement: Measurement) -> torch.Tensor:
    """As `project`, but each line's correction fades out over its neighbours, so that it leaves no seam.

    The measurement may have a batch axis, which `images` (..., depths, lines) then share.
    """
    values, mask = measurement
    lines = torch.arange(mask.shape[-1], device=mask.device)
    # Leaving out the lines that were not acquired is quicker, but would make the host wait for a GPU.
    taken = mask.nonzero()[:, 0] if mask.is_cpu and mask.ndim == 1 else slice(None)
    gaps = (lines[taken, None] - lines) / (_SPECKLE_REACH * len(lines))
    weights = (-0.5 * gaps.square()).clamp(min=-20).exp() * ~mask[..., None, :] + (gaps == 0)
    weights = weights * mask[..., taken, None]
    return images + (values[..., taken] - images[..., taken]) @ (
        weights / weights.sum(dim=-2, keepdim=True).clamp(min=1)
    )
