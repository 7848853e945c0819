"""From a bare array to a `KSpace`: settle the axes and the domain, or ask."""

from dataclasses import replace
from itertools import permutations

import numpy as np

from workbench.core.errors import InputError
from workbench.io.arrays.stored import Stored
from workbench.io.hints import AXIS_NAMES, Ambiguous, Hints
from workbench.io.kspace import centring, guess
from workbench.io.kspace.magnitude import from_magnitudes
from workbench.io.kspace.raw import Raw, nonzero_samples, power_along, require_signal, to_scan
from workbench.io.limits import require_bytes
from workbench.mri.fourier import PLANE, to_spectrum
from workbench.mri.kspace import KSpace

# Lines of a complex image's spectrum with less of the mean power than this are rounding errors of zeros.
EMPTY_LINE = 1e-12


def has_complex_values(stored: Stored) -> bool:
    return np.iscomplexobj(stored.values) or _holds_pairs(stored)


def from_array(stored: Stored, hints: Hints, limit: int | None) -> KSpace:
    require_bytes(stored.values.shape, 8)
    require_signal(stored.values)
    if _holds_pairs(stored) and len(hints.axis_names) != stored.values.ndim:
        stored = replace(stored, values=stored.values[..., 0] + 1j * stored.values[..., 1])
    axes = stored.hinted_axes(hints) if hints.axes else {}
    plane = (axes["y"], axes["x"]) if axes else stored.likely_image_axes()
    pictures = guess.some_images(np.moveaxis(stored.values, plane, PLANE))
    is_complex = np.iscomplexobj(stored.values)
    domain = hints.domain or (guess.domain_of(pictures) if is_complex else "image")
    notes = stored.notes
    if domain == "kspace" and not (axes or stored.image_axes):
        # Before any question about the other axes, so that every choice on offer has this right.
        uncentred = centring.uncentred_axes(pictures)
        centred = np.fft.fftshift(pictures, uncentred) if uncentred else pictures
        readout, evidence = guess.readout_axis(centred) or (-1, "nothing in the data says otherwise")
        plane = plane if readout == -1 else plane[::-1]
        notes += (f"Axis {plane[0]} of the array is taken as phase-encoded: {evidence}.",)
    axes = axes or _guess_axes(stored, *plane)
    if not hints.axes and stored.other_axes is None:
        notes += (
            f"The array is read as {'k-space' if domain == 'kspace' else 'images'} with axes {_spelt(axes)}.",
        )

    values = stored.arranged(axes, AXIS_NAMES)
    times_s, scale = stored.times_of(values.shape[1]), stored.cm_per_pixel(axes)
    if domain == "image" and not is_complex:
        images = (
            values[:, :, 0] if values.shape[2] == 1 else np.linalg.norm(values.astype(np.float32), axis=2)
        )
        scan = replace(from_magnitudes(images, times_s, scale, notes, limit), coils=values.shape[2])
        return centring.shifted(scan, hints.half_shift or "none")

    samples = values.astype(np.complex64) if domain == "kspace" else _spectrum_of(values.astype(np.complex64))
    if uncentred := centring.uncentred_axes(samples):
        # An image gets here by `ifft2` of centred k-space, which moves the peak the other way.
        samples = (np.fft.fftshift if domain == "kspace" else np.fft.ifftshift)(samples, uncentred)
        notes += ("The centre of k-space lay at the edge of the array, and is moved to the middle.",)
    raw = Raw(samples, nonzero_samples(samples), times_s=times_s, cm_per_pixel=scale, notes=notes)
    scan = to_scan(raw, limit)
    is_in_doubt = domain == "kspace" or uncentred
    return centring.shifted(
        scan, hints.half_shift or (centring.half_shift_of(scan) if is_in_doubt else "none")
    )


def _holds_pairs(stored: Stored) -> bool:
    """Real and imaginary parts along a last axis, as torch stores them."""
    values = stored.values
    is_paired = values.ndim > 2 and values.shape[-1] == 2 and values.dtype.kind == "f"
    return is_paired and not stored.is_column_major and bool((values < 0).any())


def _guess_axes(stored: Stored, rows: int, columns: int) -> dict[str, int]:
    shape = stored.values.shape
    image = {"y": rows, "x": columns}
    others = [axis for axis in range(len(shape)) if axis not in (rows, columns)]
    if stored.other_axes is not None:
        return image | dict(zip(stored.other_axes, others, strict=True))
    values = np.moveaxis(stored.values, (rows, columns), (-2, -1))
    is_time = {axis: guess.is_time(values, index) for index, axis in enumerate(others) if shape[axis] > 1}
    if len(is_time) > 3:
        raise InputError(f"the array's shape, {shape}, has more axes than slice, frame, coil, y and x")
    # Coil images are kept complex, so magnitudes have no coil axis unless nothing else is left.
    names = ("coil", "slice", "frame") if np.iscomplexobj(values) or len(is_time) == 3 else ("slice", "frame")
    readings = [dict(zip(order, is_time, strict=True)) for order in permutations(names, len(is_time))]

    def misfits(reading: dict[str, int]) -> int:
        return sum(is_time[axis] != (name == "frame") for name, axis in reading.items())

    readings.sort(key=misfits)
    is_clear = len(readings) == 1 or misfits(readings[0]) < misfits(readings[1])
    # A stack of unlike pictures may be slices, or frames of something quick.
    if is_clear and (len(is_time) != 1 or all(is_time.values()) or stored.image_axes):
        return image | readings[0]
    choices = tuple(_spelt(image | reading) for reading in readings)
    raise Ambiguous.asking(f"the axes of the array, of shape {shape}, are not named", "axes", choices)


def _spelt(axes: dict[str, int]) -> str:
    return ",".join(sorted(axes, key=axes.__getitem__))


def _spectrum_of(images: np.ndarray) -> np.ndarray:
    """With exact zeros where the images were interpolated by zero padding."""
    spectra = to_spectrum(images)
    rows, columns = (
        profile > EMPTY_LINE * profile.mean()
        for profile in (power_along(spectra, -2), power_along(spectra, -1))
    )
    return np.where(rows[:, None] & columns, spectra, 0)
