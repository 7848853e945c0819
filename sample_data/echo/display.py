"""What a scanner and a video encoder do to echo power before anyone sees it."""

import numpy as np
import torch

from sample_data.echo.probe import BEAMS, Probe
from workbench.core.filters import blur_matrix, resize
from workbench.echo.sector import DEPTHS, LINES


def display(rng: np.random.Generator, power: torch.Tensor, probe: Probe, times_s: np.ndarray) -> np.ndarray:
    """Echo power (frames, depths, beams) to uint8 (frames, depths, lines)."""
    uniform = rng.uniform
    smoothing = uniform(0.6, 1.8)
    smooth = (
        blur_matrix(DEPTHS, smoothing) @ power.sqrt() @ blur_matrix(BEAMS, uniform(0.6, 1.3) * smoothing).T
    )
    speckle_reduction = min(uniform(0, 1.5), 1.0)
    decibels = torch.lerp(10 * power.log10(), 20 * smooth.log10(), speckle_reduction)

    persistence_s = uniform(0.003, 0.025)
    for frame, gap in enumerate(np.diff(times_s), start=1):
        decibels[frame].lerp_(decibels[frame - 1], float(np.exp(-gap / persistence_s)))

    dark, bright = np.quantile(decibels[0, ::4, ::4].numpy(), [0.12, 0.985])
    white = bright + rng.triangular(-12, 5, 12)
    black = min(dark + rng.triangular(-14, -3, 13), white - 19)
    grey = ((decibels - black) / (white - black)).clamp(0, 1) ** uniform(0.9, 1.9)
    grey = torch.lerp(grey, grey * grey * (3 - 2 * grey), uniform(0, 0.8))
    grey = resize(grey, (DEPTHS, LINES))
    return (255 * grey * _on_screen(rng, probe)).round().to(torch.uint8).numpy()


def _on_screen(rng: np.random.Generator, probe: Probe) -> torch.Tensor:
    """bool (depths, lines): false where the screen cuts off the fan's sides, top or bottom."""
    x, y = probe.points.real, probe.points.imag
    visible = np.ones(x.shape, bool)
    if rng.random() < 0.25:
        visible &= x > min(x.min() * rng.uniform(0.45, 0.95), probe.centre.real - 4)
        visible &= x < max(x.max() * rng.uniform(0.4, 0.95), probe.centre.real + 4)
    if rng.random() < 0.25:
        visible &= y < max(y.max() * rng.uniform(0.8, 0.97), probe.centre.imag + 4.6)
    if rng.random() < 0.5:
        visible &= y > y[0].max()
    return torch.from_numpy(visible.repeat(LINES // BEAMS, axis=1))
