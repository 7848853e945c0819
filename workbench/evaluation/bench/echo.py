"""Benchmarks of reading, scanning and exporting echo."""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from workbench import Run, Settings, export_run, load_run, read, save_run
from workbench.api import complete
from workbench.echo.caliper_points import format_calipers
from workbench.evaluation.bench.timing import Bench
from workbench.evaluation.scoring import Row
from workbench.loop import scan
from workbench.settings import POLICIES

_WARM_UP_FRAMES = 3
"""A GPU records its graphs in the last of these."""
_VARIANT_FRAMES = 20
_MID_SECTOR = np.array([[105.0, 115.0], [170.0, 110.0]])
_EXPORTS = {"figure": ".png", "report": ".pdf", "movie": ".mp4", "trace": ".csv", "arrays": ".npz"}


def reading(bench: Bench) -> Iterator[Row]:
    file, recording = bench.file, read(bench.file)
    size, pixels = f"{recording.frame_count} frames", recording.frame_count * int(np.prod(recording.shape))
    yield bench.row("sector finding", size, bench.seconds(partial(read, file, 1)))
    yield bench.row(
        "reading, with the sector", size, bench.seconds(partial(read, file)), pixels / bench.bytes_per_s
    )


def _timed_scan(run: Run) -> np.ndarray:
    """(frames,) seconds by the clock, so with the keeping of each step's images."""
    return np.diff([time.perf_counter(), *(time.perf_counter() for _ in run.scan())])


def _frame_row(bench: Bench, name: str, run: Run, seconds: np.ndarray) -> Row:
    """The mean after the warm-up. The floor is that of the second frame."""
    mean = float(seconds[min(_WARM_UP_FRAMES, len(seconds) - 1) :].mean())
    # Guided steps are too slow to count twice, and their fast convolutions hide from the counter.
    floor = None
    if run.settings.sampler == "fast":
        steps = scan(run.recording, run.settings)
        next(steps)
        floor = bench.arithmetic_floor(lambda: next(steps, None))
    return bench.row(name, f"{len(run.steps)} frames", mean, floor, note=f"{1 / mean:.3g} frames/s")


def _default_run(bench: Bench) -> Run:
    return Run(bench.recording, replace(bench.settings, frames=None))


def loop(bench: Bench) -> Iterator[Row]:
    run = bench.run = _default_run(bench)
    seconds = _timed_scan(run)
    yield bench.row("loop, loading and warm-up", f"{_WARM_UP_FRAMES} frames", seconds[:_WARM_UP_FRAMES].sum())
    yield _frame_row(bench, "loop, a frame", run, seconds)


def variants(bench: Bench) -> Iterator[Row]:
    """Each other policy, task and sampler. A frame's cost does not depend on the clip's length."""
    if bench.scale > 1:
        return
    changes: dict[str, dict[str, Any]] = {
        f"policy {policy}": {"policy": policy} for policy in POLICIES[1:]
    } | {
        "covariance spacing": {"selection": "covariance"},
        "three measures": {"task": "lvid,ivs,lvpw"},
        "calipers": {"task": "calipers", "calipers": format_calipers(_MID_SECTOR, bench.recording)},
        "calibrated prior": {"calibration_frames": 8},
        "online prior": {"online_prior": True},
        "40 samples": {"samples": 40, "frames": 6},
        "dps, after the first frame": {"sampler": "dps", "frames": 3},
    }
    for name, change in changes.items():
        settings = Settings(device=bench.settings.device, **{"frames": _VARIANT_FRAMES, **change})
        run: Run = Run(bench.recording, settings)
        yield _frame_row(bench, name, run, _timed_scan(run))


def exports(bench: Bench) -> Iterator[Row]:
    run, folder = bench.run or complete(_default_run(bench), progress=False), bench.folder / "run"
    size = f"{len(run.steps)} frames"
    floor = sum(path.stat().st_size for path in run.beliefs.folder.iterdir()) / bench.bytes_per_s
    yield bench.row("saving", size, bench.seconds(partial(save_run, run, folder)), floor)
    yield bench.row("reopening", size, bench.seconds(partial(load_run, folder)), floor)
    drawable = find_spec("matplotlib") and find_spec("av")
    for what, suffix in _EXPORTS.items():
        if drawable or suffix in (".csv", ".npz"):
            seconds = bench.seconds(partial(export_run, run, bench.folder / f"export{suffix}", what))
            yield bench.row(f"export: {what}", size, seconds, floor if what in ("movie", "arrays") else None)
