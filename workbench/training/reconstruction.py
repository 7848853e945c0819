"""Training the shipped reconstruction."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from sample_data.cine import simulate_cine
from workbench.core.errors import InputError
from workbench.core.model_store import read_model
from workbench.mri.kspace import KSpace
from workbench.mri.networks.unrolled import UnrolledNet
from workbench.training.cine_examples import CineExamples
from workbench.training.fit import fit
from workbench.training.recipe import Recipe

_FIRST_SEED = 1000
"""Of the simulated patients. The samples and the tests use lower ones."""
_NEGLIGIBLE_ERROR = 0.012
"""The loss is the logarithm of the error, so that easy examples count too, down to about this RMS."""
_COMPLEX_SHARE = 0.3
"""The rest of the error is the magnitude's, which is what is read."""
_SHIPPED_SHAPE: dict[str, Any] = {
    "width": 32,
    "coarse": (48,),
    "still_coarse": (48, 64),
    "informed": True,
    "directed": True,
}


def train_reconstruction(
    scans: Mapping[Path, KSpace], recipe: Recipe, device: torch.device, still_share: float
) -> None:
    """On fully sampled cines, and on `recipe.clips` simulated ones. A step takes `recipe.batch` strips."""
    for path, scan in scans.items():
        if scan.frame_count < 2 or not scan.acquired.all():
            raise InputError(f"{path}: training needs fully sampled cines")
    simulated = [
        simulate_cine(_FIRST_SEED + n, 20, 160, 1, phase=True, shortening=0.3 + 0.25 * n / recipe.clips)
        for n in range(recipe.clips)
    ]
    examples = CineExamples([*scans.values(), *simulated], device)
    torch.manual_seed(recipe.seed)
    network = (read_model(recipe.init, UnrolledNet) if recipe.init else UnrolledNet(**_SHIPPED_SHAPE)).to(
        device
    )
    for weights in network.parameters():
        # A nearly empty strip can overflow conjugate gradients, and must not end a long training.
        weights.register_hook(lambda gradient: gradient.nan_to_num(0.0, 0.0, 0.0))

    def losses() -> dict[str, torch.Tensor]:
        still = bool(torch.rand((), device="cpu") < still_share)
        measurement, truth, cyclic = examples.draw(still, recipe.batch)
        found = network(measurement, cyclic)
        error = _COMPLEX_SHARE * torch.view_as_real(found - truth).square().sum(dim=-1).mean()
        error = error + (1 - _COMPLEX_SHARE) * (found.abs() - truth.abs()).square().mean()
        return {"log error": (error + _NEGLIGIBLE_ERROR**2).log() / 2}

    fit(network, losses, recipe, [str(path) for path in scans if path.is_file()])
