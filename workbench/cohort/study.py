"""Running a cohort into a folder, a trial at a time, so that it can stop and resume."""

import json
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import nullcontext
from copy import copy
from itertools import chain, groupby, pairwise
from pathlib import Path
from typing import NamedTuple

from workbench.api.scanning import watched
from workbench.cohort import origins
from workbench.cohort.design import USUAL, Arm
from workbench.cohort.key import Key
from workbench.cohort.patients import patient_numbers
from workbench.cohort.statistics import Comparison, TableRow
from workbench.cohort.stored import CohortFolder, Study
from workbench.cohort.trials import MethodChanged, Trial, read_reference, reference_key, run_trial
from workbench.core.digests import digest_of
from workbench.core.errors import InputError
from workbench.core.run_table import exported_settings
from workbench.core.user_code import imported
from workbench.echo.modality import ECHO
from workbench.echo.recording import Recording
from workbench.export.files import staged, write_csv, write_json
from workbench.io.datasets import Entry

_NAME_LENGTH = 24
_QUEUED_PER_SLOT = 2
"""Trials in hand, so that no worker idles while a clip is read and few clips are in memory."""


class Job(NamedTuple):
    """A trial that is to be run or found."""

    clip: int
    arm: Arm
    method: str
    file: Path


class _Batch:
    """The trials that share one reading of a clip. A reference that several of them need is computed once."""

    def __init__(self, recording: Recording | None, jobs: list[Job], executor: Executor) -> None:
        self.recording, self.jobs = recording, jobs
        self._references: dict[str | None, Future[bytes]] = {}
        if recording is None:
            return
        ECHO.examine(recording)
        keys = [reference_key(job.arm.settings) for job in jobs]
        for key, job in dict(zip(keys, jobs, strict=True)).items():
            if key and keys.count(key) > 1:
                self._references[key] = executor.submit(
                    read_reference, recording, job.arm.settings, job.method
                )

    def reference_for(self, job: Job) -> bytes | None:
        """None where it failed, too: the trial then meets the same failure and reports it."""
        future = self._references.get(reference_key(job.arm.settings))
        return future.result() if future and not future.exception() else None


class Report(NamedTuple):
    trials: int
    summary: list[TableRow]
    paired: list[TableRow]
    unmeasurable: list[int]
    """The clips that have results but do not count, since their full scan is no measurement."""
    earlier: Path | None
    """Where the tables that were there have been kept."""


