"""Which processor runs the networks."""

import os
from contextlib import AbstractContextManager, nullcontext
from functools import cache

import torch

from workbench.core.errors import InputError


def choose_device(name: str = "auto") -> torch.device:
    """By torch's name for it. The name "auto" takes CUDA, then MPS, then the CPU."""
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name == "auto":
        name = next(kind for kind, present in available.items() if present)
    kind, _, index = name.partition(":")
    count = torch.cuda.device_count() if kind == "cuda" else 1
    if not available.get(kind) or index not in ("", *map(str, range(count))):
        present = ", ".join(kind for kind, present in available.items() if present)
        raise InputError(f"device {name!r} is not available; this machine has: {present}")
    return torch.device(name)


def complex_device(name: str = "auto") -> torch.device:
    """For k-space. Apple's GPUs lack complex linear algebra, so the CPU stands in for them."""
    device = choose_device(name)
    return torch.device("cpu") if device.type == "mps" else device


def has_fast_bfloat16(device: torch.device) -> bool:
    """Whether a CPU has bfloat16 instructions, which double the speed of convolutions, and may use them."""
    return (
        device.type == "cpu"
        and os.environ.get("LINEWISE_PRECISION") != "float32"
        and torch.backends.mkldnn.is_available()
        and torch.cpu._is_avx512_bf16_supported()
    )


def mixed_precision(network: torch.nn.Module) -> AbstractContextManager[object]:
    """bfloat16 for the convolutions and products of a network in training, where that is quicker."""
    device = next(network.parameters()).device
    if network.training and (
        has_fast_bfloat16(device) or (device.type == "cuda" and torch.cuda.is_bf16_supported())
    ):
        # Cached casts would outlive the capture of a CUDA graph.
        return torch.autocast(device.type, torch.bfloat16, cache_enabled=False)
    return nullcontext()


@cache
def constant(values: tuple[float, ...], device: torch.device) -> torch.Tensor:
    """Copied to the device once, since a copy inside a frame would make the host wait. Never modify it."""
    return torch.tensor(values, device=device)
