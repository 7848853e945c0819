"""Caliper points as users give them: rows and columns of the input file."""

import numpy as np

from workbench.core.errors import InputError
from workbench.core.text_forms import Points, format_points
from workbench.echo.recording import Recording
from workbench.echo.sector import DEPTHS, LINES
from workbench.echo.settings import EchoSettings

POINTS = ("septum_rv", "septum_lv", "wall_lv", "wall_outer")
POINT_COLUMNS = [f"{point}_{axis}" for point in POINTS for axis in ("row", "column")]
"""Of the label table."""
MID_SECTOR = np.array([[0.4, 0.5], [0.65, 0.5]]) * (DEPTHS, LINES)
"""Two calipers about where a ventricle lies, as depths and lines."""


def calipers_on_grid(pixels: Points, recording: Recording) -> np.ndarray:
    """Rows and columns of the input to (points, 2) depths and lines."""
    points = np.stack(recording.sector.from_pixels(*np.transpose(pixels)), axis=-1)
    for pixel, point in zip(pixels, points, strict=True):
        if not ((point >= -0.5) & (point <= np.array([DEPTHS, LINES]) - 0.5)).all():
            raise InputError(f"the caliper at {format_points([pixel])} lies outside the sector")
    if not np.diff(pixels, axis=0).any(axis=1).all():
        raise InputError("two calipers lie on the same point")
    return points


def calipers_in_pixels(points: np.ndarray, recording: Recording) -> Points:
    """The inverse of `calipers_on_grid`, to a tenth of a pixel."""
    rows, columns = np.round(np.array(recording.sector.to_pixels(*points.T), float), 1).tolist()
    return tuple(zip(rows, columns, strict=True))


def placed_frame(recording: Recording, settings: EchoSettings) -> np.ndarray | None:
    """The frame that the calipers were placed on; None without calipers, or while a live scan awaits it."""
    scanned = len(recording.frames[: settings.frames])
    if settings.calipers is None or not (scanned or settings.caliper_frame):
        return None
    if settings.caliper_frame >= scanned:
        among = f"among the {scanned} frames scanned" if scanned else "the first, as a live scan needs"
        raise InputError(f"caliper frame {settings.caliper_frame} is not {among}")
    return recording.frames[settings.caliper_frame]
