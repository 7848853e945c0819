"""Particles side by side on a CPU.

A guided step is a thousand short operations. Sharing each among the cores makes them wait for one another
every time, which is ruinous when something else is running. Sharing the particles needs one wait a step.
"""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Barrier

import torch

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
    everyone = Barrier(workers)

    def take_share(_: int) -> None:
        torch.get_num_threads()  # A thread's first use resets its count, so that must come first.
        torch.set_num_threads(threads // workers)
        everyone.wait()

    def apply(function: PerParticle, particles: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return tuple(map(torch.cat, zip(*pool.map(function, particles.chunk(workers)), strict=True)))

    with ThreadPoolExecutor(workers) as pool:
        try:
            list(pool.map(take_share, range(workers)))
        finally:
            everyone.abort()
            torch.set_num_threads(threads)  # The workers also changed the count that new threads start with.
        yield apply
