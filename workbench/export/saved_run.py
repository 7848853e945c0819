"""A run as a folder. docs/formats.md describes the files."""

import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np

from workbench.core.errors import InputError
from workbench.core.run import Beliefs, Run
from workbench.core.settings import Settings
from workbench.core.step import EchoStep, KSpaceStep
from workbench.echo.recording import Recording
from workbench.echo.sector import Sector
from workbench.export.files import no_working_space, require_folder, staged, write_json
from workbench.export.summary import describe, exported_settings, summarise
from workbench.export.tables import write_beats, write_trace
from workbench.mri.kspace import KSpace

FORMAT_VERSION = 2
SUMMARY = "summary.json"
_PINS = "pinned-runs"
# The summary marks a folder as a run, so it arrives last.
_ENTRIES = (
    _PINS,
    "beliefs",
    "recording.npz",
    "steps.npz",
    "lines.npy",
    "trace.csv",
    "beats.csv",
    "figure.png",
    SUMMARY,
)


def is_saved_run(path: Path) -> bool:
    return (path / SUMMARY).is_file()


def check_destination(folder: Path, overwrite: bool = False) -> None:
    """Raise unless a run may be saved in `folder`. Only an earlier run's own files are ever replaced."""
    require_folder(folder)
    taken = [name for name in _ENTRIES if (folder / name).exists()]
    if taken and not (folder / "steps.npz").exists():
        raise InputError(f"{folder}: already holds {taken[0]}, which is not part of a saved run")
    if taken and not overwrite:
        raise InputError(f"{folder}: already holds a run; choose another folder, or pass --overwrite")


def save_run(run: Run, folder: str | Path, overwrite: bool = False, pins: Sequence[Run] = ()) -> None:
    """Everything is written aside first, so a failed save leaves the folder as it was.

    `pins` are other runs of the same recording, each of which becomes a saved run inside this one.
    """
    folder = Path(folder)
    if not run.steps:
        raise InputError(f"{folder}: there is nothing to save before the first frame is scanned")
    check_destination(folder, overwrite)
    with staged(folder, _ENTRIES, "the run") as staging:
        _write(run, staging)
        for number, pin in enumerate(pins, start=1):
            _write(replace(pin, view={}), staging / _PINS / f"{number:02}")


def _write(run: Run, folder: Path) -> None:
    (folder / "beliefs").mkdir(parents=True)
    for path in map(run.beliefs.path, range(len(run.steps))):
        shutil.copyfile(path, folder / "beliefs" / path.name)
    recording = run.recording
    if isinstance(recording, KSpace):
        recording = replace(recording, images=recording.cine(run.settings.slice)[None])
    else:
        write_beats(run, folder / "beats.csv")
    arrays: dict[str, Any] = {
        name: value for name, value in vars(recording).items() if isinstance(value, np.ndarray)
    }
    np.savez(folder / "recording.npz", description=json.dumps(describe(recording)), **arrays)
    arrays = {field.name: [getattr(step, field.name) for step in run.steps] for field in fields(run.steps[0])}
    arrays["settings"] = json.dumps([exported_settings(settings) for settings in arrays["settings"]])
    np.savez(folder / "steps.npz", **arrays)
    np.save(folder / "lines.npy", run.lines)
    write_trace(run, folder / "trace.csv")
    # A compute server may lack matplotlib, and must not lose a run over a picture.
    if find_spec("matplotlib"):
        from workbench.export.figure import write_figure

        write_figure(run, folder / "figure.png")
    write_json(folder / SUMMARY, {"format_version": FORMAT_VERSION, **summarise(run), "view": run.view})


@contextmanager
def stored_index(folder: Path, index: str, what: str, newest: int) -> Iterator[dict[str, Any]]:
    """The JSON file that describes a saved folder. Damage found while the folder is read is put in words."""
    try:
        described = json.loads((folder / index).read_bytes())
        if (version := described["format_version"]) <= newest:
            yield described
            return
    except FileNotFoundError as error:
        raise InputError(
            f"{folder}: not a whole saved {what}: {Path(error.filename).name} is missing"
        ) from error
    except NotADirectoryError as error:
        raise InputError(f"{folder}: is a file, and a saved {what} is a folder") from error
    except shutil.Error as error:
        raise no_working_space(error.args[0][0][2]) from error
    except (OSError, EOFError, BadZipFile, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{folder}: the saved {what} is damaged ({error})") from error
    raise InputError(f"{folder}: saved by a newer Linewise ({what} format {version})")


def load_run(folder: str | Path) -> Run:
    """Reads numbers and text only: nothing in the folder is executed, and no model is needed."""
    folder = Path(folder)
    with stored_index(folder, SUMMARY, "run", FORMAT_VERSION) as summary:
        with np.load(folder / "recording.npz") as stored:
            recording = _recording(stored)
        with np.load(folder / "steps.npz") as stored:
            columns = {name: array.tolist() if array.ndim <= 1 else array for name, array in stored.items()}
        columns["settings"] = [Settings(**settings) for settings in json.loads(columns["settings"])]
        kind = KSpaceStep if isinstance(recording, KSpace) else EchoStep
        steps = [kind(**dict(zip(columns, row, strict=True))) for row in zip(*columns.values(), strict=True)]
        run = Run(
            recording, Settings(**summary["settings"]), steps, Beliefs(folder / "beliefs"), summary["models"]
        )
        run.excluded_beats, run.view = set(summary.get("excluded_beats", ())), dict(summary.get("view", {}))
        for path in map(run.beliefs.path, range(len(steps))):
            with ZipFile(path) as belief:
                if belief.testzip():
                    raise BadZipFile(f"{path.name} fails its checksum")
        return run


def load_pins(run: Run, folder: Path) -> list[Run]:
    """Those saved in `folder` with `run`, whose recording they share."""
    return [
        replace(load_run(pin), recording=run.recording) for pin in sorted((folder / _PINS).glob("[0-9]*"))
    ]


def _recording(stored: Mapping[str, np.ndarray]) -> Recording | KSpace:
    parts: dict[str, Any] = dict(stored)
    about = json.loads(parts.pop("description").item())
    parts |= {
        "cm_per_pixel": about["cm_per_pixel"] and tuple(about["cm_per_pixel"]),
        "notes": tuple(about["notes"]),
    }
    if about["kind"] == "kspace":
        return KSpace(has_phase=about["has_phase"], coils=about["coils"], **parts)
    place = about["sector"]
    sector = Sector(tuple(place["apex"]), tuple(place["angles"]), tuple(place["radii"]), place["aspect"])
    return Recording(sector=sector, shape=tuple(about["shape"]), **parts)
