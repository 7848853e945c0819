"""A simulated short-axis cine, in the contrast of a balanced steady-state sequence."""

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.special import expit

from workbench.mri.kspace import KSpace

_FIELD_CM = 32.0
_EDGE_CM = 0.1


def simulate_cine(seed: int, frames: int = 25, size: int = 130, slices: int = 3) -> KSpace:
    """One random patient's magnitude images over one beat, from base to apex."""
    rng = np.random.default_rng(seed)
    axis = (np.arange(size) - size // 2) * _FIELD_CM / size
    plane = axis + 1j * axis[:, None]

    def ellipse(
        centre: complex | np.ndarray, across: float | np.ndarray, down: float | np.ndarray
    ) -> np.ndarray:
        offset = plane - centre
        return expit(
            (1 - np.hypot(offset.real / across, offset.imag / down)) * np.minimum(across, down) / _EDGE_CM
        )

    def texture(width_cm: float) -> np.ndarray:
        field = gaussian_filter(rng.normal(size=plane.shape), width_cm * size / _FIELD_CM)
        return field / field.std()

    phase = np.arange(frames)[:, None, None] / frames
    end_systole = rng.uniform(0.33, 0.42)
    squeeze = np.sin(np.pi / 2 * np.interp(phase, [0, end_systole, 0.62, 0.85, 1], [0, 1, 0.3, 0.25, 0])) ** 2
    heart = complex(*rng.normal((1.5, -1.5), 0.5)) - 0.3 * squeeze
    radius, shortening, wall = rng.uniform(2.3, 3.0), rng.uniform(0.25, 0.4), rng.uniform(0.75, 1.1)
    cines = []
    for taper in np.linspace(1, 0.75, slices):
        cavity = taper * radius * (1 - shortening * squeeze)
        outer = np.sqrt(cavity**2 + (taper * radius + wall) ** 2 - (taper * radius) ** 2)
        right = heart - 2.6 * taper - 0.8j, taper * (3.6 - 0.7 * squeeze), taper * (3.4 - 0.5 * squeeze)
        layers = [
            (ellipse(0, 14.5, 11.5), 0.85 + 0.08 * texture(0.6)),
            (ellipse(0, 13.4, 10.4), 0.22 + 0.04 * texture(0.3)),
            (ellipse(-0.3j, 12, 8.9), 0.03 + 0.15 * np.maximum(texture(0.2) - 1.3, 0)),
            (ellipse(-3.5 + 5j, 7.5, 4), 0.28 + 0.04 * texture(0.35)),
            (ellipse(6.5 + 5.2j, 3, 2.2), 0.5 + 0.15 * texture(0.4)),
            (ellipse(right[0], right[1] + 0.4, right[2] + 0.4), 0.3),
            (ellipse(*right), 0.8 + 0.04 * texture(0.5)),
            (ellipse(heart, outer, outer), 0.22 + 0.02 * texture(0.3)),
            (ellipse(heart, cavity, cavity), 0.9 + 0.04 * texture(0.5)),
            *((ellipse(heart + 0.72 * cavity * np.exp(1j * turn), 0.45, 0.45), 0.25) for turn in (-0.6, 1.2)),
        ]
        cine = np.zeros((frames, size, size))
        for share, brightness in layers:
            cine += share * (brightness - cine)
        noise = rng.normal(0, 0.008, (2, *cine.shape))
        cines.append(1000 * np.hypot(cine * (1 - plane.imag / 45) + noise[0], noise[1]))
    return KSpace(
        np.array(cines, np.complex64),
        np.ones((frames, size, size), bool),
        has_phase=False,
        times_s=phase.ravel() * 60 / rng.uniform(55, 85),
        cm_per_pixel=(_FIELD_CM / size, _FIELD_CM / size),
        notes=("Simulated data.",),
    )
