"""Threads that each have their own share of the cores for torch.

A frame is a thousand short operations. Sharing each among the cores makes them wait for one another every
time, which is ruinous when something else is running. Sharing out whole tasks needs one wait a task.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from threading import Barrier
from typing import Any

import torch


def thread_pool(workers: int, threads_each: int) -> ThreadPoolExecutor:
    """Each of its `workers` lets torch use `threads_each` threads."""
    threads, everyone = torch.get_num_threads(), Barrier(workers)

    def take_share(_: int) -> None:
        torch.get_num_threads()  # A thread's first use resets its count, so that must come first.
        torch.set_num_threads(threads_each)
        everyone.wait()

    pool = ThreadPoolExecutor(workers, "linewise-torch")
    try:
        list(pool.map(take_share, range(workers)))
    finally:
        everyone.abort()
        torch.set_num_threads(threads)  # The workers also changed the count that new threads start with.
    return pool


class Lane:
    """A thread with a `share` of torch's threads. With a single one, or on a GPU, it is the caller's own."""

    def __init__(self, share: float, device: torch.device) -> None:
        threads = torch.get_num_threads()
        shared = device.type == "cpu" and threads > 1 and share < 1
        self._pool = thread_pool(1, max(1, int(share * threads))) if shared else None

    def begin[Result](self, function: Callable[..., Result], *arguments: Any) -> Callable[[], Result]:
        """Start the call, and give a function that waits for its result."""
        if self._pool:
            return self._pool.submit(function, *arguments).result
        result = function(*arguments)
        return lambda: result

    def call[Result](self, function: Callable[..., Result], *arguments: Any) -> Result:
        return self.begin(function, *arguments)()

    def ahead[Item](self, items: Iterator[Item], count: int) -> Iterator[Item]:
        """The same items. Where there is a thread for it, the next `count` are made from now on."""
        if not (pool := self._pool):
            return items
        first = pool.submit(list, islice(items, 1))

        def in_order() -> Iterator[Item]:
            coming = first
            while ready := coming.result():
                coming = pool.submit(list, islice(items, count))
                yield from ready

        return in_order()
