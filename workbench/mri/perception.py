"""Perception for k-space: from a frame's ky lines to samples, the region's value and its saliency."""

import numpy as np
import torch

from workbench.core.device import complex_device
from workbench.core.errors import InputError
from workbench.core.policies import Evidence
from workbench.core.settings import Settings
from workbench.core.step import Belief, KSpaceStep
from workbench.mri.fourier import keep, to_spectrum
from workbench.mri.kspace import KSpace, white_level
from workbench.mri.region import parse_region
from workbench.mri.tracker import ALONG_ROWS, CineTracker

_ECHO_ONLY = ("sampler", "prior", "task", "online_prior")
_BAND_REACH = 2.0
"""Wider than a Gaussian's 1.645, since a heart moves in bursts."""


class KSpacePerception:
    def __init__(self, scan: KSpace, settings: Settings) -> None:
        plain = Settings()
        if given := [name for name in _ECHO_ONLY if getattr(settings, name) != getattr(plain, name)]:
            raise InputError(f"{given[0]} is a setting for echo; k-space takes a region in place of a task")
        self._device = complex_device(settings.device)
        self._scan, self._settings, self._cine = scan, settings, scan.cine(settings.slice)
        self._white = white_level(self._cine)
        # A power of two keeps squares within single precision, and changes no digit of any estimate.
        self._unit = 2.0 ** np.frexp(self._white)[1]
        self._region = torch.from_numpy(parse_region(settings.region, scan.shape)).to(self._device)
        self._tracker = CineTracker(scan.shape, self._device)
        self._generator = torch.Generator().manual_seed(settings.seed)

    def available(self, frame: int) -> np.ndarray:
        return self._scan.acquired[frame].any(axis=-1)

    def is_full(self, frame: int) -> bool:
        return frame < self._settings.calibration_frames

    def evidence(self, frame: int, age: np.ndarray) -> Evidence:
        tracker, region, everywhere = self._tracker, self._region, torch.ones_like(self._region)
        tracker.advance()
        variance = tracker.gains(everywhere)

        def exact(candidates: np.ndarray, given: list[int], count: int, for_task: bool) -> list[int]:
            return tracker.best_lines(region if for_task else everywhere, candidates, given, count)

        return Evidence(frame, variance if region.all() else tracker.gains(region), variance, age, exact)

    def perceive(
        self, frame: int, lines: np.ndarray, scores: np.ndarray, settings: Settings
    ) -> tuple[KSpaceStep, Belief]:
        tracker, region = self._tracker, self._region
        truth = torch.from_numpy(self._cine[frame] / np.float32(self._unit)).to(self._device)
        held = torch.from_numpy(self._scan.acquired[frame].copy()).to(self._device)
        truth = truth if held.all() else keep(truth, held)
        chosen = torch.from_numpy(np.flatnonzero(lines)).to(self._device)
        if len(chosen):
            tracker.observe(chosen, to_spectrum(truth, ALONG_ROWS)[chosen])
        image, variance = tracker.image, tracker.variance
        noise = torch.randn(settings.samples, *truth.shape, dtype=truth.dtype, generator=self._generator)
        samples = tracker.samples(noise.to(self._device))

        found, reference = (image if held.all() else keep(image, held)).abs()[region], truth.abs()[region]
        # Errors in neighbouring columns go together, so their deviations add.
        deviation = tracker.column_deviations(region * image.sgn()).sum() / region.sum()
        # Unresolved detail adds to a magnitude, most of all in the dark.
        lift = ((image.abs().square() + variance).sqrt() - image.abs())[region].mean()
        step = KSpaceStep(
            settings=settings,
            lines=lines,
            scores=scores,
            estimate=np.array([self._unit * float(found.mean())]),
            reference=np.array([self._unit * float(reference.mean())]),
            margin=np.array([self._unit * float(_BAND_REACH * deviation + lift / 2)]),
            error=float((found - reference).norm() / (reference.norm() + 1e-30)),
        )
        saliency = region * variance
        return step, Belief(
            samples=self._greys(samples.abs()),
            deviation=self._greys(variance.sqrt()),
            saliency=(saliency / (saliency.max() + 1e-30)).half().cpu().numpy(),
            exact_mean=self._greys(image.abs()),
        )

    def _greys(self, magnitudes: torch.Tensor) -> np.ndarray:
        return (magnitudes * (255 * self._unit / self._white) + 0.5).clamp(max=255).byte().cpu().numpy()
