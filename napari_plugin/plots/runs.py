"""Earlier runs: the pinned ones on one plot, and a table of all."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pyqtgraph as pg
from qtpy.QtCore import Qt, Signal
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QHBoxLayout, QWidget

from napari_plugin.case import Case
from napari_plugin.messages import literal
from napari_plugin.plots.base import Plot, time_axis
from napari_plugin.plots.tables import TickTable
from napari_plugin.plots.trace import axis_label
from workbench import Run
from workbench.export.run_comparison import comparison_row, run_colours

_MOST_UNPINNED = 8
_HEADS = ("Run", "Input", "Error", "Coverage", "Reliable", "Transmits", "Frames/s")


@dataclass(eq=False)
class Kept:
    case: Case
    run: Run
    row: dict[str, Any]
    pinned: bool


def _cells(row: dict[str, Any], source: str) -> list[str]:
    error = "" if row["error"] is None else f"{row['error']:.3g} {row['unit']}"
    shares = ("" if row[key] is None else f"{row[key]:.0%}" for key in ("coverage", "reliable"))
    return [row["run"], source, error, *shares, str(row["transmits"]), f"{row['frames/s']:.3g}"]


class RunsTab(QWidget):
    reopened = Signal(object)
    """The `Kept` run that the user wants to see again."""

    def __init__(self) -> None:
        super().__init__()
        self.kept: list[Kept] = []
        self._numbers: dict[tuple, int] = {}
        self.plot = Plot()
        self.table = TickTable("Ticked runs are pinned to the plot. Double-click a run to see it again.")
        self.table.ticked.connect(self._tick)
        self.table.cellDoubleClicked.connect(lambda row, _: self.reopened.emit(self.kept[row]))
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        self.table.setStyleSheet("font-size: 8pt")
        layout.addWidget(self.plot, 1)
        layout.addWidget(self.table, 2)

    @property
    def pinned(self) -> list[Run]:
        """Those of the newest pin's recording and quantity; others would not share its axes."""
        runs = [kept.run for kept in self.kept if kept.pinned]
        return (
            [run for run in self.pinned_like(runs[-1]) if run.quantity == runs[-1].quantity] if runs else []
        )

    def pinned_like(self, run: Run) -> list[Run]:
        """Those of the same recording and slice."""
        pins = (kept.run for kept in self.kept if kept.pinned and kept.run.recording is run.recording)
        return [pin for pin in pins if pin.settings.given().get("slice") == run.settings.given().get("slice")]

    def keep(self, case: Case, run: Run, pinned: bool = False) -> None:
        """Runs that were replaced are kept too, so that pressing Run or opening a file loses nothing."""
        if not run.steps:
            return
        pinned = pinned or any(kept.pinned for kept in self.kept if kept.run is run)
        self.kept = [
            *(kept for kept in self.kept if kept.run is not run),
            Kept(case, run, comparison_row(run), pinned),
        ]
        dropped = [kept for kept in self.kept if not (kept.pinned or kept.run.corrections)][:-_MOST_UNPINNED]
        self.kept = [kept for kept in self.kept if kept not in dropped]
        self._fill()

    def update_row(self, run: Run) -> None:
        """After a correction, which changes the run's error."""
        for kept in (kept for kept in self.kept if kept.run is run):
            kept.row = comparison_row(run)
            self._fill()

    def latest_like(self, run: Run) -> Run | None:
        """The newest that measures the same thing on the same frames."""
        earlier = (kept.run for kept in reversed(self.kept) if kept.run.recording is run.recording)
        return next((each for each in earlier if each.quantity == run.quantity and not run.is_live), None)

    def convert(self, old: Case, new: Case, converted: Callable[[Run], Run]) -> dict[Run, Run]:
        """Replace the runs of a case by those of the same input read anew. Returns what became of each."""
        runs = {kept.run: converted(kept.run) for kept in self.kept if kept.run.recording is old.recording}
        for kept in (kept for kept in self.kept if kept.run in runs):
            kept.case, kept.run = new, runs[kept.run]
            kept.row = comparison_row(kept.run)
        self._fill()
        return runs

    def _fill(self) -> None:
        """Inputs go by number, since a file's name may be a patient's; its tooltip has the name."""
        rows = []
        for kept in self.kept:
            number = self._numbers.setdefault(
                (kept.case.path, kept.case.options.panel), len(self._numbers) + 1
            )
            part = kept.run.settings.given().get("slice")
            rows.append(_cells(kept.row, str(number) if part is None else f"{number}, slice {part}"))
        self.table.fill(_HEADS, rows, [kept.pinned for kept in self.kept])
        for row, kept in enumerate(self.kept):
            if item := self.table.item(row, 1):
                item.setToolTip(literal(kept.case.path.name))
        self._draw()

    def _tick(self, row: int, pinned: bool) -> None:
        if self.kept[row].pinned != pinned:
            self.kept[row].pinned = pinned
            self._draw()

    def _draw(self) -> None:
        self.plot.clear()
        colours = dict(zip(self.pinned, run_colours(self.pinned), strict=True))
        for row, kept in enumerate(self.kept):
            if item := self.table.item(row, 0):
                item.setData(Qt.ItemDataRole.DecorationRole, QColor(colours.get(kept.run, "transparent")))
        for run, colour in colours.items():
            trace, (x, label) = run.modality.plotted(run, range(len(run.steps)))[0], time_axis(run)
            x = x[: len(trace.estimate)]
            self.plot.plot(x, trace.trusted(trace.estimate), pen=pg.mkPen(colour, width=2), connect="finite")
            self.plot.plot(
                x, trace.reference, pen=pg.mkPen("#999999", style=Qt.PenStyle.DashLine), connect="finite"
            )
            self.plot.setLabels(left=axis_label(run), bottom=label)
