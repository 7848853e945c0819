"""The grid on which an image was sampled, from the position of each of its samples."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from workbench.core.errors import InputError
from workbench.echo.sector import PolarGeometry, polar_geometry

# No ultrasound image is deeper or shallower, so other positions are not in metres.
DEPTHS_M = (1e-3, 1.0)
TOLERANCE = 0.002
"""How far a sample may lie from its place on the grid, as a share of the depth: half a cell of the loop's."""


@dataclass(frozen=True, eq=False)
class Grid:
    """A rectangle of pixels, or a fan of depths x lines."""

    is_transposed: bool
    steps: tuple[int, int]
    """-1 for each axis that, once transposed, runs upwards or leftwards."""
    origin_cm: tuple[float, float]
    """Down and right: the first pixel of a rectangle, or the apex of a fan."""
    step_cm: tuple[float, float]
    """The height and width of a pixel, or of one in the fan's picture."""
    is_metric: bool
    fan: PolarGeometry | None = None
    samples: np.ndarray | None = None
    """(2, depths, lines): where evenly spaced samples lie among a fan's own, unless they are the same."""

    def upright(self, frame: np.ndarray) -> np.ndarray:
        """A stored frame with its rows running away from the probe, and its columns to the right."""
        return (frame.swapaxes(0, 1) if self.is_transposed else frame)[:: self.steps[0], :: self.steps[1]]

    def evened(self, frame: np.ndarray) -> np.ndarray:
        """An upright frame whose samples each cover an equal share of the fan."""
        return frame if self.samples is None else ndimage.map_coordinates(frame, self.samples, order=1)


def grid_of(coordinates: np.ndarray) -> Grid:
    """`coordinates`: (rows, columns, 3), each sample's x (right), y (elevation) and z (down) in metres."""
    lateral = int(np.ptp(coordinates[..., 1]) > np.ptp(coordinates[..., 0]))
    places = 100 * coordinates[..., [2, lateral]].astype(float)
    down = places[..., 0]
    is_transposed = bool(abs(np.mean(down[:, -1] - down[:, 0])) > abs(np.mean(down[-1] - down[0])))
    places = places.swapaxes(0, 1) if is_transposed else places
    steps = (
        1 if np.mean(places[-1, :, 0] - places[0, :, 0]) > 0 else -1,
        1 if np.mean(places[:, -1, 1] - places[:, 0, 1]) > 0 else -1,
    )
    places = places[:: steps[0], :: steps[1]]
    depth_cm = np.ptp(places[..., 0])
    is_metric, slack = bool(DEPTHS_M[0] < depth_cm / 100 < DEPTHS_M[1]), TOLERANCE * depth_cm

    size = np.array(places.shape[:2])
    step = (places[-1, -1] - places[0, 0]) / (size - 1)
    rectangle = places[0, 0] + np.moveaxis(np.indices(places.shape[:2]), 0, -1) * step
    if (step > 0).all() and np.abs(places - rectangle).max() < slack:
        return Grid(is_transposed, steps, tuple(places[0, 0].tolist()), tuple(step.tolist()), is_metric)

    apex, radii, angles = _fan_through(places, slack)
    (near, far), depths = _even_cells(radii, 0, np.inf)
    edges, lines = _even_cells(angles, -np.pi / 2, np.pi / 2)
    samples = np.array(np.meshgrid(depths, lines, indexing="ij"))
    is_even = np.allclose(samples, np.indices(places.shape[:2]), atol=0.01)
    fan = polar_geometry(edges, (near, far), len(radii))
    assert fan.cm_per_pixel
    return Grid(
        is_transposed,
        steps,
        tuple(apex.tolist()),
        fan.cm_per_pixel,
        is_metric,
        fan if is_metric else fan._replace(cm_per_pixel=None),
        None if is_even else samples,
    )


def _fan_through(places: np.ndarray, slack: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The apex (2,) nearest all the lines by least squares, the radii (depths,) and the angles (lines,)."""
    along = places[-1] - places[0]
    angles = np.arctan2(along[:, 1], along[:, 0])
    normals = np.stack([-np.sin(angles), np.cos(angles)], axis=-1)
    apex = np.linalg.lstsq(normals, (normals * places[0]).sum(axis=1))[0]
    directions = np.stack([np.cos(angles), np.sin(angles)], axis=-1)
    radii = ((places - apex) * directions).sum(axis=-1).mean(axis=1)
    is_rising = (np.diff(radii) > 0).all() and (np.diff(angles) > 0).all()
    if not (is_rising and np.abs(apex + radii[:, None, None] * directions - places).max() < slack):
        raise InputError("its coordinates form neither an upright rectangle nor a fan from one apex")
    return apex, radii, angles


def _even_cells(centres: np.ndarray, least: float, most: float) -> tuple[tuple[float, float], np.ndarray]:
    """These samples' outer edges, and the fractional indices of the centres of as many equal cells."""
    first = max(centres[0] - (centres[1] - centres[0]) / 2, least)
    last = min(centres[-1] + (centres[-1] - centres[-2]) / 2, most)
    indices = np.arange(len(centres))
    return (first, last), np.interp(first + (indices + 0.5) * (last - first) / len(centres), centres, indices)
