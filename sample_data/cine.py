"""A simulated short-axis cine, in the contrast of a balanced steady-state sequence."""

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.special import expit

from workbench.mri.kspace import KSpace

_FIELD_CM = 32.0
_EDGE_CM = 0.1
_BEATS_A_BREATH = 4.3


def simulate_cine(
    seed: int,
    frames: int = 25,
    size: int = 130,
    slices: int = 3,
    *,
    phase: bool = False,
    beats: float = 1.0,
    breathing_cm: float = 0.0,
    shortening: float | None = None,
) -> KSpace:
    """One random patient from base to apex: by default, magnitude images of one beat in a breath-hold.

    With `phase` they are complex: fat is opposed to water, and blood flows, in an uneven field. The heart
    and the liver move by `breathing_cm`, and the cavity's diameter shrinks by the share `shortening`.
    """
    rng = np.random.default_rng(seed)
    # A stream of its own, so that the anatomy is the same with and without a phase.
    phase_rng = np.random.default_rng([seed, 1])
    axis = (np.arange(size) - size // 2) * _FIELD_CM / size
    plane = axis + 1j * axis[:, None]

    def ellipse(
        centre: complex | np.ndarray, across: float | np.ndarray, down: float | np.ndarray
    ) -> np.ndarray:
        offset = plane - centre
        return expit(
            (1 - np.hypot(offset.real / across, offset.imag / down)) * np.minimum(across, down) / _EDGE_CM
        )

    def texture(width_cm: float, source: np.random.Generator = rng) -> np.ndarray:
        field = gaussian_filter(source.normal(size=plane.shape), width_cm * size / _FIELD_CM)
        return field / field.std()

    time = np.arange(frames)[:, None, None] * beats / frames
    end_systole = rng.uniform(0.33, 0.42)
    course = np.interp(time % 1, [0, end_systole, 0.62, 0.85, 1], [0, 1, 0.3, 0.25, 0])
    squeeze = np.sin(np.pi / 2 * course) ** 2
    breath = 1j * breathing_cm * np.sin(np.pi * time / _BEATS_A_BREATH) ** 2
    heart = complex(*rng.normal((1.5, -1.5), 0.5)) - 0.3 * squeeze + 0.6 * breath
    radius, usual_shortening, wall = rng.uniform(2.3, 3.0), rng.uniform(0.25, 0.4), rng.uniform(0.75, 1.1)
    shortening = usual_shortening if shortening is None else shortening
    fat = np.exp(1j * np.pi * phase_rng.uniform(0.7, 1.3)) if phase else 1.0

    def blood(brightness: np.ndarray) -> np.ndarray:
        """Its phase follows its speed, which is greatest as the cavity empties and fills."""
        if not phase:
            return brightness
        speed = (np.roll(squeeze, -1, 0) - squeeze) * frames / beats / 5
        swirl = np.sin(2 * np.pi * (time + phase_rng.random())) * texture(0.7, phase_rng)
        return brightness * np.exp(
            1j * phase_rng.uniform(0.1, 0.6) * (speed * texture(1, phase_rng) + swirl / 2)
        )

    cines = []
    for taper in np.linspace(1, 0.75, slices):
        cavity = taper * radius * (1 - shortening * squeeze)
        outer = np.sqrt(cavity**2 + (taper * radius + wall) ** 2 - (taper * radius) ** 2)
        right = heart - 2.6 * taper - 0.8j, taper * (3.6 - 0.7 * squeeze), taper * (3.4 - 0.5 * squeeze)
        layers = [
            (ellipse(0, 14.5, 11.5), fat * (0.85 + 0.08 * texture(0.6))),
            (ellipse(0, 13.4, 10.4), 0.22 + 0.04 * texture(0.3)),
            (ellipse(-0.3j, 12, 8.9), 0.03 + 0.15 * np.maximum(texture(0.2) - 1.3, 0)),
            (ellipse(-3.5 + 5j + (breath if breathing_cm else 0), 7.5, 4), 0.28 + 0.04 * texture(0.35)),
            (ellipse(6.5 + 5.2j, 3, 2.2), 0.5 + 0.15 * texture(0.4)),
        ]
        if phase:
            layers += [
                (ellipse(right[0] - 0.3j, right[1] + 0.9, right[2] + 0.8), 0.9 * fat),
                (ellipse(heart + 0.3 - 0.3j, outer + 0.3, outer + 0.3), 0.9 * fat),
            ]
        layers += [
            (ellipse(right[0], right[1] + 0.4, right[2] + 0.4), 0.3),
            (ellipse(*right), blood(0.8 + 0.04 * texture(0.5))),
            (ellipse(heart, outer, outer), 0.22 + 0.02 * texture(0.3)),
            (ellipse(heart, cavity, cavity), blood(0.9 + 0.04 * texture(0.5))),
            *((ellipse(heart + 0.72 * cavity * np.exp(1j * turn), 0.45, 0.45), 0.25) for turn in (-0.6, 1.2)),
        ]
        cine = np.zeros((frames, size, size), complex if phase else float)
        for share, brightness in layers:
            cine += share * (brightness - cine)
        if phase:
            cine *= np.exp(1j * (texture(5, phase_rng) + 0.1 * breath.imag))
        noise = rng.normal(0, 0.008, (2, *cine.shape))
        noisy = 1000 * (cine * (1 - plane.imag / 45) + noise[0] + 1j * noise[1])
        cines.append(noisy if phase else np.abs(noisy))
    return KSpace(
        np.array(cines, np.complex64),
        np.ones((frames, size, size), bool),
        has_phase=phase,
        times_s=time.ravel() * 60 / rng.uniform(55, 85),
        cm_per_pixel=(_FIELD_CM / size, _FIELD_CM / size),
        notes=("Simulated data.",),
    )
