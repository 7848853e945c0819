"""What mask learning produces."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch

from workbench.mri.mask_settings import BASELINE_TITLES, MaskSettings
from workbench.mri.masks.patterns import Budget, Pattern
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
    start: torch.Tensor | None = None
    """The designed mask that learning started from; None for a flat start."""
    bart_dimensions: tuple[int, int] | None = None
    """Those of the scans that it was learned on, as in `KSpace`."""

    def redraw_start(self) -> None:
        """Set `start` from the pattern in `origins`. It is interleaved, so chance has no part in it."""
        if (pattern := self.origins.get("learned", {}).get("start", "flat")) != "flat":
            # Only what the scans never acquired has no chance at all.
            budget = Budget(self.probabilities > 0, self.settings.rate)
            self.start = Pattern(**pattern).draw(budget, torch.Generator())

    def _counts(self) -> tuple[int, int, str]:
        """How many entries of the learned mask are not its start's, how many it has, and their name."""
        mask = self.masks["learned"]
        new = mask if self.start is None else mask & ~self.start
        return int(new.sum()), int(mask.sum()), "lines" if mask.shape[-1] == 1 else "samples"

    @property
    def titles(self) -> dict[str, str]:
        """By method. The learned mask's claims no more than training did."""
        new, total, entries = self._counts()
        if self.start is None:
            title = "Learned from a flat start"
        elif not new:
            title = "Designed start, unchanged by training"
        elif self.settings.frames == 1:
            # A still is drawn afresh from the start's density, so chance changes it too.
            title = f"Designed start, at most {new} of {total} {entries} learned"
        else:
            title = f"Designed start, {new} of {total} {entries} learned"
        return {"learned": title} | BASELINE_TITLES

    @property
    def account(self) -> str:
        """What the learned mask owes to training and what to design, in a sentence or two."""
        new, total, entries = self._counts()
        if self.start is None:
            return f"The mask's {total} {entries} are drawn from probabilities learned from a flat start."
        kept = f"{total - new} of the mask's" if new else "All the mask's"
        text = f"{kept} {total} {entries} are its designed start; training chose {new or 'none'}."
        if self.origins["learned"]["start"]["skew"] < 1:
            text += (
                " That start thins one half of k-space, which no baseline may, and which does harm where "
                "the phase changes."
            )
        return text