class Cohort:
    """The folder holds no file's name, which may be a patient's: clips are numbered from 1 instead."""

    def __init__(
        self,
        entries: Sequence[Entry],
        arms: Sequence[Arm],
        folder: Path,
        patients: Mapping[str, str],
        key: Key | None = None,
        overwrite: bool = False,
    ) -> None:
        """Each clip is scanned with each of the `arms`. Raises unless that would lose nothing in `folder`."""
        self._folder, self._arms, self._key, self._overwrite = CohortFolder(folder), arms, key, overwrite
        for name in {name for arm in arms for name in origins.users_code(arm.settings)}:
            imported(name)
        known = [(arm, origins.method(arm.settings), origins.arm_origin(arm)) for arm in arms]
        contents = [origins.clip_content(entry) for entry in watched(entries, "Checking", len(entries))]
        earlier = self._folder.earlier
        lost = earlier.lost_by(contents, [exported_settings(arm.settings) for arm in arms])
        if lost and not overwrite:
            raise InputError(f"{folder}: holds a cohort with {lost}; choose another name, or use `overwrite`")
        numbers = earlier.numbers_for(
            contents, [key.number_of(entry.name) if key else None for entry in entries]
        )
        self.clips = dict(sorted(zip(numbers, entries, strict=True)))
        self.names = {clip: entry.name for clip, entry in self.clips.items()}
        if key:
            key.admit(self.names)
        self._contents = dict(zip(numbers, contents, strict=True))
        self._patients = patient_numbers(self.clips, self._contents, patients)
        self.jobs = [
            Job(clip, arm, method, self._file(origins.clip_origin(entry, self._contents[clip]), origin))
            for clip, entry in self.clips.items()
            for arm, method, origin in known
        ]
        self.failures: dict[int, InputError] = {}
        """Why a clip, or one of its trials, has no result."""

    def _file(self, *origin: str) -> Path:
        return self._folder.trial_file(digest_of(origin)[:_NAME_LENGTH])

    def run(self, executor: Executor, slots: int) -> Iterator[None]:
        """Run the trials that the folder lacks, yielding once for each trial of the cohort."""
        try:
            yield from self._run(executor, slots)
        except BrokenExecutor:
            raise InputError(
                "a worker died, perhaps because it ran out of memory; try fewer `workers`"
            ) from None

    def _run(self, executor: Executor, slots: int) -> Iterator[None]:
        running: dict[Future, Job] = {}

        def collect(keep: int) -> Iterator[None]:
            while len(running) > keep:
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    self._store(running.pop(future), future)
                    yield

        due = [job for job in self.jobs if not job.file.exists()]
        yield from [None] * (len(self.jobs) - len(due))
        # The next clip is read, and its reference begun, before this clip's trials join the queue.
        for batch, _ in pairwise(chain(self._batches(due, executor), [None])):
            assert batch is not None
            for job in batch.jobs:
                if batch.recording is None:
                    yield
                    continue
                trial = (batch.recording, job.arm.settings, job.method, batch.reference_for(job))
                running[executor.submit(run_trial, *trial)] = job
                yield from collect(_QUEUED_PER_SLOT * slots)
        yield from collect(0)

    def _batches(self, due: list[Job], executor: Executor) -> Iterator["_Batch"]:
        def reading(job: Job) -> tuple[int, int]:
            return job.clip, job.arm.settings.frames or 0

        for (clip, frames), jobs in groupby(sorted(due, key=reading), reading):
            yield _Batch(self._read(clip, frames or None), list(jobs), executor)

    def _read(self, clip: int, frames: int | None) -> Recording | None:
        entry = self.clips[clip]
        try:
            recording = entry.read(frames)
            if origins.clip_content(entry) != self._contents[clip]:
                raise InputError("changed while the cohort ran").at(entry.path)
        except InputError as error:
            # A copy, since the error's traceback would keep the clip's frames in memory.
            self.failures[clip] = copy(error)
            return None
        return recording

    def _store(self, job: Job, future: Future) -> None:
        entry, error = self.clips[job.clip], future.exception()
        if isinstance(error, BrokenExecutor):
            raise InputError(f"a worker died on {entry.name}, perhaps out of memory; try fewer `workers`")
        if isinstance(error, MethodChanged):
            raise InputError(str(error))
        if error:
            cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
            for name in origins.users_code(job.arm.settings):
                cause = cause.replace(name, Path(name).name)
            self.failures[job.clip] = InputError(cause).at(entry.path)
            return
        with staged(job.file.parent, [job.file.name], "a trial") as staging:
            write_json(staging / job.file.name, future.result())

    @property
    def finished(self) -> list[Job]:
        return [job for job in self.jobs if job.file.exists()]

    def _trial(self, job: Job) -> Trial:
        """With its place in the design at the head of its row."""
        try:
            trial = json.loads(job.file.read_bytes())
        except ValueError as error:
            raise InputError(f"{job.file}: is damaged; delete it, and its trial will run again") from error
        place = {"clip": job.clip, "patient": self._patients[job.clip], **job.arm.place}
        return trial | {"row": place | trial["row"]}

    def report(self) -> Report:
        """Write the tables and figures of the finished trials."""
        from workbench.cohort.figures import write_figures

        jobs = self.finished
        trials, first = list(map(self._trial, jobs)), self._arms[0]
        rows = [trial["row"] for trial in trials]
        places = [arm.place for arm in self._arms]
        in_design_order = sorted(
            rows, key=lambda row: places.index({name: row[name] for name in first.place})
        )
        comparison = Comparison(in_design_order, [name for name in first.place if name not in USUAL])
        tables = {
            "results": rows,
            "summary": comparison.summary(),
            "paired": comparison.paired(),
            "failures": [{"clip": clip, "cause": why.cause} for clip, why in sorted(self.failures.items())],
        }
        done = {id(job.arm) for job in jobs}
        study = Study(
            [exported_settings(arm.settings) for arm in self._arms if id(arm) in done],
            list(self._contents.items()),
            sorted({job.clip for job in jobs}),
            [job.file.stem for job in jobs],
        )
        about = {"settings": exported_settings(first.settings), "models": ECHO.model_hashes(first.settings)}
        key = self._key.written() if self._key else nullcontext()
        with key, self._folder.replaced(study, about) as staging:
            for name, table in tables.items():
                if table:
                    write_csv(staging / f"{name}.csv", [table[0], *(row.values() for row in table)])
            if comparison.methods:
                write_figures(trials, comparison, staging, json.dumps(about))
            earlier = None if self._overwrite else self._folder.keep_earlier(study.trials or ())
        unmeasurable = [clip for clip in study.measured if clip not in comparison.clips]
        return Report(len(jobs), tables["summary"], tables["paired"], unmeasurable, earlier)
