"""Perception for echo: from a frame's lines to samples, a reading, its band and its saliency."""

from collections import deque
from dataclasses import replace
from statistics import NormalDist

import numpy as np
import torch

from workbench.acquisition import grey_levels, line_scores, measure
from workbench.echo import bands
from workbench.echo.patient_prior import PatientSampler
from workbench.echo.tasks import make_task
from workbench.echo.trust import Judge
from workbench.errors import InputError
from workbench.models.line_prior import LinePrior
from workbench.models.store import load_model, read_model
from workbench.policies import Evidence
from workbench.published.denoiser import ZeaUNet
from workbench.published.dps import DpsSampler
from workbench.published.names import is_published
from workbench.published.selection import pixel_entropy
from workbench.recording import Recording
from workbench.samplers import FastSampler, Posterior, Sampler
from workbench.settings import MEASURES, Settings, is_import_path
from workbench.step import Belief, EchoStep
from workbench.task import Reading, read_with_saliency

_ENTROPY_SIGMA = 0.5
"""The paper's 1, for images in 0..1 rather than -1..1."""


def make_sampler(settings: Settings, device: torch.device) -> Sampler:
    personal = settings.calibration_frames > 0 or settings.online_prior
    if settings.sampler == "fast":
        if is_published(settings.prior):
            raise InputError(f"{settings.prior}: a zea prior needs the dps sampler")
        prior = load_model(settings.prior, LinePrior, device)
        if personal:
            return PatientSampler(prior, settings.seed, device, settings.online_prior)
        return FastSampler(prior, settings.seed, device)
    if personal:
        raise InputError("calibration frames and the online prior need the fast sampler")
    if is_published(settings.prior):
        from workbench.published.importers import load_zea_prior

        return DpsSampler(load_zea_prior(settings.prior), settings.seed, device, settings.omega)
    return DpsSampler(read_model(settings.prior, ZeaUNet).eval(), settings.seed, device, settings.omega)


class EchoPerception:
    def __init__(self, recording: Recording, settings: Settings, device: torch.device) -> None:
        if settings.region is not None or settings.slice is not None:
            raise InputError("region and slice are for k-space; on echo, use calipers")
        self._recording, self._settings, self._device = recording, settings, device
        self._sampler = make_sampler(settings, device)
        # Two tasks, because one that follows its own readings would carry the full frame into the estimate.
        self._task, self._reference_task = (make_task(recording, settings, device) for _ in range(2))
        self._own_task, self._judge = is_import_path(settings.task), Judge(recording)
        self._recent: deque[EchoStep] = deque(maxlen=bands.HISTORY - 1)
        self._scores = np.ones((2, recording.line_count))

    def available(self, frame: int) -> np.ndarray:
        return np.ones(self._recording.line_count, bool)

    def is_full(self, frame: int) -> bool:
        settings = self._settings
        return frame < settings.calibration_frames or (
            bool(settings.calipers) and frame == settings.caliper_frame
        )

    def evidence(self, frame: int, age: np.ndarray) -> Evidence:
        return Evidence(frame, self._scores[0], self._scores[1], age)

    def perceive(
        self, frame: int, lines: np.ndarray, scores: np.ndarray, settings: Settings
    ) -> tuple[EchoStep, Belief]:
        image = grey_levels(self._recording.frames[frame], self._device)
        measurement = measure(image, torch.tensor(lines, device=self._device))
        posterior = self._sampler.sample(measurement, settings.samples, settings.steps)
        targets = None if self._own_task else settings.targets
        reading, saliency = read_with_saliency(self._task, posterior, targets, settings.saliency)
        with torch.inference_mode():
            reference = self._reference_task(image[None])
        entropic = settings.information == "entropy"
        information = pixel_entropy(posterior.samples, _ENTROPY_SIGMA) if entropic else posterior.variance
        self._scores = _array(torch.stack([line_scores(saliency), line_scores(information)]))

        step = EchoStep(
            settings=settings,
            lines=lines,
            scores=scores,
            estimate=_array(reading.pooled),
            points=_array(reading.points),
            blur=_array(reading.blur),
            noise=_salient_noise(posterior, saliency),
            reference=_array(reference.pooled),
            reference_points=_array(reference.points),
            reference_blur=_array(reference.blur),
            view=_array(reference.view),
            patient_weight=self._sampler.weight if isinstance(self._sampler, PatientSampler) else 0.0,
        )
        margin = self._margin(step, reading)
        self._recent.append(step)
        problem = "" if self._own_task else self._judge.problem(step)
        return replace(step, margin=margin, problem=problem), _belief(posterior, saliency, lines)

    def _margin(self, step: EchoStep, reading: Reading) -> np.ndarray:
        if step.settings.band == "calibrated" and not self._own_task:
            return bands.margin([*self._recent, step])
        spread = _array(reading.each).std(axis=0)[: len(MEASURES)]
        reach = 1.0 if step.settings.band == "samples" else NormalDist().inv_cdf((1 + bands.LEVEL) / 2)
        return reach * np.pad(spread, (0, len(MEASURES) - len(spread)), constant_values=np.nan)


def _array(tensor: torch.Tensor) -> np.ndarray:
    return tensor.cpu().numpy()


def _salient_noise(posterior: Posterior, saliency: torch.Tensor) -> float:
    variance = (saliency * posterior.variance).sum() / (saliency.sum() + 1e-30)
    return float((variance / (posterior.samples[0].square().mean() + 1e-6)).sqrt())


def _belief(posterior: Posterior, saliency: torch.Tensor, acquired: np.ndarray) -> Belief:
    return Belief(
        samples=_array((255 * posterior.samples + 0.5).byte()),
        deviation=_array((255 * posterior.variance.sqrt() + 0.5).clamp(max=255).byte()) * ~acquired,
        saliency=_array((saliency / (saliency.max() + 1e-30)).half()),
    )
