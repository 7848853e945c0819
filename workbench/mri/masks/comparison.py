"""Each method's reconstructions of some scans, and their errors."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from skimage.metrics import structural_similarity

from workbench.core.device import complex_device
from workbench.core.errors import InputError
from workbench.mri.coil_refinement import refined
from workbench.mri.encoding import Measurement
from workbench.mri.experiment import Experiment, own_shape
from workbench.mri.kspace import KSpace
from workbench.mri.masks.cines import Cine, own_sensitivities
from workbench.mri.masks.model import MaskModel, flat
from workbench.mri.networks import variational
from workbench.mri.reconstruction import Solver, reconstruct
from workbench.mri.total_variation import TotalVariation


def nrmse(found: np.ndarray, reference: np.ndarray) -> float:
    return float(np.linalg.norm(found - reference) / np.linalg.norm(reference))


def psnr(found: np.ndarray, reference: np.ndarray) -> float:
    """In dB, against the reference's peak."""
    return float(20 * np.log10(reference.max() / (np.sqrt(np.mean((found - reference) ** 2)) + 1e-12)))


def ssim(found: np.ndarray, reference: np.ndarray) -> float:
    """The mean over frames."""
    return float(structural_similarity(found, reference, data_range=float(reference.max()), channel_axis=0))


def mean_score(metric: Any, found: np.ndarray, reference: np.ndarray) -> float:
    """Over the cines of the first axis."""
    return float(np.mean(list(map(metric, found, reference))))


@dataclass(frozen=True, eq=False)
class Comparison:
    """Images are float32 magnitudes (cines, frames, rows, columns); each reference has about unit RMS."""

    reference: np.ndarray
    reconstructions: dict[str, np.ndarray]
    masks: dict[str, np.ndarray]
    """bool (frames, ky), or (ky, kx) for single samples."""
    titles: dict[str, str]
    under_tv: dict[str, np.ndarray] = field(default_factory=dict)
    """The reconstructions by total variation, if they were asked for."""
    separately_calibrated: tuple[str, ...] = ()
    """The masks with too small a centre to calibrate coils, which got the full scan's sensitivities."""

    @cached_property
    def scores(self) -> dict[str, dict[str, float]]:
        """By metric, then by method: the mean over cines. "error" is the NRMSE."""
        table = [("error", nrmse, self.reconstructions), ("psnr", psnr, self.reconstructions)]
        table += [("ssim", ssim, self.reconstructions), ("tv_error", nrmse, self.under_tv)]
        return {
            name: {method: mean_score(metric, images, self.reference) for method, images in found.items()}
            for name, metric, found in table
            if found
        }


def _with_refined(cine: Cine, maps: torch.Tensor, mask: torch.Tensor) -> Cine:
    return cine._replace(maps=refined(Measurement.of(cine.coil_images, maps, mask)).encoding.maps)


def self_calibrated(cine: Cine, mask: torch.Tensor) -> Cine | None:
    """With the sensitivities that the mask's own lines give; None if they give none."""
    if len(cine.maps) == 1:
        return cine
    maps = own_sensitivities(cine.coil_images, mask)
    return None if maps is None else _with_refined(cine, maps, mask)


def calibrated_apart(cine: Cine, mask: torch.Tensor) -> Cine:
    """With ESPIRiT run on the full scan's centre. A simulation's exact sensitivities would flatter a mask."""
    maps = own_sensitivities(cine.coil_images)
    return cine if maps is None else _with_refined(cine, maps, mask)


def recovered(solver: Solver | variational.VariationalNet, cine: Cine, mask: torch.Tensor) -> torch.Tensor:
    """Complex (frames, rows, columns) from the samples that the bool `mask` keeps, and from no others."""
    if isinstance(solver, variational.VariationalNet):
        return variational.reconstruct(solver, cine.coil_images, mask, cine.maps)
    return reconstruct(solver, Measurement.of(cine.coil_images, cine.maps, mask))


def held_out(model: MaskModel, scans: Mapping[str, KSpace], **changes: Any) -> Experiment:
    """Other scans under a model's settings, on the lines and frames of its masks if they have enough."""
    settings, (frames, rows, width) = replace(model.settings, **changes), model.probabilities.shape
    own_frames, own_rows, columns = own_shape(scans)
    reaches = rows <= own_rows and width <= columns and (own_frames > 1 or frames == 1)
    return Experiment(scans, settings, (frames, rows, columns if width == 1 else width) if reaches else None)


def compare(model: MaskModel, experiment: Experiment, device: str = "auto", tv: bool = False) -> Comparison:
    """With `tv`, each mask is also reconstructed by total variation, which favours none of them."""
    chosen, shape = complex_device(device), (len(experiment.slices), *experiment.shape)
    masks = {method: model.masks[method] for method in model.networks}
    for method, mask in masks.items():
        if (mask & ~experiment.available).any():
            raise InputError(
                f"the {method} mask needs lines that these scans never acquired; learn masks on them instead"
            )
    reference, separate = np.empty(shape, np.float32), {}
    by_network, by_tv = (
        {method: np.empty(shape, np.float32) for method in names} for names in (masks, masks if tv else ())
    )
    for index in range(len(reference)):
        cine = experiment.cine(index)
        reference[index] = experiment.truthful(cine.truth).abs()
        for method, mask in masks.items():
            if (seen := self_calibrated(cine, mask)) is None:
                seen, separate[method] = calibrated_apart(cine, mask), True
            solvers = [(model.networks[method].to(chosen), by_network), (TotalVariation(), by_tv)]
            for solver, results in solvers[: 1 + tv]:
                images = recovered(solver, seen.to(chosen), mask.to(chosen))
                results[method][index] = experiment.truthful(images).abs().cpu()
    titles = {method: model.titles[method] for method in masks}
    shown = {method: flat(mask) for method, mask in masks.items()}
    return Comparison(reference, by_network, shown, titles, by_tv, tuple(separate))
