"""The published models' files as torch networks, frozen and on the CPU. No file's code is ever run."""

import json
import math
import pickle
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import nn

from workbench.core.errors import InputError
from workbench.published.deeplab import LvhNet, OriginalLvhNet, ZeaLvhNet
from workbench.published.denoiser import ZeaUNet
from workbench.published.dps import cosine_schedule
from workbench.published.keras_file import read_keras
from workbench.published.names import CONFIG, is_checkpoint, preset_file, weights_file

State = dict[str, torch.Tensor]

_UNET_DEFAULTS = {
    "widths": (32, 64, 96, 128),
    "block_depth": 2,
    "embedding_dims": 32,
    "embedding_min_frequency": 1.0,
    "embedding_max_frequency": 1000.0,
    "normalization": "batch_norm",
}
"""A preset records only the arguments that its author passed."""


def load_zea_prior(name: str) -> ZeaUNet:
    """The EMA network of a zea diffusion preset, from its folder or Hugging Face name."""
    path, config = _read_config(name, "DiffusionModel")
    try:
        make = partial(ZeaUNet, **_unet_arguments(config))
        outline = _outline(make)
    except KeyError as error:
        raise InputError(f"{path}: lacks the setting {error}") from error
    except (TypeError, ValueError, AttributeError, RuntimeError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{path}: unusable settings ({cause})") from error
    weights = weights_file(name)
    return _filled(make, read_keras(weights, "ema_network/layers", outline), weights)


def load_lvh_network(name: str) -> LvhNet:
    """zea's task model from its folder or Hugging Face name, or the original one from its torch file."""
    if is_checkpoint(name):
        weights = weights_file(name)
        return _filled(OriginalLvhNet, _read_checkpoint(weights, _outline(OriginalLvhNet)), weights)
    _read_config(name, "EchoNetLVH")
    weights = weights_file(name)
    return _filled(ZeaLvhNet, read_keras(weights, "layers/functional/layers", _outline(ZeaLvhNet)), weights)


def _read_config(name: str, kind: str) -> tuple[Path, Any]:
    path = preset_file(name, CONFIG)
    try:
        description = json.loads(path.read_bytes())
        found, config = description["class_name"], description["config"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path}: damaged, or not a zea preset's configuration") from error
    if found != kind:
        raise InputError(f"{path}: describes zea's {found!r}, where its {kind!r} is needed")
    return path, config


def _unet_arguments(config: dict[str, Any]) -> dict[str, Any]:
    given = {key: value for key, value in (config.get("network_kwargs") or {}).items() if value is not None}
    unet: dict[str, Any] = _UNET_DEFAULTS | given
    if config["network_name"] != "unet_time_conditional":
        raise ValueError(f"only unet_time_conditional is supported, not {config['network_name']!r}")
    if unet["normalization"] != "batch_norm":
        raise ValueError(f"only batch_norm is supported, not {unet['normalization']!r}")
    if unknown := sorted(set(given) - set(_UNET_DEFAULTS)):
        raise ValueError(f"unknown network setting {unknown[0]!r}")
    rows, columns, frames = config["input_shape"]
    low, high = config["input_range"]
    lowest, highest = config["min_signal_rate"], config["max_signal_rate"]
    if (latest := config.get("max_t", 1)) != 1:  # Starting at an earlier time is starting with more signal.
        lowest = cosine_schedule(torch.tensor(latest), (lowest, highest))[0].item()
    if not (0 < lowest < highest <= 1 and -math.inf < low < high < math.inf):
        raise ValueError(
            "the input range must rise, and the signal rates must rise from above 0 to at most 1"
        )
    return {
        "size": (rows, columns),
        "frames": frames,
        "widths": unet["widths"],
        "depth": unet["block_depth"],
        "embedding": unet["embedding_dims"],
        "frequencies": (unet["embedding_min_frequency"], unet["embedding_max_frequency"]),
        "signal_rates": (lowest, highest),
        "input_range": (low, high),
    }


def _read_checkpoint(path: Path, network: nn.Module) -> State:
    try:
        stored = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise InputError(f"{path}: damaged, or holds pickled objects other than weights") from error
    except Exception as error:  # Bytes that are no checkpoint fail in many ways inside the unpickler.
        raise InputError(f"{path}: damaged, or not a torch checkpoint") from error
    if not isinstance(stored, dict):
        raise InputError(f"{path}: holds a {type(stored).__name__}, where a state dict is needed")
    # DataParallel and EchoNet's wrapper each add a prefix.
    stored = {str(key).removeprefix("module.").removeprefix("model."): value for key, value in stored.items()}
    wanted = {key: t.shape for key, t in network.state_dict().items() if t.is_floating_point()}
    for key, shape in wanted.items():
        if not isinstance(stored.get(key), torch.Tensor):
            raise InputError(f"{path}: lacks {key}, so it is not EchoNet-LVH's DeepLabV3-ResNet50")
        if stored[key].shape != shape:
            raise InputError(f"{path}: {key} has shape {tuple(stored[key].shape)}, not {tuple(shape)}")
    # torchvision's auxiliary head serves training alone.
    known = network.state_dict().keys()
    if extra := [key for key in stored if key not in known and not key.startswith("aux_classifier.")]:
        raise InputError(f"{path}: has {extra[0]!r}, so it is not EchoNet-LVH's DeepLabV3-ResNet50")
    return {key: stored[key] for key in wanted}


def _outline[Network: nn.Module](make: Callable[[], Network]) -> Network:
    """The network's shapes alone, so that nothing is allocated for settings that the weights contradict."""
    with torch.device("meta"):
        return make()


def _filled[Network: nn.Module](make: Callable[[], Network], state: State, path: Path) -> Network:
    for key, tensor in state.items():
        if not tensor.isfinite().all() or (key.endswith("running_var") and (tensor < 0).any()):
            raise InputError(f"{path}: damaged, with impossible values in {key}")
    # Building a network draws its initial weights, which must not move the caller's random state.
    with torch.random.fork_rng(devices=[]):
        network = make()
    network.load_state_dict(network.state_dict() | state)
    return network.eval().requires_grad_(False)
