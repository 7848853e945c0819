"""zea's HDF5 image sequences. `image` is polar in the old layout and Cartesian in the new one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from workbench.core.errors import InputError
from workbench.echo.resample import scan_converter
from workbench.echo.sector import Sector
from workbench.io.arrays.hdf5 import opened_hdf5
from workbench.io.clip import NO_SCALE, NO_TIMES, Clip, Frames, Layout
from workbench.io.convert import to_grid
from workbench.io.limits import require_sides
from workbench.io.stack import as_pictures
from workbench.io.survey import sector_of

# The polar and the Cartesian frames of each layout.
OLD = "data/image", "data/image_sc"
NEW = "tracks/track_0/data/image_polar/values", "tracks/track_0/data/image/values"
USUAL_LEAN = np.pi / 4


def open_zea(path: Path) -> Clip:
    with opened_hdf5(path) as file:
        names = NEW if "tracks" in file else OLD
        shapes = {name: file[name].shape for name in names if name in file}
    if not shapes:
        raise InputError("the zea file holds no images; raw channel data must be beamformed first")
    for shape in shapes.values():
        if len(shape) < 3 or shape[3:] not in ((), (1,)) or 0 in shape:
            raise InputError(f"its images, of shape {shape}, are not a sequence of 2D frames")
        require_sides(*shape[1:3])
    count = min(shape[0] for shape in shapes.values())
    polar, screens = (
        as_pictures(count, partial(_arrays, path, name)) if name in shapes else None for name in names
    )
    layout = Layout(notes=(NO_SCALE,))
    if screens is None:
        assert polar
        rows = shapes[names[0]][1]
        size = rows, round(2 * rows * np.sin(USUAL_LEAN))
        screens = partial(_scan_converted, polar, size)
    else:
        size = shapes[names[1]][1:3]
    clip = Clip(count, screens, layout, notes=(NO_TIMES,), polar=polar)
    if polar is None:
        return clip
    # Neither layout stores the geometry. The old converter always used the same; the new one fits it.
    found = sector_of(clip) if names == NEW and len(shapes) == 2 else None
    if found:
        return replace(clip, layout=replace(layout, sector=replace(found, radii=(0.0, found.radii[1]))))
    note = "The file does not give its sector, which is taken to be zea's usual one: 45 degrees to each side."
    return replace(clip, layout=Layout(sector=_usual_sector(size), notes=(NO_SCALE, note)))


def _usual_sector(size: tuple[int, ...]) -> Sector:
    return Sector(apex=(0.0, size[1] / 2), angles=(-USUAL_LEAN, USUAL_LEAN), radii=(0.0, float(size[0])))


def _arrays(path: Path, name: str, indices: Sequence[int]) -> Iterator[np.ndarray]:
    with opened_hdf5(path) as file:
        dataset = file[name]
        yield from (dataset[index] for index in indices)


def _scan_converted(polar: Frames, size: tuple[int, int], indices: Sequence[int]) -> Iterator[Image.Image]:
    matrix = scan_converter(*_usual_sector(size).from_pixels(*np.indices(size)))
    for image in polar(indices):
        yield Image.fromarray(np.rint(matrix @ to_grid(image).ravel()).astype(np.uint8).reshape(size))
