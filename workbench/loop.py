"""The perception-action loop."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import torch

from workbench.acquisition import grey_levels, line_scores, measure
from workbench.device import choose_device
from workbench.echo import bands
from workbench.echo.tasks import make_task
from workbench.echo.trust import Judge
from workbench.models.line_prior import LinePrior
from workbench.models.store import load_model
from workbench.policies import POLICY_BY_NAME, Evidence
from workbench.recording import Recording
from workbench.samplers import FastSampler, Posterior
from workbench.settings import LIVE_FIELDS, Settings
from workbench.step import Belief, Step
from workbench.task import read_with_saliency


def scan(
    recording: Recording, settings: Settings, live: Callable[[], Settings] | None = None
) -> Iterator[tuple[Step, Belief]]:
    """Scan the recording a frame at a time: choose lines, acquire them, sample, measure.

    `live` is asked before each frame, and its LIVE_FIELDS replace those of `settings`.
    """
    device = choose_device(settings.device)
    sampler = FastSampler(load_model(settings.prior, LinePrior, device), settings.seed, device)
    # Two tasks, because one that follows its own readings would carry the full frame into the estimate.
    task, reference_task = (make_task(recording, settings, device) for _ in range(2))
    rng, judge = np.random.default_rng(settings.seed), Judge(recording)
    recent: deque[Step] = deque(maxlen=bands.HISTORY - 1)
    total = recording.frames.shape[-1]
    evidence = Evidence(0, np.ones(total), np.ones(total), np.full(total, np.inf))

    for index, pixels in enumerate(recording.frames[: settings.frames]):
        started = time.perf_counter()
        if live is not None:
            wanted = live()
            settings = replace(settings, **{name: getattr(wanted, name) for name in LIVE_FIELDS})
        choice = POLICY_BY_NAME[settings.policy](evidence, settings, rng)
        lines = np.isin(np.arange(total), choice.lines)
        if settings.calipers and index == settings.caliper_frame:
            lines[:] = True

        frame = grey_levels(pixels, device)
        posterior = sampler.sample(
            measure(frame, torch.tensor(lines, device=device)), settings.samples, settings.steps
        )
        reading, saliency = read_with_saliency(task, posterior)
        reference = reference_task(frame[None])
        evidence = Evidence(
            index + 1,
            _array(line_scores(saliency)),
            _array(line_scores(posterior.variance)),
            np.where(lines, 0, evidence.age) + 1,
        )

        step = Step(
            settings=settings,
            lines=lines,
            scores=choice.scores,
            estimate=_array(reading.pooled),
            points=_array(reading.points),
            blur=_array(reading.blur),
            noise=_salient_noise(posterior, saliency),
            reference=_array(reference.pooled),
            reference_points=_array(reference.points),
            reference_blur=_array(reference.blur),
            view=_array(reference.view),
        )
        belief = _belief(posterior, saliency, lines)
        margin, problem = bands.margin([*recent, step]), judge.problem(step)
        recent.append(step)
        yield replace(step, margin=margin, problem=problem, seconds=time.perf_counter() - started), belief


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
