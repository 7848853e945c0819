"""The sizes at which the shipped echo models are trained, and the training of them all in order."""

from math import ceil
from pathlib import Path
from typing import Any

import torch
from rich import print as show

from workbench.core.model_store import read_model, save_model
from workbench.echo.networks.close_up_net import CascadeNet
from workbench.training.checkpoints import check_model_destination
from workbench.training.dps_prior import train_dps_prior
from workbench.training.landmarks import train_landmarks
from workbench.training.prior import train_prior
from workbench.training.processes import rank
from workbench.training.recipe import Recipe

LANDMARKS = {"steps": 7300, "clips": 15400, "batch": 24}
PRIOR = {"steps": 2700, "clips": 600, "batch": 8}
TUNED_PRIOR = PRIOR | {"steps": 16000, "learning_rate": 1.2e-3}
DPS_PRIOR = {"steps": 4000, "clips": 300, "batch": 16}


def train_shipped(folder: Path, corpus: Path, share: float, device: torch.device) -> None:
    """Write each model under its shipped name, with `share` of its steps and patients.

    The landmark model comes first, since the prior learns to be read by it.
    A rerun passes through the finished models, and resumes the first that is not.
    """

    def recipe(name: str, sizes: dict[str, Any]) -> Recipe:
        show(name, flush=True)
        check_model_destination(out := folder / f"{name}.safetensors")
        shares = {size: ceil(share * sizes[size]) for size in ("steps", "clips")}
        return Recipe(out=out, corpus=corpus, **sizes | shares)

    train_landmarks(landmarks := recipe("plax-landmarks", LANDMARKS), device)
    if not rank():
        save_model(read_model(str(landmarks.out), CascadeNet).overview, folder / "plax-tracker.safetensors")
    train_prior(untuned := recipe("untuned-prior", PRIOR), device)
    train_prior(recipe("plax-prior", TUNED_PRIOR | {"init": str(untuned.out)}), device, str(landmarks.out))
    train_dps_prior(recipe("plax-dps", DPS_PRIOR), device)
