"""Particles side by side on a CPU, which needs one wait a guided step."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch

from workbench.core.threads import thread_pool

PerParticle = Callable[[torch.Tensor], tuple[torch.Tensor, ...]]
"""Particles (n, ...) to tensors (n, ...), each row of which depends on its own particle alone."""
Apply = Callable[[PerParticle, torch.Tensor], tuple[torch.Tensor, ...]]


@contextmanager
def particle_threads(count: int, device: torch.device) -> Iterator[Apply]:
    """Yields `apply(function, particles)`, which divides torch's threads among `count` particles."""
    threads = torch.get_num_threads()
    workers = math.gcd(count, threads) if device.type == "cpu" else 1
    if workers == 1:
        yield lambda function, particles: function(particles)
        return

    def apply(function: PerParticle, particles: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return tuple(map(torch.cat, zip(*pool.map(function, particles.chunk(workers)), strict=True)))

    with thread_pool(workers, threads // workers) as pool:
        yield apply
