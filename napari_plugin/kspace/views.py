"""What the mask panes show. Making a view takes torch and a moment, so it happens off the GUI thread."""

from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch

from napari_plugin.kspace.subject import Subject
from workbench import read_kspace
from workbench.export.saved_masks import shipped_masks
from workbench.mri.experiment import Experiment
from workbench.mri.mask_settings import MaskSettings
from workbench.mri.masks.cines import Cine
from workbench.mri.masks.comparison import (
    Comparison,
    calibrated_apart,
    compare,
    held_out,
    nrmse,
    recovered,
    self_calibrated,
)
from workbench.mri.masks.model import MaskModel, Network, flat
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
    field_cm: tuple[float, ...] | None

    @property
    def error(self) -> float:
        return nrmse(self.reconstruction, self.reference)


@lru_cache(maxsize=2)
def _fitted(subject: Subject) -> Experiment:
    return Experiment.fitted(subject.scans, subject.settings)


def _experiment(subject: Subject) -> Experiment:
    """Kept while only the slice, the budget or the training changes."""
    default = MaskSettings()
    free = {name: getattr(default, name) for name in ("rate", "calibration", "steps", "loss", "finetune")}
    return _fitted(Subject(subject.scan, None, replace(subject.settings, **free)))


@lru_cache(maxsize=1)
def _cine(experiment: Experiment, index: int) -> Cine:
    return experiment.cine(index)


def _fitting_model(subject: Subject, own: MaskModel | None) -> MaskModel | None:
    """The user's masks if they fit. The shipped ones are drawn for any grid, but avoid no patch of noise."""
    experiment, settings = _experiment(subject), subject.settings
    alike = own and all(
        getattr(own.settings, name) == getattr(settings, name) for name in ("noise", "network")
    )
    if own and alike and own.fits(experiment.budget(settings)):
        return own
    is_patchy = settings.noise and settings.noise_shape == "patch"
    return None if is_patchy or settings.network != "unrolled" else shipped_masks(experiment, settings)


def view_of(
    subject: Subject, title: str, mask: torch.Tensor, chances: torch.Tensor, network: Network | None
) -> MaskView:
    """Without a network, the reconstruction is the closed form's, coil by coil."""
    experiment = _experiment(subject)
    count, slices = len(experiment.slices), len(subject.scan.images)
    index = count // 2 if subject.slice is None else min(subject.slice * count // slices, count - 1)
    cine = _cine(experiment, index)
    seen = self_calibrated(cine, mask) or calibrated_apart(cine, mask)
    if network is None:
        by_coil = torch.stack(
            [experiment.wiener.reconstruct(each, mask) for each in cine.coil_images.unbind(1)], 1
        )
        found = (seen.maps.conj() * by_coil).sum(dim=1)
    else:
        device = next(network.parameters()).device
        found = recovered(network, seen.to(device), mask.to(device)).cpu()
    reference, magnitude = (experiment.truthful(each).abs().numpy() for each in (cine.truth, found))
    white = np.float32(np.percentile(reference, 99.8))
    spectrum = np.stack([log_spectrum(frame) for frame in cine.coil_images[:, 0].numpy()]) / 255
    return MaskView(
        title,
        reference / white,
        spectrum,
        magnitude / white,
        flat(mask),
        flat(chances.float()),
        experiment.lines,
        experiment.bart_dimensions,
        experiment.field_cm,
    )


def best_view(subject: Subject, own: MaskModel | None, method: str) -> tuple[MaskView, MaskModel | None]:
    """Of the user's `own` masks if they fit, or else the shipped ones, or else the closed form's preview."""
    if (model := _fitting_model(subject, own)) is None:
        experiment = _experiment(subject)
        mask = experiment.wiener.design(experiment.budget(subject.settings))
        chances = mask.float().mean(dim=0).expand(mask.shape)
        return view_of(subject, "Closed-form preview", mask, chances, None), None
    shown = method if method in model.networks else "learned"
    chances = model.probabilities if shown == "learned" else model.masks[shown]
    return view_of(subject, model.titles[shown], model.masks[shown], chances, model.networks[shown]), model


def comparison_of(subject: Subject, own: MaskModel | None, other: Path | None = None) -> Comparison | None:
    """Of the masks that `best_view` chooses from, on every slice of the subject or of an `other` scan."""
    if (model := _fitting_model(subject, own)) is None:
        return None
    if other is None:
        return compare(model, _experiment(subject))
    scans = {"the held-out scan": read_kspace(other)}
    experiment = held_out(replace(model, settings=subject.settings), scans)
    return compare(model.applied_to(experiment), experiment)
