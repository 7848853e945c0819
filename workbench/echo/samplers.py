"""Posterior samples of the current frame, given the lines so far."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache, partial
from itertools import pairwise

import numpy as np
import torch

from workbench.core.filters import blur_matrix, resize
from workbench.core.graphs import Replayed
from workbench.core.measurement import Measurement, Posterior, PosteriorWithMean, blend_in, project
from workbench.echo.networks.close_up_net import FINEST, at_finest
from workbench.echo.networks.line_prior import Condition, LinePrior
from workbench.echo.networks.recurrent_prior import PURE_NOISE, Moments, RecurrentPrior
from workbench.echo.networks.scan_memory import ScanMemory
from workbench.echo.sector import DEPTHS, GRID, LINES

Denoiser = Callable[[torch.Tensor, float], torch.Tensor]
"""(noisy images, sigma) to the expected clean images."""

_SPECKLE_FRAMES = 8
_SPECKLE_CELLS = (0.8, 1.0)
"""The standard deviation of a phased array's point spread, in depths and beams of FINEST."""


def noise_schedule(steps: int) -> list[float]:
    """`steps` falling noise levels for data of unit variance, evenly spaced in angle, then zero."""
    return np.tan(np.linspace(np.pi / 2, 0, steps + 2)[1:]).tolist()


def ddim(denoise: Denoiser, noise: torch.Tensor, sigmas: list[float]) -> torch.Tensor:
    """Deterministic sampling from unit `noise`: x <- D(x) + (x - D(x)) sigma' / sigma."""
    state = noise * (1 + sigmas[0] ** 2) ** 0.5
    for sigma, lower in pairwise(sigmas):
        state = torch.lerp(denoise(state, sigma), state, lower / sigma)
    return state


def renoise_and_redraw(
    redraw: Callable[[torch.Tensor, float, torch.Tensor], torch.Tensor], noise: torch.Tensor
) -> torch.Tensor:
    """x <- a draw from p(x | x + sigma e), for falling sigma, with unit `noise` (steps, 2, ...).

    The first step starts from pure noise. Each later one is a Gibbs step, which keeps the distribution.
    """
    state = torch.zeros_like(noise[0, 0])
    for sigma, (added, fresh) in zip([PURE_NOISE, *noise_schedule(len(noise) - 1)], noise, strict=False):
        state = redraw(state + sigma * added, sigma, fresh)
    return state


@cache
def _speckle(device: torch.device) -> torch.Tensor:
    """(many depths, beams) of unit variance: the part of a speckle pattern that is finer than GRID."""
    white = torch.randn(_SPECKLE_FRAMES, *FINEST, generator=torch.Generator().manual_seed(0))
    down, across = map(blur_matrix, FINEST, _SPECKLE_CELLS)
    field = down @ white @ across.T
    field = field - resize(resize(field, GRID, "area"), FINEST)
    return (field / field.std()).flatten(0, 1).to(device)


def _speckle_rows(count: int, generator: torch.Generator) -> torch.Tensor:
    """(count, depths): another stretch of the speckle pattern for each sample."""
    starts = torch.randint((_SPECKLE_FRAMES - 1) * FINEST[0], (count, 1), generator=generator)
    return starts + torch.arange(FINEST[0])


def _missing_grain(sample: torch.Tensor, measurement: Measurement) -> torch.Tensor:
    """() as `Moments.grain`: what makes a `sample` on GRID as rough in depth as the acquired lines."""
    wanted, present = (
        each.diff(3, dim=0).square().sum() / (each.sum() + 1e-6)
        for each in (measurement.values, resize(sample.clamp(min=0), (DEPTHS, GRID[1])))
    )
    of_pattern = _speckle(sample.device)[: FINEST[0]].diff(3, dim=0).square().mean()
    return ((wanted - present).clamp(min=0) / of_pattern).sqrt()


def _speckled(
    coarse: torch.Tensor, grain: torch.Tensor, rows: torch.Tensor, measurement: Measurement
) -> torch.Tensor:
    """Samples (count, *GRID) to (count, *FINEST), with the finer speckle and with the acquired lines."""
    coarse = coarse.clamp(min=0)
    samples, grain = resize(torch.stack([coarse, grain * coarse.sqrt()]), FINEST)
    samples = torch.addcmul(samples, grain, _speckle(coarse.device)[rows])
    covered = measurement.mask.view(FINEST[1], -1).float().mean(dim=1)
    on_beams = Measurement(at_finest(measurement.values) / covered.clamp(min=1e-6), covered > 0)
    return blend_in(samples, on_beams).clamp_(0, 1)


def enlarged(posterior: PosteriorWithMean, measurement: Measurement) -> Posterior:
    """On the measurement's own grid, with the acquired lines written back exactly."""
    samples, variance = (resize(each, (DEPTHS, LINES)) for each in (posterior.draw(), posterior.variance))
    return Posterior(project(samples, measurement), variance)


