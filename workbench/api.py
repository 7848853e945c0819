"""A whole run in one call."""

from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import track

from workbench.io import read
from workbench.recording import Recording
from workbench.run import Run
from workbench.settings import Settings


def complete(run: Run, progress: bool = True) -> Run:
    """Scan to the end, with a progress bar where someone is watching."""
    console = Console(stderr=True)
    hidden = not (progress and (console.is_terminal or console.is_jupyter))
    for _ in track(
        run.scan(), "Scanning", run.planned_frames, console=console, transient=True, disable=hidden
    ):
        pass
    return run


def measure(source: str | Path | Recording, *, progress: bool = True, **settings: Any) -> Run:
    """Scan a clip or a recording. The keywords are the fields of `Settings`."""
    chosen = Settings(**settings)
    recording = source if isinstance(source, Recording) else read(source, chosen.frames)
    return complete(Run(recording, chosen), progress)
