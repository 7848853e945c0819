"""What the mask panes show. Making a view takes torch and a moment, so it happens off the GUI thread."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch

from workbench import KSpace
from workbench.export.pictures import log_spectrum
from workbench.export.saved_masks import load_masks
from workbench.models.variational import VariationalNet, reconstruct
from workbench.mri.comparison import nrmse
from workbench.mri.experiment import Experiment
from workbench.mri.mask_model import MaskModel, flat
from workbench.mri.mask_settings import MaskSettings


@dataclass(frozen=True, eq=False)
class MaskView:
    """Images are (frames, rows, columns) with white at 1; the mask and probabilities are as `flat` gives
    them.
    """

    title: str
    reference: np.ndarray
    spectrum: np.ndarray
    reconstruction: np.ndarray
    mask: np.ndarray
    probabilities: np.ndarray
    lines: bool

    @property
    def error(self) -> float:
        return nrmse(self.reconstruction, self.reference)


class Subject(NamedTuple):
    """One slice of a scan, under some settings."""

    scan: KSpace
    slice: int | None
    settings: MaskSettings

    @property
    def experiment(self) -> Experiment:
        """Kept while only the rate or the training changes, which makes the preview instant."""
        default = MaskSettings()
        return _experiment(
            self.scan, replace(self.settings, rate=default.rate, steps=default.steps, loss=default.loss)
        )

    def fits(self, model: MaskModel) -> bool:
        experiment, mask = self.experiment, model.masks["learned"]
        same = all(
            getattr(model.settings, name) == getattr(self.settings, name) for name in ("noise", "network")
        )
        same &= int(mask[0].sum()) == round(self.settings.rate * mask[0].numel())
        return same and mask.shape == experiment.available.shape and not (mask & ~experiment.available).any()

    def view(
        self, title: str, mask: torch.Tensor, probabilities: torch.Tensor, network: VariationalNet | None
    ) -> MaskView:
        """Without a network, the reconstruction is the closed form's."""
        experiment = self.experiment
        count = len(experiment.images)
        index = (
            count // 2 if self.slice is None else min(self.slice * count // len(self.scan.images), count - 1)
        )
        measured = experiment.measured[index]
        if network is None:
            found = experiment.wiener.reconstruct(measured, mask)
        else:
            device = next(network.parameters()).device
            found = reconstruct(network, measured.to(device), mask.to(device)).cpu()
        reference, magnitude = (
            experiment.truthful(each).abs().numpy() for each in (experiment.images[index], found)
        )
        white = np.float32(np.percentile(reference, 99.8))
        spectrum = np.stack([log_spectrum(frame) for frame in measured.numpy()]) / 255
        return MaskView(
            title,
            reference / white,
            spectrum,
            magnitude / white,
            flat(mask),
            flat(probabilities.float()),
            experiment.lines,
        )

    def preview(self) -> MaskView:
        mask = self.experiment.wiener.design(self.experiment.budget(self.settings.rate))
        return self.view("Closed-form preview", mask, mask.float().mean(dim=0).expand(mask.shape), None)


@lru_cache(maxsize=2)
def _experiment(scan: KSpace, settings: MaskSettings) -> Experiment:
    return Experiment.fitted({"this scan": scan}, settings)


shipped_masks = lru_cache(maxsize=1)(load_masks)