def _noise_source(seeds: torch.Generator) -> torch.Generator:
    """A frame's own, so that its samples are the same whenever they are drawn, and whichever others are.

    It is on the CPU, so that a seed means the same on every device.
    """
    return torch.Generator().manual_seed(int(torch.randint(2**62, (), generator=seeds)))


class _PriorSampler[Prior: (LinePrior, RecurrentPrior)](ABC):
    """Follows one scan. Its samples are at FINEST and its variance at GRID; see `enlarged`."""

    def __init__(self, prior: Prior, seed: int, device: torch.device) -> None:
        self._prior: Prior = prior
        self._memory: ScanMemory = ScanMemory.empty(1, device)
        self._seeds: torch.Generator = torch.Generator().manual_seed(seed)
        self._device: torch.device = device
        self._observe = Replayed(self._moments, device)
        self._sizes, self._draw = (0, 0), Replayed(partial(self._samples, 0), device)

    def sample(self, measurement: Measurement, count: int, steps: int) -> PosteriorWithMean:
        if (count, steps) != self._sizes:
            self._sizes, self._draw = (count, steps), Replayed(partial(self._samples, steps), self._device)
        moments, generator, samples = self._observe(*measurement), _noise_source(self._seeds), self._draw

        def draw() -> torch.Tensor:
            noise = self._noise(count, steps, generator)
            return samples(*measurement, noise, _speckle_rows(count, generator), *moments)

        mean = blend_in(resize(moments.mean[0], (DEPTHS, LINES)), measurement).clamp_(min=0)
        return PosteriorWithMean(cache(draw), moments.deviation[0].square(), mean)

    @torch.no_grad()
    def _moments(self, values: torch.Tensor, mask: torch.Tensor) -> Moments | Condition:
        moments, memory = self._prior.observe(self._memory, values[None], mask[None])
        self._memory.become(memory)
        return moments

    @torch.no_grad()
    def _samples(self, steps: int, *tensors: torch.Tensor) -> torch.Tensor:
        """Its arguments are plain tensors, as a graph needs."""
        values, mask, noise, speckle_rows, *moments = tensors
        measurement = Measurement(values, mask)
        return _speckled(*self._coarse(moments, measurement, noise, steps), speckle_rows, measurement)

    @abstractmethod
    def _noise(self, count: int, steps: int, generator: torch.Generator) -> torch.Tensor:
        """All that `_coarse` needs, on the CPU."""

    @abstractmethod
    def _coarse(
        self, parts: list[torch.Tensor], measurement: Measurement, noise: torch.Tensor, steps: int
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Samples (count, *GRID) and the grain that they lack, from the `parts` of the moments."""


class FastSampler(_PriorSampler[LinePrior]):
    """Few-step sampling by DDIM."""

    def _noise(self, count: int, steps: int, generator: torch.Generator) -> torch.Tensor:
        noise = torch.randn((count + 1) // 2, *GRID, generator=generator)
        # Opposite pairs cancel most of the sampling error in an average over samples.
        return torch.cat([noise, -noise])[:count]

    def _coarse(
        self, parts: list[torch.Tensor], measurement: Measurement, noise: torch.Tensor, steps: int
    ) -> tuple[torch.Tensor, torch.Tensor]:
        condition = Condition(*parts)

        def denoise(noisy: torch.Tensor, sigma: float) -> torch.Tensor:
            return self._prior.denoise(noisy, noisy.new_full((1,), sigma), condition)

        residuals = ddim(denoise, noise, noise_schedule(steps))
        # Few steps shrink a residual, which the model gives unit variance.
        residuals = residuals * residuals.square().mean(dim=(1, 2), keepdim=True).rsqrt()
        coarse = torch.addcmul(condition.mean, condition.deviation, residuals)
        return coarse, _missing_grain(coarse[0], measurement)


class RecurrentSampler(_PriorSampler[RecurrentPrior]):
    """Few-step sampling by a denoiser that draws."""

    def _noise(self, count: int, steps: int, generator: torch.Generator) -> torch.Tensor:
        return torch.randn(steps, 2, count, *GRID, generator=generator)

    def _coarse(
        self, parts: list[torch.Tensor], measurement: Measurement, noise: torch.Tensor, steps: int
    ) -> tuple[torch.Tensor, torch.Tensor]:
        guidance = self._prior.guidance(moments := Moments(*parts))

        def redraw(noisy: torch.Tensor, sigma: float, fresh: torch.Tensor) -> torch.Tensor:
            return self._prior.redraw(noisy, noisy.new_full((1,), sigma), fresh, *guidance)

        return torch.addcmul(
            moments.mean, moments.deviation, renoise_and_redraw(redraw, noise)
        ), moments.grain
