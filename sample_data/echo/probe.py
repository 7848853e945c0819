"""Where the probe looks from, and how a scene falls on its polar grid."""

import numpy as np
import torch
from PIL import Image, ImageDraw

from sample_data.echo.shapes import Outline
from workbench.core.filters import resize
from workbench.echo.sector import DEPTHS, LINES, Sector

BEAMS = LINES // 2
"""Scanners fire fewer beams than they display, and so does the simulator."""
CM_PER_PIXEL = 0.03
DEPTH_OVERSAMPLING = 2
_COARSE = (28, 16)
_DEEPEST_CM = 24.0


class Probe:
    """A random window, tilt, depth, zoom and sector width, with breathing and an unsteady hand."""

    def __init__(self, rng: np.random.Generator, anterior_extent: float, lean: float = 0.0) -> None:
        """The heart reaches `anterior_extent` cm toward the probe; its usual tilt is `lean` radians."""
        self.size = float(np.clip(rng.normal(0.99, 0.08), 0.75, 1.15))
        self.chest = rng.triangular(0.7, 1.8, 4.2)
        reach = anterior_extent * self.size * rng.uniform(0.92, 1.1)
        distance = max(self.chest + reach, rng.uniform(6.3, 7.8))
        half_width = np.radians(rng.triangular(28, 42, 47))
        self.tilt = float(np.clip(rng.normal(lean, 0.24), -0.3, 1.1))
        self.bend = complex(rng.normal(0, 0.008), rng.normal(-0.01 - 0.012 * self.tilt, 0.011))
        # Three slow waves, so that no two hearts share an outline.
        self._waves = rng.normal(0, 0.55, (3, 2)) @ np.array([1, 1j])
        self._wave_phases = rng.uniform(0, 2 * np.pi, 3)
        self._wave_heights = rng.normal(0, 0.09, (3, 2)) @ np.array([1, 1j])
        # A steep ventricle lies further toward the sector's edge.
        self.centre = self._aim(distance, rng.normal(-0.17 - 0.2 * self.tilt, 0.12), half_width)
        self.breath = complex(*rng.normal(0, 0.16, 2))
        self.sway = rng.normal(0, 0.02)
        self.drift_hz = rng.uniform(0.15, 0.4, 2)
        self.drift_phase = rng.uniform(0, 2 * np.pi, 2)

        zoomed, deep = rng.random() < 0.12, rng.random() < 0.2
        near = rng.uniform(0.1, 0.45) * distance if zoomed else rng.uniform(0, 0.9) * (rng.random() < 0.4)
        far = distance + (rng.uniform(4.6, 7) if zoomed else rng.triangular(4.3, 6, 11))
        if deep and not zoomed:
            far = max(far, rng.uniform(17, _DEEPEST_CM))
        steer = rng.normal(0, 0.025)
        self.sector = Sector(
            apex=(0.0, far * np.sin(half_width + abs(steer)) / CM_PER_PIXEL),
            angles=(steer - half_width, steer + half_width),
            radii=(near / CM_PER_PIXEL, far / CM_PER_PIXEL),
        )
        self.points = self._grid_points(DEPTHS, BEAMS)
        self._coarse_points = self._grid_points(*_COARSE).reshape(-1, 1)

    def _aim(self, distance: float, bearing: float, half_width: float) -> complex:
        """The heart's centre, as near to this bearing as keeps both walls in the sector."""
        bearings = np.linspace(-0.55, 0.2, 76)
        centres = distance * 1j * np.exp(-1j * bearings)
        walls = centres[:, None] + np.array([-0.6 - 3.4j, -0.6 + 3.4j]) * np.exp(1j * self.tilt)
        outside = (np.abs(np.arctan2(walls.real, walls.imag)).max(axis=1) - 0.95 * half_width).clip(min=0)
        return complex(centres[np.argmin(np.abs(bearings - bearing) + 20 * outside)])

    def _grid_points(self, rows: int, columns: int) -> np.ndarray:
        depth = (np.arange(rows)[:, None] + 0.5) * DEPTHS / rows - 0.5
        down, right = self.sector.to_plane(depth, (np.arange(columns) + 0.5) * LINES / columns - 0.5)
        return ((right + 1j * down) * CM_PER_PIXEL).astype(np.complex64)

    def place(self, points: np.ndarray, time_s: float) -> np.ndarray:
        """Heart coordinates to cm from the probe."""
        breath, sway = np.sin(2 * np.pi * self.drift_hz * time_s + self.drift_phase)
        waves = np.sin((points[..., None] * self._waves).real + self._wave_phases)
        bent = points + self.bend * points.real**2 + (waves * self._wave_heights).sum(axis=-1)
        placed = self.centre + self.breath * breath + bent * self.size * np.exp(1j * self.tilt)
        return placed * np.exp(1j * self.sway * sway)

    def to_grid(self, placed: np.ndarray) -> np.ndarray:
        """cm from the probe to (..., 2) depth and line."""
        # Tissue behind the probe would wrap around in angle.
        down = np.maximum(placed.imag, 0.05)
        return np.stack(self.sector.from_plane(down / CM_PER_PIXEL, placed.real / CM_PER_PIXEL), axis=-1)

    def paint(self, outlines: list[Outline], time_s: float) -> np.ndarray:
        """uint8 (oversampled depths, beams) of `Tissue` values."""
        grid = self.to_grid(self.place(np.concatenate([points for _, points in outlines]), time_s))
        corners = ((grid[:, ::-1] + 0.5) * [BEAMS / LINES, DEPTH_OVERSAMPLING]).ravel().tolist()
        canvas = Image.new("L", (BEAMS, DEPTHS * DEPTH_OVERSAMPLING))
        draw, start = ImageDraw.Draw(canvas), 0
        for tissue, points in outlines:
            draw.polygon(corners[start : start + 2 * len(points)], fill=int(tissue))
            start += 2 * len(points)
        return np.asarray(canvas)

    def tissue_coordinates(self, anchors: np.ndarray, at_rest: np.ndarray, time_s: float) -> torch.Tensor:
        """(depths, beams, 2): where each cell's tissue lies at rest, along and across the heart, in cm."""
        now, rest = self.place(anchors, time_s), self.place(at_rest, 0.0)
        weights = 1 / np.square(np.abs(self._coarse_points - now.astype(np.complex64)) ** 2 + 0.15)
        # Not a matrix product: that would wake BLAS threads, which then compete with torch's.
        shift = (weights * (rest - now).astype(np.complex64)).sum(axis=1) / weights.sum(axis=1)
        shift *= np.clip(np.abs(self._coarse_points[:, 0]) - self.chest, 0, 1)
        unturn = np.complex64(np.exp(-1j * self.tilt))
        coarse = torch.view_as_real(torch.from_numpy(shift * unturn)).T.reshape(2, *_COARSE)
        fine = resize(coarse, (DEPTHS, BEAMS)).permute(1, 2, 0)
        return fine + torch.view_as_real(torch.from_numpy((self.points - np.complex64(self.centre)) * unturn))
