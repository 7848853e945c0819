"""SENSE with a sparsity prior, for undersampled multi-coil data."""

import numpy as np
import scipy  # loads scipy.fft only when it is used

MOST_ITERATIONS = 80
TOLERANCE = 5e-4
# The weight of the prior, as a share of the image's bright level.
SPARSITY = 0.002


def solve(samples: np.ndarray, acquired: np.ndarray, maps: np.ndarray) -> np.ndarray:
    """(frames, rows, columns) that minimise |M F S x - y|^2 / 2 + w |Haar details of x|_1, by FISTA.

    `samples` y is (frames, coils, rows, columns), `acquired` M (frames, rows, columns), and `maps` S
    (coils, rows, columns) of at most unit length, so that the step is 1.
    """
    # Everything is shifted once, and not around each transform.
    samples, acquired, maps = (scipy.fft.ifftshift(array, (-2, -1)) for array in (samples, acquired, maps))
    images: list[np.ndarray] = []
    for spectrum, mask in zip(samples, acquired, strict=True):
        images.append(_solve_frame(spectrum, mask, maps, images[-1] if images else None))
    return scipy.fft.fftshift(np.stack(images), (-2, -1))


def _solve_frame(
    spectrum: np.ndarray, mask: np.ndarray, maps: np.ndarray, start: np.ndarray | None
) -> np.ndarray:
    conjugate = maps.conj()
    zero_filled = (conjugate * scipy.fft.ifft2(spectrum, norm="ortho")).sum(axis=0)
    threshold = SPARSITY * float(np.percentile(np.abs(zero_filled), 99))
    # Where whole lines are kept, the transforms along the readout cancel.
    axes = (-2,) if (mask == mask[:, :1]).all() else (-2, -1)
    image = ahead = zero_filled if start is None else start
    for step in range(MOST_ITERATIONS):
        measured = scipy.fft.fftn(maps * ahead, axes=axes, overwrite_x=True)
        measured *= mask
        gradient = (conjugate * scipy.fft.ifftn(measured, axes=axes, overwrite_x=True)).sum(
            axis=0
        ) - zero_filled
        previous, image = image, _shrink(ahead - gradient, threshold)
        if np.linalg.norm(image - previous) <= TOLERANCE * np.linalg.norm(image):
            break
        ahead = image + step / (step + 3) * (image - previous)
    return image


def _shrink(image: np.ndarray, threshold: float) -> np.ndarray:
    """Soft-thresholds the finest Haar details, averaged over both axes and both shifts."""
    result = image.copy()
    for axis in (0, 1):
        detail = (np.roll(image, -1, axis) - image) / 2
        removed = detail * np.minimum(threshold / np.abs(detail).clip(1e-20), 1)
        result += (removed - np.roll(removed, 1, axis)) / 4
    return result
