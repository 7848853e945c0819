"""Models on disk: one safetensors file, whose metadata says which network it is."""

import json
from collections.abc import Hashable
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import cast

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from workbench.core.device import has_fast_bfloat16
from workbench.core.digests import file_hash
from workbench.core.errors import InputError

FORMAT_VERSION = 1
_PACKAGE = Path(__file__).parents[1]

type Kinds[Network] = type[Network] | tuple[type[Network], ...]
"""As for `isinstance`: the class that a file must hold, or several."""


class Hidden(torch.nn.Module):
    """Layers that bear bfloat16. They take and give single precision, whatever their weights are in."""


def save_model(network: torch.nn.Module, path: Path) -> None:
    """Weights are stored in half precision. The network keeps its constructor's arguments in `config`."""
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


def read_model[Network: torch.nn.Module](name: str, kinds: Kinds[Network]) -> Network:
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


def load_model[Network: torch.nn.Module](
    name: str, kinds: Kinds[Network], device: torch.device, bfloat16: bool | None = None
) -> Network:
    """A frozen network, ready for inference; loaded once for each content and device.

    Its hidden layers run in `bfloat16`: by default, on a CPU that has instructions for it.
    """
    lowered = has_fast_bfloat16(device) if bfloat16 is None else bfloat16
    return _frozen_model(name, file_hash(model_path(name)), cast(Hashable, kinds), device, lowered)


@lru_cache(maxsize=8)
def _frozen_model[Network: torch.nn.Module](
    name: str, _content: str, kinds: Kinds[Network], device: torch.device, lowered: bool
) -> Network:
    network = read_model(name, kinds).eval()
    for module in list(network.modules()):
        # A block with batch normalisation can fold it into its convolution.
        if fuse := getattr(module, "fuse", None):
            fuse()
    for module in network.modules():
        if lowered and isinstance(module, Hidden):
            module.bfloat16()
    return network.requires_grad_(False).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
