"""BART's pair of files: a .hdr that lists the dimensions, and a .cfl of column-major complex64."""

from math import prod
from pathlib import Path

import numpy as np

from workbench.core.errors import InputError
from workbench.io.arrays.stored import Stored
from workbench.io.failures import damage_reported
from workbench.io.formats import companion
from workbench.io.hints import Hints
from workbench.io.kspace.fourier import to_image
from workbench.io.kspace.guess import domain_of
from workbench.io.kspace.readouts import refuse_trajectory
from workbench.io.limits import require_bytes

# BART's dimensions 0 to 2 are spatial. Echoes (5) are played as frames, like time (10).
DIMENSIONS = {3: "coil", 5: "frame", 10: "frame", 13: "slice"}


def load_bart(path: Path, hints: Hints) -> Stored:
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
    long = [axis for axis, size in enumerate(shape) if size > 1]
    spatial = [axis for axis in long if axis < 3]
    if shape[0] == 3 and not values.imag.any():
        raise refuse_trajectory("trajectory")
    values = values.squeeze()
    others = [DIMENSIONS.get(axis, "") for axis in long if axis >= 3]
    if hints.axes or len(spatial) < 2 or "" in others or len(set(others)) < len(others):
        return Stored(values, is_column_major=True, is_mri=True)
    if len(spatial) == 2:
        return Stored(values, image_axes=(1, 0), other_axes=tuple(others), is_mri=True)
    if "slice" in others:
        raise InputError("several 3D slabs in one file are not supported")
    # The readout is always fully sampled, so a 3D scan splits into slices along it.
    if (hints.domain or domain_of(np.moveaxis(values[len(values) // 2], (1, 0), (-2, -1)))) == "kspace":
        values = to_image(values, (0,))
    return Stored(values, image_axes=(2, 1), other_axes=("slice", *others), is_mri=True)
