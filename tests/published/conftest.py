import numpy as np
import pytest
import torch

from workbench.published.importers import load_zea_prior


@pytest.fixture(scope="session")
def zea_data(real_data):
    return real_data / "zea"


@pytest.fixture(scope="session")
def tiny_prior(zea_data):
    return load_zea_prior(str(zea_data / "tiny_diffusion_preset"))


@pytest.fixture(scope="session")
def golden(zea_data):
    """What zea computed with the tiny prior, channels first."""
    with np.load(zea_data / "tiny_diffusion_io.npz") as arrays:
        tensors = {name: torch.tensor(array) for name, array in arrays.items()}
    return {name: t.movedim(-1, -3) if t.ndim > 2 else t for name, t in tensors.items()}
