"""Pinned runs, saved inside the folder of the run that they were compared with."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from workbench import Run, load_run, save_run
from workbench.export.files import staged
from workbench.export.saved_run import check_destination

_FOLDER = "pinned-runs"


def save_with_pins(run: Run, pinned: bool, others: Sequence[Run], folder: Path, overwrite: bool) -> None:
    """`pinned` says whether `run` itself is. Each of the `others` becomes a whole saved run."""
    check_destination(folder, overwrite)
    with staged(folder, [_FOLDER], "the pinned runs") as staging:
        for number, other in enumerate(others, start=1):
            save_run(replace(other, view={}), staging / _FOLDER / f"{number:02}")
        save_run(replace(run, view=run.view | {"pinned": pinned, "pins": bool(others)}), folder, overwrite)


def load_pins(run: Run, folder: Path) -> tuple[Run, ...]:
    """Those saved with `run`, which was loaded from `folder`."""
    # A run that the command line wrote over an older one has none, whatever lies in the folder.
    folders = sorted((folder / _FOLDER).glob("[0-9]*")) if run.view.get("pins") else []
    # Runs share a plot only if they share their recording.
    others = [replace(load_run(each), recording=run.recording) for each in folders]
    return (*others, run) if run.view.get("pinned") else tuple(others)
