"""Speed and memory of a whole run."""

import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from sample_data.echo import simulate
from workbench import Run, Settings, read, save_run
from workbench.api import complete
from workbench.device import choose_device
from workbench.evaluation.scoring import Row


def timings(path: Path | None, settings: Settings) -> Iterator[Row]:
    device = choose_device(settings.device)
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    yield {"what": "device", "value": f"{name}, {torch.get_num_threads()} threads"}

    started = time.perf_counter()
    recording = read(path, settings.frames) if path else simulate(3000, settings.frames or 200).recording
    yield {"what": f"{'reading' if path else 'simulating'} (s)", "value": time.perf_counter() - started}

    run = complete(Run(recording, settings), progress=False)
    seconds = np.array([step.seconds for step in run.steps])
    yield {"what": "frames", "value": len(seconds)}
    yield {"what": "loop (frames/s)", "value": float(1 / seconds.mean())}
    yield {"what": "median frame (ms)", "value": float(1000 * np.median(seconds))}

    with TemporaryDirectory() as folder:
        started = time.perf_counter()
        save_run(run, folder)
        yield {"what": "saving (s)", "value": time.perf_counter() - started}

    if sys.platform != "win32":
        import resource

        bytes_per_unit = 1 if sys.platform == "darwin" else 1024
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * bytes_per_unit
        yield {"what": "peak memory (GB)", "value": peak / 1e9}
