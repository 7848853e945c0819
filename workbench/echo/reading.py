"""What a task is, and the saliency of a posterior for it."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import torch

from workbench.core.measurement import Posterior


class Reading(NamedTuple):
    """What a task makes of some images of one frame. Lengths are in the recording's unit."""

    each: torch.Tensor
    """(images, measures), differentiable."""
    pooled: torch.Tensor
    """(measures,) from all the images together; NaN for a measure that the task does not give."""
    points: torch.Tensor
    """(4, 2) depth and line of the calipers."""
    deviation: torch.Tensor
    """(measures,): how uncertain the task itself is about each length."""
    view: torch.Tensor
    """(2,) probabilities: that the view suits the task, and that it is mirrored."""
    mitral_opening: torch.Tensor | None = None
    """() from 0, shut, to 1, where the task reads it."""
    second_points: torch.Tensor | None = None
    """(4, 2): the calipers by a network of another design, where the task has one."""
    second_deviation: torch.Tensor | None = None
    """(measures,): how uncertain that network is."""


def mitral_opening_in(reading: Reading) -> float:
    """NaN for a task that does not read the valve."""
    return torch.nan if reading.mitral_opening is None else float(reading.mitral_opening)


class Task(Protocol):
    """Called once a frame, in order, so it may follow its own earlier readings."""

    def __call__(self, images: torch.Tensor) -> Reading:
        """`images` is (images, depths, lines) in 0..1. Each row of `each` depends on its own image alone."""


def gradient_weights(gradients: torch.Tensor, rule: str) -> torch.Tensor:
    """(samples, depths, lines) to Eq. 2's mean of squares, or the authors' square of the mean, in which
    they cancel.
    """
    return (gradients * gradients).mean(dim=0) if rule == "eq2" else gradients.mean(dim=0).square()


def read_with_saliency(
    task: Task, posterior: Posterior, targets: Sequence[int] | None = None, rule: str = "eq2"
) -> tuple[Reading, torch.Tensor]:
    """The paper's Eq. 2, as (depths, lines): S_i = sigma_i^2 (1/N) sum_j (J^T J)_ii at sample j.

    The Jacobian J has a row for each of the `targets`, or for every output of the task.
    """
    weights = torch.zeros_like(posterior.variance)
    with torch.enable_grad():
        # A view, because torch's operation counter cannot follow a gradient to a leaf.
        samples = posterior.samples.detach().requires_grad_()[:]
        reading = task(samples)
        for target in range(reading.each.shape[1]) if targets is None else targets:
            (gradients,) = torch.autograd.grad(reading.each[:, target].sum(), samples, retain_graph=True)
            weights += gradient_weights(gradients, rule)
    detached = {name: part.detach() for name, part in reading._asdict().items() if part is not None}
    return Reading(**detached), posterior.variance * weights
