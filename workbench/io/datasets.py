"""A folder of echo clips, and the calipers placed on them: ours by a table, or EchoNet-LVH's."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from workbench.core.errors import InputError
from workbench.echo.recording import Recording
from workbench.io import read
from workbench.io.dicom_files import study_of
from workbench.io.failures import named
from workbench.io.folders import files_under
from workbench.io.formats import PICTURE_SUFFIXES
from workbench.io.labels import Label, frame_of, read_label_table
from workbench.io.listing import files_of, inputs_under, unused_under
from workbench.io.tables import WORKBOOK_SUFFIXES, InputRow, plain, read_table

MEASUREMENTS = "MeasurementsList.csv"
_ENDS = ("Y1", "X1", "Y2", "X2")


class LeftOut(NamedTuple):
    path: Path
    name: str
    """Its path within the folder."""
    cause: str
    """Names no file, so it may be exported."""


@dataclass(frozen=True)
class Entry:
    path: Path
    name: str
    """Its path within the folder."""
    cm_per_pixel: float | None = None
    labels: tuple[Label, ...] = ()
    problem: InputError | None = None
    """Why the folder's table makes it unusable."""
    is_from_echonet: bool = False
    """Whether the labels are the public table's, whose few bad rows its users cannot be asked to mend."""

    @property
    def files(self) -> list[Path]:
        """Every file that the clip's content depends on."""
        with named(self.path):
            return files_of(self.path)

    def read(self, limit: int | None = None) -> Recording:
        if self.problem:
            raise self.problem
        return read(self.path, limit).calibrated(self.cm_per_pixel)


def _measured(path: Path, name: str, rows: list[InputRow]) -> Entry:
    """The scale is that of the video's first measurement.

    A label needs all three diastolic ones on one frame.
    """
    segments: dict[int, dict[str, np.ndarray]] = defaultdict(dict)
    ends = [np.reshape([row.number(column) for column in _ENDS], (2, 2)) for row in rows]
    for row, segment in zip(rows, ends, strict=True):
        segments[frame_of(row, "Frame")][row.text("Calc").lower()] = segment[segment[:, 0].argsort()]
    pixels, length = float(np.linalg.norm(ends[0][1] - ends[0][0])), rows[0].number("CalcValue")
    if not (pixels > 0 and length > 0):
        raise rows[0].error("a measurement of no length gives no scale")
    labels = [
        Label(frame, np.array([calcs["ivsd"][0], *calcs["lvidd"], calcs["lvpwd"][1]]), "ED", f"{path}")
        for frame, calcs in segments.items()
        if {"ivsd", "lvidd", "lvpwd"} <= set(calcs)
    ]
    return Entry(path, name, length / pixels, tuple(labels), is_from_echonet=True)


def _echonet(table: Path, files: dict[Path, str], split: str | None) -> list[Entry]:
    videos = defaultdict(list)
    for row in read_table(table, ["HashedFileName", "Calc", "CalcValue", "Frame", *_ENDS]):
        if split is None or row.text("split").lower() == split.lower():
            videos[row.text("HashedFileName").lower().removesuffix(".avi")].append(row)
    entries = []
    for path, name in files.items():
        try:
            if rows := videos.get(plain(path.stem).lower()):
                entries.append(_measured(path, name, rows))
            elif split is None:
                entries.append(Entry(path, name))
        except InputError as error:
            entries.append(Entry(path, name, problem=error))
    return entries


def measurements_in(folder: Path) -> Path | None:
    """An EchoNet-LVH folder's table."""
    found = {path.name.lower(): path for path in folder.glob("*")}
    # A workbook is refused by name, rather than passed over with the scales that it holds.
    names = (Path(MEASUREMENTS.lower()).with_suffix(end).name for end in (".csv", *WORKBOOK_SUFFIXES))
    return next((found[name] for name in names if name in found), None)


def _labelled(folder: Path, files: dict[Path, str], given: dict[str, list[Label]]) -> list[Entry]:
    """A picture that the table names is a still, and so its folder is no clip."""
    names = {path: path.relative_to(folder).as_posix() for path in files_under(folder)}
    stills = {
        path: name
        for path, name in names.items()
        if path.suffix.lower() in PICTURE_SUFFIXES and plain(name) in given
    }
    folders = {path.parent for path in stills}
    files = {
        path: name for path, name in files.items() if path not in folders or plain(name) in given
    } | stills
    known = set(map(plain, files.values()))
    for name, labels in given.items():
        if name not in known:
            raise InputError(f"{labels[0].place}: names {name!r}, which is not a clip in {folder}")
    return [Entry(path, name, labels=tuple(given.get(plain(name), ()))) for path, name in files.items()]


def list_clips(folder: Path, split: str | None = None, labels: Path | None = None) -> list[Entry]:
    """Every file or folder of frames under `folder` that looks like a clip.

    `split` is one of an EchoNet-LVH folder's. A DICOMDIR stands for its folder. `left_out` gives the rest.
    """
    with named(folder):
        folder = study_of(folder)
        if not folder.is_dir():
            raise InputError("is not a folder")
        files = {path: path.relative_to(folder).as_posix() for path in inputs_under(folder)}
    if labels:
        entries = _labelled(folder, files, read_label_table(labels))
    elif table := measurements_in(folder):
        entries = _echonet(table, files, split)
    elif split:
        raise InputError(f"{folder}: has no {MEASUREMENTS}, so it has no split {split!r}")
    else:
        entries = [Entry(path, name) for path, name in files.items()]
    if not entries:
        raise InputError(f"{folder}: holds no clips" + f" in split {split!r}" * bool(split))
    return entries


def left_out(folder: Path, entries: Sequence[Entry]) -> list[LeftOut]:
    """Whatever else lies under the `folder` that `entries` were listed from, but for hidden files."""
    used = {file for entry in entries for file in entry.files}
    with named(folder):
        folder = study_of(folder)
        return [
            LeftOut(path, path.relative_to(folder).as_posix(), cause)
            for path, cause in unused_under(folder, {*used, *filter(None, [measurements_in(folder)])})
        ]
