"""zea's HDF5 image sequences, which hold polar frames, Cartesian ones or both.

The name `image` stands for either, by version and by converter, so the coordinates or the content decide.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import h5py
import numpy as np
from PIL import Image

from workbench.core.errors import InputError
from workbench.echo.sector import Sector
from workbench.io.array_clip import may_be_polar
from workbench.io.arrays.hdf5 import opened_hdf5
from workbench.io.arrays.stored import SMALLEST_SIDE
from workbench.io.clip import NO_SCALE, NO_TIMES, Clip, Frames, Layout, spread
from workbench.io.coordinates import Grid, grid_of
from workbench.io.hints import Ambiguous, Hints
from workbench.io.limits import require_sides
from workbench.io.polar import USUAL_ANGLES, hinted_geometry, polar_clip
from workbench.io.polar_match import PolarMatch
from workbench.io.stack import as_pictures
from workbench.io.survey import sector_of

POLAR, CARTESIAN, EITHER = "image_polar", "image_sc", "image"
CHECKED_FRAMES = 5


@dataclass(frozen=True, eq=False)
class _Images:
    count: int
    frames: Frames
    grid: Grid | None
    times_s: np.ndarray | None

    @property
    def scale(self) -> tuple[float, float] | None:
        return self.grid.step_cm if self.grid and self.grid.is_metric else None

    def frame(self, index: int) -> np.ndarray:
        return np.asarray(next(self.frames([index])))


def open_zea(path: Path, hints: Hints) -> Clip:
    with opened_hdf5(path) as file:
        tracks = [track for track in _tracks(file) if {POLAR, CARTESIAN, EITHER} & set(track.get("data", ()))]
        if not tracks:
            raise InputError("the zea file holds no images; raw channel data must be beamformed first")
        data = tracks[0]["data"]
        found = {name: _images(path, data[name]) for name in (POLAR, CARTESIAN, EITHER) if name in data}
        # The transmits of several tracks are interleaved, so one track's do not add up to its frame time.
        transmit_times_s = _transmit_times(tracks[0]) if len(_tracks(file)) == 1 else None
    count = min(images.count for images in found.values())
    clocks = [*(images.times_s for images in found.values()), transmit_times_s]
    times_s = _first_valid(clocks, count)
    clip = _clip(
        {name: replace(images, count=count, times_s=times_s) for name, images in found.items()}, hints
    )
    if len(tracks) > 1:
        clip = replace(clip, notes=(*clip.notes, f"The first of {len(tracks)} tracks with images is used."))
    return clip


def _clip(found: dict[str, _Images], hints: Hints) -> Clip:
    polar, screens, either = found.get(POLAR), found.get(CARTESIAN), found.get(EITHER)
    if either and (either.grid.fan if either.grid else screens or (hints.angles and not polar)):
        polar = polar or either
    else:
        screens = screens or either
    if hints.angles is not None:
        if polar is None:
            raise InputError("angles can be given only for polar frames, and these are Cartesian")
        return polar_clip(
            polar.count, polar.frames, hinted_geometry(hints, len(polar.frame(0))), polar.times_s
        )
    if polar and screens and (clip := _matched(polar, screens)):
        return clip
    if polar and polar.grid and polar.grid.fan:
        return polar_clip(polar.count, polar.frames, polar.grid.fan, polar.times_s)
    if screens:
        clip = _screen_clip(screens)
        if polar or screens.grid or screens is not either or hints.kind == "echo":
            return clip
        clip = replace(clip, layout=replace(clip.layout, sector=sector_of(clip)))
        if not may_be_polar(clip):
            return clip
    raise Ambiguous.asking(
        "its frames show no fan, and it does not give their angles", "angles", USUAL_ANGLES
    )


def _screen_clip(screens: _Images) -> Clip:
    grid = screens.grid
    layout = Layout(
        cm_per_pixel=screens.scale,
        aspect=grid.step_cm[1] / grid.step_cm[0] if grid else 1.0,
        notes=() if screens.scale else (NO_SCALE,),
        is_ultrasound=grid is not None,
    )
    notes = (NO_TIMES,) if screens.times_s is None else ()
    return Clip(screens.count, screens.frames, layout, screens.times_s, notes)


def _matched(polar: _Images, screens: _Images) -> Clip | None:
    """The polar frames, placed on the Cartesian ones; None if they are no fan of those."""
    clip = _screen_clip(screens)
    index = max(spread(clip.count, CHECKED_FRAMES), key=lambda index: polar.frame(index).std())
    match = PolarMatch(polar.frame(index), screens.frame(index), clip.layout.aspect)
    sector = _declared_sector(polar.grid, screens.grid)
    if sector is None or not match.holds(sector):
        sector = match.refined(match.usual_start())
    if sector is None and (outline := sector_of(clip)):
        sector = match.refined(outline)
    if sector is None:
        return None
    layout = replace(clip.layout, sector=sector)
    if not screens.scale and polar.scale:
        height = polar.scale[0] * len(polar.frame(0)) / (sector.radii[1] - sector.radii[0])
        layout = replace(layout, cm_per_pixel=(height, height * sector.aspect), notes=())
    return replace(clip, layout=layout, polar=polar.frames)


def _declared_sector(polar: Grid | None, screen: Grid | None) -> Sector | None:
    """The fan in pixels of the screen, by the coordinates of both."""
    if not (polar and polar.fan and screen):
        return None
    row, column = (np.subtract(polar.origin_cm, screen.origin_cm) / screen.step_cm).tolist()
    near, far = (radius * polar.step_cm[0] / screen.step_cm[0] for radius in polar.fan.sector.radii)
    return Sector((row, column), polar.fan.sector.angles, (near, far), screen.step_cm[1] / screen.step_cm[0])


def _tracks(file: h5py.File) -> list[h5py.Group]:
    """Before there were tracks, the root held what a track holds."""
    return list(file["tracks"].values()) if "tracks" in file else [file]


def _images(path: Path, item: h5py.Group | h5py.Dataset) -> _Images:
    """A group has `values`, and may have `coordinates` and `timestamps`; the old layout has values alone."""
    parts = item if isinstance(item, h5py.Group) else {"values": item}
    name, shape = parts["values"].name, parts["values"].shape
    if len(shape) < 3 or shape[3:] not in ((), (1,)) or not shape[0] or min(shape[1:3]) < SMALLEST_SIDE:
        raise InputError(f"its images, of shape {shape}, are not a sequence of 2D frames")
    require_sides(*shape[1:3])
    grid = _grid(parts["coordinates"], shape) if "coordinates" in parts else None

    def arrays(indices: Sequence[int]) -> Iterator[np.ndarray]:
        with opened_hdf5(path) as file:
            dataset = file[name]
            yield from (grid.upright(dataset[index]) if grid else dataset[index] for index in indices)

    pictures = as_pictures(shape[0], arrays)

    def frames(indices: Sequence[int]) -> Iterator[Image.Image]:
        for picture in pictures(indices):
            yield Image.fromarray(grid.evened(np.asarray(picture))) if grid else picture

    times_s = np.ravel(parts["timestamps"]).astype(float) if "timestamps" in parts else None
    return _Images(shape[0], frames, grid, times_s)


def _grid(coordinates: h5py.Dataset, shape: tuple[int, ...]) -> Grid:
    """They are stored once, or once for each frame."""
    size = *shape[1:3], 3
    if coordinates.shape[:2] == size[:2] and coordinates.size == np.prod(size):
        stored = [coordinates[()]]
    elif coordinates.shape[1:3] == size[:2] and coordinates.size == len(coordinates) * np.prod(size):
        stored = [coordinates[index] for index in spread(len(coordinates), CHECKED_FRAMES)]
    else:
        raise InputError(f"its coordinates, of shape {coordinates.shape}, do not fit images of shape {shape}")
    if not np.isfinite(stored).all():
        raise InputError("its coordinates hold NaN or infinite values")
    if not np.allclose(stored, stored[0], atol=1e-6):
        raise InputError("its coordinates change from frame to frame; save each part as a file of its own")
    return grid_of(stored[0].reshape(size))


def _transmit_times(track: h5py.Group) -> np.ndarray | None:
    """(frames,) seconds at which each frame's first transmit was fired."""
    waits_s = track.get("scan/time_to_next_transmit")
    if waits_s is None or waits_s.ndim != 2:
        return None
    return np.concatenate([[0.0], np.sum(waits_s[:-1], axis=1, dtype=float).cumsum()])


def _first_valid(clocks: list[np.ndarray | None], count: int) -> np.ndarray | None:
    """(count,) seconds from the first frame."""
    for times_s in (clock[:count] for clock in clocks if clock is not None):
        if len(times_s) == count > 1 and np.isfinite(times_s).all() and (np.diff(times_s) > 0).all():
            return times_s - times_s[0]
    return None
