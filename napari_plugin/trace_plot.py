"""The LVID trace with its band and the full-scan reference."""

from typing import Any

import numpy as np
from qtpy.QtCore import Qt, Signal
from qtpy.QtGui import QPainterPath
from qtpy.QtWidgets import QGraphicsPathItem

# isort: split
import pyqtgraph as pg  # after qtpy, so that both use the same Qt binding

from napari_plugin.layers import CALIPER_COLOUR, LINE_COLOUR
from workbench import Run
from workbench.echo.beats import Beat


def _stretches(mask: np.ndarray) -> list[slice]:
    """The runs of true values."""
    return list(np.ma.clump_masked(np.ma.array(mask, mask=mask))) if len(mask) else []


class TracePlot(pg.PlotWidget):
    frame_chosen = Signal(int)

    def __init__(self) -> None:
        super().__init__(background=None)
        self.setMinimumHeight(150)
        self.setMouseEnabled(x=True, y=False)
        self.setMenuEnabled(False)
        self.hideButtons()
        self._x = np.zeros(1)
        legend = self.addLegend(offset=(5, 1), colCount=5, verSpacing=-6, horSpacing=8)
        self.band, self.unreliable = QGraphicsPathItem(), QGraphicsPathItem()
        for area, name, colour in (
            (self.band, "90% band", CALIPER_COLOUR + "50"),
            (self.unreliable, "Unreliable", "#88888850"),
        ):
            area.setBrush(pg.mkBrush(colour))
            area.setPen(pg.mkPen(None))
            self.addItem(area, ignoreBounds=True)
            legend.addItem(pg.BarGraphItem(x=[0], height=1, width=1, brush=colour, pen=pg.mkPen(None)), name)
        self.estimate = self.plot(name="Estimate", pen=pg.mkPen(CALIPER_COLOUR, width=2), connect="finite")
        dashed = pg.mkPen(LINE_COLOUR, width=1.5, style=Qt.PenStyle.DashLine)
        self.reference = self.plot(name="Full scan", pen=dashed, connect="finite")
        self.beats = self.plot(name="ED, ES", pen=None, symbol="o", symbolSize=7, symbolBrush="#009e73")
        self.cursor_line = self.addLine(x=0, movable=True, pen=pg.mkPen("#999999"))
        self.cursor_line.sigDragged.connect(lambda line: self._choose(line.value()))
        self.scene().sigMouseClicked.connect(self._clicked)

    def _clicked(self, event: Any) -> None:
        self._choose(self.getViewBox().mapSceneToView(event.scenePos()).x())

    def _choose(self, x: float) -> None:
        self.frame_chosen.emit(int(np.abs(self._x - x).argmin()))

    def show_frame(self, frame: int) -> None:
        self.cursor_line.setValue(self._x[min(frame, len(self._x) - 1)])

    def start(self, run: Run) -> None:
        """Set the axes for a run."""
        times = run.recording.times_s
        self._x = np.arange(len(run.recording.frames), dtype=float) if times is None else times
        self.setLabel("bottom", "Frame" if times is None else "Time (s)")
        self.setLabel("left", f"{'Distance' if run.settings.calipers else 'LVID'} ({run.recording.unit})")
        self.setXRange(self._x[0], self._x[run.planned_frames - 1], padding=0.01)

    def draw(self, run: Run, beats: list[Beat]) -> None:
        trace = run.trace()
        x = self._x[: len(trace.estimate)]
        self.estimate.setData(x, trace.trusted(trace.estimate))
        self.reference.setData(x, trace.reference)
        marked = np.array(beats, int).ravel()
        self.beats.setData(x[marked], trace.estimate[marked])

        shown = np.concatenate([trace.trusted(trace.low), trace.trusted(trace.high), trace.reference])
        low, high = (np.nanmin(shown), np.nanmax(shown)) if np.isfinite(shown).any() else (0, 1)
        # The legend takes the top of the plot.
        low, high = low - 0.05 * (high - low), high + 0.3 * (high - low)
        self.setYRange(low, high, padding=0)

        band, greyed = QPainterPath(), QPainterPath()
        for part in _stretches(trace.reliable):
            band.addPath(
                pg.arrayToQPath(np.r_[x[part], x[part][::-1]], np.r_[trace.low[part], trace.high[part][::-1]])
            )
        for part in _stretches(~trace.reliable):
            left, right = np.interp([part.start - 0.5, part.stop - 0.5], np.arange(len(self._x)), self._x)
            greyed.addRect(left, low, right - left, high - low)
        self.band.setPath(band)
        self.unreliable.setPath(greyed)
