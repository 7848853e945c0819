"""Scans brought to one grid, and the phase and noise that experiments add to them."""

from collections.abc import Sequence
from typing import NamedTuple

import torch

from workbench.core.errors import InputError
from workbench.mri.axes import frequencies, periodic_interpolation
from workbench.mri.fourier import to_images, to_spectrum
from workbench.mri.kspace import KSpace, central

_PHASE_CYCLES = 1.0
"""The standard deviation of the synthetic phase's spectrum, in cycles across the field of view."""
_PHASE_RADIANS = 1.0


class Cines(NamedTuple):
    images: torch.Tensor
    """complex64 (cines, frames, size, size), each of unit RMS."""
    has_phase: torch.Tensor
    """bool (cines,)."""
    acquired: torch.Tensor
    """bool (frames, size, size): the samples that every cine really holds."""


def _on_grid(scan: KSpace, frames: int, size: int, zoom: float) -> tuple[torch.Tensor, torch.Tensor]:
    images, acquired = torch.from_numpy(scan.images), torch.from_numpy(scan.acquired)
    _, own_frames, rows, columns = images.shape
    if min(rows, columns) < size:
        raise InputError(
            f"its {rows} x {columns} images are smaller than the grid of {size} x {size}; learn masks "
            "with a smaller `size`"
        )
    side = max(size, round(zoom * min(rows, columns)))
    band = [central(length, min(length, -(-size * length // side))) for length in (rows, columns)]
    complete = bool(acquired[:, *band].all())
    kept = (..., central(rows, size), central(columns, size))
    if complete:
        # Cropping the field of view mixes neighbouring lines, which is sound only if none is missing.
        images = images[..., central(rows, side), central(columns, side)]
    spectrum = to_spectrum(images)[..., central(images.shape[-2], size), central(images.shape[-1], size)]
    images = to_images(spectrum)
    if frames == 1:
        return images.flatten(0, 1)[:, None], acquired[kept].all(dim=0, keepdim=True) | complete
    if own_frames == 1:
        raise InputError(
            f"it holds still images, where a cine of {frames} frames is needed; learn masks on stills apart"
        )
    if complete:
        weights = periodic_interpolation(own_frames, torch.arange(frames) / frames).to(images.dtype)
        return torch.einsum("ts,nsyx->ntyx", weights, images), torch.ones(
            frames, size, size, dtype=torch.bool
        )
    nearest = torch.arange(frames) * own_frames // frames
    return images[:, nearest], acquired[kept][nearest]


def to_grid(scan: KSpace, frames: int, size: int, zoom: float = 1.0) -> Cines:
    """The central square of each slice, cut in k-space to `size` and resampled to `frames` frames a cycle.

    With one frame, every frame of the scan becomes an image of its own. `zoom` shrinks the square.
    """
    images, acquired = _on_grid(scan, frames, size, zoom)
    if not scan.has_phase:
        images = images.abs().to(torch.complex64)
    rms = images.abs().square().mean(dim=(1, 2, 3), keepdim=True).sqrt()
    filled = rms.flatten() > 0
    if not filled.any():
        raise InputError("its images are blank")
    return Cines((images / rms)[filled], torch.full((int(filled.sum()),), scan.has_phase), acquired)


def join(parts: Sequence[Cines]) -> Cines:
    images, has_phase, acquired = zip(*parts, strict=True)
    return Cines(torch.cat(images), torch.cat(has_phase), torch.stack(acquired).all(dim=0))


def smooth_phase(count: int, rows: int, columns: int, generator: torch.Generator) -> torch.Tensor:
    """complex (count, 1, rows, columns) of unit size: a random field, a ramp and an offset, fixed in time."""
    y, x = frequencies(rows)[:, None], frequencies(columns)
    envelope = torch.exp(-(y**2 + x**2) / (4 * _PHASE_CYCLES**2))
    spectrum = envelope * torch.randn(count, 1, rows, columns, dtype=torch.complex64, generator=generator)
    field = to_images(spectrum).real * (2 * rows * columns) ** 0.5 / envelope.norm()
    down, across, offset = 2 * torch.rand(3, count, 1, 1, 1, generator=generator) - 1
    return torch.exp(
        1j * (_PHASE_RADIANS * field + torch.pi * (down * y / rows + across * x / columns + offset))
    )


def with_phase(cines: Cines, generator: torch.Generator) -> torch.Tensor:
    """The images, with a synthetic phase on those that had none."""
    count, _, rows, columns = cines.images.shape
    phase = smooth_phase(count, rows, columns, generator)
    return cines.images * torch.where(cines.has_phase[:, None, None, None], 1, phase)


def noise_map(size: int, level: float, shape: str) -> torch.Tensor:
    """(size, size) standard deviation of each k-space sample, for images of unit RMS.

    "patch" is `level` in a disc on one side of the centre, and 2% of it elsewhere.
    """
    if shape == "uniform":
        return torch.full((size, size), level)
    axis = frequencies(size) / size
    return level * torch.where(torch.hypot(axis[:, None] - 0.14, axis - 0.07) < 0.11, 1.0, 0.02)


def with_noise(images: torch.Tensor, deviation: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    """Complex Gaussian noise of the given (size, size) `deviation` is added in k-space."""
    if not deviation.any():
        return images
    return images + to_images(deviation * torch.randn(images.shape, dtype=images.dtype, generator=generator))
