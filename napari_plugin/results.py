"""The dock under the pictures. Only the tab on show is drawn."""

from collections.abc import Sequence

from qtpy.QtCore import Signal
from qtpy.QtWidgets import QTabWidget, QWidget

from napari_plugin.echo.beats_tab import BeatsTab
from napari_plugin.halves import half_of
from napari_plugin.plots.base import Plot, time_axis
from napari_plugin.plots.lines import LinesTab
from napari_plugin.plots.losses import LossTab
from napari_plugin.plots.m_mode import MModePlot
from napari_plugin.plots.runs import RunsTab
from napari_plugin.plots.sweep import SweepTab
from napari_plugin.plots.trace import TracePlot
from workbench import Run
from workbench.echo.beat_table import BeatTable
from workbench.export.exports import EXPORTS

_PAGE = 600
"""The plots show this many frames at most, so that drawing costs the same however long the recording is."""


class Results(QTabWidget):
    frame_chosen = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.trace, self.m_mode, self.lines = TracePlot(), MModePlot(), LinesTab()
        self.table = BeatsTab()
        self.runs, self.sweep, self.losses = RunsTab(), SweepTab(), LossTab()
        tabs: dict[str, QWidget] = {
            "Trace": self.trace,
            "M-mode": self.m_mode,
            "Beats": self.table,
            "Lines": self.lines,
            "Compare": self.runs,
            "Sweep": self.sweep,
            "Mask training": self.losses,
        }
        for title, tab in tabs.items():
            self.addTab(tab, title)
        self._run: Run | None = None
        self._tables: dict[str, BeatTable] = {}
        self._marks: Sequence[int] = ()
        self._frame, self._page = 0, range(0)
        for plot in (self.trace, self.m_mode, self.lines.by_time):
            plot.frame_chosen.connect(self.frame_chosen)
        self.currentChanged.connect(self._draw)

    def use_ink(self, colour: str) -> None:
        for plot in self.findChildren(Plot):
            plot.use_ink(colour)

    def start(self, run: Run) -> None:
        self._run = None
        for tab in (self.trace, self.m_mode, self.lines):
            tab.start(run)
        self.setTabVisible(self.indexOf(self.table), EXPORTS["beats"].suits(run))
        self.setTabVisible(self.indexOf(self.losses), half_of(run.recording).has_masks and not run.is_live)
        self.show_run(run)

    def show_run(
        self, run: Run, tables: dict[str, BeatTable] | None = None, marks: Sequence[int] = ()
    ) -> None:
        """The beats' `tables` and frames are left out while the run is under way."""
        self._run, self._tables, self._marks = run, tables or {}, marks
        self._draw()

    def show_frame(self, frame: int) -> None:
        self._frame = frame
        self.trace.show_frame(frame)
        self.m_mode.show_frame(frame)
        if frame not in self._page and self.currentWidget() is not self.table:
            self._draw()
        elif self._run and self.currentWidget() is self.lines:
            self.lines.show_frame(self._run, frame)

    def _draw(self) -> None:
        if (run := self._run) is None:
            return
        # The last page is a full one too.
        done = len(run.steps)
        planned = max(done, 1) if run.is_live else run.planned_frames or 0
        start = max(0, min(self._frame // _PAGE * _PAGE, planned - _PAGE))
        self._page = page = range(start, min(start + _PAGE, planned))
        tab, frames = self.currentWidget(), range(start, max(start, min(page.stop, done)))
        axis = time_axis(run) if run.is_live else None
        for plot in (self.trace, self.m_mode, self.lines.by_time):
            if axis:
                plot.use_axis(*axis)
            plot.span(page)
        if tab is self.trace:
            self.trace.draw(run, frames, self._marks)
        elif tab is self.m_mode:
            self.m_mode.draw(run, frames)
        elif tab is self.lines:
            self.lines.draw(run, frames)
            self.lines.show_frame(run, self._frame)
        elif tab is self.table:
            self.table.draw(run, self._tables)
