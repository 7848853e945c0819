"""Training in several processes, as torchrun starts them. Alone, each of these does nothing."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import torch
from torch import distributed
from torch.nn.parallel import DistributedDataParallel

from workbench.core.device import choose_device


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def process_count() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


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
    backends = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
    distributed.init_process_group(backends, timeout=timedelta(hours=6))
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


def in_any_process(flag: bool) -> bool:
    """So that all leave a loop together, though a signal reaches each at another moment."""
    if not distributed.is_initialized():
        return flag
    distributed.all_reduce(count := torch.tensor([int(flag)], device="cpu"))
    return bool(count)


def of_first_process(value: float) -> float:
    if not distributed.is_initialized():
        return value
    distributed.broadcast(shared := torch.tensor([value], device="cpu"), 0)
    return float(shared)


def sharing_gradients(module: torch.nn.Module) -> torch.nn.Module:
    """`module`, with gradients that are averaged over the processes."""
    if not distributed.is_initialized():
        return module
    # Which weights a step uses depends on its losses. Normalisation statistics stay each process's own.
    return DistributedDataParallel(module, find_unused_parameters=True, forward_sync_buffers=False)
