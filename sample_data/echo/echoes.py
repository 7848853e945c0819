"""From painted tissue to echo power: speckle, interfaces, clutter, shadows and noise."""

from functools import cache

import numpy as np
import torch
from scipy.ndimage import gaussian_filter
from torch.nn.functional import avg_pool2d, grid_sample

from sample_data.echo.probe import BEAMS, DEPTH_OVERSAMPLING, Probe
from sample_data.echo.shapes import Tissue
from workbench.core.filters import blur_matrix, resize
from workbench.echo.sector import DEPTHS

_TEXTURE_CM = 56.0
_TEXTURE_SIZE = 768


@cache
def _texture() -> torch.Tensor:
    """(1, 7, size, size), unit variance: four channels of scatterers, then grain, streaks and patches."""
    rng = np.random.default_rng(0)
    widths = [0, 0, 0, 0, (1.3, 2.0), (1.6, 11), (11, 17)]
    fields = [gaussian_filter(rng.standard_normal((_TEXTURE_SIZE,) * 2), w, mode="wrap") for w in widths]
    stacked = torch.tensor(np.stack([field / field.std() for field in fields]), dtype=torch.float32)
    return stacked[None].contiguous(memory_format=torch.channels_last)


def _amplitude(decibels: torch.Tensor) -> torch.Tensor:
    return torch.exp(decibels * (np.log(10) / 20))


def _tissue_levels(rng: np.random.Generator) -> torch.Tensor:
    """Echo strength of each tissue in dB, with muscle near 0."""
    uniform = rng.uniform
    septum, wall, blood = uniform(-9, 6), uniform(-11, 5), uniform(-38, -17)
    levels = np.full(len(Tissue), blood)
    for tissue, level in {
        Tissue.SURROUNDINGS: uniform(-13, 3),
        Tissue.LEFT_VENTRICLE: min(blood + uniform(0, 7), min(septum, wall) - 7),
        Tissue.SEPTUM: septum,
        Tissue.POSTERIOR_WALL: wall,
        Tissue.RIGHT_VENTRICLE: blood + uniform(-6, 8),
        Tissue.LEAFLET: uniform(0, 14),
        Tissue.PERICARDIUM: max(wall + 5, uniform(7, 24)),
        Tissue.VESSEL_WALL: uniform(-3, 15),
        Tissue.FREE_WALL: uniform(-12, 3),
        Tissue.CHORDA: uniform(-11, 8),
        Tissue.PAPILLARY: wall + uniform(-4, 5),
        Tissue.TRABECULA: uniform(-12, 3),
        Tissue.RV_LINING: septum + uniform(0, 12),
        Tissue.SEPTAL_LINING: septum + uniform(-2, 9),
        Tissue.WALL_LINING: wall + uniform(-2, 9),
        Tissue.SEPTAL_STRIPE: septum + uniform(-8, 9),
        Tissue.WALL_STRIPE: wall + uniform(-16, 4),
        Tissue.LUNG: uniform(-34, -2),
        Tissue.CUSP: uniform(-10, 11),
        Tissue.FAT: uniform(-7, 13),
    }.items():
        levels[tissue] = level
    return torch.tensor(levels, dtype=torch.float32)


