"""Why lines were chosen, and controls to force or forbid them."""

import numpy as np
import pyqtgraph as pg
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QHBoxLayout, QWidget

from napari_plugin.forms import button, column
from napari_plugin.plots.base import Plot, TimePlot
from workbench import Run
from workbench.core.pictures import CALIPER_COLOUR, LINE_COLOUR

_MOST_DOTS = 5000


class LinesTab(QWidget):
    ruled = Signal(str, range)
    """"force", "forbid" or "free", and the lines."""

    def __init__(self) -> None:
        super().__init__()
        self.by_line, self.by_time = Plot(), TimePlot()
        self.by_line.setLabels(bottom="Line", left="Score in this frame")
        self.by_time.setLabel("left", "Line")
        self.scores = self.by_line.plot(pen=CALIPER_COLOUR, fillLevel=0, brush=CALIPER_COLOUR + "50")
        dots = {"pen": None, "symbolPen": None, "symbolBrush": LINE_COLOUR}
        self.chosen = self.by_line.plot(symbol="o", symbolSize=7, **dots)
        self.history = self.by_time.plot(symbol="s", symbolSize=3, **dots)
        self.selection = pg.LinearRegionItem((10, 20), brush="#88888840")
        self.by_line.addItem(self.selection)
        self.buttons = {
            "force": button("Force", "Acquire the lines in the grey band in every frame."),
            "forbid": button("Forbid", "Never acquire the lines in the grey band."),
            "free": button("Free all", "Leave every line to the policy."),
        }
        for rule, control in self.buttons.items():
            control.clicked.connect(lambda _, rule=rule: self.ruled.emit(rule, self._selected()))
        self._column, layout = column(*self.buttons.values()), QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for part, stretch in ((self._column.native, 0), (self.by_line, 1), (self.by_time, 1)):
            layout.addWidget(part, stretch)

    def _selected(self) -> range:
        first, last = map(round, self.selection.getRegion())
        return range(first, last + 1)

    def start(self, run: Run) -> None:
        last = run.recording.line_count - 1
        self.by_time.start(run)
        self.by_time.setYRange(0, last)
        self.by_line.setXRange(0, last)
        self.selection.setBounds((0, last))

    def draw(self, run: Run, frames: range) -> None:
        masks = np.array([step.lines for step in run.steps[frames.start : frames.stop]], bool)
        when, lines = np.nonzero(masks.reshape(-1, run.recording.line_count))
        every = len(when) // _MOST_DOTS + 1
        self.history.setData(self.by_time.places[frames.start + when[::every]], lines[::every])

    def show_frame(self, run: Run, frame: int) -> None:
        self.by_time.show_frame(frame)
        scores, lines = (
            (run.steps[frame].scores, run.steps[frame].lines) if frame < len(run.steps) else (np.empty(0), [])
        )
        self.scores.setData(scores)
        self.chosen.setData(np.flatnonzero(lines), scores[lines])
