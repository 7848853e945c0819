"""Perception for k-space: from a frame's ky lines to samples, the region's value and its saliency."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch

from workbench.core.device import complex_device
from workbench.core.policies import Choice, Evidence, shares
from workbench.core.step import Belief, LateBelief, LoopProblem, Problem, Request
from workbench.mri.coil_update import observe_coils
from workbench.mri.fourier import keep, to_images
from workbench.mri.kspace import white_level
from workbench.mri.settings import KSpaceSettings
from workbench.mri.step import KSpaceStep
from workbench.mri.tracker import CineTracker

ALONG_READOUT = (-1,)
BAND_SCALE = 1.0
"""The filter's own band times this holds the full scan's value in 90% of the training cines' frames.

It is the most that any policy and region needs in `linewise evaluate kspace-band`, rounded up.
"""


class KSpacePerception:
    def __init__(
        self,
        shape: tuple[int, int],
        held: np.ndarray,
        settings: KSpaceSettings,
        white: float | None,
        maps: np.ndarray | None = None,
    ) -> None:
        """`held` (frames, *shape) marks the samples that a file has, and is empty for a live scan.

        `white` is the magnitude that pictures show as white; a live scan takes it from its first image.
        `maps` (coils, *shape) are the sensitivities, from a calibration scan, where there are several coils.
        """
        self._device = complex_device(settings.device)
        self.maps = None if maps is None else torch.from_numpy(maps).to(self._device)
        self._held, self._white, self._frame = held, white, -1
        self._region = torch.from_numpy(settings.region_mask(shape)).to(self._device)
        self._everywhere = self._region if self._region.all() else torch.ones_like(self._region)
        self._new_tracker = partial(CineTracker, shape, self._device)
        self._tracker, self._failed = self._new_tracker(), False
        self._generator = torch.Generator().manual_seed(settings.seed)
        self.magnitudes = np.empty(0)
        """The last estimate at each pixel of the region, without the samples that the file lacks."""

    def _recovering[Result](self, work: Callable[[], Result]) -> Result:
        """Lines must be chosen even if the filter fails. A new one chooses them, and the frame is lost."""
        try:
            return work()
        except FloatingPointError:
            self._tracker, self._failed = self._new_tracker(), True
            return work()

    def evidence(self, frame: int, age: np.ndarray) -> Evidence:
        def predict() -> list[np.ndarray]:
            self._tracker.advance()
            gains = self._tracker.gains(self._region)
            return [
                gains,
                gains if self._everywhere is self._region else self._tracker.gains(self._everywhere),
            ]

        self._frame += 1
        saliency, variance = self._recovering(predict)
        return Evidence(frame, saliency, variance, age, np.arange(len(age)), self._most_informative)

    def _most_informative(
        self, evidence: Evidence, settings: KSpaceSettings, _rng: np.random.Generator, for_task: bool
    ) -> Choice:
        """The covariance is known, so each pick accounts exactly for forced lines and earlier picks."""
        region, candidates = self._region if for_task else self._everywhere, evidence.numbers
        lines = self._recovering(
            lambda: self._tracker.best_lines(region, candidates, list(settings.force), settings.lines)
        )
        scores = shares(evidence.saliency if for_task else evidence.variance)
        return Choice(np.searchsorted(candidates, lines).tolist(), scores)

    def sample(self, request: Request, values: np.ndarray) -> torch.Tensor:
        """From complex `values` (K, kx) or (K, coils, kx) to complex images (samples, rows, columns)."""
        if self._failed:
            raise FloatingPointError("the filter failed while the lines were chosen")
        lines = torch.from_numpy(np.flatnonzero(request.lines)).to(self._device)
        by_column = to_images(torch.tensor(values, device=self._device), ALONG_READOUT)
        if self.maps is None:
            self._tracker.observe(lines, by_column)
        else:
            observe_coils(self._tracker, self.maps, lines, by_column)
        shape = (request.settings.samples, *self._region.shape)
        noise = torch.randn(shape, dtype=torch.complex64, generator=self._generator)
        return self._tracker.samples(noise.to(self._device))

    def read(self, request: Request, samples: torch.Tensor) -> tuple[KSpaceStep, LateBelief]:
        image, variance, region = self._tracker.image, self._tracker.variance, self._region
        self.magnitudes = self._as_held(image).abs()[region].cpu().numpy()
        if request.settings.band == "samples":
            margin = self._as_held(samples).abs()[:, region].mean(dim=1).std(correction=0)
        else:
            # Errors in neighbouring columns go together, so their deviations add.
            deviation = self._tracker.column_deviations(region * image.sgn()).sum() / region.sum()
            # Unresolved detail adds to a magnitude, most of all in the dark.
            lift = (image.abs().hypot(variance.sqrt()) - image.abs())[region].mean()
            margin = BAND_SCALE * (2 * deviation + lift / 2)
        if not margin.isfinite():
            raise FloatingPointError("the band is not finite")
        estimate = np.array([self.magnitudes.mean(dtype=float)])
        self._white = white = self._white or white_level(image[None].cpu().numpy())

        def greys(magnitudes: torch.Tensor) -> np.ndarray:
            return (255 * (magnitudes / white) + 0.5).clamp(max=255).byte().cpu().numpy()

        saliency = region * variance
        belief = Belief(
            samples=greys(samples.abs()),
            deviation=greys(variance.sqrt()),
            saliency=(saliency / saliency.max()).nan_to_num().half().cpu().numpy(),
            exact_mean=greys(image.abs()),
        )
        step = KSpaceStep(**vars(request), estimate=estimate, margin=np.array([float(margin)]))
        return step, lambda: belief

    def skip(self, request: Request, problem: Problem) -> tuple[KSpaceStep, LateBelief]:
        if problem is LoopProblem.NUMERICAL:
            self._tracker, self._failed = self._new_tracker(), False
        rows, columns = self._region.shape
        empty = Belief.empty(request.settings.samples, (rows, columns))
        return KSpaceStep(**vars(request), problem=problem), lambda: empty

    def _as_held(self, images: torch.Tensor) -> torch.Tensor:
        """Without the samples that the file lacks, as the reference is."""
        if not len(self._held) or (held := self._held[self._frame]).all():
            return images
        return keep(images, torch.tensor(held, device=self._device))
