"""A run as a folder. docs/formats.md describes the files."""

import json
import shutil
from dataclasses import fields
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import BadZipFile

import numpy as np

from workbench.echo.sector import Sector
from workbench.errors import InputError
from workbench.export.summary import describe, exported_settings, summarise
from workbench.export.tables import write_beats, write_trace
from workbench.recording import Recording
from workbench.run import Beliefs, Run
from workbench.settings import Settings
from workbench.step import Step

FORMAT_VERSION = 1
SUMMARY = "summary.json"
# The summary marks a folder as a run, so it arrives last.
_ENTRIES = (
    "beliefs",
    "recording.npz",
    "steps.npz",
    "lines.npy",
    "trace.csv",
    "beats.csv",
    "figure.png",
    SUMMARY,
)
_STEP_ARRAYS = [field.name for field in fields(Step) if field.name != "settings"]
_RECORDING_ARRAYS = ("frames", "times_s", "doppler")


def is_saved_run(path: Path) -> bool:
    return (path / SUMMARY).is_file()


def check_destination(folder: Path, overwrite: bool = False) -> None:
    """Raise unless a run may be saved in `folder`. Only an earlier run's own files are ever replaced."""
    if any(path.is_file() for path in (folder, *folder.parents)):
        raise InputError(f"{folder}: a file is in the way of this folder")
    taken = [name for name in _ENTRIES if (folder / name).exists()]
    if taken and not (folder / "steps.npz").exists():
        raise InputError(f"{folder}: already holds {taken[0]}, which is not part of a saved run")
    if taken and not overwrite:
        raise InputError(f"{folder}: already holds a run; choose another folder, or pass --overwrite")


def save_run(run: Run, folder: str | Path, overwrite: bool = False) -> None:
    """Everything is written aside first, so a failed save leaves the folder as it was."""
    folder = Path(folder)
    if not run.steps:
        raise InputError(f"{folder}: there is nothing to save before the first frame is scanned")
    check_destination(folder, overwrite)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".saving-", dir=folder) as name:
            staging = Path(name)
            _write(run, staging)
            for entry in _ENTRIES:
                if (folder / entry).exists():
                    (folder / entry).replace(staging / f"old-{entry}")
                if (staging / entry).exists():
                    (staging / entry).replace(folder / entry)
    except OSError as error:
        raise InputError(f"{folder}: cannot save the run: {error.strerror or error}") from error


def _write(run: Run, folder: Path) -> None:
    (folder / "beliefs").mkdir()
    for path in map(run.beliefs.path, range(len(run.steps))):
        shutil.copyfile(path, folder / "beliefs" / path.name)
    arrays = {
        name: array for name in _RECORDING_ARRAYS if (array := getattr(run.recording, name)) is not None
    }
    np.savez(folder / "recording.npz", description=json.dumps(describe(run.recording)), **arrays)
    arrays = {name: [getattr(step, name) for step in run.steps] for name in _STEP_ARRAYS}
    np.savez(
        folder / "steps.npz",
        settings=json.dumps([exported_settings(s.settings) for s in run.steps]),
        **arrays,
    )
    np.save(folder / "lines.npy", run.lines)
    write_trace(run, folder / "trace.csv")
    write_beats(run, folder / "beats.csv")
    # A compute server may lack matplotlib, and must not lose a run over a picture.
    if find_spec("matplotlib"):
        from workbench.export.figure import write_figure

        write_figure(run, folder / "figure.png")
    summary = {"format_version": FORMAT_VERSION, **summarise(run)}
    (folder / SUMMARY).write_text(json.dumps(summary, indent=2, allow_nan=False), encoding="utf-8")


def load_run(folder: str | Path) -> Run:
    """Reads numbers and text only: nothing in the folder is executed, and no model is needed."""
    folder = Path(folder)
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
        version = summary["format_version"]
        if version <= FORMAT_VERSION:
            return _read(folder, summary)
    except FileNotFoundError as error:
        raise InputError(
            f"{folder}: not a whole saved run: {Path(error.filename).name} is missing"
        ) from error
    except (OSError, EOFError, BadZipFile, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{folder}: the saved run is damaged ({error})") from error
    raise InputError(f"{folder}: saved by a newer Linewise (run format {version})")


def _read(folder: Path, summary: dict) -> Run:
    with np.load(folder / "recording.npz") as stored:
        about = json.loads(stored["description"].item())
        sector = about["sector"]
        recording = Recording(
            sector=Sector(
                tuple(sector["apex"]), tuple(sector["angles"]), tuple(sector["radii"]), sector["aspect"]
            ),
            shape=tuple(about["shape"]),
            cm_per_pixel=about["cm_per_pixel"] and tuple(about["cm_per_pixel"]),
            notes=tuple(about["notes"]),
            **{name: stored[name] for name in _RECORDING_ARRAYS if name in stored},
        )
    with np.load(folder / "steps.npz") as stored:
        columns = [
            array.tolist() if array.ndim == 1 else array for array in map(stored.__getitem__, _STEP_ARRAYS)
        ]
        rows = zip(json.loads(stored["settings"].item()), *columns, strict=True)
        steps = [Step(Settings(**settings), *values) for settings, *values in rows]
    run = Run(
        recording, Settings(**summary["settings"]), steps, Beliefs(folder / "beliefs"), summary["models"]
    )
    for frame in range(len(steps)):
        run.beliefs.path(frame).stat()  # raises if it is missing
    return run
