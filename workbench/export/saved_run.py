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

from workbench.core.beliefs import Beliefs
from workbench.core.corrections import Corrections, Remarks
from workbench.core.errors import InputError
from workbench.core.modality import Modality, Scan
from workbench.core.run import Run
from workbench.core.run_table import exported_settings
from workbench.core.settings import LoopSettings
from workbench.core.step import Step
from workbench.echo.modality import ECHO
from workbench.export.corrections_table import write_corrections
from workbench.export.files import (
    check_destination,
    finish_killed_saves,
    no_working_space,
    staged,
    write_json,
)
from workbench.export.run_migration import migrate_echo_settings, migrate_settings, migrate_steps, retired_in
from workbench.export.summary import describe, summarise
from workbench.export.tables import write_beats, write_trace
from workbench.mri.modality import MRI

FORMAT_VERSION = 4
MODALITIES: dict[str, Modality] = {modality.name: modality for modality in (ECHO, MRI)}
SUMMARY = "summary.json"
CORRECTIONS = "corrections.csv"
_PINS = "pinned-runs"
_PROBLEM_FIELDS = ("problem", "reference_problem")
# The summary marks a folder as a run, so it arrives last.
_ENTRIES = (
    _PINS,
    "beliefs",
    "recording.npz",
    "steps.npz",
    "uncorrected.npz",
    CORRECTIONS,
    "lines.npy",
    "trace.csv",
    "beats.csv",
    "figure.png",
    SUMMARY,
)


def is_saved_run(path: Path) -> bool:
    finish_killed_saves(path)
    return (path / SUMMARY).is_file()


def check_run_destination(folder: Path, overwrite: bool = False) -> None:
    """Raise unless a run may be saved in `folder`. Only an earlier run's own files are ever replaced."""
    check_destination(folder, _ENTRIES, "a run", overwrite, markers=("steps.npz",))


def save_run(
    run: Run,
    folder: str | Path,
    overwrite: bool = False,
    pins: Sequence[Run] = (),
    view: Mapping[str, Any] | None = None,
) -> None:
    """Everything is written aside first, so a failed save leaves the folder as it was.

    `pins` are other runs of the same recording, each of which becomes a saved run inside this one.
    `view` is how a window showed the run, as JSON values.
    """
    folder = Path(folder)
    if not run.steps:
        raise InputError(f"{folder}: there is nothing to save before the first frame is scanned")
    check_run_destination(folder, overwrite)
    with staged(folder, _ENTRIES, "the run") as staging:
        _write(run, staging, view or {})
        for number, pin in enumerate(pins, start=1):
            _write(pin, staging / _PINS / f"{number:02}", {})


def _write(run: Run, folder: Path, view: Mapping[str, Any]) -> None:
    (folder / "beliefs").mkdir(parents=True)
    for path in map(run.beliefs.path, range(len(run.steps))):
        shutil.copyfile(path, folder / "beliefs" / path.name)
    if "beat_average" in (summary := summarise(run)) and not run.is_still:
        write_beats(run, folder / "beats.csv")
    recording = run.modality.scanned_part(run.recording, run.settings)
    arrays: dict[str, Any] = {
        each.name: value
        for each in fields(recording)  # type: ignore[arg-type]
        if isinstance(value := getattr(recording, each.name), np.ndarray)
    }
    np.savez(folder / "recording.npz", description=json.dumps(describe(recording)), **arrays)
    _write_steps(run.steps, folder / "steps.npz")
    if run.uncorrected:
        _write_steps(list(run.uncorrected.values()), folder / "uncorrected.npz", frames=list(run.uncorrected))
    if run.corrections:
        write_corrections(run, folder / CORRECTIONS)
    np.save(folder / "lines.npy", run.lines)
    write_trace(run, folder / "trace.csv")
    # A compute server may lack matplotlib, and must not lose a run over a picture.
    if find_spec("matplotlib"):
        from workbench.export.figure import write_figure

        write_figure(run, folder / "figure.png")
    write_json(folder / SUMMARY, {"format_version": FORMAT_VERSION, **summary, "view": view})


