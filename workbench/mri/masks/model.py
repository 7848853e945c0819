"""What mask learning produces."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch

from workbench.mri.mask_settings import MaskSettings
from workbench.mri.networks.variational import VariationalNet


def flat(values: torch.Tensor) -> np.ndarray:
    """A mask or its probabilities as users get them: (frames, ky), or (ky, kx) for single samples."""
    return (values[..., 0] if values.shape[-1] == 1 else values[0]).numpy()


SHIPPED_MASKS = Path(__file__).parents[1] / "weights" / "cine-masks"


@dataclass(eq=False)
class MaskModel:
    """A mask and its own network for each method that has finished: "learned", then the baselines."""

    settings: MaskSettings
    probabilities: torch.Tensor
    """The learned chance of acquiring each line or sample, in the shape of a mask."""
    masks: dict[str, torch.Tensor] = field(default_factory=dict)
    networks: dict[str, VariationalNet] = field(default_factory=dict)
    origins: dict[str, Any] = field(default_factory=dict)
    """What tuning chose for each method."""
    losses: dict[str, list[float]] = field(default_factory=dict)
    """Each step's training loss, by method."""
    shared: VariationalNet | None = None
    """The network that every method started from, if it was trained here."""
