"""Convolutions and batch norms from a Keras weights file, without Keras."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import nn

from workbench.core.errors import InputError

_KINDS = {
    "conv2d": (nn.Conv2d, ("weight", "bias")),
    "batch_normalization": (nn.BatchNorm2d, ("weight", "bias", "running_mean", "running_var")),
}
"""Each kind's torch class, and its variables in the file's order. A layer may lack some."""


def _variables(network: nn.Module) -> Iterator[tuple[str, dict[str, torch.Tensor]]]:
    """Each layer's name in the file, and its tensors by torch key. Keras numbers each kind from nothing."""
    for kind, (layer_class, names) in _KINDS.items():
        layers = [item for item in network.named_modules() if isinstance(item[1], layer_class)]
        for number, (key, layer) in enumerate(layers):
            tensors = {f"{key}.{name}": t for name in names if (t := getattr(layer, name)) is not None}
            yield f"{kind}_{number}" if number else kind, tensors


def read_keras(path: Path, group: str, network: nn.Module) -> dict[str, torch.Tensor]:
    """A state dict for `network`, whose layers must be declared in the order of those under `group`."""
    import h5py

    expected, state = dict(_variables(network)), {}
    try:
        with h5py.File(path) as file:
            if not isinstance(layers := file.get(group), h5py.Group):
                raise InputError(f"{path}: has no {group}, so it is not this model's weights")
            stored = {name for name in layers if len(layers[name].get("vars", ()))}
            if odd := sorted(stored ^ set(expected)):
                raise InputError(f"{path}: {'unexpected' if odd[0] in stored else 'missing'} layer {odd[0]}")
            for name, tensors in expected.items():
                variables = layers[name]["vars"]
                arrays = [variables[str(index)] for index in range(len(variables))]
                # Keras's kernels are (rows, columns, inputs, outputs).
                wanted = [(*t.shape[2:], *reversed(t.shape[:2])) for t in tensors.values()]
                if (shapes := [array.shape for array in arrays]) != wanted:
                    raise InputError(f"{path}: layer {name} has shapes {shapes}, where {wanted} are needed")
                for key, array in zip(tensors, arrays, strict=True):
                    tensor = torch.from_numpy(np.asarray(array, np.float32))
                    state[key] = tensor.permute(3, 2, 0, 1) if tensor.ndim == 4 else tensor
    except InputError:
        raise
    except (OSError, KeyError, RuntimeError, AttributeError, TypeError, ValueError) as error:
        raise InputError(f"{path}: damaged, or not a Keras weights file") from error
    return state
