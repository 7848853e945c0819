"""Examples from the user's scans, on which masks are tuned and learned."""

import torch

from workbench.mri.axes import periodic_interpolation
from workbench.mri.experiment import Experiment
from workbench.mri.masks.cines import EVERY, Cine

_STRIP = 8
"""Lines leave the readout alone, so a narrow strip of columns is a whole example at a fraction of the cost.
"""
_STILL_STRIP = 96
_CALM_SHARE = 0.3
"""Strips are drawn by how much they move, since the error lies there, and by this share of the mean besides.
"""
_MOST_WARP = 0.6
"""Time runs up to this share faster or slower within a beat."""


def draw_example(experiment: Experiment, generator: torch.Generator, varied: bool = False) -> Cine:
    """A strip of a random slice. If `varied`, for training, it is flipped, scaled and warped in time."""
    index = int(torch.randint(len(experiment.slices), (), generator=generator))
    (frames, _, columns), strip = experiment.shape, EVERY
    if experiment.lines and (width := _STRIP if frames > 1 else _STILL_STRIP) < columns:
        motion = experiment.slices[index].motion
        middle = int(torch.multinomial(motion + _CALM_SHARE * motion.mean() + 1e-9, 1, generator=generator))
        left = min(max(middle - width // 2, 0), columns - width)
        strip = slice(left, left + width)
    cine = experiment.cine(index, strip, generator)
    # Flipping or warping a scan would move its missing lines, or its patch of noise.
    is_patchy = experiment.settings.noise and experiment.settings.noise_shape == "patch"
    return _varied(cine, generator) if varied and experiment.available.all() and not is_patchy else cine


def _varied(cine: Cine, generator: torch.Generator) -> Cine:
    down, across, warp, lag, start, gain = torch.rand(6, generator=generator)
    axes, frames = [-2] * int(down < 0.5) + [-1] * int(across < 0.5), len(cine.truth)
    # Uneven time makes a weak heart contract briskly.
    times = torch.arange(frames) / frames
    times = times + start + _MOST_WARP * warp * torch.sin(2 * torch.pi * (times + lag)) / (2 * torch.pi)
    weights = (0.8 + 0.45 * gain) * (
        periodic_interpolation(frames, times) if cine.cyclic else torch.eye(frames)
    )
    coil_images, truth = (
        torch.tensordot(weights.to(part.dtype), part.flip(axes), dims=1)
        for part in (cine.coil_images, cine.truth)
    )
    return Cine(coil_images, cine.maps.flip(axes), truth, cine.cyclic)
