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
            save_run(replace(other, view={}), staging / _FOLDER / str(number))
        save_run(replace(run, view=run.view | {"pinned": pinned, "pins": len(others)}), folder, overwrite)


def load_pins(run: Run, folder: Path) -> tuple[Run, ...]:
    """Those saved with `run`, which was loaded from `folder`. One whose folder was removed is left out."""
    folders = (folder / _FOLDER / str(number + 1) for number in range(run.view.get("pins", 0)))
    # Runs share a plot only if they share their recording.
    others = [replace(load_run(each), recording=run.recording) for each in folders if each.is_dir()]
    return (*others, run) if run.view.get("pinned") else tuple(others)
