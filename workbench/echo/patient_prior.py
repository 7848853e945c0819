"""A prior of this patient, made of their own earlier frames.

Each frame's lines pick a template among those frames. A second copy of the sampler scans the template with
the same lines, so its error is known; the first copy errs in much the same way, and is corrected by it.
"""

import numpy as np
import torch
from torch.nn.functional import cosine_similarity

from workbench.core.filters import blur_matrix, resize
from workbench.core.measurement import Measurement, Posterior, keep_lines, project
from workbench.echo.networks.line_prior import LinePrior
from workbench.echo.samplers import FastSampler
from workbench.echo.sector import DEPTHS, GRID, LINES

CAPACITY = 200
_FEWEST_FRAMES = 4
_ONLINE_LAG = 12
"""Online, the newest frames are no template: they would only repeat what the sampler already believes."""
_PATH_MEMORY = 0.6
_SHARPNESS = 2.5
_TRUST_MEMORY = 0.3
_LIKENESS = (0.35, 0.55)
"""The correlations at which the template is not trusted at all, and fully: below, the probe has moved."""


class PatientSampler:
    """Fully acquired frames always join the bank; with `online`, so does each posterior mean."""

    def __init__(self, prior: LinePrior, seed: int, device: torch.device, online: bool) -> None:
        self._sampler, self._shadow = (FastSampler(prior, seed, device) for _ in range(2))
        self._online = online
        self._bank = torch.empty(0, LINES, GRID[0], device=device)
        self._cost = torch.empty(0, device=device)
        self._smooth = blur_matrix(GRID[0], 1.0).to(device)
        self._edges = self._smooth - blur_matrix(GRID[0], 8.0).to(device)
        self._likeness = _LIKENESS[1]
        self._unripe = 0
        self.weight = 0.0
        """How far the template is trusted, from 0 to 1."""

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
            seen = keep_lines(resize(template, (DEPTHS, LINES)), measurement.mask)
            shadow = resize(self._shadow.condition(seen).mean[0], (GRID[0], LINES))
            self._judge(lines, template, measurement.mask)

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
        """Trust follows how well the template's lines correlate with the new ones, edge for edge."""
        new, old = (image.T[mask] @ self._edges for image in (lines, template))
        latest = float(cosine_similarity(new.flatten(), old.flatten(), dim=0))
        self._likeness += _TRUST_MEMORY * (latest - self._likeness)
        self.weight = float(np.interp(self._likeness, _LIKENESS, (0, 1)))
