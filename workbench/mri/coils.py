"""Prewhitening, coil compression and sensitivities."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from workbench.core.errors import InputError
from workbench.mri.fourier import to_images
from workbench.mri.kspace import central

CALIBRATION_SIDE = 24
FEWEST_CALIBRATION_LINES = 6
KERNEL_SIDE = 6
# ESPIRiT's thresholds: singular values that count as signal, and eigenvalues that count as inside the body.
SIGNAL_LEVEL, BODY_LEVEL = 0.02, 0.8
POWER_ITERATIONS = 12
# A covariance is trusted from this many noise samples a coil, and no direction is taken as quieter than this
# share of the mean, since a dead channel would otherwise be blown up.
FEWEST_NOISE_SAMPLES, QUIETEST = 8, 1e-3


def calibration_block(samples: np.ndarray, acquired: np.ndarray) -> np.ndarray:
    """(coils, height, width): the fully sampled centre of the mean over time.

    `samples` is (frames, coils, rows, columns), zero where `acquired` (frames, rows, columns) is false.
    """
    counts = acquired.sum(axis=0)
    rows, columns = counts.shape
    sides = [1, 1]
    for axis in (0, 1) * (CALIBRATION_SIDE - 1):
        grown = [side + (axis == index) for index, side in enumerate(sides)]
        if (
            grown[axis] <= counts.shape[axis]
            and counts[central(rows, grown[0]), central(columns, grown[1])].all()
        ):
            sides = grown
    block = central(rows, sides[0]), central(columns, sides[1])
    return (samples[..., *block].sum(axis=0) / counts[block].clip(1)).astype(np.complex64)


def whitening(noise: np.ndarray) -> np.ndarray | None:
    """(coils, coils): the mix that whitens `noise` (coils, samples) at its mean power; None if unknown."""
    coils, count = noise.shape
    if count < FEWEST_NOISE_SAMPLES * coils or not np.isfinite(noise).all() or not noise.any():
        return None
    noise = noise.astype(np.complex128)
    powers, directions = np.linalg.eigh(noise @ noise.conj().T)
    gains = (powers / powers.mean()).clip(QUIETEST) ** -0.5
    return ((directions * gains) @ directions.conj().T).astype(np.complex64)


def mixed(mix: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """`mix` (new coils, coils) applied to (..., coils, rows, columns)."""
    flat = mix @ samples.reshape(*samples.shape[:-2], -1)
    return flat.reshape(*flat.shape[:-1], *samples.shape[-2:])


def principal_coils(block: np.ndarray) -> np.ndarray:
    """(virtual coils, coils): a unitary mix of the coils, strongest first."""
    flat = block.reshape(len(block), -1).astype(np.complex128)
    mix = np.linalg.eigh(flat @ flat.conj().T)[1][:, ::-1]
    # An eigenvector's phase is arbitrary; fixing it keeps neighbouring slices alike.
    return (mix * np.exp(-1j * np.angle(mix[0]))).conj().T.astype(np.complex64)


def blurred_maps(block: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """(coils, rows, columns) sensitivities from low-resolution images: enough where nothing is aliased."""
    taper = np.outer(*(np.hanning(side // 2 * 2 + 3)[1 : side + 1] for side in block.shape[1:]))
    return _normalised(_padded_image(block * taper / (np.abs(block).max() or 1), shape))


def espirit_maps(block: np.ndarray, shape: tuple[int, ...], cropped: bool = False) -> np.ndarray:
    """(coils, rows, columns) sensitivities of unit length (Uecker et al., MRM 71:990, 2014).

    If `cropped`, they are zero outside the body.
    """
    if len(block) == 1:
        return np.ones((1, *shape), np.complex64)
    if min(block.shape[1:]) < FEWEST_CALIBRATION_LINES:
        raise InputError(
            "undersampled with no fully sampled centre, so coil sensitivities cannot be estimated"
        )
    # Raw samples range from 1e-9 to 1e9, and their squares must fit in single precision.
    block = block / (np.abs(block).max() or 1)
    coils, side = len(block), min(KERNEL_SIDE, min(block.shape[1:]) // 2)
    patches = sliding_window_view(block, (side, side), axis=(1, 2)).transpose(0, 3, 4, 1, 2)
    basis, strengths, _ = np.linalg.svd(patches.reshape(coils * side**2, -1), full_matrices=False)
    basis = basis[:, strengths > SIGNAL_LEVEL * strengths[0]]
    projection = (basis @ basis.conj().T).reshape(coils, side, side, coils, side, side)
    # Projecting every patch and averaging is a convolution, so in the image it is a matrix for each pixel.
    kernel = np.zeros((coils, coils, 2 * side - 1, 2 * side - 1), np.complex64)
    for row, column in np.ndindex(side, side):
        shifted = kernel[..., side - 1 - row :, side - 1 - column :][..., :side, :side]
        shifted += projection[..., row, column].transpose(0, 3, 1, 2)
    operator = _padded_image(kernel * np.sqrt(np.prod(shape)) / side**2, shape)
    maps = blurred_maps(block, shape)
    for _ in range(POWER_ITERATIONS):
        product = np.einsum("ijyx,jyx->iyx", operator, maps)
        maps = _normalised(product)
    return maps * (np.linalg.norm(product, axis=0) > BODY_LEVEL) if cropped else maps


def _padded_image(block: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    spectrum = np.zeros((*block.shape[:-2], *shape), np.complex64)
    spectrum[..., central(shape[0], block.shape[-2]), central(shape[1], block.shape[-1])] = block
    return to_images(spectrum)


def _normalised(maps: np.ndarray) -> np.ndarray:
    """Unit length, with the first coil real: the combined image then has that coil's smooth phase."""
    return maps * (np.exp(-1j * np.angle(maps[0])) / np.linalg.norm(maps, axis=0).clip(1e-20))
