"""What a task is, and the saliency of a posterior for it."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import torch

from workbench.core.filters import resize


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

    def applied(self, change: Callable[[torch.Tensor], torch.Tensor]) -> "Reading":
        return Reading._make(part if part is None else change(part) for part in self)

    def of_frame(self, frame: int) -> "Reading":
        """Of a reading whose every field starts with the frames."""
        return self.applied(lambda part: part[frame])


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


def read_for_gradient(
    task: Task,
    images: torch.Tensor,
    shape: Sequence[int],
    targets: Sequence[int] | None = None,
    rule: str = "eq2",
) -> tuple[Reading, Callable[[], torch.Tensor]]:
    """With a function that gives the factor (1/N) sum_j (J^T J)_ii of Eq. 2, on a grid of this `shape`.

    Times the posterior variance, that is the saliency. The Jacobian J at image j has a row for each of the
    `targets`, or for every output of the task.
    """
    with torch.enable_grad():
        # A view, because torch's operation counter cannot follow a gradient to a leaf.
        images = images.detach().requires_grad_()[:]
        reading = task(images)
        rows = range(reading.each.shape[1]) if targets is None else targets
        outputs = [reading.each[:, row].sum() for row in rows]

    def differentiate() -> torch.Tensor:
        weights = images.new_zeros(tuple(shape))
        for output in outputs:
            (gradients,) = torch.autograd.grad(output, images, retain_graph=True)
            weights += gradient_weights(resize(gradients, (shape[0], shape[1]), "area"), rule)
        return weights

    return reading.applied(torch.Tensor.detach), differentiate


def read_with_gradient(*arguments: Any, **keywords: Any) -> tuple[Reading, torch.Tensor]:
    """As `read_for_gradient`, with the factor itself."""
    reading, differentiate = read_for_gradient(*arguments, **keywords)
    return reading, differentiate()
