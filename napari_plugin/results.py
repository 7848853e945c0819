"""The dock under the pictures. Only the tab on show is drawn."""

from qtpy.QtCore import Signal
from qtpy.QtWidgets import QTabWidget, QWidget

from napari_plugin.plots.base import Plot
from napari_plugin.plots.lines import LinesTab
from napari_plugin.plots.losses import LossTab
from napari_plugin.plots.m_mode import MModePlot
from napari_plugin.plots.runs import RunsTab
from napari_plugin.plots.tables import TickTable
from napari_plugin.plots.trace import TracePlot
from workbench import KSpace, Run
from workbench.echo.beat_table import QUANTITIES, BeatTable

_LIVE_FRAMES = 300
"""While a run is under way its plots scroll, so that a frame costs the same however many came before."""


class Results(QTabWidget):
    frame_chosen = Signal(int)
    beat_ticked = Signal(int, bool)
    """A beat's end-diastolic frame, and whether it counts."""

    def __init__(self) -> None:
        super().__init__()
        self.trace, self.m_mode, self.lines = TracePlot(), MModePlot(), LinesTab()
        self.table = TickTable("With 90% intervals against the full scan. Untick a beat to leave it out.")
        self.runs, self.losses = RunsTab(), LossTab()
        tabs: tuple[QWidget, ...] = (self.trace, self.m_mode, self.table, self.lines, self.runs, self.losses)
        for tab, title in zip(
            tabs, ("Trace", "M-mode", "Beats", "Lines", "Compare", "Mask training"), strict=True
        ):
            self.addTab(tab, title)
        self._run: Run | None = None
        self._beats: BeatTable | None = None
        self._frame = 0
        for plot in (self.trace, self.m_mode, self.lines.by_time):
            plot.frame_chosen.connect(self.frame_chosen)
        self.table.ticked.connect(self._tick)
        self.currentChanged.connect(self._draw)

    def _tick(self, row: int, counts: bool) -> None:
        if self._beats:
            self.beat_ticked.emit(int(self._beats.beats[row - 1].end_diastole), counts)

    def use_ink(self, colour: str) -> None:
        for plot in self.findChildren(Plot):
            plot.use_ink(colour)

    def start(self, run: Run) -> None:
        self._run = None
        for tab in (self.trace, self.m_mode, self.lines):
            tab.start(run)
        self.setTabVisible(self.indexOf(self.table), run.measures_lengths)
        self.setTabVisible(self.indexOf(self.losses), isinstance(run.recording, KSpace))
        self.show_run(run)

    def show_run(self, run: Run, beats: BeatTable | None = None) -> None:
        """`beats` is left out while the run is under way."""
        self._run, self._beats = run, beats
        self._draw()

    def show_frame(self, frame: int) -> None:
        self._frame = frame
        self.trace.show_frame(frame)
        self.m_mode.show_frame(frame)
        if self._run and self.currentWidget() is self.lines:
            self.lines.show_frame(self._run, frame)

    def _draw(self) -> None:
        if (run := self._run) is None:
            return
        tab, done, planned = self.currentWidget(), len(run.steps), run.planned_frames
        frames = range(0 if self._beats else max(0, done - _LIVE_FRAMES), done)
        for plot in (self.trace, self.m_mode, self.lines.by_time):
            plot.span(range(frames.start, max(done, min(planned, _LIVE_FRAMES))))
        beats = self._beats or BeatTable([], [], {})
        if tab is self.trace:
            self.trace.draw(run, frames, [frame for beat in beats.beats for frame in beat])
        elif tab is self.m_mode:
            self.m_mode.draw(run, frames)
        elif tab is self.lines:
            self.lines.draw(run, frames)
            self.lines.show_frame(run, self._frame)
        elif tab is self.table:
            keys = [key for key in QUANTITIES if beats.rows and key in beats.rows[0]]
            labels = ["Average", *(f"Frames {ed} to {es}" for ed, es in beats.beats)]
            rows = [
                [label, *(row[key].text() if key in row else "" for key in keys)]
                for label, row in zip(labels, [beats.average, *beats.rows], strict=True)
            ]
            ticks = [None, *(ed not in run.excluded_beats for ed, _ in beats.beats)]
            self.table.fill(["Beat", *(QUANTITIES[key] for key in keys)], rows if keys else [], ticks)
