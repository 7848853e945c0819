"""What the task makes of one frame's posterior and of its full scan, computed without leaving the device."""

from typing import NamedTuple

import torch

from workbench.core.measurement import line_scores
from workbench.core.settings import Settings, is_import_path
from workbench.echo.reading import Task, read_with_saliency
from workbench.echo.samplers import Posterior
from workbench.published.selection import pixel_entropy

_ENTROPY_SIGMA = 0.5
"""The paper's 1, for images in 0..1 rather than -1..1."""


class Findings(NamedTuple):
    """The fields of `EchoStep` and `Belief` of the same names, and two more."""

    estimate: torch.Tensor
    points: torch.Tensor
    blur: torch.Tensor
    noise: torch.Tensor
    reference: torch.Tensor
    reference_points: torch.Tensor
    reference_blur: torch.Tensor
    view: torch.Tensor
    samples: torch.Tensor
    deviation: torch.Tensor
    saliency: torch.Tensor
    each: torch.Tensor
    """(samples, measures)."""
    scores: torch.Tensor
    """(2, lines): each line's saliency, and its information about the image."""


def find(
    settings: Settings,
    task: Task,
    reference_task: Task,
    image: torch.Tensor,
    samples: torch.Tensor,
    variance: torch.Tensor,
) -> Findings:
    """`image` (depths, lines) is the full frame; `samples` and `variance` are its posterior."""
    targets = None if is_import_path(settings.task) else settings.targets
    reading, saliency = read_with_saliency(task, Posterior(samples, variance), targets, settings.saliency)
    with torch.no_grad():
        reference = reference_task(image[None])
    information = pixel_entropy(samples, _ENTROPY_SIGMA) if settings.information == "entropy" else variance
    salient_variance = (saliency * variance).sum() / (saliency.sum() + 1e-30)
    return Findings(
        estimate=reading.pooled,
        points=reading.points,
        blur=reading.blur,
        noise=(salient_variance / (samples[0].square().mean() + 1e-6)).sqrt(),
        reference=reference.pooled,
        reference_points=reference.points,
        reference_blur=reference.blur,
        view=reference.view,
        samples=(255 * samples).add_(0.5).byte(),
        deviation=(255 * variance.sqrt() + 0.5).clamp(max=255).byte(),
        saliency=(saliency / (saliency.max() + 1e-30)).half(),
        each=reading.each,
        scores=torch.stack([line_scores(saliency), line_scores(information)]),
    )
