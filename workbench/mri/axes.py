"""Coordinates along the axes of a cine: spatial frequency, and time as a cycle."""

import torch


def frequencies(size: int) -> torch.Tensor:
    """(size,) cycles across the field of view, for each sample of a centred axis."""
    return torch.arange(size, dtype=torch.float32) - size // 2


def periodic_interpolation(frames: int, times: torch.Tensor) -> torch.Tensor:
    """(len(times), frames): band-limited values at `times`, in cycles, from one cycle of `frames` frames."""
    harmonics = torch.fft.fftfreq(frames, 1 / frames)
    lags = times[:, None] - torch.arange(frames) / frames
    return torch.cos(2 * torch.pi * lags[..., None] * harmonics).mean(dim=-1)
