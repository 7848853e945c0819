"""How the tests use the machine. pytest reads this before anything imports numpy or torch."""

import os
from typing import Any

_MOST_WORKERS = 4
"""Each loads torch and napari and makes the shared fixtures again, so more gain little."""

# A process a core with one thread each is far quicker than processes that all want every core.
os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
# Without cached bytecode, each test that starts the program spends most of its time importing.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def pytest_xdist_auto_num_workers(config: Any) -> int:
    """No workers for one core, or for tests that are named, which would mostly wait for them to start."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    named = any(".py" in argument for argument in config.args)
    return 0 if cores == 1 or named else min(cores, _MOST_WORKERS)
