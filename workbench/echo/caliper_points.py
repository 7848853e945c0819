"""Caliper points as users write them: rows and columns of the input file."""

import numpy as np

from workbench.core.errors import InputError
from workbench.core.points import parse_points
from workbench.echo.recording import Recording
from workbench.echo.sector import DEPTHS, LINES


def parse_calipers(text: str, recording: Recording) -> np.ndarray:
    """Text such as "250,372 396,331", in rows and columns of the input, to (2 or 4, 2) depths and lines."""
    pixels = parse_points(text, [2, 4], "calipers must be two or four points")
    points = np.stack(recording.sector.from_pixels(*pixels.T), axis=-1)
    for pixel, point in zip(text.split(), points, strict=True):
        if not ((point >= -0.5) & (point <= np.array([DEPTHS, LINES]) - 0.5)).all():
            raise InputError(f"the caliper at {pixel} lies outside the sector")
    if not np.diff(pixels, axis=0).any(axis=1).all():
        raise InputError("two calipers lie on the same point")
    return points


def format_calipers(points: np.ndarray, recording: Recording) -> str:
    """The inverse of `parse_calipers`."""
    return " ".join(
        f"{row:.1f},{column:.1f}" for row, column in zip(*recording.sector.to_pixels(*points.T), strict=True)
    )
