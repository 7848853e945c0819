"""BART's pair of files: a .hdr that lists the dimensions, and a .cfl of column-major complex64."""

from dataclasses import replace
from math import prod
from operator import itemgetter
from pathlib import Path

import numpy as np

from workbench.core.errors import InputError
from workbench.io.arrays.stored import Stored
from workbench.io.failures import damage_reported
from workbench.io.formats import companion
from workbench.io.hints import Hints
from workbench.io.kspace.array import from_array
from workbench.io.kspace.guess import domain_of
from workbench.io.kspace.readouts import refuse_trajectory
from workbench.io.limits import require_bytes
from workbench.mri.fourier import to_images
from workbench.mri.kspace import KSpace

# BART's first dimensions are the readout and two phase-encoded axes.
SPATIAL = 3
# Echoes (5) are played as frames, like time (10).
DIMENSIONS = {3: "coil", 5: "frame", 10: "frame", 13: "slice"}


def read_bart(path: Path, hints: Hints, limit: int | None) -> KSpace:
    values = bart_values(path)
    long = [axis for axis, size in enumerate(values.shape) if size > 1]
    stored = _described(values.squeeze(), long, hints)
    scan = from_array(stored, hints, limit)
    plane = itemgetter("y", "x")(stored.hinted_axes(hints)) if hints.axes else stored.image_axes
    if plane is None or long[max(plane)] >= SPATIAL:
        return scan
    return replace(scan, bart_dimensions=(long[plane[0]], long[plane[1]]))


def bart_values(path: Path) -> np.ndarray:
    header, data = companion(path, ".hdr"), companion(path, ".cfl")
    if not header.is_file():
        raise InputError("its .hdr header is not beside it")
    with damage_reported("BART"):
        line = next(line for line in header.read_text(errors="replace").splitlines() if line[:1].isdigit())
        shape = tuple(map(int, line.split()))
        require_bytes(shape, 8)
        if data.stat().st_size != prod(shape) * 8:
            raise InputError("the BART file is truncated, or its header belongs to another")
        values = np.fromfile(data, "<c8").reshape(shape, order="F")
    if shape[0] == 3 and not values.imag.any():
        raise refuse_trajectory("trajectory")
    return values


def _described(values: np.ndarray, dimensions: list[int], hints: Hints) -> Stored:
    """`dimensions` are BART's for each axis of `values`."""
    others = [DIMENSIONS.get(axis, "") for axis in dimensions if axis >= SPATIAL]
    spatial = len(dimensions) - len(others)
    are_named = not (hints.axes or "" in others or len(set(others)) < len(others))
    if spatial == 2:
        return Stored(values, image_axes=(1, 0), other_axes=tuple(others) if are_named else None, is_mri=True)
    if spatial < 2 or not are_named:
        return Stored(values, is_column_major=True, is_mri=True)
    if "slice" in others:
        raise InputError("several 3D slabs in one file are not supported")
    # The readout is always fully sampled, so a 3D scan splits into slices along it.
    if (hints.domain or domain_of(np.moveaxis(values[len(values) // 2], (1, 0), (-2, -1)))) == "kspace":
        values = to_images(values, (0,))
    return Stored(values, image_axes=(2, 1), other_axes=("slice", *others), is_mri=True)
