"""A posterior's images, in the compact form that a run keeps."""

import numpy as np
import torch

from workbench.core.filters import resize
from workbench.core.measurement import Measurement, Posterior, PosteriorWithMean
from workbench.core.step import Belief
from workbench.echo.sector import GRID

_DRAWN_GREY_STEP = 3
"""Of samples that nothing is measured on. It is far below their noise, and saves a fifth of a run's size."""


def _grey(images: torch.Tensor, step: int = 1) -> np.ndarray:
    """uint8, rounded to multiples of `step`."""
    return (images * (255 // step)).add_(0.5).clamp_(max=255 // step).byte().mul_(step).cpu().numpy()


def belief_of(
    posterior: Posterior | PosteriorWithMean, saliency: torch.Tensor, measurement: Measurement
) -> Belief:
    deviation, known = _grey(posterior.variance.sqrt()), measurement.mask.cpu().numpy()
    shares = (saliency / saliency.max()).nan_to_num().half().cpu().numpy()
    # A sampler of the paper's, or a user's, is shown as it drew.
    if isinstance(posterior, Posterior):
        return Belief(_grey(posterior.samples), deviation, shares, known=known)
    return Belief(
        _grey(posterior.draw(), _DRAWN_GREY_STEP),
        deviation,
        shares,
        exact_mean=_grey(resize(posterior.mean, GRID, "area")),
        known=known,
        known_values=_grey(measurement.values[:, measurement.mask]),
    )
