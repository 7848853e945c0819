"""Calipers that a user placed on a frame, and the table that lists them."""

from collections import defaultdict
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from workbench.core.errors import InputError
from workbench.echo.caliper_points import POINT_COLUMNS, POINTS
from workbench.echo.recording import Recording
from workbench.echo.sector import DEPTHS, LINES
from workbench.io.tables import InputRow, read_table

UNNAMED = "."
"""The clip of rows that leave it empty."""


class Label(NamedTuple):
    frame: int
    points: np.ndarray
    """(4, 2) rows and columns of the file, nearest the probe first."""
    phase: str = ""
    place: str = "the label"
    """Its table and line, for messages."""

    @property
    def has_points(self) -> bool:
        """A row without them only marks its frame's phase."""
        return bool(np.isfinite(self.points).all())

    def require_frame(self, recording: Recording) -> None:
        if self.phase and (fault := self._frame_fault(recording)):
            raise InputError(fault).at(self.place)

    def lvid(self, recording: Recording) -> float:
        """In the recording's unit."""
        down, right = self.points[2] - self.points[1]
        return float(np.hypot(down, right * recording.sector.aspect) * recording.unit_per_pixel)

    def on_grid(self, recording: Recording) -> np.ndarray:
        """(4, 2) depths and lines. A label that cannot be a measurement of this recording is refused."""
        cells = np.stack(recording.sector.from_pixels(*self.points.T), axis=-1)
        if (
            fault := self._frame_fault(recording)
            or self._place_fault(cells, recording)
            or self._order_fault(cells)
        ):
            raise InputError(fault).at(self.place)
        return cells

    def _frame_fault(self, recording: Recording) -> str | None:
        if self.frame >= recording.frame_count:
            return f"labels frame {self.frame}, but the clip's frames are 0 to {recording.frame_count - 1}"
        return (
            None if recording.frames[self.frame].any() else f"labels frame {self.frame}, which shows no scan"
        )

    def _place_fault(self, cells: np.ndarray, recording: Recording) -> str | None:
        rows, columns = recording.shape
        for name, point, cell in zip(POINTS, self.points, cells, strict=True):
            where = f"{name}, at row {point[0]:g} and column {point[1]:g},"
            if not _is_within(point, recording.shape):
                return f"{where} lies outside the picture of {rows} rows and {columns} columns"
            if not _is_within(cell, (DEPTHS, LINES)):
                return f"{where} lies outside the sector"
        return None

    def _order_fault(self, cells: np.ndarray) -> str | None:
        """Along the calipers' line, which leaves the probe, each point is a pixel or more past the last."""
        span = self.points[-1] - self.points[0]
        is_in_line = (np.diff(self.points, axis=0) @ span >= max(np.hypot(*span), 1)).all()
        if is_in_line and cells[-1, 0] > cells[0, 0]:
            return None
        return f"the points must run away from the probe in the order {', '.join(POINTS)}"


def _is_within(point: np.ndarray, shape: tuple[int, int]) -> bool:
    return bool(((point >= -0.5) & (point <= np.array(shape) - 0.5)).all())


def frame_of(row: InputRow, column: str) -> int:
    if (frame := row.number(column)) < 0 or not frame.is_integer():
        raise row.error(f"{column} must be a frame's number, not {row.text(column)!r}")
    return int(frame)


def read_label_table(path: Path, with_marks: bool = False) -> dict[str, list[Label]]:
    """By clip. docs/training.md gives the columns. Rows without points are kept only `with_marks`."""
    labels = defaultdict(list)
    for row in read_table(path, ["clip", "frame", *POINT_COLUMNS]):
        is_mark = row.has("phase") and not any(map(row.text, POINT_COLUMNS))
        if is_mark and not with_marks:
            continue
        points = np.reshape([np.nan if is_mark else row.number(name) for name in POINT_COLUMNS], (4, 2))
        clip = PurePosixPath(row.text("clip").replace("\\", "/")).as_posix()
        labels[clip].append(Label(frame_of(row, "frame"), points, row.text("phase"), row.place))
    return dict(labels)
