"""A whole run in one call."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

from workbench.api.live import ScannerSource
from workbench.api.opening import InputOptions, names_scanner, open_recording
from workbench.api.remote_scan import scan_remotely
from workbench.api.settings import Settings
from workbench.core.errors import InputError
from workbench.core.run import Run
from workbench.core.source import Source
from workbench.io import read

_CALIBRATION = ("cm_per_pixel", "fps")
_POLAR = ("angles", "depth_cm")


def watched[Item](
    items: Iterable[Item], title: str, total: int | None = None, shown: bool = True
) -> Iterable[Item]:
    """With a progress bar, where someone is watching."""
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    hidden = not (shown and (console.is_terminal or console.is_jupyter))
    return track(items, title, total, console=console, transient=True, disable=hidden)


def complete(run: Run, progress: bool = True, source: Source | None = None, remotely: bool = False) -> Run:
    """Scan to the end, from `source` or else the recording. A recording can be scanned `remotely`."""
    steps = scan_remotely(run) if remotely else run.scan(source=source)
    for _ in watched(steps, "Scanning", run.planned_frames, progress):
        pass
    return run


def measure(source: Any, *, progress: bool = True, **keywords: Any) -> Run:
    """Scan a file, an array, a recording or a live scanner.

    The keywords are the fields of `Settings`, `preset`, and those with which `read` describes its input:
    `cm_per_pixel` and `fps`, and for a polar array `angles` and `depth_cm`.
    """
    described = {name: keywords.pop(name) for name in (*_CALIBRATION, *_POLAR) if name in keywords}
    settings = Settings.of(**keywords)
    is_path = isinstance(source, str | PathLike)
    if hasattr(source, "acquire") or (is_path and names_scanner(Path(source))):
        if described:
            raise InputError(f"{min(described)} does not apply to a scanner, which describes itself")
        scanner = ScannerSource(str(source) if is_path else source)
        return complete(Run(scanner.recording, settings), progress, scanner)
    if hasattr(source, "modality"):
        if polar := [name for name in _POLAR if name in described]:
            raise InputError(f"{polar[0]} does not apply to a recording, which has its own geometry")
        recording = source.modality.calibrated(source, *map(described.get, _CALIBRATION))
    elif is_path and described.keys().isdisjoint(_POLAR):
        recording = open_recording(Path(source), InputOptions(**described), settings.frames)
    else:
        recording = read(source, settings.frames, **described)
    return complete(Run(recording, settings), progress)
