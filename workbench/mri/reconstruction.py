"""From what was measured to images, at any scale and length, by a network or by total variation."""

from collections.abc import Callable

import numpy as np
import torch

from workbench.core.device import complex_device
from workbench.core.errors import InputError
from workbench.core.model_store import read_model
from workbench.mri.coil_refinement import refined
from workbench.mri.coils import espirit_maps
from workbench.mri.encoding import Measurement, as_mask
from workbench.mri.fourier import to_images
from workbench.mri.kspace import KSpace
from workbench.mri.mask_settings import SHIPPED_NETWORK
from workbench.mri.networks.unrolled import UnrolledNet
from workbench.mri.total_variation import TotalVariation

Solver = Callable[[Measurement, bool], torch.Tensor]
"""From a measurement of about unit scale, and whether its series is a cycle, to complex images."""

_LONGEST, _OVERLAP = 40, 8
"""A longer series is solved in overlapping windows, so that time and memory grow only with its length."""


@torch.no_grad()
def reconstruct(solver: Solver, measurement: Measurement) -> torch.Tensor:
    """Complex (frames, rows, columns), in the unit of the measurement."""
    if (frames := measurement.encoding.shape[0]) <= _LONGEST:
        return _solved(solver, measurement, measurement.is_cyclic())
    images = measurement.values.new_zeros(measurement.encoding.shape)
    total, rising = images.real.new_zeros(frames, 1, 1), torch.arange(1, _LONGEST + 1, device=images.device)
    taper = rising.minimum(rising.flip(0)).square()[:, None, None]
    for start in np.linspace(0, frames - _LONGEST, -(-(frames - _OVERLAP) // (_LONGEST - _OVERLAP))).astype(
        int
    ):
        window = slice(start, start + _LONGEST)
        if not measurement.encoding.mask[window].any():
            raise InputError(f"frames {start} to {window.stop - 1} hold no data")
        images[window] += taper * _solved(solver, measurement.frames(start, window.stop), cyclic=False)
        total[window] += taper
    return images / total


def _solved(solver: Solver, measurement: Measurement, cyclic: bool) -> torch.Tensor:
    encoding, values = measurement = measurement.compressed()
    if encoding.mask.all() or not values.any():
        return encoding.adjoint(values)
    scale = measurement.scale()
    return solver(Measurement(encoding, values / scale), cyclic) * scale


def reconstruct_scan(scan: KSpace, network: str = SHIPPED_NETWORK, device: str = "auto") -> np.ndarray:
    """complex64 (slices, frames, rows, columns) from a scan's own samples, which also give the sensitivities.

    `network` is a shipped name, a model file, or "tv" for total variation.
    """
    chosen = complex_device(device)
    solver: Solver = TotalVariation() if network == "tv" else load_network(network, chosen)
    if (data := scan.coil_data) is None:
        if scan.acquired.all():
            return scan.images
        slices = [
            (cine[:, None], np.ones((1, *scan.shape), np.complex64), scan.acquired) for cine in scan.images
        ]
    else:
        slices = (  # type: ignore[assignment]
            (to_images(samples), espirit_maps(block, scan.shape), acquired)
            for samples, block, acquired in zip(data.samples, data.calibration, data.acquired, strict=True)
        )
    found = []
    for arrays in slices:
        coil_images, maps, acquired = (torch.from_numpy(array).to(chosen) for array in arrays)
        measurement = refined(Measurement.of(coil_images, maps, as_mask(acquired)))
        found.append(reconstruct(solver, measurement).cpu().numpy())
    return np.stack(found)


def load_network(name: str, device: torch.device) -> UnrolledNet:
    return read_model(name, UnrolledNet).eval().requires_grad_(False).to(device)