def _write_steps(steps: Sequence[Step], path: Path, **more: Any) -> None:
    arrays: dict[str, Any] = {
        each.name: [getattr(step, each.name) for step in steps] for each in fields(steps[0])
    }
    arrays["settings"] = json.dumps([exported_settings(settings) for settings in arrays["settings"]])
    arrays |= {
        name: [problem.name if problem else "" for problem in arrays[name]] for name in _PROBLEM_FIELDS
    }
    np.savez(path, **arrays, **more)


def _read_columns(path: Path) -> dict[str, Any]:
    with np.load(path) as stored:
        return {name: array.tolist() if array.ndim <= 1 else array for name, array in stored.items()}


@contextmanager
def stored_index(folder: Path, index: str, what: str, newest: int) -> Iterator[dict[str, Any]]:
    """The JSON file that describes a saved folder. Damage found while the folder is read is put in words."""
    finish_killed_saves(folder)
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
        settings, steps = _steps(recording.modality, summary, _read_columns(folder / "steps.npz"))
        excluded = set(summary.get("excluded_beats", ()))
        run = Run(recording, settings, steps, Beliefs(folder / "beliefs"), summary["models"], excluded)
        run.corrections = Corrections.from_json(summary.get("corrections", {}))
        run.retired_settings = summary.get("retired_settings", retired_in(summary["settings"]))
        run.remarks = Remarks(*(str(summary.get(name, "")) for name in Remarks._fields))
        if (folder / "uncorrected.npz").exists():
            frames = (columns := _read_columns(folder / "uncorrected.npz")).pop("frames")
            run.uncorrected = dict(zip(frames, _steps(recording.modality, summary, columns)[1], strict=True))
        for path in map(run.beliefs.path, range(len(steps))):
            with ZipFile(path) as belief:
                if belief.testzip():
                    raise BadZipFile(f"{path.name} fails its checksum")
        return run


def load_view(folder: Path) -> dict[str, Any]:
    """How a window showed the run when it was saved."""
    with stored_index(folder, SUMMARY, "run", FORMAT_VERSION) as summary:
        return dict(summary.get("view", {}))


def load_pins(run: Run, folder: Path) -> list[Run]:
    """Those saved in `folder` with `run`, whose recording they share."""
    return [
        replace(load_run(pin), recording=run.recording) for pin in sorted((folder / _PINS).glob("[0-9]*"))
    ]


def _recording(stored: Mapping[str, np.ndarray]) -> Scan:
    arrays: dict[str, Any] = dict(stored)
    about = json.loads(arrays.pop("description").item())
    scale, notes = about["cm_per_pixel"] and tuple(about["cm_per_pixel"]), tuple(about["notes"])
    return MODALITIES[about["kind"]].restore(about, cm_per_pixel=scale, notes=notes, **arrays)


def _steps(
    modality: Modality, summary: Mapping[str, Any], columns: dict[str, Any]
) -> tuple[LoopSettings, list[Step]]:
    """The run's settings, and its steps from a list or array over frames for each of their fields."""
    stored = [summary["settings"], *json.loads(columns["settings"])]
    if summary["format_version"] < 3:
        columns, stored = migrate_steps(columns), [migrate_settings(each, modality) for each in stored]
    if summary["format_version"] < 4 and modality is ECHO:
        stored = list(map(migrate_echo_settings, stored))
    settings, *columns["settings"] = (modality.settings_type(**each) for each in stored)
    problems = {"": None} | {problem.name: problem for problem in modality.problems}
    columns |= {name: [problems[each] for each in columns[name]] for name in _PROBLEM_FIELDS}
    rows = zip(*columns.values(), strict=True)
    return settings, [modality.step_type(**dict(zip(columns, row, strict=True))) for row in rows]
