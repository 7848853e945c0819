"""One trial of a cohort, and the places where trials can run."""

import os
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from signal import SIG_IGN, SIGINT, signal
from typing import Any

import numpy as np
import torch

from workbench.api.settings import Settings
from workbench.core.device import choose_device
from workbench.core.errors import InputError
from workbench.core.run import Run
from workbench.core.source import scan
from workbench.echo.recording import Recording
from workbench.export.summary import summarise

Trial = dict[str, Any]
"""JSON values: a `row` of the tidy table, and a `trace`."""
_FROM_SUMMARY = (
    "frames",
    "unit",
    "mae",
    "constant_mae",
    "coverage",
    "reliable_share",
    "reliable",
    "transmits",
    "heart_rate_bpm",
    "seconds_per_frame",
)
_CONNECT_S = 10


def run_trial(recording: Recording, settings: Settings) -> Trial:
    run: Run = Run(recording, settings, [step for step, _ in scan(recording, settings)])
    summary, trace = summarise(run), run.trace()
    size = float(np.abs(trace.reference[trace.scored]).mean()) if trace.scored.any() else None
    row = {key: summary[key] for key in _FROM_SUMMARY}
    row |= {
        f"{name}_percent": size and 100 * row[key] / size
        for name, key in (("error", "mae"), ("constant", "constant_mae"))
    }
    curves = {name: trace.trusted(getattr(trace, name)) for name in ("estimate", "low", "high", "reference")}
    return {
        "row": row,
        "trace": {name: np.ma.masked_invalid(curve).tolist() for name, curve in curves.items()},
    }


def _start_worker() -> None:
    torch.set_num_threads(1)
    # Ctrl-C reaches every process, and the parent alone acts on it.
    signal(SIGINT, SIG_IGN)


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
    workers = workers or (
        min(torch.get_num_threads(), os.cpu_count() or 1) if choose_device(device).type == "cpu" else 1
    )
    pool = (
        ProcessPoolExecutor(workers, get_context("spawn"), _start_worker)
        if workers > 1
        else ThreadPoolExecutor(1)
    )
    try:
        yield pool, workers
    finally:
        pool.shutdown(cancel_futures=True)
