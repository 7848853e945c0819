"""Running a cohort into a folder, a trial at a time, so that it can stop and resume."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from copy import copy
from pathlib import Path
from typing import NamedTuple

from workbench.api.settings import Settings
from workbench.cohort.statistics import paired_rows, summary_rows
from workbench.cohort.trials import Trial, run_trial
from workbench.core.errors import InputError
from workbench.core.run_table import exported_settings
from workbench.echo.tasks import model_hashes
from workbench.export.files import new_file, require_folder, staged, write_csv, write_json
from workbench.export.saved_run import stored_index
from workbench.io.datasets import Entry
from workbench.io.formats import pictures_in

FORMAT_VERSION = 2
_TRIAL_VERSION = 1
_INDEX = "cohort.json"
_KEY_HEADINGS = ("clip", "file")
_REPORTS = (
    "results.csv",
    "summary.csv",
    "paired.csv",
    "failures.csv",
    "traces.png",
    "paired.png",
    "distributions.png",
)


class Task(NamedTuple):
    clip: int
    entry: Entry
    settings: Settings
    file: Path


class Cohort:
    """The folder holds no file's name, which may be a patient's: clips are numbered from 1 instead."""

    def __init__(self, entries: Sequence[Entry], arms: Sequence[Settings], folder: Path) -> None:
        """Each clip is scanned with each of the `arms`."""
        require_folder(folder)
        if not (folder / _INDEX).exists() and (
            taken := [name for name in _REPORTS if (folder / name).exists()]
        ):
            raise InputError(f"{folder}: already holds {taken[0]}, which is not part of a cohort")
        if (folder / _INDEX).exists():
            with stored_index(folder, _INDEX, "cohort", FORMAT_VERSION):
                pass
        self._folder, self._arms, self._models = folder, arms, model_hashes(arms[0])
        self.clips = dict(enumerate(entries, start=1))
        self.tasks = [
            Task(clip, entry, arm, self._file(entry, arm))
            for clip, entry in self.clips.items()
            for arm in arms
        ]
        self.failures: dict[int, InputError] = {}
        """Why a clip, or one of its trials, has no result."""

    def _file(self, entry: Entry, settings: Settings) -> Path:
        """Named for all that decides the result, so that a changed clip, setting or model is run again."""
        files = [file.stat() for file in (pictures_in(entry.path) if entry.path.is_dir() else [entry.path])]
        size, changed = sum(file.st_size for file in files), max(file.st_mtime_ns for file in files)
        deciding = [entry.name, size, changed, entry.cm_per_pixel, self._models]
        identity = json.dumps([_TRIAL_VERSION, *deciding, settings.as_dict() | {"device": None}])
        return self._folder / "trials" / f"{hashlib.sha256(identity.encode()).hexdigest()[:24]}.json"

    def run(self, executor: Executor, slots: int) -> Iterator[None]:
        """Run the trials that the folder lacks, yielding once for each trial of the cohort."""
        running: dict[Future, Task] = {}

        def collect(keep: int) -> Iterator[None]:
            while len(running) > keep:
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    self._store(running.pop(future), future)
                    yield

        for clip, entry in self.clips.items():
            own = self.tasks[(clip - 1) * len(self._arms) : clip * len(self._arms)]
            due = [task for task in own if not task.file.exists()]
            try:
                recording = entry.read(self._arms[0].frames) if due else None
            except InputError as error:
                # A copy, since the error's traceback would keep the clip's frames in memory.
                self.failures[clip], due = copy(error), []
            yield from [None] * (len(own) - len(due))
            for task in due:
                assert recording is not None
                running[executor.submit(run_trial, recording, task.settings)] = task
                yield from collect(2 * slots)
        yield from collect(0)

    def _store(self, task: Task, future: Future) -> None:
        if isinstance(error := future.exception(), BrokenExecutor):
            raise InputError(
                f"a worker died on {task.entry.name}, perhaps out of memory; try fewer --workers"
            )
        if error:
            cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
            self.failures[task.clip] = InputError(cause).at(task.entry.path)
            return
        with new_file(task.file, overwrite=True) as partial:
            write_json(partial, future.result())

    def trials(self) -> list[Trial]:
        """Those that are finished, each with its place in the design at the head of its row."""
        trials = []
        for clip, _, settings, file in (task for task in self.tasks if task.file.exists()):
            try:
                trial = json.loads(file.read_bytes())
            except ValueError as error:
                raise InputError(f"{file}: is damaged; delete it, and its trial will run again") from error
            design = {
                "clip": clip,
                "policy": exported_settings(settings)["policy"],
                "lines": settings.lines,
                "seed": settings.seed,
            }
            trials.append(trial | {"row": design | trial["row"]})
        return trials

    def write_key(self, path: Path) -> None:
        """Which file each number stands for. Only an earlier key is replaced."""
        if path.resolve().is_relative_to(self._folder.resolve()):
            raise InputError(f"{path}: the key names the files, so keep it outside {self._folder}")
        if path.is_file() and not path.read_bytes().startswith(",".join(_KEY_HEADINGS).encode()):
            raise InputError(f"{path}: already exists, and is no cohort's key")
        with new_file(path, overwrite=True) as partial:
            write_csv(partial, [_KEY_HEADINGS, *((clip, entry.name) for clip, entry in self.clips.items())])

    def report(self) -> tuple[list[dict], list[dict]]:
        """Write the tables and figures of the finished trials. Returns the summary and the paired table."""
        from workbench.cohort.figures import write_figures

        trials = self.trials()
        rows = [trial["row"] for trial in trials]
        failures = [{"clip": clip, "cause": error.cause} for clip, error in sorted(self.failures.items())]
        tables = {
            "results": rows,
            "summary": summary_rows(rows),
            "paired": paired_rows(rows),
            "failures": failures,
        }
        about = {"settings": exported_settings(self._arms[0]), "models": self._models}
        with staged(self._folder, (*_REPORTS, _INDEX), "the cohort") as staging:
            for name, table in tables.items():
                if table:
                    write_csv(staging / f"{name}.csv", [table[0], *(row.values() for row in table)])
            if tables["summary"]:
                write_figures(trials, staging, json.dumps(about))
            write_json(staging / _INDEX, {"format_version": FORMAT_VERSION, **about})
        return tables["summary"], tables["paired"]
