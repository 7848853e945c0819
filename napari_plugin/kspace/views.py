"""What the mask panes show. Making a view takes torch and a moment, so it happens off the GUI thread."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import torch

from napari_plugin.kspace.subject import Subject
from workbench.export.saved_masks import load_masks
from workbench.mri.experiment import Experiment
from workbench.mri.mask_settings import MaskSettings
from workbench.mri.masks.comparison import Comparison, compare, nrmse
from workbench.mri.masks.model import MaskModel, flat
from workbench.mri.networks.variational import VariationalNet, reconstruct
from workbench.mri.pictures import log_spectrum


@dataclass(frozen=True, eq=False)
class MaskView:
    """Images are (frames, rows, columns) with white at 1; the mask and probabilities are `flat`."""

    title: str
    reference: np.ndarray
    spectrum: np.ndarray
    reconstruction: np.ndarray
    mask: np.ndarray
    probabilities: np.ndarray
    lines: bool
    bart_dimensions: tuple[int, int] | None

    @property
    def error(self) -> float:
        return nrmse(self.reconstruction, self.reference)


@lru_cache(maxsize=2)
def _fitted(subject: Subject) -> Experiment:
    return Experiment.fitted(subject.scans, subject.settings)


def _experiment(subject: Subject) -> Experiment:
    """Kept while only the slice, the rate or the training changes, which makes the preview instant."""
    default = MaskSettings()
    settings = replace(subject.settings, rate=default.rate, steps=default.steps, loss=default.loss)
    return _fitted(Subject(subject.scan, None, settings))


_shipped_masks = lru_cache(maxsize=1)(load_masks)


def _fits(subject: Subject, model: MaskModel) -> bool:
    available, mask, settings = _experiment(subject).available, model.masks["learned"], subject.settings
    same = all(getattr(model.settings, name) == getattr(settings, name) for name in ("noise", "network"))
    same &= int(mask[0].sum()) == round(settings.rate * mask[0].numel())
    return same and mask.shape == available.shape and not (mask & ~available).any()


def _fitting_model(subject: Subject, own: MaskModel | None) -> MaskModel | None:
    return next((model for model in (own, _shipped_masks()) if model and _fits(subject, model)), None)


def view_of(
    subject: Subject, title: str, mask: torch.Tensor, chances: torch.Tensor, network: VariationalNet | None
) -> MaskView:
    """Without a network, the reconstruction is the closed form's."""
    experiment = _experiment(subject)
    count, slices = len(experiment.images), len(subject.scan.images)
    index = count // 2 if subject.slice is None else min(subject.slice * count // slices, count - 1)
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
        flat(chances.float()),
        experiment.lines,
        experiment.bart_dimensions,
    )


def best_view(subject: Subject, own: MaskModel | None, method: str) -> tuple[MaskView, MaskModel | None]:
    """Of the user's `own` masks if they fit, or else the shipped ones, or else the closed form's preview."""
    if (model := _fitting_model(subject, own)) is None:
        experiment = _experiment(subject)
        mask = experiment.wiener.design(experiment.budget(subject.settings.rate))
        chances = mask.float().mean(dim=0).expand(mask.shape)
        return view_of(subject, "Closed-form preview", mask, chances, None), None
    shown = method if method in model.networks else "learned"
    chances = model.probabilities if shown == "learned" else model.masks[shown]
    return view_of(subject, model.titles[shown], model.masks[shown], chances, model.networks[shown]), model


def comparison_of(subject: Subject, own: MaskModel | None) -> Comparison | None:
    """Of the masks that `best_view` chooses from, on every slice."""
    model = _fitting_model(subject, own)
    return compare(model, _experiment(subject)) if model else None
