"""Models on disk: one safetensors file, whose metadata says which network it is."""

import hashlib
import json
from collections.abc import Hashable
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import TypeVar, cast

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from workbench.core.errors import InputError

FORMAT_VERSION = 1
_PACKAGE = Path(__file__).parents[1]

Network = TypeVar("Network", bound=torch.nn.Module)
"""Any module that keeps its constructor's arguments in `config`."""
Kinds = type[Network] | tuple[type[Network], ...]
"""As for `isinstance`: the class that a file must hold, or several."""


def save_model(network: torch.nn.Module, path: Path) -> None:
    """Weights are stored in half precision, and always run in single."""
    tensors = {
        name: (tensor.half() if tensor.is_floating_point() else tensor).cpu().contiguous()
        for name, tensor in network.state_dict().items()
    }
    description = {"version": FORMAT_VERSION, "network": type(network).__name__, "config": network.config}
    partial = path.with_suffix(".partial")
    # Written by Python, so that a full disk raises OSError.
    partial.write_bytes(save(tensors, {"linewise": json.dumps(description)}))
    partial.replace(path)


def write_checkpoint(state: object, path: Path) -> None:
    """Through memory, since torch reports a full disk as an internal error."""
    torch.save(state, content := BytesIO())
    path.write_bytes(content.getbuffer())


def model_path(name: str) -> Path:
    """The file of a shipped model's name, or of a path."""
    shipped = {path.stem: path for path in _PACKAGE.glob("*/weights/*.safetensors")}
    path = shipped.get(name, Path(name))
    if not path.is_file():
        raise InputError(f"{name}: neither a model file nor a shipped model ({', '.join(sorted(shipped))})")
    return path


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_model(name: str, kinds: Kinds[Network]) -> Network:
    """A trainable network on the CPU, of one of these kinds."""
    try:
        with safe_open(model_path(name), "pt") as stored:
            description = json.loads((stored.metadata() or {})["linewise"])
            tensors = {key: stored.get_tensor(key) for key in stored.keys()}  # noqa: SIM118
    except (SafetensorError, KeyError) as error:
        raise InputError(f"{name}: not a Linewise model file") from error
    if description["version"] > FORMAT_VERSION:
        raise InputError(f"{name}: written by a newer Linewise (model format {description['version']})")
    kinds = kinds if isinstance(kinds, tuple) else (kinds,)
    kind = next((kind for kind in kinds if kind.__name__ == description["network"]), None)
    if kind is None:
        raise InputError(f"{name}: holds a {description['network']}, where a {kinds[0].__name__} is needed")
    # Building a network draws its initial weights, which must not move the caller's random state.
    with torch.random.fork_rng(devices=[]):
        network = kind(**description["config"])
    network.load_state_dict(tensors)
    return network


def load_model(name: str, kinds: Kinds[Network], device: torch.device) -> Network:
    """A frozen network, ready for inference; loaded once for each content and device."""
    return _frozen_model(name, file_hash(model_path(name)), cast(Hashable, kinds), device)


@lru_cache(maxsize=8)
def _frozen_model(name: str, _content: str, kinds: Kinds[Network], device: torch.device) -> Network:
    network = read_model(name, kinds).eval()
    for module in list(network.modules()):
        # A block with batch normalisation can fold it into its convolution.
        if fuse := getattr(module, "fuse", None):
            fuse()
    return network.requires_grad_(False).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
