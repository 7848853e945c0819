"""A bare array as an ultrasound clip."""

from dataclasses import replace
from itertools import product

import numpy as np

from workbench.core.errors import InputError
from workbench.echo.resample import sector_mask
from workbench.io.arrays.stored import Stored
from workbench.io.clip import NO_SCALE, NO_TIMES, Clip, Layout
from workbench.io.hints import Hints
from workbench.io.stack import as_pictures
from workbench.io.survey import SMALLEST_SIDE, sector_of

# A rectangle of echoes that covers this much of a frame has no screen around it.
FILLED_SHARE = 0.9


def clip_from_array(stored: Stored, hints: Hints) -> Clip | None:
    """None if the array cannot be a clip. The layout has a sector if the frames show one."""
    if np.iscomplexobj(stored.values):
        return None
    clips = []
    for is_turned, axes in product((False, True)[: 1 + stored.may_be_upside_down], _readings(stored, hints)):
        clip = _clip(_turned(stored, axes["y"]) if is_turned else stored, axes)
        if sector := sector_of(clip):
            clip = replace(clip, layout=replace(clip.layout, sector=sector))
            # A cut across time can look like a linear probe's rectangle, but not like a fan.
            if not sector.is_linear:
                return clip
        clips.append(clip)
    return max(clips, key=lambda clip: clip.layout.sector is not None, default=None)


def _turned(stored: Stored, row_axis: int) -> Stored:
    note = "The file stores its bottom row first; rows are counted from the top of the upright picture."
    return replace(stored, values=np.flip(stored.values, row_axis), notes=(*stored.notes, note))


def _readings(stored: Stored, hints: Hints) -> list[dict[str, int]]:
    """The ways to name the axes, likeliest first."""
    shape = stored.values.shape
    is_colour = len(shape) > 2 and shape[-1] in (3, 4)
    # A column-major file keeps its frames last, and three of them are not a colour picture.
    colour = (
        {"colour": len(shape) - 1} if is_colour and (len(shape) > 3 or not stored.is_column_major) else {}
    )
    if hints.axes:
        if len(hints.axis_names) == len(shape):
            colour = {}
        axes = (replace(stored, values=stored.values[..., 0]) if colour else stored).hinted_axes(hints)
        return [axes | colour] if set(axes) <= {"frame", "y", "x"} else []
    if colour:
        stored = replace(stored, values=stored.values[..., 0])
    if min(shape[axis] for axis in stored.likely_image_axes()) < SMALLEST_SIDE:
        stored = replace(stored, image_axes=None, is_column_major=False)
    rows, columns = stored.likely_image_axes()
    others = [
        axis for axis, size in enumerate(stored.values.shape) if size > 1 and axis not in (rows, columns)
    ]
    triples = [axis for axis in others if shape[axis] == 3]
    # torch and MATLAB put colour just before or after the frames.
    if len(others) == 2 and not colour and triples and stored.other_axes is None:
        colour = {"colour": triples[0]}
        others.remove(triples[0])
    if len(others) > 1:
        return []
    rest = colour | dict(zip(["frame"], others, strict=False))
    # Writers of column-major formats disagree on whether rows or columns come first.
    orders = [(rows, columns), (columns, rows)][: 2 if stored.is_column_major else 1]
    readings = [rest | {"y": y, "x": x} for y, x in orders]
    # A long clip's frames may outnumber its rows, and then pass for a side of the image.
    is_free = stored.image_axes is None and not stored.is_column_major and stored.values.ndim == 3
    if is_free and others == [2] and min(shape[1:3]) >= SMALLEST_SIDE:
        readings.append(colour | {"frame": 0, "y": 1, "x": 2})
    return readings


def _clip(stored: Stored, axes: dict[str, int]) -> Clip:
    values = stored.arranged(axes, ("frame", "y", "x", "colour"))
    scale, times_s = stored.cm_per_pixel(axes), stored.times_of(len(values))
    layout = Layout(
        cm_per_pixel=scale, aspect=scale[1] / scale[0] if scale else 1.0, notes=() if scale else (NO_SCALE,)
    )
    if not 0.1 < layout.aspect < 10:
        raise InputError("its pixel spacing is not that of an image")
    frames = as_pictures(len(values), lambda indices: (values[index] for index in indices))
    return Clip(len(values), frames, layout, times_s, stored.notes + ((NO_TIMES,) if times_s is None else ()))


def may_be_polar(clip: Clip) -> bool:
    """Frames of depths x lines look just like the image of a linear probe that fills the screen."""
    sector = clip.layout.sector
    if sector is None:
        return True
    return sector.is_linear and sector_mask(sector, next(clip.frames([0])).size[::-1]).mean() > FILLED_SHARE
