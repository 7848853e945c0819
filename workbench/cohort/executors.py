"""The places where a cohort's trials can run."""

import os
import signal
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from ctypes import c_bool
from multiprocessing import get_context, parent_process
from threading import Thread

import torch

from workbench.core.device import choose_device
from workbench.core.errors import InputError
from workbench.core.start_up import tune_memory
from workbench.core.stopping import stop_wanted

_CONNECT_S = 10


def _heed(stopping: c_bool) -> None:
    stop_wanted.set(lambda: stopping.value)


def _end_with_parent() -> None:
    """A pool's workers would wait for ever for a parent that was killed."""
    if parent := parent_process():
        parent.join()
        os._exit(1)


def _start_process(stopping: c_bool) -> None:
    tune_memory()
    torch.set_num_threads(1)
    # Ctrl-C reaches every process, and the parent alone acts on it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=_end_with_parent, daemon=True).start()
    _heed(stopping)


@contextmanager
def executor_for(scheduler: str | None, workers: int | None, device: str) -> Iterator[tuple[Executor, int]]:
    """Where trials run, and how many can at once. On a CPU, a process a core beats threads in one process."""
    if scheduler:
        from distributed import Client

        try:
            client = Client(scheduler, timeout=_CONNECT_S, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"{scheduler}: no Dask scheduler answers there") from error
        with client:
            yield client.get_executor(pure=False), max(1, sum(client.nthreads().values()))
        return
    cores = min(torch.get_num_threads(), os.cpu_count() or 1)
    workers = workers or (cores if choose_device(device).type == "cpu" else 1)
    pool: Executor
    if workers > 1:
        context = get_context("spawn")
        pool = ProcessPoolExecutor(workers, context, _start_process, (stopping := context.RawValue(c_bool),))
        # A pool starts a process only for a task, and they can load torch while the first clip is read.
        for _ in range(workers):
            pool.submit(int)
    else:
        pool = ThreadPoolExecutor(1, initializer=_heed, initargs=(stopping := c_bool(),))
    try:
        yield pool, workers
    finally:
        # A trial may take minutes, and a scheduler that sends SIGTERM does not wait so long.
        stopping.value = True
        pool.shutdown(cancel_futures=True)
