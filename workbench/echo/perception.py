"""Perception for echo: from a frame's lines to samples, a reading, its band and its saliency."""

from collections import deque
from dataclasses import replace
from functools import partial
from statistics import NormalDist
from typing import Any

import numpy as np
import torch

from workbench.core.device import choose_device
from workbench.core.errors import InputError
from workbench.core.measurement import grey_levels, measure
from workbench.core.model_store import load_model, read_model
from workbench.core.policies import Evidence
from workbench.core.settings import MEASURES, Settings, is_import_path
from workbench.core.step import Belief, EchoStep
from workbench.echo import bands
from workbench.echo.findings import Findings, find
from workbench.echo.networks.line_prior import LinePrior
from workbench.echo.patient_prior import PatientSampler
from workbench.echo.recording import Recording
from workbench.echo.samplers import FastSampler, Sampler
from workbench.echo.tasks import make_task
from workbench.echo.trust import BLANK, Judge
from workbench.published.denoiser import ZeaUNet
from workbench.published.dps import DpsSampler
from workbench.published.names import is_published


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
    def __init__(self, recording: Recording, settings: Settings) -> None:
        if settings.region is not None or settings.slice is not None:
            raise InputError("region and slice are for k-space; on echo, use calipers")
        device = choose_device(settings.device)
        self._recording, self._settings, self._device = recording, settings, device
        self._sampler = make_sampler(settings, device)
        # Two tasks, because one that follows its own readings would carry the full frame into the estimate.
        task, reference_task = (make_task(recording, settings, device) for _ in range(2))
        self._find = partial(find, settings, task, reference_task)
        self._own_task, self._judge = is_import_path(settings.task), Judge(recording)
        self._recent: deque[EchoStep] = deque(maxlen=bands.HISTORY - 1)
        self._scores = np.ones((2, recording.line_count))
        self._opening = next((index for index, frame in enumerate(recording.frames) if frame.any()), 0)
        """The scan begins after any title card."""

    def available(self, frame: int) -> np.ndarray:
        return np.ones(self._recording.line_count, bool)

    def is_full(self, frame: int) -> bool:
        settings = self._settings
        return 0 <= frame - self._opening < settings.calibration_frames or (
            bool(settings.calipers) and frame == settings.caliper_frame
        )

    def evidence(self, frame: int, age: np.ndarray) -> Evidence:
        return Evidence(max(frame - self._opening, 0), self._scores[0], self._scores[1], age)

    def perceive(
        self, frame: int, lines: np.ndarray, scores: np.ndarray, settings: Settings
    ) -> tuple[EchoStep, Belief]:
        pixels = self._recording.frames[frame]
        # The reader blanks title cards, which must not enter what the sampler and the tasks remember.
        if not pixels.any():
            return _blank(pixels, lines, scores, settings)
        image = grey_levels(pixels, self._device)
        measurement = measure(image, torch.tensor(lines, device=self._device))
        # A GPU's default rounding is coarse enough to choose other lines than a CPU within a few frames.
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            posterior = self._sampler.sample(measurement, settings.samples, settings.steps)
            findings = self._find(image, *posterior)
        found: dict[str, Any] = {
            name: part.cpu().numpy() for name, part in zip(Findings._fields, findings, strict=True)
        }
        self._scores, each, noise = found.pop("scores"), found.pop("each"), float(found.pop("noise"))
        belief = Belief(found.pop("samples"), found.pop("deviation") * ~lines, found.pop("saliency"))
        weight = self._sampler.weight if isinstance(self._sampler, PatientSampler) else 0.0
        step = EchoStep(
            settings=settings, lines=lines, scores=scores, noise=noise, patient_weight=weight, **found
        )
        margin = self._margin(step, each)
        self._recent.append(step)
        problem = "" if self._own_task else self._judge.problem(step)
        return replace(step, margin=margin, problem=problem), belief

    def _margin(self, step: EchoStep, each: np.ndarray) -> np.ndarray:
        if step.settings.band == "calibrated" and not self._own_task:
            return bands.margin([*self._recent, step])
        spread = each.std(axis=0)[: len(MEASURES)]
        reach = 1.0 if step.settings.band == "samples" else NormalDist().inv_cdf((1 + bands.LEVEL) / 2)
        return reach * np.pad(spread, (0, len(MEASURES) - len(spread)), constant_values=np.nan)


def _blank(
    pixels: np.ndarray, lines: np.ndarray, scores: np.ndarray, settings: Settings
) -> tuple[EchoStep, Belief]:
    lengths, points = np.full(len(MEASURES), np.nan, np.float32), np.full((4, 2), np.nan, np.float32)
    step = EchoStep(
        settings=settings,
        lines=lines,
        scores=scores,
        estimate=lengths,
        points=points,
        blur=lengths,
        noise=0.0,
        reference=lengths,
        reference_points=points,
        reference_blur=lengths,
        view=np.zeros(2, np.float32),
        problem=BLANK,
    )
    return step, Belief(np.stack([pixels] * settings.samples), pixels, pixels.astype(np.float16))
