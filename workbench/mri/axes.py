"""Coordinates along the axes of a cine: spatial frequency, and time as a cycle."""

import torch

_LARGEST_SEAM = 1.5
"""In a cycle, the step from the last frame to the first is at most this many times the largest other."""
_REPEAT_DIP = 0.8
"""Single real heartbeats stay above 0.95, and simulated free breathing mostly falls below 0.7."""


def frequencies(size: int) -> torch.Tensor:
    """(size,) cycles across the field of view, for each sample of a centred axis."""
    return torch.arange(size, dtype=torch.float32) - size // 2


def periodic_interpolation(frames: int, times: torch.Tensor) -> torch.Tensor:
    """(len(times), frames): band-limited values at `times`, in cycles, from one cycle of `frames` frames."""
    harmonics = torch.fft.fftfreq(frames, 1 / frames)
    lags = times[:, None] - torch.arange(frames) / frames
    return torch.cos(2 * torch.pi * lags[..., None] * harmonics).mean(dim=-1)


def interpolation(frames: int, times: torch.Tensor, cyclic: bool) -> torch.Tensor:
    """(len(times), frames): values at `times` from 0 to 1, of a cycle or of a series that is none."""
    if cyclic:
        return periodic_interpolation(frames, times)
    places = times * (frames - 1) / times.max().clamp(min=1e-6)
    return (1 - (places[:, None] - torch.arange(frames)).abs()).clamp(min=0)


def is_cycle(series: torch.Tensor) -> bool:
    """Whether the last of (frames, ...) leads into the first about as smoothly as any frame into the next."""
    if len(series) < 3:
        return True
    steps = (series - series.roll(1, 0)).abs().flatten(1).double().square().sum(dim=1)
    return bool(steps[0] <= _LARGEST_SEAM**2 * steps[1:].max())


def repeats(series: torch.Tensor) -> bool:
    """Whether real (frames, ...) holds several cycles.

    Within one cycle, frames differ more the further apart they are, up to half its length. With several, the
    difference falls again at the period.
    """
    moving = (series - series.mean(dim=0)).flatten(1).double()
    gram = moving @ moving.T
    likeness = torch.stack([gram.roll(lag, 0).trace() for lag in range(len(series) // 2 + 1)])
    differences = likeness[0] - likeness
    return bool((differences < _REPEAT_DIP * differences.cummax(dim=0).values).any())