class Echoes:
    """One patient's acoustics under one probe."""

    def __init__(self, rng: np.random.Generator, probe: Probe) -> None:
        uniform = rng.uniform
        self._generator = torch.Generator().manual_seed(int(rng.integers(2**62)))
        self._strength = _amplitude(_tissue_levels(rng))
        self._texture_origin = torch.tensor(uniform(-0.4, 0.4, 2), dtype=torch.float32)
        self._texture_scale = torch.tensor(
            rng.choice([-2, 2], 2) * uniform(0.8, 1.2, 2) / _TEXTURE_CM
        ).float()
        self._unevenness = uniform([0.5, 0.5, 1.5], [4.5, 5.0, 6.2]).tolist()
        self._turnover = uniform(1, 5)
        self._interface = uniform(0, 1.2)
        self._apical_fade = uniform(0, 5) * (rng.random() < 0.7)
        self._fade_start = uniform(0.3, 3.5)

        radius = torch.from_numpy(np.abs(probe.points[:, :1]))
        cell_cm = float(radius[1] - radius[0])
        self._roughness = uniform(0, 0.045) / cell_cm * DEPTH_OVERSAMPLING
        self._glancing = uniform(4, 22)
        beam_cm = np.abs(probe.points[2::4, :1] - probe.points[2::4, 1:2])
        self._cell_aspect = torch.from_numpy(2 * cell_cm / (beam_cm + 0.01))
        axial = blur_matrix(DEPTHS, max(uniform(0.025, 0.065) / cell_cm, 0.45))
        lateral = blur_matrix(BEAMS, uniform(0.6, 1.9))
        self._axial = axial / axial.norm(dim=1, keepdim=True)
        self._lateral = (lateral / lateral.norm(dim=1, keepdim=True)).T
        self._side_lobes = blur_matrix(BEAMS, uniform(5, 16)).T * 10 ** uniform(-3.2, -1.5)

        self._chest_share = torch.sigmoid((probe.chest - radius + 0.2 * self._smooth(3, 4)) / 0.12)
        layers = uniform(2, 7) * self._smooth(int(rng.integers(50, 130)), 5)
        self._chest = _amplitude(uniform(-8, 10) + layers)
        behind = (radius - abs(probe.centre) - uniform(3.5, 5.5)).clamp(min=0)
        gain = uniform(0.5, 3) * self._smooth(7, 1) + uniform(0.5, 3.5) * self._smooth(4, 6)
        gain += uniform(-0.5, 1.1) * (radius - abs(probe.centre)) - uniform(0, 4.5) * behind
        gain -= uniform(0, 24) * (rng.random() < 0.45) * torch.sigmoid((uniform(1.5, 4) - radius) / 0.6)
        self._gain = _amplitude(gain + self._shadows(rng, radius))

        haze = uniform(-36, -11) + uniform(2, 6) * self._smooth(9, 5) + uniform(0, 3) * self._smooth(60, 6)
        haze += max(uniform(-10, 17), -6) * torch.exp(-(radius - probe.chest).clamp(min=0) / uniform(1, 3.5))
        self._clutter = _amplitude(haze) * self._noise(2, 2, DEPTHS, BEAMS)
        self._clutter_turnover = uniform(0.2, 2.5)
        self._noise_floor = _amplitude(uniform(-42, -19) + uniform(0, 0.9) * (radius - 8))

    def _noise(self, *shape: int) -> torch.Tensor:
        return torch.randn(shape, generator=self._generator)

    def _smooth(self, rows: int, columns: int) -> torch.Tensor:
        return resize(self._noise(rows, columns), (DEPTHS, BEAMS), "bicubic")

    @staticmethod
    def _shadows(rng: np.random.Generator, radius: torch.Tensor) -> torch.Tensor:
        """dB lost to the array's weaker steered beams, to lung at either side and to a rib."""
        across = torch.linspace(-1, 1, BEAMS)
        loss = rng.uniform(0, 9) * across**2
        for side, chance in ((-1, 0.35), (1, 0.45)):
            if rng.random() < chance:
                edge = (side * across - rng.uniform(0.5, 0.95)) / rng.uniform(0.04, 0.16)
                loss = loss + rng.uniform(8, 30) * torch.sigmoid(edge)
        if rng.random() < 0.2:
            rib = (across - rng.uniform(-1, 1)) / rng.uniform(0.05, 0.2)
            loss = loss + rng.uniform(4, 13) * torch.exp(-(rib**2))
        return -loss * torch.sigmoid(radius - rng.uniform(0, 3))

    def _rough_strength(self, tissue: np.ndarray, bumps: torch.Tensor) -> torch.Tensor:
        """(depths, beams) echo strength, with borders made ragged around their painted place."""
        rows = torch.arange(DEPTHS)[:, None] * DEPTH_OVERSAMPLING + 0.5 + self._roughness * bumps
        painted = torch.from_numpy(self._strength.numpy().take(tissue))
        return (painted[1:] + painted[:-1]).gather(0, rows.clamp(0, len(tissue) - 2).long()) / 2

    def _glancing_loss(self, strength: torch.Tensor) -> torch.Tensor:
        """dB lost where structures run along the beam, from their structure tensor."""
        coarse = avg_pool2d(strength[None], (4, 2))[0]
        along, across = torch.gradient(coarse)
        energy = torch.stack([along, across * self._cell_aspect]).square()
        along, across = avg_pool2d(energy, 4, stride=2, padding=1)
        share = across / (along + across + 0.01)
        return resize(self._glancing * share**2, (DEPTHS, BEAMS))

    def power(
        self, tissue: np.ndarray, at_rest: torch.Tensor, contraction: float, time_s: float
    ) -> torch.Tensor:
        """(depths, beams) echo power, from `Probe.paint` and `Probe.tissue_coordinates`."""
        lookup = at_rest * self._texture_scale + self._texture_origin
        texture = grid_sample(_texture(), lookup[None], padding_mode="reflection", align_corners=False)[
            0
        ].contiguous()
        strength = self._rough_strength(tissue, texture[4] + texture[5])
        # An interface reflects where it faces the beam, which a derivative along the beam captures.
        strength[1:-1] += self._interface * (strength[2:] - strength[:-2]).abs().clamp(max=2)
        # Fibres near the apex run along the beam and fade.
        fade = self._apical_fade * (-at_rest[..., 0] - self._fade_start).clamp(0, 4) * (at_rest[..., 1] < 0)
        uneven = sum(level * field for level, field in zip(self._unevenness, texture[4:], strict=True))
        strength *= _amplitude(uneven - fade - self._glancing_loss(strength))
        strength = torch.lerp(strength, self._chest, self._chest_share)

        # Tissue also moves through the scan plane, so its scatterers are slowly replaced.
        turn = 0.6 * self._turnover * (contraction + 0.5 * time_s) * (1 - 0.9 * self._chest_share)
        field = 1.5 * strength * (texture[:2] * turn.cos() + texture[2:4] * turn.sin())
        turn_clutter = self._clutter_turnover * (contraction + time_s)
        field += self._clutter[0] * np.cos(turn_clutter) + self._clutter[1] * np.sin(turn_clutter)
        field = field * self._gain + self._noise_floor * self._noise(2, DEPTHS, BEAMS)
        power = (self._axial @ field @ self._lateral).square().sum(dim=0)
        return power + power @ self._side_lobes
