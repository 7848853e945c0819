"""What the plots over time share."""

from typing import Any

import numpy as np
import pyqtgraph as pg
from qtpy.QtCore import Signal

from workbench import Run


class Plot(pg.PlotWidget):
    def __init__(self) -> None:
        super().__init__(background=None)
        self.setMinimumHeight(140)
        self.setMouseEnabled(x=True, y=False)
        self.setMenuEnabled(False)
        self.hideButtons()
        for side in ("left", "bottom"):
            self.getAxis(side).enableAutoSIPrefix(False)

    def use_ink(self, colour: str) -> None:
        for side in ("left", "bottom"):
            self.getAxis(side).setPen(colour)
            self.getAxis(side).setTextPen(colour)
        if legend := self.getPlotItem().legend:
            legend.setLabelTextColor(colour)
            for _, label in legend.items:
                label.setText(label.text)


def time_axis(run: Run) -> tuple[np.ndarray, str]:
    """Where each frame lies on the axis, and the axis's label. A live run has only its frames so far."""
    times = run.times_s if run.is_live else run.recording.times_s
    if times is not None:
        return times, "Time (s)"
    return np.arange(run.recording.frame_count or max(len(run.steps), 1), dtype=float), "Frame"


class TimePlot(Plot):
    """With a cursor at the frame on show; a click or a drag chooses another."""

    frame_chosen = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.places = np.zeros(1)
        self.cursor_line = self.addLine(x=0, movable=True, pen=pg.mkPen("#999999"))
        self.cursor_line.setZValue(10)
        self.cursor_line.sigDragged.connect(lambda line: self._choose(line.value()))
        self.scene().sigMouseClicked.connect(self._clicked)

    def _clicked(self, event: Any) -> None:
        self._choose(self.getViewBox().mapSceneToView(event.scenePos()).x())

    def _choose(self, x: float) -> None:
        self.frame_chosen.emit(int(np.abs(self.places - x).argmin()))

    def show_frame(self, frame: int) -> None:
        self.cursor_line.setValue(self.places[min(frame, len(self.places) - 1)])

    def start(self, run: Run) -> None:
        self.use_axis(*time_axis(run))

    def use_axis(self, places: np.ndarray, label: str) -> None:
        self.places = places
        if label != self.getAxis("bottom").labelText:
            self.setLabel("bottom", label)

    def span(self, frames: range) -> None:
        first, last = self.places[[frames[0], frames[-1]]]
        self.setXRange(*((first, last) if first < last else (first - 1, last + 1)), padding=0.01)
