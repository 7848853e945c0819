"""From the coils' samples on a Cartesian grid to a `KSpace`."""

from dataclasses import dataclass, replace

import numpy as np

from workbench.core.errors import InputError
from workbench.io.kspace import phases, sense
from workbench.mri import coils
from workbench.mri.fourier import to_images, to_spectrum
from workbench.mri.kspace import CoilData, KSpace, central

# Memory and time go with the coils, and the weaker virtual ones hold little but noise.
KEPT_COILS, SOLVED_COILS = 12, 8
# Digitised samples are now and then exactly zero; a pattern this full is whole lines with such accidents.
FULL_ENOUGH = 0.9
# In lines. A smooth phase across the object moves the peak by about one.
LARGEST_CENTRE_ERROR = 2


@dataclass(frozen=True, eq=False)
class Raw:
    samples: np.ndarray
    """complex64 (slices, frames, coils, rows, columns), centred, and zero where nothing was acquired."""
    acquired: np.ndarray
    """bool (slices, frames, rows, columns)."""
    columns: int | None = None
    """The image's width without readout oversampling."""
    reference: "Raw | None" = None
    """A separate calibration scan on the same grid."""
    noise: np.ndarray | None = None
    """complex (coils, samples) of a scan with no excitation."""
    repetitions: np.ndarray | None = None
    """(frames,) the repetition that each frame is a cardiac phase of, where the file counts both."""
    times_s: np.ndarray | None = None
    cm_per_pixel: tuple[float, float] | None = None
    notes: tuple[str, ...] = ()


def nonzero_samples(samples: np.ndarray) -> np.ndarray:
    """What was acquired, for a file that marks the rest only by zeros. The shapes are those of `Raw`."""
    held = (samples != 0).any(axis=2)
    lines = held.any(axis=-1, keepdims=True) & held.any(axis=-2, keepdims=True)
    return lines if held.sum() >= FULL_ENOUGH * lines.sum() else held


def power_along(values: np.ndarray, axis: int) -> np.ndarray:
    """(length of `axis`,) the mean squared magnitude over every other axis."""
    others = tuple(other for other in range(values.ndim) if other != axis % values.ndim)
    return np.square(np.abs(values), dtype=np.float64).mean(axis=others)


def require_signal(values: np.ndarray) -> None:
    if not np.isfinite(values).all():
        raise InputError("holds NaN or infinite values")
    if not values.any():
        raise InputError("holds only zeros")


def to_scan(raw: Raw, limit: int | None) -> KSpace:
    """The first `limit` frames; coil sensitivities are those of the whole scan."""
    require_signal(raw.samples)
    raw = _without_partial_frames(raw)
    notes = raw.notes + _centre_notes(raw)
    raw = _without_oversampling(raw)
    acquired = np.logical_and.reduce(raw.acquired[:, :limit])
    if not acquired.any():
        raise InputError("its slices have no acquired line in common")
    coil_count = raw.samples.shape[2]
    whiten = coils.whitening(raw.noise) if coil_count > 1 and raw.noise is not None else None
    kept = _compressed(raw, whiten) if coil_count > 1 or not raw.acquired.all() else None
    if kept and coil_count > 1:
        images = np.stack([_combine(kept, index, limit) for index in range(len(raw.samples))])
        notes += ("The coils are prewhitened with the file's noise scan.",) * (whiten is not None)
        notes += (
            f"{coil_count} coils are combined with sensitivities estimated from the centre of k-space.",
        )
    else:
        images = to_images(raw.samples[:, :limit, 0])
    if not acquired.all():
        rest = "estimated by SENSE" if coil_count > 1 and has_gaps(acquired) else "left empty"
        notes += (
            f"The file holds {acquired.mean():.0%} of k-space; the rest is {rest}, and is never chosen.",
        )
    return KSpace(
        images=images.astype(np.complex64, copy=False),
        acquired=acquired,
        coils=coil_count,
        times_s=None if raw.times_s is None else raw.times_s[:limit],
        cm_per_pixel=raw.cm_per_pixel,
        notes=notes,
        coil_data=kept,
    )


