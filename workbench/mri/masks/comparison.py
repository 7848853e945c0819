"""Each method's reconstructions of some scans, and their errors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from skimage.metrics import structural_similarity

from workbench.core.device import complex_device
from workbench.core.errors import InputError
from workbench.mri.experiment import Experiment
from workbench.mri.masks.model import MaskModel, flat
from workbench.mri.networks.variational import reconstruct


def nrmse(found: np.ndarray, reference: np.ndarray) -> float:
    return float(np.linalg.norm(found - reference) / np.linalg.norm(reference))


def psnr(found: np.ndarray, reference: np.ndarray) -> float:
    """In dB, against the reference's peak."""
    return float(20 * np.log10(reference.max() / (np.sqrt(np.mean((found - reference) ** 2)) + 1e-12)))


def ssim(found: np.ndarray, reference: np.ndarray) -> float:
    """The mean over frames."""
    return float(structural_similarity(found, reference, data_range=float(reference.max()), channel_axis=0))


@dataclass(frozen=True, eq=False)
class Comparison:
    """Images are float32 magnitudes (cines, frames, rows, columns); each reference has unit RMS."""

    reference: np.ndarray
    reconstructions: dict[str, np.ndarray]
    masks: dict[str, np.ndarray]
    """bool (frames, ky), or (ky, kx) for single samples."""
    titles: dict[str, str]

    @cached_property
    def scores(self) -> dict[str, dict[str, float]]:
        """By metric, then by method: the mean over cines. "error" is the NRMSE."""
        return {
            name: {
                method: float(np.mean(list(map(metric, images, self.reference))))
                for method, images in self.reconstructions.items()
            }
            for name, metric in (("error", nrmse), ("psnr", psnr), ("ssim", ssim))
        }


def compare(model: MaskModel, experiment: Experiment, device: str = "auto") -> Comparison:
    chosen, reconstructions = complex_device(device), {}
    for method, network in model.networks.items():
        mask = model.masks[method]
        if (mask & ~experiment.available).any():
            raise InputError(
                f"the {method} mask needs lines that these scans never acquired; learn masks on them instead"
            )
        network.to(chosen)
        found = (reconstruct(network, cine.to(chosen), mask.to(chosen)) for cine in experiment.measured)
        reconstructions[method] = np.stack([experiment.truthful(cine).abs().cpu().numpy() for cine in found])
    masks = {method: flat(model.masks[method]) for method in reconstructions}
    reference = experiment.truthful(experiment.images).abs().numpy()
    return Comparison(reference, reconstructions, masks, {method: model.titles[method] for method in masks})
