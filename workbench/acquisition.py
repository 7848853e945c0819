"""Acquiring some lines of a frame. Nothing else that forms an estimate sees a full frame."""

from typing import NamedTuple

import torch


class Measurement(NamedTuple):
    values: torch.Tensor
    """(depths, lines), zero off the acquired lines."""
    mask: torch.Tensor
    """bool (lines,)."""


def measure(frame: torch.Tensor, mask: torch.Tensor) -> Measurement:
    return Measurement(torch.where(mask, frame, 0.0), mask)


def project(images: torch.Tensor, measurement: Measurement) -> torch.Tensor:
    """The nearest images (..., depths, lines) that agree with the measurement."""
    return torch.where(measurement.mask, measurement.values, images)


def line_scores(pixel_map: torch.Tensor) -> torch.Tensor:
    """(depths, lines) to (lines,)."""
    return pixel_map.sum(dim=0)
