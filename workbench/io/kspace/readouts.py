"""Placing a scanner's readouts on the Cartesian grid."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from workbench.core.errors import InputError
from workbench.io.kspace.raw import Raw, power_along
from workbench.io.limits import require_bytes
from workbench.mri.fourier import to_images

# Samples this many times the median one are signal, since most of k-space is noise.
ABOVE_NOISE = 5
# The share of the signal's power by which repeats may stray from their mean: a tenth in amplitude, for drift.
MOST_UNLIKE = 0.01


@dataclass(frozen=True, eq=False)
class Readout:
    samples: np.ndarray
    """complex64 (coils, samples), in the order that they were received."""
    centre: int
    """The index of kx = 0; for a reversed readout, once it is turned round."""
    line: int
    """Counted from ky = 0."""
    partition: int
    slice: int
    frame: tuple[int, int]
    """Repetition and cardiac phase."""
    contrast: tuple[int, int]
    """Echo and set."""
    average: int
    is_reversed: bool
    is_reference: bool
    """Whether it belongs to a separate calibration scan, and not to the image."""
    time_s: float = np.nan


def refuse_trajectory(name: str) -> InputError:
    return InputError(f"holds non-Cartesian ({name}) data; only Cartesian k-space is supported")


def place_readouts(
    readouts: Sequence[Readout], shape: tuple[int, int], noise: Sequence[np.ndarray] = ()
) -> Raw:
    """`shape` is the encoded rows and columns, and grows if the readouts need more. Repeats are averaged.

    `noise` holds each (coils, samples) that was read with no excitation.
    """
    imaging = [readout for readout in readouts if not readout.is_reference]
    if not imaging:
        raise InputError("holds no image readouts, only noise or calibration scans")
    notes: tuple[str, ...] = ()
    if len(contrasts := {readout.contrast for readout in imaging}) > 1:
        notes += (f"The file holds {len(contrasts)} echoes or sets; the first is used.",)
        imaging = [readout for readout in imaging if readout.contrast == min(contrasts)]
    if len({len(readout.samples) for readout in imaging}) > 1:
        raise InputError("its readouts have different numbers of coils")
    notes += _check_repeats(imaging)
    lines = [readout.line for readout in imaging]
    rows = max(shape[0], max(lines) - min(lines) + 1)
    columns = max(shape[1], *(readout.samples.shape[1] for readout in imaging))
    origin = int(np.clip(rows // 2, -min(lines), rows - 1 - max(lines)))
    if abs(origin - rows // 2) > 1:
        notes += (
            f"The declared centre line does not fit the matrix; it is moved by {abs(origin - rows // 2)}.",
        )

    raw = _placed(imaging, (rows, columns), origin)
    reference = [replace(readout, frame=(0, 0)) for readout in readouts if readout.is_reference]
    if reference:
        placed = _placed(reference, (rows, columns), rows // 2)
        if placed.samples[:, 0].shape == raw.samples[:, 0].shape:
            raw = replace(raw, reference=placed)
    noise = [each for each in noise if len(each) == raw.samples.shape[2]]
    return replace(raw, notes=notes, noise=np.concatenate(noise, axis=1) if noise else None)


def _check_repeats(readouts: Sequence[Readout]) -> tuple[str, ...]:
    """Refuse readouts that share every counter but not their content: a sequence left some counter unset."""
    if len(readouts) > 1 and len({readout.line for readout in readouts}) == 1:
        raise InputError(f"all {len(readouts)} readouts are of one line, so the line counter was never set")
    by_place = defaultdict(list)
    for each in readouts:
        # Readouts of other lengths or directions do not line up sample by sample.
        place = each.slice, each.partition, each.frame, each.line, each.average
        by_place[place, each.is_reversed, each.samples.shape].append(each.samples)
    repeats = [np.stack(group) for group in by_place.values() if len(group) > 1]
    if not repeats:
        return ()
    sizes = np.concatenate([np.abs(group).max(axis=0).ravel() for group in repeats]).astype(float)
    strays = np.concatenate([group.var(axis=0, dtype=complex).real.ravel() for group in repeats])
    signal = sizes >= min(ABOVE_NOISE * np.median(sizes), sizes.max())
    noise = strays[sizes <= np.median(sizes)].mean()
    if strays[signal].mean() - ABOVE_NOISE * noise > MOST_UNLIKE * np.square(sizes[signal]).mean():
        raise InputError(
            "readouts with the same counters hold different images, so a counter such as the echo, slice "
            "or phase was never set"
        )
    return (f"{len(repeats)} lines were read more than once with the same counters, and are averaged.",)


def _placed(readouts: Sequence[Readout], shape: tuple[int, int], origin: int) -> Raw:
    slices, frames = (
        {key: index for index, key in enumerate(sorted({getattr(readout, name) for readout in readouts}))}
        for name in ("slice", "frame")
    )
    partitions = [readout.partition for readout in readouts]
    first = min(partitions)
    outer, coils = (len(slices), max(partitions) - first + 1, len(frames)), len(readouts[0].samples)
    require_bytes((*outer, coils, *shape), 8)
    samples, counts = np.zeros((*outer, coils, *shape), np.complex64), np.zeros((*outer, *shape), np.float32)
    times = np.full(len(frames), np.inf)
    counts_as_received = _centre_counts_as_received([readout for readout in readouts if readout.is_reversed])
    for readout in readouts:
        values = readout.samples[:, ::-1] if readout.is_reversed else readout.samples
        length, row = values.shape[1], origin + readout.line
        start = min(max(shape[1] // 2 - readout.centre, 0), shape[1] - length)
        if readout.is_reversed and counts_as_received:
            start = shape[1] // 2 - (length - 1 - readout.centre)
        kept = slice(max(start, 0), min(start + length, shape[1]))
        if 0 <= row < shape[0]:
            place = slices[readout.slice], readout.partition - first, frames[readout.frame]
            samples[place][:, row, kept] += values[:, kept.start - start : kept.stop - start]
            counts[place][row, kept] += 1
            if place[0] == 0:
                times[place[2]] = min(times[place[2]], readout.time_s)
    samples /= counts.clip(1)[:, :, :, None]
    acquired = counts > 0
    if outer[1] > 1:
        if (acquired != acquired[:, :1]).any():
            raise InputError("a 3D scan that is undersampled across its partitions is not supported")
        samples = to_images(samples, (1,))
    is_timed = len(times) > 1 and np.isfinite(times).all() and np.all(np.diff(times) > 0)
    return Raw(
        samples.reshape(-1, *samples.shape[2:]),
        acquired.reshape(-1, *acquired.shape[2:]),
        repetitions=np.array([repetition for repetition, _ in frames]),
        times_s=times - times[0] if is_timed else None,
    )


def _centre_counts_as_received(reversed_readouts: Sequence[Readout]) -> bool:
    """Writers disagree on which end a reversed readout's centre is counted from; the echo's peak tells."""
    if not reversed_readouts:
        return False
    strongest = max(reversed_readouts, key=lambda readout: np.abs(readout.samples).max())
    energy, centre = power_along(strongest.samples, 1), strongest.centre
    return 0 <= centre < len(energy) and bool(energy[centre] > 1.5 * energy[-1 - centre])
