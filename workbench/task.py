"""What a task is, and the saliency of a posterior for it."""

from typing import NamedTuple, Protocol

import torch

from workbench.samplers import Posterior


class Reading(NamedTuple):
    """What a task makes of some images of one frame. Lengths are in the recording's unit."""

    each: torch.Tensor
    """(images, measures), differentiable."""
    pooled: torch.Tensor
    """(measures,) from all the images together; NaN for a measure that the task does not give."""
    points: torch.Tensor
    """(4, 2) depth and line of the calipers."""
    blur: torch.Tensor
    """(measures,): how uncertain the task itself is about each length."""
    view: torch.Tensor
    """(2,) probabilities: that the view suits the task, and that it is mirrored."""


class Task(Protocol):
    """Called once a frame, in order, so it may follow its own earlier readings."""

    target: int
    """The measure that lines are chosen for."""

    def __call__(self, images: torch.Tensor) -> Reading:
        """`images` is (images, depths, lines) in 0..1. Each row of `each` depends on its own image alone."""


def read_with_saliency(task: Task, posterior: Posterior) -> tuple[Reading, torch.Tensor]:
    """The paper's Eq. 2, as (depths, lines): S_i = sigma_i^2 (1/N) sum_j (df/dx_i at sample j)^2."""
    with torch.enable_grad():
        samples = posterior.samples.detach().requires_grad_()
        reading = task(samples)
        (gradients,) = torch.autograd.grad(reading.each[:, task.target].sum(), samples)
    return Reading(*(part.detach() for part in reading)), posterior.variance * gradients.square().mean(dim=0)
