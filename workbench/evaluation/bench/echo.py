"""Benchmarks of reading, scanning and exporting echo through the API."""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from importlib.util import find_spec

import numpy as np
import torch

from workbench import LiveScan, Recording, Run, Settings, export_run, load_run, read, save_run
from workbench.api.scanning import complete
from workbench.core.model_store import read_model
from workbench.core.source import scan
from workbench.core.threads import thread_pool
from workbench.echo.full_scan import BATCH
from workbench.evaluation.bench.features import EXPORTS, LOOP, WARM_UP_FRAMES, steady
from workbench.evaluation.bench.timing import Bench
from workbench.evaluation.scoring import Row
from workbench.io.survey import SURVEY_FRAMES
from workbench.published.denoiser import ZeaUNet

_LIVE_PASSES = 5
"""Through the clip, since a 99th percentile needs some hundreds of frames."""


def reading(bench: Bench) -> Iterator[Row]:
    file, recording = bench.file, read(bench.file)
    size, copy = f"{recording.frame_count} frames", int(np.prod(recording.shape)) / bench.bytes_per_s
    yield bench.row("sector finding", size, bench.seconds(partial(read, file, 1)), SURVEY_FRAMES * copy)
    yield bench.row(
        "reading, with the sector", size, bench.seconds(partial(read, file)), recording.frame_count * copy
    )


def _timed_scan(run: Run) -> np.ndarray:
    """(frames,) seconds by the clock, so with the keeping of each step's images."""
    return np.diff([time.perf_counter(), *(time.perf_counter() for _ in run.scan())])


def _fast_frame_floor(bench: Bench, run: Run) -> float:
    """The mean over the frames, since the overview, the gradient and the reference skip some of them."""
    count = min(2 * BATCH, run.planned_frames or BATCH)
    frames = scan(run.recording, replace(run.settings, frames=count))
    return bench.arithmetic_floor(lambda: [belief() for _, belief in frames]) / count


def _frame_floor(bench: Bench, run: Run) -> float:
    settings = run.settings
    if settings.sampler == "fast":
        # The counter sees only this thread, which does all the work when torch has a single one.
        with thread_pool(1, 1) as alone:
            return alone.submit(_fast_frame_floor, bench, run).result()
    # The CPU's own convolutions hide from the counter, so the plain network is counted, there and back.
    network = read_model(settings.prior, ZeaUNet).eval().requires_grad_(False)
    x = torch.zeros(settings.samples, network.config["frames"], *network.config["size"])
    return 2 * settings.steps * bench.arithmetic_floor(partial(network, x, torch.ones(len(x))))


def _default_run(bench: Bench) -> Run:
    return Run(bench.recording, replace(bench.settings, frames=None))


def loop(bench: Bench) -> Iterator[Row]:
    run = bench.run = _default_run(bench)
    seconds = _timed_scan(run)
    yield bench.row("loading and warm-up", f"{WARM_UP_FRAMES} frames", seconds[:WARM_UP_FRAMES].sum())
    yield bench.frame_row(LOOP, len(seconds), steady(seconds), _frame_floor(bench, run))
    count = _LIVE_PASSES * run.recording.frame_count
    latencies = tell_to_ask(run.recording, run.settings, count)
    for name, percentile in (("median", 50), ("99th percentile", 99)):
        yield bench.row(f"live, tell to ask, {name}", f"{count} frames", np.percentile(latencies, percentile))


def tell_to_ask(recording: Recording, settings: Settings, count: int) -> np.ndarray:
    """(count,) seconds from a `LiveScan`'s `tell` to the end of its next `ask`, after the warm-up.

    The scanner plays the recording forwards and backwards in turn.
    """
    sector, frames, seconds = recording.sector, recording.frames, []
    depth = tuple(recording.unit_per_pixel * radius for radius in sector.radii)
    live = LiveScan(frames.shape[1:], angles=sector.angles, depth_cm=depth, **settings.given())
    lines = live.ask()
    for frame in np.resize(np.r_[: len(frames), len(frames) - 2 : 0 : -1], WARM_UP_FRAMES + count):
        values, started = frames[frame][:, lines], time.perf_counter()
        live.tell(values)
        lines = live.ask()
        seconds.append(time.perf_counter() - started)
    return np.array(seconds[WARM_UP_FRAMES:])


def variants(bench: Bench) -> Iterator[Row]:
    for name, settings in bench.variants.items():
        run: Run = Run(bench.recording, settings)
        seconds = _timed_scan(run)
        yield bench.frame_row(name, len(seconds), steady(seconds), _frame_floor(bench, run))


def exports(bench: Bench) -> Iterator[Row]:
    """A floor is one copy of the images that the result holds."""
    run, folder = bench.run or complete(_default_run(bench), progress=False), bench.folder / "run"
    size = f"{len(run.steps)} frames"
    floor = sum(path.stat().st_size for path in run.beliefs.folder.iterdir()) / bench.bytes_per_s
    yield bench.row("saving", size, bench.seconds(partial(save_run, run, folder)), floor)
    yield bench.row("reopening", size, bench.seconds(partial(load_run, folder)), floor)
    drawable = find_spec("matplotlib") and find_spec("av")
    for what, suffix in EXPORTS.items():
        if drawable or suffix in (".csv", ".npz"):
            seconds = bench.seconds(partial(export_run, run, bench.folder / f"export{suffix}", what))
            share = 1 if what in ("movie", "arrays") else 1 / len(run.steps)
            yield bench.row(f"export: {what}", size, seconds, share * floor)
