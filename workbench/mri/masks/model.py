"""What mask learning produces."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from workbench.core.errors import InputError
from workbench.mri.experiment import Experiment
from workbench.mri.mask_settings import BASELINE_TITLES, OWN, MaskSettings
from workbench.mri.masks.patterns import Budget, Pattern
from workbench.mri.networks.unrolled import UnrolledNet
from workbench.mri.networks.variational import VariationalNet

Network = UnrolledNet | VariationalNet
_WEIGHTS = Path(__file__).parents[1] / "weights"


def flat(values: torch.Tensor) -> np.ndarray:
    """A mask or its probabilities as users get them: (frames, ky), or (ky, kx) for single samples."""
    return (values[..., 0] if values.shape[-1] == 1 else values[0]).numpy()


def shipped_folder(stills: bool = False, coils: bool = False) -> Path:
    """The shipped masks that were learned on the most similar scans."""
    return _WEIGHTS / ("still-masks" if stills else "coil-masks" if coils else "cine-masks")


@dataclass(eq=False)
class MaskModel:
    """A mask and its network for each method that has finished: "learned", then the baselines."""

    settings: MaskSettings
    probabilities: torch.Tensor
    """The learned chance of acquiring each line or sample, in the shape of a mask."""
    masks: dict[str, torch.Tensor] = field(default_factory=dict)
    networks: dict[str, Network] = field(default_factory=dict)
    """They are all `shared` unless each was trained for its mask."""
    origins: dict[str, Any] = field(default_factory=dict)
    """What tuning chose for each method."""
    losses: dict[str, list[float]] = field(default_factory=dict)
    """Each step's training loss, by method."""
    shared: Network | None = None
    """The network that every method started from."""
    start: torch.Tensor | None = None
    """The designed mask that learning started from; None for a flat start."""
    bart_dimensions: tuple[int, int] | None = None
    """Those of the scans that it was learned on, as in `KSpace`."""
    columns: int | None = None
    """Their samples along the readout."""
    field_cm: tuple[float, ...] | None = None
    """Their field of view: along the phase-encoded axis, and along the readout."""
    redrawn: bool = False
    """Whether the masks were drawn again, for another grid or rate than they were learned at."""

    def redraw_start(self) -> None:
        """Set `start` from the pattern in `origins`. It is interleaved, so chance has no part in it."""
        if (pattern := self.origins.get("learned", {}).get("start", "flat")) != "flat":
            # Only what the scans never acquired has no chance at all.
            budget = Budget(self.probabilities > 0, self.settings.rate, self.settings.calibration)
            self.start = Pattern(**pattern).draw(budget, torch.Generator())

    def fits(self, budget: Budget) -> bool:
        learned = self.masks["learned"]
        if learned.shape != budget.available.shape or int(learned[0].sum()) != budget.count:
            return False
        return all(
            (mask <= budget.available).all() and (mask >= budget.certain).all()
            for mask in self.masks.values()
        )

    def drawn_for(self, budget: Budget, jittered: bool = False) -> "MaskModel":
        """These masks if they fit the budget, and otherwise new ones from the same densities and patterns.

        With `jittered` they are always new, and every comb takes irregular steps.
        """
        if self.fits(budget) and not jittered:
            return self
        if "pattern" not in self.origins["learned"]:
            raise InputError(
                "these masks serve only the grid, rate and lines that they were learned for; learn new ones"
            )
        frames, generator = len(self.probabilities), torch.Generator().manual_seed(self.settings.seed)
        chosen = self.origins | {"learned": self.origins["learned"]["pattern"]}
        patterns = {
            name: Pattern(**chosen[name]).rescaled(frames, len(budget.available)) for name in self.networks
        }
        if jittered:
            patterns = {name: pattern._replace(jittered=True) for name, pattern in patterns.items()}
        return replace(
            self,
            settings=replace(self.settings, rate=budget.rate, calibration=budget.calibration),
            probabilities=patterns["learned"].probabilities(budget).float(),
            masks={name: pattern.draw(budget, generator) for name, pattern in patterns.items()},
            start=None,
            redrawn=True,
        )

    def applied_to(
        self, experiment: Experiment, settings: MaskSettings | None = None, jittered: bool = False
    ) -> "MaskModel":
        """Drawn for the experiment's grid, at the rate of `settings` or else its own."""
        model = self.drawn_for(experiment.budget(settings), jittered)
        about = {name: getattr(experiment, name) for name in ("bart_dimensions", "field_cm")}
        return replace(model, columns=experiment.shape[2], **about)

    def resized(self, **changes: Any) -> "MaskModel":
        """Drawn for another `size`, `frames`, `rate` or `calibration`, with no scan at hand."""
        settings, (frames, rows, width) = replace(self.settings, **changes), self.probabilities.shape
        rows = changes.get("size", rows)
        shape = (
            (changes.get("frames", frames), rows, 1) if width == 1 else (1, rows, changes.get("size", width))
        )
        return self.drawn_for(
            Budget(torch.ones(shape, dtype=torch.bool), settings.rate, settings.calibration)
        )

    def with_own(self, mask: np.ndarray) -> "MaskModel":
        """With the user's `flat` mask as one more method. It gets the network that favours no mask."""
        own = torch.from_numpy(mask).reshape(self.probabilities.shape)
        network = self.shared or self.networks.get("random", self.networks["learned"])
        return replace(self, masks=self.masks | {OWN: own}, networks=self.networks | {OWN: network})

    def _counts(self) -> tuple[int, int, str]:
        """How many entries of the learned mask are not its start's, how many it has, and their name."""
        mask = self.masks["learned"]
        new = mask if self.start is None else mask & ~self.start
        return int(new.sum()), int(mask.sum()), "lines" if mask.shape[-1] == 1 else "samples"

    @property
    def titles(self) -> dict[str, str]:
        """By method. The learned mask's claims no more than training did."""
        origin, (new, total, entries) = self.origins["learned"], self._counts()
        if origin["start"] == "flat":
            title = "Learned from a flat start"
        elif origin.get("kept") == "start" or not new:
            title = "Designed start, unchanged by training"
        elif "gain" in origin:
            title = "Learned density, redrawn" if self.redrawn else "Learned"
        else:
            title = f"Designed start, {new} of {total} {entries} learned"
        return {"learned": title} | BASELINE_TITLES | {OWN: "Your mask"}

    @property
    def account(self) -> str:
        """What the learned mask owes to training and what to design, in a sentence or two."""
        origin, (new, total, entries) = self.origins["learned"], self._counts()
        gain = origin.get("gain")
        if gain is None and origin["start"] == "flat":
            text = f"The mask's {total} {entries} are drawn from probabilities learned from a flat start."
        elif gain is None:
            kept = f"{total - new} of the mask's" if new else "All the mask's"
            text = f"{kept} {total} {entries} are its designed start; training chose {new or 'none'}."
        elif origin["kept"] == "start" and gain > 0:
            text = (
                f"Learning gained {gain:.1%} on its designed start, but not consistently across slices and "
                "reconstructions, so the mask is that start."
            )
        elif origin["kept"] == "start":
            text = "Learning did not improve on its designed start, so the mask is that start."
        else:
            start = "flat" if origin["start"] == "flat" else "designed"
            outcome = f"lowered the error by {gain:.1%} from" if gain > 0 else "did not improve on"
            text = f"Learning {outcome} its {start} start, on fresh examples from the training scans."
        return text + " It is drawn again here, for another grid or rate." * self.redrawn
