"""The two task saliencies: the paper's equation, and what its authors' code computes."""

from typing import Literal

import torch

from workbench.errors import InputError

Rule = Literal["eq2", "mean-gradient"]


def saliency(gradients: torch.Tensor, variance: torch.Tensor, rule: Rule) -> torch.Tensor:
    """Task gradients (samples, depths, lines) and the pixels' variance (depths, lines) to (depths, lines).

    "eq2" weights the variance by the mean squared gradient. "mean-gradient" weights it by the squared mean
    gradient, in which opposing gradients cancel.
    """
    if rule == "eq2":
        return variance * gradients.square().mean(dim=0)
    if rule == "mean-gradient":
        return variance * gradients.mean(dim=0).square()
    raise InputError(f"saliency must be eq2 or mean-gradient, not {rule!r}")
