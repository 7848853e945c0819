"""A model with the state of its training beside it, which only the same training goes on from."""

import pickle
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from workbench.core.digests import digest_of, own_code
from workbench.core.errors import InputError
from workbench.core.model_store import model_path, save_model, write_checkpoint
from workbench.export.files import check_destination, staged
from workbench.io.datasets import list_clips
from workbench.training.processes import process_count
from workbench.training.recipe import Recipe

Part = torch.nn.Module | torch.optim.Optimizer
_FREE = ("out", "corpus", "device", "steps", "minutes")
"""Where files lie and what runs the steps decide nothing, and a training may be made longer."""
_BY_CONTENT = ("init", "data", "labels")


def _files(out: Path) -> list[str]:
    return [out.name, out.with_suffix(".checkpoint").name]


def check_model_destination(out: Path) -> None:
    """Raise unless a training can start or go on at `out`."""
    check_destination(out.parent, _files(out), "the model", overwrite=True)
    if out.exists() and not out.with_suffix(".checkpoint").exists():
        raise InputError(f"{out}: already exists, with no checkpoint to resume; choose another name")


def _origins(network: torch.nn.Module, recipe: Recipe, frozen: Sequence[str | None]) -> dict[str, str]:
    """A digest of each thing that decides the training, by its name in a message."""
    clips = list_clips(recipe.data, recipe.split, recipe.labels) if recipe.data else []
    origins: dict[str, Any] = {
        f"`{name}`": value for name, value in vars(recipe).items() if name not in (*_FREE, *_BY_CONTENT)
    } | {
        "`init`": recipe.init and model_path(recipe.init),
        "clips": [clip.files for clip in clips],
        "labels": [(clip.cm_per_pixel, [(at.frame, at.points) for at in clip.labels]) for clip in clips],
        "models in the loss": [model_path(name) for name in frozen if name],
        "network": (type(network).__name__, network.config),
        "number of processes": process_count(),
        "version of Linewise": (own_code(), own_code("sample_data")),
    }
    return {name: digest_of(value) for name, value in origins.items()}


class Checkpoint:
    def __init__(
        self, network: torch.nn.Module, others: Sequence[Part], recipe: Recipe, frozen: Sequence[str | None]
    ) -> None:
        check_model_destination(recipe.out)
        self._parts, self._recipe = (network, *others), recipe
        self._path, self._origins = recipe.out.with_suffix(".checkpoint"), _origins(network, recipe, frozen)

    def restore(self) -> int:
        """Load every part, and give the number of steps that are done."""
        if not self._path.exists():
            return 0
        advice = "choose another name, where `init` can start from the model so far"
        try:
            done, states, *rest = torch.load(self._path, map_location="cpu", weights_only=True)
        except (RuntimeError, EOFError, ValueError, TypeError, pickle.UnpicklingError) as error:
            raise InputError(f"{self._path}: is damaged; {advice}") from error
        # A checkpoint that does not give its origins is an earlier version's.
        stored = rest[0] if rest else self._origins | {"version of Linewise": None}
        if changed := [name for name, digest in self._origins.items() if stored.get(name) != digest]:
            raise InputError(f"{self._path}: its training differs in {', '.join(changed)}; {advice}")
        if done > self._recipe.steps:
            raise InputError(f"{self._path}: already has {done} steps, more than `steps`; {advice}")
        for part, state in zip(self._parts, states, strict=True):
            part.load_state_dict(state)
        return done

    def save(self, done: int, model: torch.nn.Module) -> None:
        out = self._recipe.out
        with staged(out.parent, _files(out), "the model") as staging:
            save_model(model, staging / out.name)
            states = [part.state_dict() for part in self._parts]
            write_checkpoint((done, states, self._origins), staging / self._path.name)
