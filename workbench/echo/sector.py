"""The fan that a probe scans, and its polar grid of depths x lines."""

from dataclasses import dataclass
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from workbench.core.errors import InputError

DEPTHS = 256
LINES = 256
GRID = (128, 64)
"""The depths and lines at which the networks work: about the resolution of a phased array."""
# How far above a linear probe's image its apex is put, in image sizes. Its lines are then parallel to 1%,
# and single precision still places a point to a hundredth of a pixel.
LINEAR_APEX = 100


@dataclass(frozen=True)
class Sector:
    """Where the polar grid lies in the pixels of the input file.

    Cell centres have whole coordinates, so the grid's edges are at -0.5 and 255.5. Line 0 is leftmost.
    """

    apex: tuple[float, float]
    """Row and column of the probe; may lie outside the image."""
    angles: tuple[float, float]
    """Left and right edge in radians from straight down, positive to the right."""
    radii: tuple[float, float]
    """Near and far edge, in pixel heights."""
    aspect: float = 1.0
    """Pixel width over pixel height."""

    @classmethod
    def linear(cls, top: float, left: float, bottom: float, right: float, aspect: float = 1.0) -> "Sector":
        """The rectangle of a linear probe, with these edges in pixels: a narrow fan from far away."""
        half_width = (right - left) * aspect / 2
        distance = LINEAR_APEX * max(bottom - top, 2 * half_width)
        lean = float(np.arctan2(half_width, distance + bottom - top))
        apex = (top - distance, (left + right) / 2)
        return cls(apex, (-lean, lean), (distance, distance + bottom - top), aspect)

    @property
    def is_linear(self) -> bool:
        """Whether the apex is as far away as `linear` puts it; no curved probe's comes close."""
        return self.radii[0] > LINEAR_APEX / 2 * (self.radii[1] - self.radii[0])

    def to_plane(self, depth: Any, line: Any, xp: ModuleType = np) -> tuple[Any, Any]:
        """Grid coordinates to (down, right) from the apex in pixel heights; `xp=torch` differentiates."""
        radius = self.radii[0] + (depth + 0.5) * ((self.radii[1] - self.radii[0]) / DEPTHS)
        angle = self.angles[0] + (line + 0.5) * ((self.angles[1] - self.angles[0]) / LINES)
        return radius * xp.cos(angle), radius * xp.sin(angle)

    def from_plane(self, down: Any, right: Any, xp: ModuleType = np) -> tuple[Any, Any]:
        """The inverse of `to_plane`."""
        depth = (xp.hypot(down, right) - self.radii[0]) * (DEPTHS / (self.radii[1] - self.radii[0]))
        line = (xp.arctan2(right, down) - self.angles[0]) * (LINES / (self.angles[1] - self.angles[0]))
        return depth - 0.5, line - 0.5

    def to_pixels(self, depth: Any, line: Any) -> tuple[Any, Any]:
        """Grid coordinates to (row, column) of the input file."""
        down, right = self.to_plane(depth, line)
        return self.apex[0] + down, self.apex[1] + right / self.aspect

    def from_pixels(self, row: Any, column: Any) -> tuple[Any, Any]:
        """The inverse of `to_pixels`."""
        return self.from_plane(row - self.apex[0], (column - self.apex[1]) * self.aspect)


class PolarGeometry(NamedTuple):
    """What a `Recording` needs to know about lines that were never drawn on a screen."""

    sector: Sector
    shape: tuple[int, int]
    """Rows and columns of the picture that just holds the sector."""
    cm_per_pixel: tuple[float, float] | None


def polar_geometry(angles: Any, depth_cm: Any = None, depths: int = DEPTHS) -> PolarGeometry:
    """The geometry of lines of `depths` samples, in a picture whose square pixels are one sample long.

    `angles` is the sector's (left, right) edge in radians from straight down. `depth_cm` is its (near, far)
    edge, measured from the apex; without it the lines start at the apex, and there is no scale.
    """
    left, right = _rising_pair(angles, "angles", "left, right")
    if max(-left, right) > np.pi / 2:
        raise InputError(f"angles are in radians, from -1.57 to 1.57, not {left:g}, {right:g}")
    near, scale = 0.0, None
    if depth_cm is not None:
        near_cm, far_cm = _rising_pair(depth_cm, "depth_cm", "near, far")
        if near_cm < 0:
            raise InputError(f"depth_cm is measured from the apex, so it cannot start at {near_cm:g}")
        step_cm = (far_cm - near_cm) / depths
        near, scale = near_cm / step_cm, (step_cm, step_cm)
    radii = near, near + depths
    # The outline's extremes are its corners, and the point of its far arc that is nearest straight down.
    leans = np.array([left, right, np.clip(0, left, right)])
    down, across = np.outer(radii, np.cos(leans)), np.outer(radii, np.sin(leans))
    sector = Sector((float(-down.min() - 0.5), float(-across.min() - 0.5)), (left, right), radii)
    return PolarGeometry(sector, (int(np.ceil(np.ptp(down))), int(np.ceil(np.ptp(across)))), scale)


def _rising_pair(pair: Any, name: str, order: str) -> tuple[float, float]:
    try:
        first, second = map(float, pair)
    except (TypeError, ValueError):
        first = second = np.nan
    if not -np.inf < first < second < np.inf:
        raise InputError(f"{name} must be two rising numbers ({order}), not {pair!r}")
    return first, second
