"""Training in several processes, as torchrun starts them. Alone, each of these does nothing."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import torch
from torch import distributed

from workbench.core.device import choose_device


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


@contextmanager
def process_group(name: str) -> Iterator[torch.device]:
    """This process's device: its own GPU where there are several."""
    device = choose_device(name)
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield device
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    # The others wait while the first simulates the corpus, which takes longer than the default limit.
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=timedelta(hours=6))
    try:
        yield device
    finally:
        distributed.destroy_process_group()


@contextmanager
def first_goes_first() -> Iterator[None]:
    """So that one process writes the files that all then read."""
    if rank():
        distributed.barrier()
    yield
    if distributed.is_initialized() and not rank():
        distributed.barrier()


def average_gradients(network: torch.nn.Module) -> None:
    """A weight that one process did not use counts as zero there."""
    if not distributed.is_initialized():
        return
    weights = list(network.parameters())
    flat = torch.cat(
        [(each.grad if each.grad is not None else torch.zeros_like(each)).flatten() for each in weights]
    )
    distributed.all_reduce(flat)
    for each, part in zip(weights, flat.split([each.numel() for each in weights]), strict=True):
        each.grad = torch.empty_like(each).copy_(part.view(each.shape) / distributed.get_world_size())
