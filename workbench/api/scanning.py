"""A whole run in one call."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

from rich.console import Console
from rich.progress import track

from workbench.api.opening import InputOptions, open_recording
from workbench.core.run import Run
from workbench.core.settings import Settings
from workbench.echo.recording import Recording
from workbench.mri.kspace import KSpace

Item = TypeVar("Item")


def watched(
    items: Iterable[Item], title: str, total: int | None = None, shown: bool = True
) -> Iterable[Item]:
    """With a progress bar, where someone is watching."""
    console = Console(stderr=True)
    hidden = not (shown and (console.is_terminal or console.is_jupyter))
    return track(items, title, total, console=console, transient=True, disable=hidden)


def complete(run: Run, progress: bool = True) -> Run:
    """Scan to the end."""
    for _ in watched(run.scan(), "Scanning", run.planned_frames, progress):
        pass
    return run


def measure(source: str | Path | Recording | KSpace, *, progress: bool = True, **settings: Any) -> Run:
    """Scan a file or a recording. The keywords are the fields of `Settings`, and `preset`."""
    chosen = Settings.of(**settings)
    recording = (
        open_recording(Path(source), InputOptions(), chosen.frames)
        if isinstance(source, str | Path)
        else source
    )
    return complete(Run(recording, chosen), progress)
