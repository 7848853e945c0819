"""Benchmarks through the command line and the window, each in a new process."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec

from workbench.evaluation.bench.timing import Bench
from workbench.evaluation.scoring import Row
from workbench.export.provenance import flags
from workbench.settings import Settings


def _python(*arguments: object) -> subprocess.CompletedProcess[str]:
    return subprocess.run([sys.executable, "-m", *map(str, arguments)], capture_output=True, text=True)


def _failure(result: subprocess.CompletedProcess[str]) -> str:
    return "" if result.returncode == 0 else f"not measured: {result.stderr.strip().rpartition(chr(10))[2]}"


def command(bench: Bench) -> Iterator[Row]:
    size, out = f"{bench.recording.frame_count} frames", bench.folder / "command"
    calls: dict[str, tuple[object, ...]] = {
        "start-up": ("--help",),
        "info": ("info", bench.file),
        "run: read, scan and save": ("run", bench.file, "--out", out, "--device", bench.settings.device),
        "export: arrays": ("export", out, out / "arrays.npz"),
    }
    for name, arguments in calls.items():
        started = time.perf_counter()
        failure = _failure(_python("workbench", *arguments))
        yield bench.row(
            name, size, None if failure else time.perf_counter() - started, None, "command", failure
        )


def window(bench: Bench) -> Iterator[Row]:
    """napari_plugin.stopwatch opens the real window and reports on itself."""
    row = partial(bench.row, size=f"{bench.recording.frame_count} frames", through="window")
    if not find_spec("napari"):
        yield row("window", note="not measured: napari is not installed")
        return
    arguments = [bench.file, *flags(Settings(device=bench.settings.device), Settings())]
    launched = time.time()
    result = _python("napari_plugin.stopwatch", "view", *arguments)
    if failure := _failure(result):
        yield row("window", note=failure)
        return
    times = json.loads(result.stdout.splitlines()[-1])
    yield row("launch to first result", seconds=times["first_result_at"] - launched)
    for part in ("early", "late"):
        yield row(f"a frame, {part} in the run", seconds=times[part], note=f"{1 / times[part]:.3g} frames/s")
    yield row(
        "longest stall of ours",
        seconds=times["own_stall"],
        note=f"{1000 * times['stall']:.0f} ms with napari's",
    )
