"""Diffusion Posterior Sampling with SeqDiff warm starts: the paper's perception step.

A state is x = s x0 + n eps, with signal rate s, noise rate n, clean images x0 and unit noise eps.
Images are (particles, frames, rows, columns) in the network's input range.
"""

import math
from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial
from itertools import pairwise

import torch

from workbench.core.errors import InputError
from workbench.core.filters import resize
from workbench.core.measurement import Measurement, Posterior
from workbench.core.stopping import stop_if_wanted
from workbench.published.denoiser import ZeaUNet
from workbench.published.frozen import FrozenUNet
from workbench.published.threads import particle_threads

NoisePredictor = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]
"""(x, n^2 for each particle) to eps."""
Observe = Callable[[torch.Tensor], torch.Tensor]
"""The measurement operator A: differentiable, and applied to each particle alone."""


def cosine_schedule(t: torch.Tensor, signal_rates: Sequence[float]) -> torch.Tensor:
    """Times (...) in 0..1 to rates (..., 2), s then n. The angle is linear in t, and n > 0 even at t = 0."""
    last, first = map(math.acos, signal_rates)
    angle = first + t * (last - first)
    return torch.stack([angle.cos(), angle.sin()], dim=-1)


def last_steps(steps: int, total: int, signal_rates: Sequence[float]) -> torch.Tensor:
    """(steps + 1, 2) rates from t = steps / total down to t = 0."""
    return cosine_schedule(torch.arange(steps, -1, -1) / total, signal_rates)


def mix(x0: torch.Tensor, eps: torch.Tensor, rates: torch.Tensor) -> torch.Tensor:
    """The state at `rates` (2,). With the previous frame's particles as x0, it is SeqDiff's warm start."""
    s, n = rates
    return s * x0 + n * eps


def guidance(
    predict: NoisePredictor, x: torch.Tensor, rates: torch.Tensor, observe: Observe, y: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """x0, eps, and the gradient in x of each particle's own unsquared norm ||y - A(x0)||."""
    s, n = rates
    with torch.enable_grad():
        x = x.detach().requires_grad_()
        eps = predict(x, n.square().expand(len(x)))
        x0 = (x - n * eps) / s
        (gradient,) = torch.autograd.grad((y - observe(x0)).flatten(1).norm(dim=1).sum(), x)
    return x0.detach(), eps.detach(), gradient


def dps(
    predict: NoisePredictor,
    x: torch.Tensor,
    schedule: torch.Tensor,
    observe: Observe,
    y: torch.Tensor,
    omega: float = 1.0,
) -> torch.Tensor:
    """Guided deterministic DDIM from the state `x` at `schedule[0]`, a step for each later row.

    All particles share the measurements `y`. The schedule never reaches zero noise, so the result is the
    last clean estimate, not the last state.
    """
    estimate = x
    with particle_threads(len(x), x.device) as apply:
        for rates, next_rates in pairwise(schedule):
            stop_if_wanted()
            x0, eps, gradient = apply(partial(guidance, predict, rates=rates, observe=observe, y=y), x)
            x, estimate = mix(x0, eps, next_rates) - omega * gradient, x0 - omega * gradient
    return estimate


class DpsSampler:
    """Samples a window of frames given their lines; it remembers one scan's lines and particles."""

    def __init__(
        self, network: ZeaUNet, seed: int, device: torch.device, omega: float = 1.0, total_steps: int = 500
    ) -> None:
        self._predict: NoisePredictor = (
            FrozenUNet(network) if device.type == "cpu" else deepcopy(network).eval().to(device)
        )
        self._config = network.config
        self._device, self._omega, self._total_steps = device, omega, total_steps
        self._window: list[Measurement] = []
        self._particles: torch.Tensor | None = None
        # Noise is drawn on the CPU so that a seed means the same on every device.
        self._generator = torch.Generator().manual_seed(seed)

    @torch.no_grad()
    def sample(self, measurement: Measurement, count: int, steps: int) -> Posterior:
        """The first frame takes every step from noise, and later ones the last `steps` from a warm start."""
        if not 1 <= steps <= self._total_steps:
            raise InputError(f"steps must be between 1 and {self._total_steps} for DPS, not {steps}")
        config = self._config
        self._remember(measurement)
        x = torch.randn(count, config["frames"], *config["size"], generator=self._generator).to(self._device)
        steps = self._total_steps if self._particles is None else steps
        schedule = last_steps(steps, self._total_steps, config["signal_rates"]).to(self._device)
        if self._particles is not None:
            # As in zea, the particles are not shifted in time. New ones start as copies of the old.
            x = mix(self._particles[torch.arange(count) % len(self._particles)], x, schedule[0])
        self._particles = dps(self._predict, x, schedule, *self._observation(), self._omega)

        low, high = config["input_range"]
        depths, lines = measurement.values.shape
        samples = resize((self._particles[:, -1] - low) / (high - low), (depths, lines)).clamp(0, 1)
        return Posterior(samples, samples.var(dim=0, correction=0))

    def _remember(self, measurement: Measurement) -> None:
        nothing = Measurement(torch.zeros_like(measurement.values), torch.zeros_like(measurement.mask))
        self._window = [*(self._window or [nothing] * self._config["frames"])[1:], measurement]

    def _observation(self) -> tuple[Observe, torch.Tensor]:
        """A and y, at the network's rows and the frame's lines, so that a coarse prior meets single lines."""
        masks = torch.stack([measurement.mask for measurement in self._window])[:, None]
        values = torch.stack([measurement.values for measurement in self._window])
        grid = (self._config["size"][0], masks.shape[-1])
        low, high = self._config["input_range"]
        y = masks * (low + (high - low) * resize(values, grid, "area"))
        return lambda x0: masks * resize(x0, grid), y
