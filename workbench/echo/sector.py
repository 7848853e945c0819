"""The fan that a probe scans, and its polar grid of depths x lines."""

from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np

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
