"""A prior of this patient, made of their own earlier frames.

Each frame's lines pick a template among those frames. A second copy of the sampler scans the template with
the same lines, so its error is known; the first copy errs in much the same way, and is corrected by it.
"""

import torch

from workbench.acquisition import Measurement, measure, project
from workbench.echo.sector import DEPTHS, LINES
from workbench.filters import blur_matrix, resize
from workbench.models.line_memory import GRID
from workbench.models.line_prior import LinePrior
from workbench.samplers import FastSampler, Posterior

CAPACITY = 200
_FEWEST_FRAMES = 4
_ONLINE_LAG = 12
"""Online, the newest frames are no template: they would only repeat what the sampler already believes."""
_PATH_MEMORY = 0.6
_SHARPNESS = 2.5
_TRUST_MEMORY = 0.2
_TRUST_GAIN = 5.0


class PatientSampler:
    """Fully acquired frames always join the bank; with `online`, so does each posterior mean."""

    def __init__(self, prior: LinePrior, seed: int, device: torch.device, online: bool) -> None:
        self._sampler, self._shadow = (FastSampler(prior, seed, device) for _ in range(2))
        self._online = online
        self._bank = torch.empty(0, LINES, GRID[0], device=device)
        self._cost = torch.empty(0, device=device)
        self._smooth = blur_matrix(GRID[0], 1.0).to(device)
        self._beliefs: tuple[torch.Tensor, torch.Tensor] | None = None
        self._moments = torch.zeros(2, device=device)
        self._unripe = 0
        self.weight = 0.0
        """How much of the template's detail the latest lines bore out, from 0 to 1."""

    @torch.no_grad()
    def sample(self, measurement: Measurement, count: int, steps: int) -> Posterior:
        posterior = self._sampler.sample(measurement, count, steps)
        lines = resize(measurement.values, (GRID[0], LINES), "area")
        mean = resize(posterior.samples.mean(dim=0), (GRID[0], LINES), "area")
        usable = len(self._bank) - self._unripe
        if measurement.mask.all():
            self._shadow.condition(measurement)
            self._remember(lines, ripe=True)
            return posterior
        if usable < _FEWEST_FRAMES:
            self._shadow.condition(measurement)
        else:
            template = self._template(lines, measurement.mask, usable)
            seen = measure(resize(template, (DEPTHS, LINES)), measurement.mask)
            shadow = resize(self._shadow.condition(seen).mean[0], (GRID[0], LINES))
            self._judge(lines, template, measurement.mask)
            self._beliefs = resize(self._sampler.mean, (GRID[0], LINES)), shadow
            correction = self.weight * resize(template - shadow, (DEPTHS, LINES))
            samples = project((posterior.samples + correction).clamp(0, 1), measurement)
            posterior = Posterior(samples, posterior.variance)
            mean = resize(samples.mean(dim=0), (GRID[0], LINES), "area")
        if self._online:
            self._remember(mean, ripe=False)
        return posterior

    def _remember(self, image: torch.Tensor, ripe: bool) -> None:
        self._bank = torch.cat([self._bank, image.T[None]])[-CAPACITY:]
        self._unripe = 0 if ripe else min(self._unripe + 1, _ONLINE_LAG)

    def _template(self, lines: torch.Tensor, mask: torch.Tensor, usable: int) -> torch.Tensor:
        """(rows, lines): the bank's frames, weighted by how well they and their forerunners match the
        lines.
        """
        bank = self._bank[:usable]
        misfit = ((bank[:, mask] - lines.T[mask]) @ self._smooth).square().mean(dim=(1, 2)).add(1e-8).log()
        misfit = misfit - misfit.min()
        if len(self._cost):
            # A path goes on by up to two frames, or jumps to any frame at the median's cost.
            last = torch.cat([self._cost[:1].expand(2), self._cost, self._cost[-1:].expand(usable)])
            before = last[: usable + 2].unfold(0, 3, 1).amin(dim=1)
            misfit = misfit + _PATH_MEMORY * before.clamp(max=self._cost.median())
        self._cost = misfit - misfit.min()
        return torch.tensordot((-_SHARPNESS * self._cost).softmax(dim=0), bank, dims=1).T

    def _judge(self, lines: torch.Tensor, template: torch.Tensor, mask: torch.Tensor) -> None:
        """Regress what surprised the sampler in the new lines on what surprised its shadow."""
        if self._beliefs is None:
            self.weight = 0.0 if self._unripe else 1.0
            return
        surprise, foretold = (
            (new - old)[:, mask] for new, old in zip((lines, template), self._beliefs, strict=True)
        )
        latest = torch.stack([(surprise * foretold).mean(), foretold.square().mean()])
        self._moments = self._moments.lerp(latest, _TRUST_MEMORY)
        self.weight = float((_TRUST_GAIN * self._moments[0] / (self._moments[1] + 1e-12)).clamp(0, 1))
