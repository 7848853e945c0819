"""The centred, unitary FFT: index n // 2 is the origin in both domains, for odd sizes too."""

import numpy as np
from scipy import fft


def to_spectrum(images: np.ndarray, axes: tuple[int, ...] = (-2, -1)) -> np.ndarray:
    return fft.fftshift(fft.fftn(fft.ifftshift(images, axes), axes=axes, norm="ortho"), axes)


def to_image(spectrum: np.ndarray, axes: tuple[int, ...] = (-2, -1)) -> np.ndarray:
    return fft.fftshift(fft.ifftn(fft.ifftshift(spectrum, axes), axes=axes, norm="ortho"), axes)


def power(values: np.ndarray, axis: int) -> np.ndarray:
    """(length of `axis`,) the mean squared magnitude over every other axis."""
    others = tuple(other for other in range(values.ndim) if other != axis % values.ndim)
    return np.square(np.abs(values), dtype=np.float64).mean(axis=others)
