"""Where a bare array has its origins. Each side of an FFT may have been shifted to the middle, or not.

The origin of k-space is its peak. The image's is less plain: `fftshift(fft2(image))` differs from the centred
transform only in the sign of every other sample, and gives the image rolled by half its field.
"""

from dataclasses import replace

import numpy as np

from workbench.io.clip import spread
from workbench.io.hints import Ambiguous
from workbench.io.kspace.guess import SAMPLED_IMAGES, some_images
from workbench.io.kspace.raw import has_gaps, power_along
from workbench.mri.fourier import PLANE
from workbench.mri.kspace import CoilData, KSpace, central

HALF_SHIFTS = {"both": PLANE, "none": (), "y": (-2,), "x": (-1,)}
# How many times more energy the ends of an axis must hold than its middle for the peak to be there.
PEAK_RATIO = 5
# The edge of an image is this share of its field, and a smaller image has none to judge by.
EDGE_PARTS = 16
# Levels are compared above this share of their mean, so that one empty background is like another.
FLOOR = 0.1
# Evidence is in bits. A lean settles an axis. Shifts along one axis alone are rare, and need more.
LEAN, CERTAINTY = 0.5, 1.5


def uncentred_axes(spectra: np.ndarray) -> list[int]:
    """Those of the last two axes that have the peak of k-space at their ends."""
    spectra, axes = some_images(spectra), []
    for axis in PLANE:
        profile = power_along(spectra, axis)
        middle = central(len(profile), max(len(profile) // 4, 1))
        if np.fft.fftshift(profile)[middle].sum() > PEAK_RATIO * profile[middle].sum():
            axes.append(axis)
    return axes


def shifted(scan: KSpace, half_shift: str) -> KSpace:
    """With the images rolled back along the axes of `half_shift`, a key of HALF_SHIFTS."""
    if not (axes := HALF_SHIFTS[half_shift]):
        return scan
    along = "both axes" if half_shift == "both" else half_shift
    note = f"The image lay across the edges, and is moved to the middle along {along}."
    images, data = np.fft.ifftshift(scan.images, axes), scan.coil_data and _rolled(scan.coil_data, axes)
    return replace(scan, images=images, coil_data=data, notes=(*scan.notes, note))


def _rolled(data: CoilData, axes: tuple[int, ...]) -> CoilData:
    """A roll of the image is a ramp in the phase of its spectrum."""
    down, across = (
        np.exp(2j * np.pi * (axis in axes) * (np.arange(size) - size // 2) * (size // 2) / size)
        for axis, size in zip(PLANE, data.samples.shape[-2:], strict=True)
    )
    ramp = np.outer(down, across).astype(np.complex64)
    blocks = (block * ramp[*map(central, ramp.shape, block.shape[1:])] for block in data.calibration)
    return CoilData(data.samples * ramp, data.acquired, tuple(blocks))


def half_shift_of(scan: KSpace) -> str:
    """The key of HALF_SHIFTS that the first frame calls for, or else a question."""
    images = np.abs(scan.images[spread(len(scan.images), SAMPLED_IMAGES), 0]).astype(float)
    # Neighbours differ more than each does from the mean only in noise, which has no middle.
    is_noise = np.abs(np.diff(images)).mean() >= np.abs(images - images.mean()).mean()
    if is_noise or min(scan.shape) < EDGE_PARTS:
        return "none"
    down, across = (_evidence_of_shift(images, axis) for axis in PLANE)
    if scan.coils == 1:
        # Along an axis with skipped lines, ghosts fill the field.
        lines, columns = (scan.acquired[:1].max(axis=axis, keepdims=True) for axis in (2, 1))
        down, across = down * (not has_gaps(lines)), across * (not has_gaps(columns))
    likelier = ("both", "none") if down + across > 0 else ("none", "both")
    if down * across < 0 and (weaker := min(abs(down), abs(across))) >= LEAN:
        alone = "y" if down > 0 else "x"
        if weaker >= CERTAINTY:
            return alone
        others = [alone]
    elif abs(down + across) >= LEAN:
        return likelier[0]
    else:
        others = ["y", "x"]
    doubt = "the image may lie across the edges, as it does if k-space is fftshift(fft2(image))"
    raise Ambiguous.asking(doubt, "half_shift", (*likelier, *others))


def _evidence_of_shift(images: np.ndarray, axis: int) -> float:
    """Above 0 if the middle of `axis` looks more like an image's edge than its ends do.

    An edge is dark if the object fits the field, and is a seam between unrelated pixels if it was cropped.
    Lungs are dark too, so darkness counts half.
    """
    lines = np.moveaxis(images, axis, 0).reshape(images.shape[axis], -1)
    # The root keeps a little bright fat from outweighing the rest of the body.
    brightness = np.sqrt(lines).mean(axis=1) ** 2
    jumps = np.abs(lines - np.roll(lines, 1, axis=0)).mean(axis=1)
    if not jumps.any():
        return 0.0
    brightness, jumps = (profile + FLOOR * profile.mean() for profile in (brightness, jumps))
    width = len(lines) // EDGE_PARTS

    def likeness_to_edge(line: int) -> float:
        seam = jumps[line] / jumps.take(line + np.r_[-3:0, 1:4], mode="wrap").mean()
        level = brightness.take(line + np.arange(-width, width), mode="wrap").mean()
        return float(np.log2(max(seam, 1)) - np.log2(level) / 2)

    return likeness_to_edge(len(lines) // 2) - likeness_to_edge(0)
