"""Perception for echo: from a frame's lines to samples, a reading, its band and its saliency."""

from collections import deque
from dataclasses import replace
from functools import partial
from statistics import NormalDist

import numpy as np
import torch

from workbench.core.device import choose_device
from workbench.core.errors import InputError
from workbench.core.measurement import Posterior
from workbench.core.policies import Evidence
from workbench.core.step import Belief, Problem, Request
from workbench.echo import bands
from workbench.echo.landmarks import Ruler
from workbench.echo.line_choice import most_informative
from workbench.echo.line_grid import line_scores, measurement_on_grid
from workbench.echo.patient_prior import PatientSampler
from workbench.echo.reading import Reading, Task, mitral_opening_in, read_with_saliency
from workbench.echo.recording import Recording
from workbench.echo.sampler_choice import make_sampler
from workbench.echo.second_reader import disagreement
from workbench.echo.sector import DEPTHS, LINES
from workbench.echo.settings import MEASURES, EchoSettings
from workbench.echo.step import EchoStep
from workbench.echo.tasks import make_task
from workbench.echo.trust import ViewJudge, estimate_problem, unseen_drift
from workbench.published.selection import pixel_entropy

_ENTROPY_SIGMA = 0.5
"""The paper's 1, for images in 0..1 rather than -1..1."""
_TINY = 1e-30


class EchoPerception:
    def __init__(self, geometry: Recording, settings: EchoSettings, placed: np.ndarray | None) -> None:
        """`geometry` holds no frames. `placed` is the one that a user put calipers on before the scan."""
        settings.refuse_unused()
        self.device = device = choose_device(settings.device)
        self._settings, self._line_count = settings, geometry.line_count
        self._ruler = Ruler(geometry)
        self._sampler = make_sampler(settings, device)
        self._make_task = partial(make_task, geometry, settings, device)
        self._task: Task | None = None
        if settings.calipers is None or placed is not None:
            self._task = self._make_task(placed)
        self._view = ViewJudge(tracks_calipers=settings.calipers is not None)
        self._recent: deque[EchoStep] = deque(maxlen=bands.HISTORY - 1)
        self._scores = np.ones((2, self._line_count))
        """Each line's saliency, and its information about the image."""

    def evidence(self, frame: int, age: np.ndarray) -> Evidence:
        saliency, variance = self._scores
        search = partial(most_informative, self._line_count)
        return Evidence(frame, saliency, variance, age, np.arange(self._line_count), search)

    def sample(self, request: Request, values: np.ndarray) -> Posterior:
        """`values` is float32 (depths, K) in 0..1."""
        settings = request.settings
        assert isinstance(settings, EchoSettings)
        measurement = measurement_on_grid(
            *(torch.tensor(a, device=self.device) for a in (values, request.lines))
        )
        self._acquired = measurement.mask
        if self._task is None:
            if not request.lines.all():
                raise InputError(
                    "calipers on a live scan must be placed on its first frame, which is not blank"
                )
            self._task = self._make_task(measurement.values)
        posterior = self._sampler.sample(measurement, settings.samples, settings.steps)
        if not posterior.samples.sum().isfinite():
            raise FloatingPointError("the posterior samples are not finite")
        return posterior

    def read(self, request: Request, posterior: Posterior) -> tuple[EchoStep, Belief]:
        settings, (samples, variance) = self._settings, posterior
        assert self._task is not None
        targets = None if settings.has_own_task else settings.targets
        reading, saliency = read_with_saliency(self._task, posterior, targets, settings.saliency)
        information = (
            pixel_entropy(samples, _ENTROPY_SIGMA) if settings.information == "entropy" else variance
        )
        self._scores = line_scores(torch.stack([saliency, information]), self._line_count).cpu().numpy()
        salient_variance = (saliency * variance).sum() / (saliency.sum() + _TINY)
        step = EchoStep(
            **vars(request),
            estimate=reading.pooled.cpu().numpy(),
            points=reading.points.cpu().numpy(),
            deviation=reading.deviation.cpu().numpy(),
            noise=float((salient_variance / (samples[0].square().mean() + 1e-6)).sqrt()),
            view=reading.view.cpu().numpy(),
            mitral_opening=mitral_opening_in(reading),
            patient_weight=self._sampler.weight if isinstance(self._sampler, PatientSampler) else 0.0,
        )
        belief = Belief(
            samples=(255 * samples).add_(0.5).byte().cpu().numpy(),
            deviation=((255 * variance.sqrt() + 0.5).clamp(max=255).byte() * ~self._acquired).cpu().numpy(),
            saliency=(saliency / (saliency.max() + _TINY)).half().cpu().numpy(),
        )
        return self._judged(step, reading), belief

    def skip(self, request: Request, problem: Problem) -> tuple[EchoStep, Belief]:
        """The frame leaves no trace in the sampler or the task, as a title card must not."""
        # Lines that show nothing are not asked for again, or one dead line could hold the loop for ever.
        self._scores = np.where(request.lines, 0, self._scores)
        return EchoStep(**vars(request), problem=problem), Belief.empty(
            request.settings.samples, (DEPTHS, LINES)
        )

    def _judged(self, step: EchoStep, reading: Reading) -> EchoStep:
        """With its band and any problem."""
        settings, recent = step.settings, [*self._recent, step]
        self._recent.append(step)
        if settings.band == "calibrated" and not settings.has_own_task:
            margin = bands.margin(recent) + unseen_drift(step)
        else:
            spread = reading.each.cpu().numpy().std(axis=0)[: len(MEASURES)]
            reach = 1.0 if settings.band == "samples" else NormalDist().inv_cdf((1 + bands.LEVEL) / 2)
            margin = reach * np.pad(spread, (0, len(MEASURES) - len(spread)), constant_values=np.nan)
        if settings.has_own_task:
            return replace(step, margin=margin)
        return replace(
            step,
            margin=margin,
            problem=self._view.problem(step.view[0])
            or estimate_problem(recent, disagreement(reading, self._ruler)),
        )