def _without_partial_frames(raw: Raw) -> Raw:
    whole = phases.whole_frames(raw.acquired, raw.repetitions)
    if whole.all():
        return raw
    slices, frames = phases.largest_block(whole)

    def cut(part: Raw, kept: np.ndarray) -> Raw:
        block = np.ix_(slices, kept)
        return replace(part, samples=part.samples[block], acquired=part.acquired[block])

    return replace(
        cut(raw, frames),
        reference=raw.reference and cut(raw.reference, np.arange(raw.reference.samples.shape[1])),
        repetitions=None,
        times_s=None if raw.times_s is None or len(frames) < 2 else raw.times_s[frames],
        notes=raw.notes + phases.notes_on(slices, frames, whole.shape),
    )


def _centre_notes(raw: Raw) -> tuple[str, ...]:
    energy = power_along(raw.samples[len(raw.samples) // 2], -2)
    peak, centre = int(energy.argmax()), len(energy) // 2
    if abs(peak - centre) < LARGEST_CENTRE_ERROR or energy[peak] < 2 * energy[centre]:
        return ()
    return (
        f"The strongest line is {abs(peak - centre)} from the centre line, which may be declared wrongly.",
    )


def _without_oversampling(raw: Raw) -> Raw:
    """Only the readout is cropped: cropping rows would mix the lines that were acquired."""
    stored = raw.samples.shape[-1]
    if raw.columns is None or not 0 < raw.columns < stored:
        return raw
    nearest = np.rint((np.arange(raw.columns) - raw.columns // 2) * stored / raw.columns).astype(int)
    acquired = raw.acquired[..., (nearest + stored // 2).clip(0, stored - 1)]
    samples = np.empty((*raw.samples.shape[:-1], raw.columns), np.complex64)
    for index, spectrum in enumerate(raw.samples):
        cropped = to_spectrum(to_images(spectrum, (-1,))[..., central(stored, raw.columns)], (-1,))
        samples[index] = np.where(acquired[index, :, None], cropped, 0)
    reference = raw.reference and _without_oversampling(replace(raw.reference, columns=raw.columns))
    return replace(raw, samples=samples, acquired=acquired, reference=reference)


def _compressed(raw: Raw, whiten: np.ndarray | None) -> CoilData:
    """Each slice's strongest virtual coils, strongest first."""
    source, (slices, frames, count, *plane) = raw.reference or raw, raw.samples.shape
    blocks = [coils.calibration_block(*each) for each in zip(source.samples, source.acquired, strict=True)]
    if count == 1:
        return CoilData(raw.samples, raw.acquired, tuple(blocks))
    whiten = np.eye(count, dtype=np.complex64) if whiten is None else whiten
    samples = np.empty((slices, frames, min(count, KEPT_COILS), *plane), np.complex64)
    for index, block in enumerate(blocks):
        mix = coils.principal_coils(coils.mixed(whiten, block))[:KEPT_COILS] @ whiten
        samples[index], blocks[index] = coils.mixed(mix, raw.samples[index]), coils.mixed(mix, block)
    return CoilData(samples, raw.acquired, tuple(blocks))


def _combine(data: CoilData, index: int, limit: int | None) -> np.ndarray:
    """(frames, rows, columns) of one slice."""
    samples, acquired, block = (
        data.samples[index, :limit],
        data.acquired[index, :limit],
        data.calibration[index],
    )
    if has_gaps(acquired):
        maps = coils.espirit_maps(block[:SOLVED_COILS], samples.shape[2:], cropped=True)
        # Raw samples range from 1e-9 to 1e9, and their squares must fit in single precision.
        scale = float(np.abs(block).max()) or 1.0
        return scale * sense.solve(samples[:, :SOLVED_COILS] / scale, acquired, maps)
    weights = coils.blurred_maps(block, samples.shape[2:]).conj()
    return np.stack([(weights * to_images(frame)).sum(axis=0) for frame in samples])


def has_gaps(acquired: np.ndarray) -> bool:
    """Gaps between samples alias the image; missing edges only blur it. Takes (frames, rows, columns)."""
    starts = (np.diff(acquired.astype(np.int8), axis=axis, prepend=0) == 1 for axis in (1, 2))
    return any(runs.sum(axis=axis).max() > 1 for axis, runs in enumerate(starts, 1))
