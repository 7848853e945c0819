"""The centred, orthonormal Fourier transform. The centre of an axis of n samples is index n // 2."""

import torch

PLANE = (-2, -1)


def to_spectrum(images: torch.Tensor, dims: tuple[int, ...] = PLANE) -> torch.Tensor:
    return torch.fft.fftshift(torch.fft.fftn(torch.fft.ifftshift(images, dims), dim=dims, norm="ortho"), dims)


def to_images(spectrum: torch.Tensor, dims: tuple[int, ...] = PLANE) -> torch.Tensor:
    return torch.fft.fftshift(
        torch.fft.ifftn(torch.fft.ifftshift(spectrum, dims), dim=dims, norm="ortho"), dims
    )


def encoded_dims(mask: torch.Tensor) -> tuple[int, ...]:
    """The axes that a mask (frames, rows, 1 or columns) undersamples. Whole lines leave the readout alone."""
    return (-2,) if mask.shape[-1] == 1 else PLANE


def keep(images: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """The zero-filled images: the part of `images` (..., frames, rows, columns) that a bool `mask`
    acquires.
    """
    dims = encoded_dims(mask)
    return to_images(torch.where(mask, to_spectrum(images, dims), 0), dims)


def frequencies(size: int) -> torch.Tensor:
    """(size,) cycles across the field of view, for each sample of a centred axis."""
    return torch.arange(size, dtype=torch.float32) - size // 2


def periodic_interpolation(frames: int, times: torch.Tensor) -> torch.Tensor:
    """(len(times), frames): band-limited values at `times`, in cycles, from one cycle of `frames` frames."""
    harmonics = torch.fft.fftfreq(frames, 1 / frames)
    lags = times[:, None] - torch.arange(frames) / frames
    return torch.cos(2 * torch.pi * lags[..., None] * harmonics).mean(dim=-1)
