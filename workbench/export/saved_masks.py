"""Learned masks and their networks as a folder. docs/formats.md describes the files."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch

from workbench.core.errors import InputError
from workbench.core.model_store import read_model, save_model
from workbench.export.files import check_destination, staged, write_json
from workbench.export.mask_files import MASK_SUFFIXES, write_mask
from workbench.export.saved_run import stored_index
from workbench.mri.experiment import Experiment
from workbench.mri.mask_settings import INDEX, METHODS, SHIPPED_NETWORK, MaskSettings
from workbench.mri.masks.model import MaskModel, Network, flat, shipped_folder
from workbench.mri.networks.unrolled import UnrolledNet
from workbench.mri.networks.variational import VariationalNet

FORMAT_VERSION = 4
_EARLIER_SETTINGS = {"coils": 1, "phase": "still"}
"""What formats 1 and 2 took for granted, and their networks were trained on."""
CHECKPOINT = "training.checkpoint"
_ENTRIES = (
    *(f"{name}.safetensors" for name in (*METHODS, "shared")),
    *(name + suffix for name in ("mask", "probabilities") for suffix in (".hdr", *MASK_SUFFIXES)),
    "masks.npz",
    CHECKPOINT,
    INDEX,
)


def check_mask_destination(folder: Path, overwrite: bool = False) -> None:
    """Raise unless masks may be saved in `folder`. Only earlier masks' own files are ever replaced."""
    check_destination(folder, _ENTRIES, "a set of masks", overwrite, (INDEX, CHECKPOINT))


def save_masks(
    model: MaskModel,
    folder: str | Path,
    overwrite: bool = False,
    checkpoint: Callable[[Path], None] | None = None,
) -> None:
    """The methods that have finished, and the learned mask and its probabilities in every format.

    `checkpoint` writes what resuming needs. An earlier one always goes, or it would resume over these masks.
    """
    folder, lines = Path(folder), model.settings.pattern == "t-ky"
    if "learned" not in model.networks:
        raise InputError(f"{folder}: there is nothing to save before the mask is learned")
    check_mask_destination(folder, overwrite)
    with staged(folder, _ENTRIES, "the masks") as staging:
        own = {method: network for method, network in model.networks.items() if network is not model.shared}
        for method, network in (own | ({"shared": model.shared} if model.shared else {})).items():
            save_model(network, staging / f"{method}.safetensors")
        masks: dict[str, Any] = {method: model.masks[method].numpy() for method in model.networks}
        losses: dict[str, Any] = {
            f"loss_{method}": np.array(values, np.float32) for method, values in model.losses.items()
        }
        start: dict[str, Any] = {} if model.start is None else {"start": model.start.numpy()}
        np.savez_compressed(
            staging / "masks.npz", probabilities=model.probabilities.numpy(), **masks, **start, **losses
        )
        for name, values in (("mask", model.masks["learned"]), ("probabilities", model.probabilities)):
            for suffix in MASK_SUFFIXES:
                write_mask(flat(values), lines, staging / f"{name}{suffix}", model.bart_dimensions)
        if checkpoint:
            checkpoint(staging / CHECKPOINT)
        index = {
            "format_version": FORMAT_VERSION,
            "account": model.account,
            "settings": asdict(model.settings),
            "methods": list(masks),
            "origins": model.origins,
            "own_networks": list(own),
            "bart_dimensions": model.bart_dimensions,
            "columns": model.columns,
            "field_cm": model.field_cm,
            "redrawn": model.redrawn,
        }
        write_json(staging / INDEX, index)


def load_masks(folder: str | Path | None = None) -> MaskModel:
    """By default the shipped masks for the paper's grid. Reads numbers and text only."""
    folder = shipped_folder() if folder is None else Path(folder)
    with (
        stored_index(folder, INDEX, "set of masks", FORMAT_VERSION) as index,
        np.load(folder / "masks.npz") as stored,
    ):
        methods = [method for method in METHODS if method in index["methods"]]
        earlier = _EARLIER_SETTINGS if index["format_version"] < 3 else {}
        settings = MaskSettings(**earlier | index["settings"])

        def network(path: Path | str) -> Network:
            return read_model(str(path), UnrolledNet if settings.network == "unrolled" else VariationalNet)  # type: ignore[return-value]

        own = {name: network(folder / f"{name}.safetensors") for name in index.get("own_networks", methods)}
        # The shipped masks share the shipped network, and keep no copy of it.
        source = (
            SHIPPED_NETWORK
            if folder.resolve().parent == shipped_folder().resolve().parent
            else folder / "shared.safetensors"
        )
        shared = network(source) if Path(source).exists() or set(methods) - set(own) else None
        model = MaskModel(
            settings,
            torch.from_numpy(stored["probabilities"]),
            {method: torch.from_numpy(stored[method]) for method in methods},
            {method: own.get(method, shared) for method in methods},  # type: ignore[misc]
            index["origins"],
            {key.removeprefix("loss_"): stored[key].tolist() for key in stored if key.startswith("loss_")},
            shared,
            start=torch.from_numpy(stored["start"]) if "start" in stored else None,
            columns=index.get("columns", settings.size),
            field_cm=index.get("field_cm") and tuple(index["field_cm"]),
            redrawn=index.get("redrawn", False),
        )
        if index["format_version"] == 1:
            model.redraw_start()
        elif index["bart_dimensions"]:
            rows, columns = index["bart_dimensions"]
            model.bart_dimensions = rows, columns
        return model


def shipped_masks(experiment: Experiment, settings: MaskSettings | None = None) -> MaskModel:
    """Those learned on the most similar scans, drawn for the experiment's grid.

    They were learned on single heartbeats, so their combs are jittered for a series of several.
    """
    folder = shipped_folder(stills=experiment.shape[0] == 1, coils=experiment.has_coils)
    return load_masks(folder).applied_to(experiment, settings, experiment.is_real_time)
