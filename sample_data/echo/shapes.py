"""The vocabulary of a scene: tissues and their outlines. A point is a complex number, x + iy, in cm."""

from dataclasses import dataclass
from enum import IntEnum, auto
from functools import cache

import numpy as np
from scipy.interpolate import CubicSpline


class Tissue(IntEnum):
    SURROUNDINGS = 0
    LEFT_VENTRICLE = auto()
    SEPTUM = auto()
    POSTERIOR_WALL = auto()
    RIGHT_VENTRICLE = auto()
    AORTA = auto()
    ATRIUM = auto()
    LEAFLET = auto()
    PERICARDIUM = auto()
    VESSEL_WALL = auto()
    FREE_WALL = auto()
    FLUID = auto()
    CHORDA = auto()
    PAPILLARY = auto()
    TRABECULA = auto()
    RV_LINING = auto()
    SEPTAL_LINING = auto()
    WALL_LINING = auto()
    SEPTAL_STRIPE = auto()
    CUSP = auto()
    FAT = auto()
    LUNG = auto()
    WALL_STRIPE = auto()
    SEPTAL_BAND = auto()
    WALL_TRABECULA = auto()


Outline = tuple[Tissue, np.ndarray]


@dataclass(frozen=True)
class Scene:
    """A heart at one instant. x runs to the right of the screen and y away from the probe."""

    outlines: list[Outline]
    """Polygons, painted in order."""
    anchors: np.ndarray
    """Points that stay with the same tissue from frame to frame; they carry the speckle."""
    landmarks: np.ndarray
    """(4,) the calipers from the RV side of the septum to the epicardium; NaN outside the long axis."""


@cache
def _spline_basis(knots: int, closed: bool) -> np.ndarray:
    values = np.eye(knots)
    if closed:
        values = np.vstack([values, values[:1]])
    spline = CubicSpline(np.arange(len(values)), values, bc_type="periodic" if closed else "natural")
    return spline(np.linspace(0, len(values) - 1, 5 * len(values) - 4))


def curve(*knots: complex, closed: bool = False) -> np.ndarray:
    """A smooth curve through the knots; knot k is point 5k."""
    return _spline_basis(len(knots), closed) @ np.array(knots)


def normals(line: np.ndarray) -> np.ndarray:
    """Unit normals; they point away from the probe where the line runs to the right."""
    differences = [line[1:2] - line[:1], line[2:] - line[:-2], line[-1:] - line[-2:-1]]
    tangent = np.concatenate(differences)
    return 1j * tangent / (np.abs(tangent) + 1e-9)


def between(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The polygon between two lines that run the same way."""
    return np.concatenate([one, other[::-1]])


def ribbon(line: np.ndarray, width: float | np.ndarray) -> np.ndarray:
    offset = normals(line) * width / 2
    return between(line - offset, line + offset)


_CIRCLE = np.exp(2j * np.pi * np.arange(28) / 28)


def ellipse(centre: complex, half_width: float, half_height: float, turn: float = 0.0) -> np.ndarray:
    return centre + (half_width * _CIRCLE.real + 1j * half_height * _CIRCLE.imag) * np.exp(1j * turn)
