"""Benchmarks through the command line and the window, each in a new process."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from workbench import Settings, load_run
from workbench.evaluation.bench.features import EXPORTS, LEARNING_STEPS, LOOP, steady
from workbench.evaluation.bench.timing import Bench
from workbench.evaluation.scoring import Row
from workbench.export.provenance import settings_flags


def _python(*arguments: object) -> tuple[str, str]:
    """What the module printed, and why it failed if it did."""
    result = subprocess.run([sys.executable, "-m", *map(str, arguments)], capture_output=True, text=True)
    cause = result.stderr.strip().rpartition("\n")[2] or f"exit status {result.returncode}"
    return result.stdout, f"not measured: {cause}" if result.returncode else ""


def _whole_command(bench: Bench, name: str, size: str, *arguments: object) -> Row:
    started = time.perf_counter()
    _, failure = _python("workbench", *arguments)
    return bench.row(name, size, None if failure else time.perf_counter() - started, None, "command", failure)


def _saved_frames(bench: Bench, name: str, folder: Path) -> Row:
    """By the times that the command saved with its run."""
    if not folder.exists():
        return bench.row(name, "", note="not measured: the command failed")
    seconds = [step.seconds for step in load_run(folder).steps]
    return bench.frame_row(name, len(seconds), steady(seconds), through="command")


def command(bench: Bench) -> Iterator[Row]:
    """Frames are timed inside the command; all else includes its start-up."""
    size, out = f"{bench.recording.frame_count} frames", bench.folder / "command"
    device, whole = ("--device", bench.settings.device), partial(_whole_command, bench)
    yield whole("start-up", "", "--help")
    yield whole("reading, with the sector", size, "info", bench.file)
    yield whole("read, scan and save", size, "run", bench.file, "--out", out, *device)
    yield _saved_frames(bench, LOOP, out)
    for what, suffix in EXPORTS.items():
        yield whole(f"export: {what}", size, "export", out, out / f"export{suffix}", "--what", what)
    for name, settings in bench.variants.items():
        _python("workbench", "run", bench.file, "--out", out / name, *settings_flags(settings))
        yield _saved_frames(bench, name, out / name)

    cine, masks = bench.cine_file, out / "masks"
    learning = ("--size", bench.cine_side, "--steps", LEARNING_STEPS, "--start", "flat", "--no-baselines")
    name = f"mask learning, {LEARNING_STEPS} steps"
    yield whole(name, bench.cine_size, "mask", "learn", cine, "--out", masks, *learning, *device)
    yield whole("reconstruction", bench.cine_size, "mask", "compare", cine, "--model", masks, *device)
    _python("workbench", "run", cine, "--out", out / "cine", *settings_flags(bench.cine_settings))
    yield _saved_frames(bench, "k-space loop, a frame", out / "cine")


def _watched(bench: Bench, path: Path, settings: Settings, size: str, scan: str) -> Iterator[Row]:
    """napari_plugin.stopwatch opens the real window and reports on itself. `scan` names the frames' row."""
    launched = time.time()
    output, failure = _python("napari_plugin.stopwatch", "view", path, *settings_flags(settings))
    if failure:
        yield bench.row(scan, "", note=failure)
        return
    times = json.loads(output.splitlines()[-1])
    seconds, first = times.pop("frames"), times.pop("first result at") - launched
    pictures, frames = times.pop("pictures/s"), times.pop("frames/s")
    # By the clock, so with the time that the window takes from the scan, unless it was too short to tell.
    yield bench.frame_row(scan, len(seconds), 1 / frames if frames else steady(seconds), through="window")
    if settings.frames is None:
        if pictures:
            yield bench.row(
                "a picture, while scanning", size, 1 / pictures, None, "window", f"{pictures:.3g} pictures/s"
            )
        for name, value in ({"launch to first result": first} | times).items():
            yield bench.row(name, size, value, through="window")


def window(bench: Bench) -> Iterator[Row]:
    if not find_spec("napari"):
        yield bench.row("window", "", note="not measured: napari is not installed")
        return
    size = f"{bench.recording.frame_count} frames"
    plain = Settings(device=bench.settings.device)
    for name, settings in ({LOOP: plain} | bench.variants).items():
        yield from _watched(bench, bench.file, settings, size, name)
    yield from _watched(bench, bench.cine_file, plain, bench.cine_size, "k-space loop, a frame")
