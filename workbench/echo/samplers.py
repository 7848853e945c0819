"""Posterior samples of the current frame, given the lines so far."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import torch

from workbench.core.filters import resize
from workbench.core.measurement import Measurement, Posterior, project
from workbench.echo.networks.line_memory import LineMemory
from workbench.echo.networks.line_prior import Condition, LinePrior
from workbench.echo.sector import GRID

Denoiser = Callable[[torch.Tensor, float], torch.Tensor]
"""(noisy images, sigma) to the expected clean images."""


def noise_schedule(steps: int) -> list[float]:
    """`steps` falling noise levels for data of unit variance, evenly spaced in angle, then zero."""
    return np.tan(np.linspace(np.pi / 2, 0, steps + 2)[1:]).tolist()


def ddim(denoise: Denoiser, noise: torch.Tensor, sigmas: list[float]) -> torch.Tensor:
    """Deterministic sampling from unit `noise`: x <- D(x) + (x - D(x)) sigma' / sigma."""
    state = noise * (1 + sigmas[0] ** 2) ** 0.5
    for sigma, lower in pairwise(sigmas):
        state = torch.lerp(denoise(state, sigma), state, lower / sigma)
    return state


def diffuse(prior: LinePrior, condition: Condition, noise: torch.Tensor, steps: int) -> torch.Tensor:
    """Images (samples, *GRID) in 0..1, one from each unit `noise`."""

    def denoise(noisy: torch.Tensor, sigma: float) -> torch.Tensor:
        return prior.denoise(noisy, noisy.new_full((1,), sigma), condition)

    return (condition.mean + condition.deviation * ddim(denoise, noise, noise_schedule(steps))).clamp(0, 1)


class FastSampler:
    """Few-step sampling from a model conditioned on the acquired lines; it remembers one scan's lines."""

    def __init__(self, prior: LinePrior, seed: int, device: torch.device) -> None:
        self._prior, self._device = prior, device
        self._memory = LineMemory.empty(1, device)
        # Noise is drawn on the CPU so that a seed means the same on every device.
        self._generator = torch.Generator().manual_seed(seed)

    @torch.no_grad()
    def condition(self, measurement: Measurement) -> Condition:
        """Take in one frame's lines, without drawing samples."""
        memory = self._memory.record(measurement.values[None], measurement.mask[None])
        condition = self._prior.condition(memory)
        self._memory = memory.believe(condition.mean, condition.deviation)
        return condition

    @torch.no_grad()
    def sample(self, measurement: Measurement, count: int, steps: int) -> Posterior:
        noise = torch.randn((count + 1) // 2, *GRID, generator=self._generator).to(self._device)
        # Opposite pairs cancel most of the sampling error in an average over samples.
        noise = torch.cat([noise, -noise])[:count]
        depths, lines = measurement.values.shape
        condition = self.condition(measurement)
        samples = resize(diffuse(self._prior, condition, noise, steps), (depths, lines))
        variance = resize(condition.deviation[0].square(), (depths, lines))
        return Posterior(project(samples, measurement), variance)
