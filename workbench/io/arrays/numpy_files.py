"""NumPy .npy and .npz files. Nothing is ever unpickled."""

from contextlib import suppress
from pathlib import Path
from typing import IO
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.lib import format as npy

from workbench.core.errors import InputError
from workbench.io.arrays.stored import Stored, choose_variable
from workbench.io.failures import damage_reported
from workbench.io.limits import require_bytes

CINE = "cine"
CINE_AXES = {2: (), 3: ("frame",), 4: ("slice", "frame")}


def load_numpy(path: Path, variable: str | None) -> Stored:
    with damage_reported("NumPy"), path.open("rb") as file:
        if file.read(2) == b"PK":
            return _load_archive(file, variable)
        file.seek(0)
        _require_loadable(*_header(file))
        return Stored(np.load(path, mmap_mode="r", allow_pickle=False))


def is_cine(path: Path) -> bool:
    """Whether this is an archive of an MR cine, told without the second that unpacking one takes."""
    with suppress(BadZipFile), ZipFile(path) as archive:
        return f"{CINE}.npy" in archive.namelist()
    return False


def _load_archive(file: IO[bytes], variable: str | None) -> Stored:
    with ZipFile(file) as archive:
        headers = {}
        for member in archive.namelist():
            if member.endswith(".npy"):
                with archive.open(member) as stream:
                    headers[member.removesuffix(".npy")] = _header(stream)

        def load(name: str) -> np.ndarray:
            _require_loadable(*headers[name])
            with archive.open(f"{name}.npy") as stream:
                return npy.read_array(stream, allow_pickle=False)

        def numbers(name: str) -> np.ndarray | None:
            return load(name).astype(float) if name in headers and headers[name][1].kind in "iuf" else None

        name = choose_variable({name: shape for name, (shape, _) in headers.items()}, variable)
        values, spacing, trigger_ms = load(name), numbers("pixel_spacing_mm"), numbers("trigger_time_ms")

    last_two = (values.ndim - 2, values.ndim - 1)
    has_cine_axes = name == CINE and values.ndim in CINE_AXES
    step_mm = {}
    if spacing is not None and spacing.size in (1, 2):
        step_mm = dict(zip(last_two, np.resize(spacing, 2), strict=True))
    return Stored(
        values,
        image_axes=last_two if has_cine_axes else None,
        other_axes=CINE_AXES[values.ndim] if has_cine_axes else None,
        is_mri=name == CINE,
        step_mm=step_mm,
        # Each slice is a breath-hold with its own heart rate.
        times_s=None if trigger_ms is None else np.median(np.atleast_2d(trigger_ms), axis=0) / 1000,
    )


def _header(stream: IO[bytes]) -> tuple[tuple[int, ...], np.dtype]:
    read = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read(stream)
    return shape, dtype


def _require_loadable(shape: tuple[int, ...], dtype: np.dtype) -> None:
    if dtype.hasobject:
        raise InputError("holds pickled Python objects, which are never loaded")
    require_bytes(shape, dtype.itemsize)
