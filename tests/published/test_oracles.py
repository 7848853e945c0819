"""The imported models against zea and torchvision themselves. Run with -s to see the differences."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch

from workbench.published.dps import dps, last_steps, mix
from workbench.published.frozen import FrozenUNet
from workbench.published.importers import load_lvh_network, load_zea_prior


def run_oracle(library, folder):
    variable = f"LINEWISE_{library.upper()}_PYTHON"
    if not (python := os.environ.get(variable)):
        pytest.skip(f"{variable} does not name a Python that has {library}")
    subprocess.run([python, Path(__file__).parent / "oracles" / f"{library}_side.py", folder], check=True)
    return folder


@pytest.fixture(scope="module")
def from_zea(tmp_path_factory):
    return run_oracle("zea", tmp_path_factory.mktemp("zea"))


def tensors(path):
    with np.load(path) as arrays:
        return {name: torch.tensor(array) for name, array in arrays.items()}


def difference(name, ours, theirs):
    largest = (ours - theirs).abs().max().item()
    print(f"\n{name}: largest difference {largest:.1e}, standard deviation {theirs.std():.1e}")
    return largest


def test_the_task_model_matches_zea(from_zea):
    network, theirs = load_lvh_network(str(from_zea / "task")), tensors(from_zea / "task.npz")
    images = theirs["images"].requires_grad_()
    heatmaps = network(images)
    mass = network.mass(heatmaps).flatten(2)
    points = mass @ torch.cartesian_prod(*[torch.arange(224.0)] * 2) / mass.sum(dim=2, keepdim=True)
    (gradient,) = torch.autograd.grad((points[0, 1] - points[0, 2]).norm(), images)
    assert (
        difference("heatmaps", heatmaps.movedim(1, 3), theirs["heatmaps"]) < 1e-3 * theirs["heatmaps"].std()
    )
    assert difference("points", points, theirs["points"]) < 1e-3
    # Rounding flips the odd rectifier, which moves single pixels of a gradient; its norm is the fair test.
    error = ((gradient - theirs["gradient"]).norm() / gradient.norm()).item()
    print(f"gradient: relative difference {error:.1e}")
    assert error < 1e-2


def test_a_frame_of_fifty_steps_at_the_papers_widths_matches_zea(from_zea):
    network = load_zea_prior(str(from_zea / "prior"))
    theirs = {name: tensor.movedim(-1, -3) for name, tensor in tensors(from_zea / "prior.npz").items()}
    schedule = last_steps(50, 500, network.config["signal_rates"])
    x = mix(theirs["previous"], theirs["noise"], schedule[0])
    result = dps(FrozenUNet(network), x, schedule, theirs["mask"].mul, theirs["y"])
    assert difference("particles", result, theirs["result"]) < 1e-3


def test_the_original_model_matches_torchvision(tmp_path):
    theirs = torch.load(run_oracle("torchvision", tmp_path) / "outputs.pt", weights_only=True)
    heatmaps = load_lvh_network(str(tmp_path / "model.pt"))(theirs["images"])
    assert difference("heatmaps", heatmaps, theirs["heatmaps"]) < 1e-3 * theirs["heatmaps"].std()
