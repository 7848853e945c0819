"""What a scanner and a video encoder do to echo power before anyone sees it."""

import numpy as np
import torch

from sample_data.echo.probe import BEAMS, Probe
from workbench.core.filters import blur_matrix, resize
from workbench.echo.sector import DEPTHS, LINES


class Display:
    """One scanner's settings. It sees a clip's frames in order, and sets its gain on the first."""

    def __init__(self, rng: np.random.Generator, probe: Probe, fps: float) -> None:
        uniform = rng.uniform
        smoothing = rng.triangular(0.5, 0.7, 2.0)
        self._smooth = blur_matrix(DEPTHS, smoothing), blur_matrix(BEAMS, uniform(0.6, 1.3) * smoothing).T
        self._speckle_reduction = min(uniform(0, 1.3), 1.0)
        self._persistence = float(np.exp(-1 / (fps * uniform(0.003, 0.025))))
        self._headroom, self._floor = rng.triangular(-9, 5, 12), rng.triangular(-16, -5, 9)
        self._gamma, self._contrast = uniform(0.9, 1.9), uniform(0, 0.8)
        self._visible = _on_screen(rng, probe)
        # The gain is set by eye on the heart, whatever lies behind it.
        self._heart = np.abs(probe.points[::4, ::4]) < abs(probe.centre) + 6
        self._last: torch.Tensor | None = None

    def __call__(self, power: torch.Tensor) -> np.ndarray:
        """Echo power (depths, beams) to uint8 (depths, lines)."""
        smooth = self._smooth[0] @ power.sqrt() @ self._smooth[1]
        decibels = torch.lerp(10 * power.log10(), 20 * smooth.log10(), self._speckle_reduction)
        if self._last is None:
            dark, bright = np.quantile(decibels[::4, ::4].numpy()[self._heart], [0.15, 0.985])
            self._white = bright + self._headroom
            self._black = min(dark + self._floor, self._white - 23)
        else:
            decibels.lerp_(self._last, self._persistence)
        self._last = decibels
        grey = ((decibels - self._black) / (self._white - self._black)).clamp(0, 1) ** self._gamma
        grey = torch.lerp(grey, grey * grey * (3 - 2 * grey), self._contrast)
        return (255 * resize(grey, (DEPTHS, LINES)) * self._visible).round().to(torch.uint8).numpy()


def _on_screen(rng: np.random.Generator, probe: Probe) -> torch.Tensor:
    """bool (depths, lines): false where the screen cuts off the fan's sides, top or bottom."""
    x, y = probe.points.real, probe.points.imag
    visible = np.ones(x.shape, bool)
    if rng.random() < 0.25:
        visible &= x > min(x.min() * rng.uniform(0.4, 0.95), probe.centre.real - 3)
        visible &= x < max(x.max() * rng.uniform(0.4, 0.95), probe.centre.real + 5)
    if rng.random() < 0.25:
        visible &= y < max(y.max() * rng.uniform(0.8, 0.97), probe.centre.imag + 4.6)
    if rng.random() < 0.3:
        visible &= y > y[0].max()
    return torch.from_numpy(visible.repeat(LINES // BEAMS, axis=1))
