"""Acquiring some lines of a frame. Nothing else that forms an estimate sees a full frame."""

from typing import NamedTuple

import numpy as np
import torch


class Measurement(NamedTuple):
    values: torch.Tensor
    """(depths, lines), zero off the acquired lines."""
    mask: torch.Tensor
    """bool (lines,)."""


def grey_levels(pixels: np.ndarray, device: torch.device) -> torch.Tensor:
    """uint8 to float32 in 0..1."""
    return torch.from_numpy(pixels.copy()).to(device) / 255


def measure(frame: torch.Tensor, mask: torch.Tensor) -> Measurement:
    return Measurement(torch.where(mask, frame, 0.0), mask)


def project(images: torch.Tensor, measurement: Measurement) -> torch.Tensor:
    """The nearest images (..., depths, lines) that agree with the measurement."""
    return torch.where(measurement.mask, measurement.values, images)


def line_scores(pixel_map: torch.Tensor) -> torch.Tensor:
    """(depths, lines) to (lines,)."""
    return pixel_map.sum(dim=0)
