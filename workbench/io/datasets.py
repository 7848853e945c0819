"""A folder of echo clips, and the calipers placed on them: ours by a table, or EchoNet-LVH's."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from workbench.core.errors import InputError
from workbench.echo.recording import Recording
from workbench.io import read
from workbench.io.failures import named
from workbench.io.formats import inputs_under
from workbench.io.tables import WORKBOOK_SUFFIXES, Row, plain, read_table

MEASUREMENTS = "MeasurementsList.csv"
_POINTS = ("septum_rv", "septum_lv", "wall_lv", "wall_outer")
_LABEL_COLUMNS = [f"{point}_{axis}" for point in _POINTS for axis in ("row", "column")]
_ENDS = ("Y1", "X1", "Y2", "X2")


class Label(NamedTuple):
    frame: int
    points: np.ndarray
    """(4, 2) rows and columns of the file, nearest the probe first."""
    phase: str = ""

    def lvid(self, recording: Recording) -> float:
        """In the recording's unit."""
        down, right = self.points[2] - self.points[1]
        return float(np.hypot(down, right * recording.sector.aspect) * recording.unit_per_pixel)


@dataclass(frozen=True)
class Entry:
    path: Path
    name: str
    """Its path within the folder."""
    cm_per_pixel: float | None = None
    labels: tuple[Label, ...] = ()
    problem: InputError | None = None
    """Why the folder's table makes it unusable."""

    def read(self, limit: int | None = None) -> Recording:
        if self.problem:
            raise self.problem
        return read(self.path, limit).calibrated(self.cm_per_pixel)


def _frame(row: Row, column: str) -> int:
    if (frame := row.number(column)) < 0 or not frame.is_integer():
        raise row.error(f"{column} must be a frame's number, not {row.text(column)!r}")
    return int(frame)


def read_label_table(path: Path) -> dict[str, list[Label]]:
    """By clip. docs/training.md gives the columns."""
    labels = defaultdict(list)
    for row in read_table(path, ["clip", "frame", *_LABEL_COLUMNS]):
        points = np.reshape([row.number(column) for column in _LABEL_COLUMNS], (4, 2))
        labels[row.text("clip").replace("\\", "/")].append(
            Label(_frame(row, "frame"), points, row.text("phase"))
        )
    return dict(labels)


def _measured(path: Path, name: str, rows: list[Row]) -> Entry:
    """The scale is that of the video's first measurement.

    A label needs all three diastolic ones on one frame.
    """
    segments: dict[int, dict[str, np.ndarray]] = defaultdict(dict)
    ends = [np.reshape([row.number(column) for column in _ENDS], (2, 2)) for row in rows]
    for row, segment in zip(rows, ends, strict=True):
        segments[_frame(row, "Frame")][row.text("Calc").lower()] = segment[segment[:, 0].argsort()]
    pixels, length = float(np.linalg.norm(ends[0][1] - ends[0][0])), rows[0].number("CalcValue")
    if not (pixels > 0 and length > 0):
        raise rows[0].error("a measurement of no length gives no scale")
    labels = [
        Label(frame, np.array([calcs["ivsd"][0], *calcs["lvidd"], calcs["lvpwd"][1]]), "ED")
        for frame, calcs in segments.items()
        if {"ivsd", "lvidd", "lvpwd"} <= set(calcs)
    ]
    return Entry(path, name, length / pixels, tuple(labels))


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


def list_clips(folder: Path, split: str | None = None, labels: Path | None = None) -> list[Entry]:
    """Every file or folder of frames under `folder` that looks like a clip.

    `split` is one of an EchoNet-LVH folder's.
    """
    if not folder.is_dir():
        raise InputError(f"{folder}: is not a folder")
    with named(folder):
        files = {path: path.relative_to(folder).as_posix() for path in inputs_under(folder)}
    if labels:
        given = read_label_table(labels)
        if unknown := set(given) - set(map(plain, files.values())):
            raise InputError(f"{labels}: names {min(unknown)!r}, which is not a clip in {folder}")
        entries = [
            Entry(path, name, labels=tuple(given.get(plain(name), ()))) for path, name in files.items()
        ]
    elif table := measurements_in(folder):
        entries = _echonet(table, files, split)
    elif split:
        raise InputError(f"{folder}: has no {MEASUREMENTS}, so it has no split {split!r}")
    else:
        entries = [Entry(path, name) for path, name in files.items()]
    if not entries:
        raise InputError(f"{folder}: holds no clips" + f" in split {split!r}" * bool(split))
    return entries
