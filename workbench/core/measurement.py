"""Some lines of an image, and the posterior that a sampler makes of them."""

from typing import NamedTuple, Protocol

import numpy as np
import torch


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


class Sampler(Protocol):
    """Called once a frame, in order; it remembers one scan's lines."""

    def sample(self, measurement: Measurement, count: int, steps: int) -> Posterior: ...


def grey_levels(pixels: np.ndarray, device: torch.device) -> torch.Tensor:
    """uint8 to float32 in 0..1."""
    return torch.from_numpy(pixels.copy()).to(device) / 255


def keep_lines(frame: torch.Tensor, mask: torch.Tensor) -> Measurement:
    return Measurement(torch.where(mask, frame, 0.0), mask)


def project(images: torch.Tensor, measurement: Measurement) -> torch.Tensor:
    """The nearest images (..., depths, lines) that agree with the measurement."""
    return torch.where(measurement.mask, measurement.values, images)
