"""The centred, unitary Fourier transform of NumPy arrays and torch tensors alike.

Index n // 2 of an axis is the origin in both domains, for odd sizes too.
"""

import sys
from typing import Any

import numpy as np
import scipy  # loads scipy.fft only when it is used

PLANE = (-2, -1)


def _libraries(values: Any) -> tuple[Any, Any]:
    """The array's own library and its FFTs. Readers use this module, so it must never import torch."""
    if isinstance(values, np.ndarray):
        return np, scipy.fft
    torch = sys.modules["torch"]
    return torch, torch.fft


def to_spectrum[Array: Any](images: Array, axes: tuple[int, ...] = PLANE) -> Array:
    _, own = _libraries(images)
    return own.fftshift(own.fftn(own.ifftshift(images, axes), None, axes, "ortho"), axes)


def to_images[Array: Any](spectrum: Array, axes: tuple[int, ...] = PLANE) -> Array:
    _, own = _libraries(spectrum)
    return own.fftshift(own.ifftn(own.ifftshift(spectrum, axes), None, axes, "ortho"), axes)


def encoded_axes(mask: Any) -> tuple[int, ...]:
    """The axes that a mask (frames, rows, 1 or columns) undersamples. Whole lines leave the readout alone."""
    return (-2,) if mask.shape[-1] == 1 else PLANE


def keep[Array: Any](images: Array, mask: Array) -> Array:
    """The zero-filled images: what a bool `mask` acquires of `images` (..., frames, rows, columns)."""
    own, _ = _libraries(images)
    axes = encoded_axes(mask)
    return to_images(own.where(mask, to_spectrum(images, axes), 0), axes)
