"""The speed of every feature, each beside the least time that its operations allow."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from workbench.api.settings import Settings
from workbench.core.device import choose_device
from workbench.core.errors import InputError
from workbench.evaluation.bench import echo, interfaces, kspace
from workbench.evaluation.bench.timing import Bench, peak_memory_gb
from workbench.evaluation.scoring import Row

GROUPS = {
    "reading": echo.reading,
    "loop": echo.loop,
    "variants": echo.variants,
    "exports": echo.exports,
    "kspace": kspace.timings,
    "paper-network": kspace.paper_network,
    "command": interfaces.command,
    "window": interfaces.window,
}


def timings(
    path: Path | None, settings: Settings, groups: Sequence[str], scales: Sequence[int]
) -> Iterator[Row]:
    """A row for each feature of each group, at each multiple of the usual size."""
    if unknown := set(groups) - set(GROUPS):
        raise InputError(f"a group of benchmarks is one of {', '.join(GROUPS)}, not {min(unknown)!r}")
    device = choose_device(settings.device)
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    for scale in scales:
        with TemporaryDirectory() as folder:
            bench = Bench(path, settings, device, scale, Path(folder))
            if scale == scales[0]:
                peaks = f"{bench.flops / 1e9:.0f} GFLOP/s, {bench.bytes_per_s / 1e9:.0f} GB/s"
                yield bench.row("machine", f"{name}, {torch.get_num_threads()} threads", note=peaks)
            for group in groups:
                yield from GROUPS[group](bench)
            yield bench.row("peak memory", f"{scale} x usual", note=peak_memory_gb())
