"""What a bare MRI array's content says about its domain and axes. Arrays here are (..., rows, columns)."""

from math import prod

import numpy as np

from workbench.io.clip import spread
from workbench.io.hints import Ambiguous
from workbench.io.kspace.raw import power_along
from workbench.io.kspace.readouts import refuse_trajectory
from workbench.mri.fourier import to_images, to_spectrum

# How many times more peaked one domain must be than the other to be called k-space.
PEAKEDNESS = 3
# Neighbours along an axis are frames if they differ by less than this share of their energy.
FRAME_CHANGE = 0.05
SAMPLED_IMAGES = 8
# The most that the power of noise differs between its quartiles across the field of view.
LEVEL_NOISE = 3
# The noise at the ends of the field, as a share of its level: below the first a receiver has filtered it, and
# above the second it has not.
FILTERED, UNFILTERED = 0.75, 0.85


def some_images(values: np.ndarray) -> np.ndarray:
    """complex128 (a few, rows, columns), spread over the array."""
    outer = values.shape[:-2]
    picks = spread(prod(outer), SAMPLED_IMAGES)
    return np.stack([values[np.unravel_index(pick, outer)] for pick in picks]).astype(np.complex128)


def domain_of(values: np.ndarray) -> str:
    """k-space is far more peaked than its image. Both have the same energy, so fourth powers compare."""
    images = some_images(values)
    _refuse_spokes(images)
    stored, transformed = (np.sum(np.abs(array) ** 4) for array in (images, to_spectrum(images)))
    choices = ("kspace", "image") if stored > transformed else ("image", "kspace")
    if max(stored, transformed) < PEAKEDNESS * min(stored, transformed):
        raise Ambiguous.asking("the array could be k-space or images", "domain", choices)
    return choices[0]


def _refuse_spokes(images: np.ndarray) -> None:
    """Every spoke or spiral arm passes through the centre, so all are about as strong as each other."""
    flat, peaked = sorted(
        np.median(p) / (p.max() or 1) for p in (power_along(images, 1), power_along(images, 2))
    )[::-1]
    brightest = np.abs(images).max(axis=(1, 2), keepdims=True)
    lit_lines = max((np.abs(images) > brightest / 2).any(axis=axis).mean() for axis in (1, 2))
    if flat > 0.3 and 0 < peaked < 0.01 and lit_lines > 0.8:
        raise refuse_trajectory("radial or spiral")


def is_time(values: np.ndarray, axis: int) -> bool:
    """Frames barely change from one to the next, or are sampled differently; coils and slices are not so."""
    steps = np.moveaxis(values, axis, 0)
    middle = (len(steps) - 1) // 2
    first, second = some_images(steps[middle]), some_images(steps[middle + 1])
    both = (first != 0) & (second != 0)
    if np.iscomplexobj(values) and both.sum() < 0.8 * np.count_nonzero(first):
        return True
    return bool(np.sum(np.abs(first - second)[both] ** 2) < FRAME_CHANGE * np.sum(np.abs(first[both]) ** 2))


def readout_axis(spectra: np.ndarray) -> tuple[int, str] | None:
    """-1 or -2, and the evidence; None where there is none. `spectra` is centred k-space."""
    spectra = some_images(spectra)
    gaps = {axis: np.count_nonzero(np.diff(power_along(spectra[:1], axis) > 0)) > 2 for axis in (-2, -1)}
    if gaps[-2] != gaps[-1]:
        return (-1 if gaps[-2] else -2), "whole lines are skipped along it"
    rows, columns = spectra.shape[1:]
    if max(rows, columns) >= 1.5 * min(rows, columns):
        return (-1 if columns > rows else -2), "the other axis is oversampled, as a readout is"
    edges = {axis: _noise_at_edges(spectra, axis) for axis in (-2, -1)}
    quiet, loud = sorted(edges, key=edges.__getitem__)
    if edges[quiet] < FILTERED and edges[loud] > UNFILTERED:
        return quiet, "the receiver's filter shows along the other axis"
    return None


def _noise_at_edges(spectra: np.ndarray, axis: int) -> float:
    """The noise at the ends of the field over its usual level, from the outermost lines; NaN if unknown."""
    lines = np.moveaxis(to_images(spectra, (axis,)), axis, -1)
    outer, ends = max(lines.shape[1] // 8, 1), max(lines.shape[2] // 64, 1)
    noise = power_along(np.concatenate([lines[:, :outer], lines[:, -outer:]], axis=1), -1)
    floor = np.percentile(noise, 25)
    # Where the image is shifted by half, its ends lie in the middle.
    quietest = min(np.mean([each[:ends], each[-ends:]]) for each in (noise, np.fft.ifftshift(noise)))
    # Noise is level across the field. In clean data, these lines hold the object's edges instead.
    return float(quietest / floor) if np.percentile(noise, 75) < LEVEL_NOISE * floor else np.nan
