"""Perception for echo: from a frame's lines to samples, a reading, its band and its saliency."""

from collections import deque
from dataclasses import replace
from functools import cache, partial
from statistics import NormalDist

import numpy as np
import torch

from workbench.core.device import choose_device
from workbench.core.errors import InputError
from workbench.core.measurement import Posterior, PosteriorWithMean
from workbench.core.policies import Evidence
from workbench.core.step import Belief, LateBelief, Problem, Request
from workbench.core.threads import Lane
from workbench.echo import bands
from workbench.echo.belief import belief_of
from workbench.echo.cascade import CascadeTask
from workbench.echo.line_choice import most_informative
from workbench.echo.line_grid import line_scores, measurement_on_grid
from workbench.echo.mean_reader import MeanReader
from workbench.echo.reading import Reading, Task, mitral_opening_in, read_with_gradient
from workbench.echo.recording import Recording
from workbench.echo.sampler_choice import make_sampler
from workbench.echo.samplers import enlarged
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
        self._sampler = make_sampler(settings, device)
        self._make_task = partial(make_task, geometry, settings, device)
        self._task: Task | None = None
        if settings.calipers is None or placed is not None:
            self._task = self._make_task(placed)
        self._mean_reader: MeanReader | None = None
        if settings.reads_mean and isinstance(self._task, CascadeTask):
            self._mean_reader = MeanReader(self._task, settings.targets, device)
        # Only the quick reading is made of operations too short to share among all the cores.
        loop_share, drawing_share = (0.5, 0.25) if self._mean_reader else (1, 1)
        self._lane, self._drawing = Lane(loop_share, device), Lane(drawing_share, device)
        self._view = ViewJudge(tracks_calipers=settings.calipers is not None)
        self._recent: deque[EchoStep] = deque(maxlen=bands.HISTORY - 1)
        self._scores = np.ones((2, self._line_count))
        """Each line's saliency, and its information about the image."""

    def evidence(self, frame: int, age: np.ndarray) -> Evidence:
        saliency, variance = self._scores
        search = partial(most_informative, self._line_count)
        return Evidence(frame, saliency, variance, age, np.arange(self._line_count), search)

    def sample(self, request: Request, values: np.ndarray) -> Posterior | PosteriorWithMean:
        """`values` is float32 (depths, K) in 0..1."""
        return self._lane.call(self._sample, request, values)

    def _sample(self, request: Request, values: np.ndarray) -> Posterior | PosteriorWithMean:
        settings = request.settings
        assert isinstance(settings, EchoSettings)
        measurement = measurement_on_grid(
            *(torch.tensor(a, device=self.device) for a in (values, request.lines))
        )
        self._measurement = measurement
        if self._task is None:
            if not request.lines.all():
                raise InputError(
                    "calipers on a live scan must be placed on its first frame, which is not blank"
                )
            self._task = self._make_task(measurement.values)
        posterior = self._sampler.sample(measurement, settings.samples, settings.steps)
        image = posterior.samples if isinstance(posterior, Posterior) else posterior.mean
        if not image.sum().isfinite():
            raise FloatingPointError("the posterior is not finite")
        return posterior

    def _reading(self, images: torch.Tensor, shape: torch.Size) -> tuple[Reading, torch.Tensor]:
        """With the squared gradient of the paper's Eq. 2, on a grid of this `shape`."""
        if self._mean_reader:
            return self._mean_reader(images)
        assert self._task is not None
        targets = None if self._settings.has_own_task else self._settings.targets
        return read_with_gradient(self._task, images, shape, targets, self._settings.saliency)

    def read(self, request: Request, posterior: Posterior | PosteriorWithMean) -> tuple[EchoStep, LateBelief]:
        return self._lane.call(self._read, request, posterior)

    def _read(
        self, request: Request, posterior: Posterior | PosteriorWithMean
    ) -> tuple[EchoStep, LateBelief]:
        settings, measurement = self._settings, self._measurement
        if isinstance(posterior, PosteriorWithMean) and not settings.reads_mean:
            posterior = enlarged(posterior, measurement)
        images = posterior.samples if isinstance(posterior, Posterior) else posterior.mean[None]
        information = variance = posterior.variance
        reading, weights = self._reading(images, variance.shape)
        saliency = variance * weights
        if settings.information == "entropy":
            samples = posterior.samples if isinstance(posterior, Posterior) else posterior.draw()
            information = pixel_entropy(samples, _ENTROPY_SIGMA)
        scores = [line_scores(each, self._line_count) for each in (saliency, information)]
        self._scores = torch.stack(scores).cpu().numpy()
        salient_variance = (saliency * variance).sum() / (saliency.sum() + _TINY)
        step = EchoStep(
            **vars(request),
            estimate=reading.pooled.cpu().numpy(),
            points=reading.points.cpu().numpy(),
            deviation=reading.deviation.cpu().numpy(),
            noise=float((salient_variance / (images[0].square().mean() + 1e-6)).sqrt()),
            view=reading.view.cpu().numpy(),
            mitral_opening=mitral_opening_in(reading),
        )
        belief = cache(partial(self._drawing.call, belief_of, posterior, saliency, measurement))
        if self.device.type != "cpu":
            belief()  # A graph's results last only until it is replayed.
        return self._judged(step, reading), belief

    def skip(self, request: Request, problem: Problem) -> tuple[EchoStep, LateBelief]:
        """The frame leaves no trace in the sampler or the task, as a title card must not."""
        # Lines that show nothing are not asked for again, or one dead line could hold the loop for ever.
        self._scores = np.where(request.lines, 0, self._scores)
        empty = partial(Belief.empty, request.settings.samples, (DEPTHS, LINES))
        return EchoStep(**vars(request), problem=problem), empty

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
        disagreement = (
            self._task.disagreement(step.estimate[0]) if isinstance(self._task, CascadeTask) else 0.0
        )
        return replace(
            step,
            margin=margin,
            problem=self._view.problem(step.view[0]) or estimate_problem(recent, disagreement),
        )
