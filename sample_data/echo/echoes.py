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
_THIN = (
    *(Tissue.LEAFLET, Tissue.CUSP, Tissue.CHORDA, Tissue.VESSEL_WALL, Tissue.TRABECULA),
    *(Tissue.RV_LINING, Tissue.SEPTAL_LINING, Tissue.WALL_LINING, Tissue.WALL_TRABECULA),
)
"""These weave in and out of the scan plane, so their echoes are broken."""


@cache
def _texture() -> torch.Tensor:
    """(1, 8, size, size), unit variance: four channels of scatterers, then grain, streaks, patches, gaps."""
    rng = np.random.default_rng(0)
    widths = [0, 0, 0, 0, (1.3, 2.0), (1.3, 8), (11, 17), (4, 5.5)]
    fields = [gaussian_filter(rng.standard_normal((_TEXTURE_SIZE,) * 2), w, mode="wrap") for w in widths]
    stacked = torch.tensor(np.stack([field / field.std() for field in fields]), dtype=torch.float32)
    return stacked[None].contiguous(memory_format=torch.channels_last)


def _amplitude(decibels: torch.Tensor) -> torch.Tensor:
    return torch.exp(decibels * (np.log(10) / 20))


def _tissue_levels(rng: np.random.Generator) -> torch.Tensor:
    """Echo strength of each tissue in dB, with muscle near 0."""
    uniform = rng.uniform
    septum, wall, blood = uniform(-9, 6), uniform(-13, 8), uniform(-38, -16)
    levels = np.full(len(Tissue), blood)
    for tissue, level in {
        Tissue.SURROUNDINGS: uniform(-16, 4),
        Tissue.LEFT_VENTRICLE: min(blood + uniform(0, 8), min(septum, wall) - 6),
        Tissue.SEPTUM: septum,
        Tissue.POSTERIOR_WALL: wall,
        Tissue.RIGHT_VENTRICLE: min(blood + uniform(-4, 10), septum - 4),
        Tissue.LEAFLET: uniform(-3, 13),
        Tissue.PERICARDIUM: max(wall + uniform(1, 7), uniform(3, 22)),
        Tissue.VESSEL_WALL: uniform(-4, 13),
        Tissue.FREE_WALL: uniform(-12, 3),
        Tissue.CHORDA: uniform(-11, 7),
        Tissue.PAPILLARY: wall + uniform(-4, 5),
        Tissue.TRABECULA: uniform(-10, 6),
        Tissue.RV_LINING: septum + uniform(0, 11),
        Tissue.SEPTAL_LINING: septum + uniform(-2, 9),
        Tissue.WALL_LINING: wall + uniform(-2, 11),
        Tissue.SEPTAL_STRIPE: septum + uniform(-8, 9),
        Tissue.WALL_STRIPE: wall + uniform(-17, 4),
        Tissue.LUNG: uniform(-34, -2),
        Tissue.CUSP: uniform(-14, 9),
        Tissue.FAT: uniform(-7, 15),
        Tissue.SEPTAL_BAND: septum + uniform(-7, 4),
        # Were it as bright as the wall, a model would learn to put its caliper inside thick walls.
        Tissue.WALL_TRABECULA: max(wall + uniform(-10, -6), blood + 4),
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
        self._unevenness = uniform([1.0, 1.0, 1.5], [4.5, 5.0, 5.5]).tolist()
        self._gaps = np.full(len(Tissue), uniform(1, 4), np.float32)
        self._gaps[list(_THIN)] = uniform(2, 7, len(_THIN))
        self._turnover = uniform(1, 5)
        self._interface = uniform(0, 1.0)
        self._apical_fade = uniform(0, 5) * (rng.random() < 0.7)
        self._fade_start = uniform(0.3, 3.5)

        radius = torch.from_numpy(np.abs(probe.points[:, :1]))
        cell_cm = float(radius[1] - radius[0])
        self._roughness = uniform(0.01, 0.06) / cell_cm * DEPTH_OVERSAMPLING
        self._glancing = uniform(4, 20)
        first_beam, second_beam = probe.points[2::4, :1], probe.points[2::4, 1:2]
        beam_cm = np.abs(first_beam - second_beam)
        self._cell_aspect = torch.from_numpy(2 * cell_cm / (beam_cm + 0.01))
        coarseness = uniform(1.2, 1.7) if rng.random() < 0.15 else 1.0  # A handheld probe is small.
        axial = blur_matrix(DEPTHS, max(coarseness * uniform(0.02, 0.055) / cell_cm, 0.45))
        lateral = blur_matrix(BEAMS, coarseness * uniform(0.55, 1.6))
        self._axial = axial / axial.norm(dim=1, keepdim=True)
        self._lateral = (lateral / lateral.norm(dim=1, keepdim=True)).T
        # Squaring makes subnormal numbers, which are slow, of the far tails.
        self._axial_power, self._lateral_power = (
            m.clamp(min=1e-6) ** 2 for m in (self._axial, self._lateral)
        )
        self._side_lobes = blur_matrix(BEAMS, uniform(5, 16)).T * 10 ** uniform(-3.6, -2)
        self._slice = (
            blur_matrix(DEPTHS, uniform(0.08, 0.25) / cell_cm),
            blur_matrix(BEAMS, uniform(1.5, 5)).T,
        )
        self._slice_share = torch.sigmoid(uniform(-3.5, 0) + 1.5 * self._smooth(7, 6))
        behind_echo = radius - radius.T
        tail = (-behind_echo.abs() / uniform(0.3, 1.6)).clamp(min=-20).exp() * (behind_echo > 0)
        self._reverberation = tail / tail[-1].sum() * 10 ** uniform(-2.8, -0.9)
        self._compounding = uniform(0.1, 0.6) * (rng.random() < 0.8)

        self._chest_share = torch.sigmoid((probe.chest - radius + 0.2 * self._smooth(3, 4)) / 0.12)
        layers = uniform(2, 7) * self._smooth(int(rng.integers(50, 130)), 5)
        self._chest = _amplitude(uniform(-8, 10) + layers)
        behind = (radius - abs(probe.centre) - uniform(3.5, 5.5)).clamp(min=0)
        gain = uniform(0.5, 3) * self._smooth(7, 1) + uniform(0.5, 3.5) * self._smooth(4, 6)
        gain += uniform(-0.7, 1.1) * (radius - abs(probe.centre)).clamp(max=6) - uniform(0.3, 4) * behind
        gain -= uniform(0, 24) * (rng.random() < 0.35) * torch.sigmoid((uniform(1.5, 4) - radius) / 0.6)
        self._gain = _amplitude(gain + self._shadows(rng, radius))

        haze = uniform(-36, -12) + uniform(2, 5) * self._smooth(9, 5) + uniform(0, 3) * self._smooth(60, 6)
        haze += uniform(-4, 16) * torch.exp(-(radius - probe.chest).clamp(min=0) / uniform(1.5, 4.5))
        self._haze = _amplitude(haze.clamp(max=3))
        self._clutter = self._haze * self._noise(2, 2, DEPTHS, BEAMS)
        self._clutter_turnover = uniform(0.2, 2.5)
        self._noise_floor = _amplitude(uniform(-44, -20) + uniform(0, 0.9) * (radius - 8).clamp(max=8))

    def _noise(self, *shape: int) -> torch.Tensor:
        return torch.randn(shape, generator=self._generator)

    def _smooth(self, rows: int, columns: int) -> torch.Tensor:
        return resize(self._noise(rows, columns), (DEPTHS, BEAMS), "bicubic")

    @staticmethod
    def _shadows(rng: np.random.Generator, radius: torch.Tensor) -> torch.Tensor:
        """dB lost to the array's weaker steered beams, to lung at either side and to a rib."""
        across = torch.linspace(-1, 1, BEAMS)
        loss = rng.uniform(0, 9) * across**2
        for side, chance in ((-1, 0.4), (1, 0.45)):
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

    def _spread(self, strength: torch.Tensor) -> torch.Tensor:
        """The slice is thick, which softens borders, and a strong echo reverberates behind itself."""
        soft = self._slice[0] @ strength @ self._slice[1]
        sharp = torch.lerp(strength, soft, self._slice_share)
        return (sharp.square() + self._reverberation @ soft.square()).sqrt()

    def power(
        self, tissue: np.ndarray, at_rest: torch.Tensor, contraction: float, time_s: float
    ) -> torch.Tensor:
        """(depths, beams) echo power, from `Probe.paint` and `Probe.tissue_coordinates`."""
        lookup = at_rest * self._texture_scale + self._texture_origin
        texture = grid_sample(_texture(), lookup[None], padding_mode="reflection", align_corners=False)[
            0
        ].contiguous()
        strength = self._rough_strength(tissue, 0.7 * (texture[4] + texture[5]) + texture[7])
        # An interface reflects where it faces the beam, which a derivative along the beam captures.
        strength[1:-1] += self._interface * (strength[2:] - strength[:-2]).abs().clamp(max=2)
        # Fibres near the apex run along the beam and fade.
        fade = self._apical_fade * (-at_rest[..., 0] - self._fade_start).clamp(0, 4) * (at_rest[..., 1] < 0)
        uneven = sum(level * field for level, field in zip(self._unevenness, texture[4:7], strict=True))
        uneven += torch.from_numpy(self._gaps.take(tissue[::DEPTH_OVERSAMPLING])) * (texture[7] - 0.3)
        strength *= _amplitude(uneven - fade - self._glancing_loss(strength))
        strength = self._spread(torch.lerp(strength, self._chest, self._chest_share))

        # Tissue also moves through the scan plane, so its scatterers are slowly replaced.
        turn = 0.6 * self._turnover * (contraction + 0.5 * time_s) * (1 - 0.9 * self._chest_share)
        field = 1.5 * strength * (texture[:2] * turn.cos() + texture[2:4] * turn.sin())
        turn_clutter = self._clutter_turnover * (contraction + time_s)
        field += self._clutter[0] * np.cos(turn_clutter) + self._clutter[1] * np.sin(turn_clutter)
        field = field * self._gain + self._noise_floor * self._noise(2, DEPTHS, BEAMS)
        speckled = (self._axial @ field @ self._lateral).square().sum(dim=0)
        # Compounding several looks brings speckle toward its mean without blurring the picture.
        variance = ((1.5 * strength).square() + self._haze.square()) * self._gain.square()
        mean = self._axial_power @ (variance + self._noise_floor.square()) @ self._lateral_power
        power = torch.lerp(speckled.log(), mean.log(), self._compounding).exp()
        return power + power @ self._side_lobes
