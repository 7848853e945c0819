"""Frames that are already depths x lines. They need a geometry, and no search for a sector."""

from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image

from workbench.core.errors import InputError
from workbench.echo.recording import Recording
from workbench.echo.resample import scan_converter
from workbench.echo.sector import PolarGeometry, polar_geometry
from workbench.io.arrays.stored import SMALLEST_SIDE, Stored
from workbench.io.clip import NO_SCALE, NO_TIMES, Clip, Frames, Layout
from workbench.io.convert import to_grid
from workbench.io.hints import Hints
from workbench.io.stack import as_pictures

USUAL_ANGLES = ("-0.785,0.785", "-0.654,0.654", "-0.524,0.524")
"""Openings of 90, 75 and 60 degrees, offered to a user whose file gives none."""


def hinted_geometry(hints: Hints, depths: int) -> PolarGeometry:
    """That of `hints.angles` and `hints.depth_cm`, for lines of `depths` samples."""
    assert hints.angles is not None
    return polar_geometry(
        hints.angles.split(","), None if hints.depth_cm is None else hints.depth_cm.split(","), depths
    )


def polar_clip(count: int, polar: Frames, geometry: PolarGeometry, times_s: np.ndarray | None) -> Clip:
    """A clip whose screen is drawn from its `polar` frames."""
    sector, shape, scale = geometry

    def screens(indices: Sequence[int]) -> Iterator[Image.Image]:
        matrix = scan_converter(*sector.from_pixels(*np.indices(shape)))
        for image in polar(indices):
            yield Image.fromarray(np.rint(matrix @ to_grid(image).ravel()).astype(np.uint8).reshape(shape))

    layout = Layout(cm_per_pixel=scale, notes=() if scale else (NO_SCALE,), sector=sector)
    return Clip(count, screens, layout, times_s, (NO_TIMES,) if times_s is None else (), polar)


def clip_from_polar_array(stored: Stored, hints: Hints) -> Clip:
    count, polar, geometry = _polar_frames(stored, hints)
    return polar_clip(count, polar, geometry, stored.times_of(count))


def recording_from_polar_array(stored: Stored, hints: Hints, limit: int | None) -> Recording:
    """Keeps the array's own depths and lines, so that a line of the loop is a line of the scanner."""
    count, polar, (sector, shape, scale) = _polar_frames(stored, hints)
    frames = np.stack([np.asarray(image) for image in polar(range(count)[:limit])])
    return Recording(frames, sector, shape, cm_per_pixel=scale, notes=() if scale else (NO_SCALE,))


def _polar_frames(stored: Stored, hints: Hints) -> tuple[int, Frames, PolarGeometry]:
    """The axes are frames, depths and lines, or depths, lines and frames in a column-major file."""
    shape = stored.values.shape
    if np.iscomplexobj(stored.values):
        raise InputError("holds complex values; take their envelope and compress it to decibels first")
    long = [axis for axis, size in enumerate(shape) if size > 1]
    names = ("y", "x", "frame")[: len(long)] if stored.is_column_major else ("frame", "y", "x")[-len(long) :]
    axes = stored.hinted_axes(hints) if hints.axes else dict(zip(names, long, strict=False))
    is_sequence = len(long) <= 3 and set(axes) <= {"frame", "y", "x"}
    if not is_sequence or min(shape[axes["y"]], shape[axes["x"]]) < SMALLEST_SIDE:
        raise InputError(f"polar frames must be grey, of shape (frames, depths, lines), not {shape}")
    values = stored.arranged(axes, ("frame", "y", "x"))
    polar = as_pictures(len(values), lambda indices: (values[index] for index in indices))
    return len(values), polar, hinted_geometry(hints, values.shape[1])
