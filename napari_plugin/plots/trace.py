"""The trace with its band and the full-scan reference."""

from collections.abc import Sequence
from html import escape

import numpy as np
import pyqtgraph as pg
from qtpy.QtCore import Qt
from qtpy.QtGui import QPainterPath
from qtpy.QtWidgets import QGraphicsPathItem

from napari_plugin.layers import HANDLE_COLOUR
from napari_plugin.plots.base import TimePlot
from workbench import Run
from workbench.core.pictures import CALIPER_COLOUR, LINE_COLOUR
from workbench.core.trace_plot import band_name


def _stretches(mask: np.ndarray) -> list[slice]:
    """The runs of true values."""
    return list(np.ma.clump_masked(np.ma.array(mask, mask=mask))) if len(mask) else []


def axis_label(run: Run) -> str:
    return escape("{} ({})".format(*run.modality.plotted(run, range(0))[1]))


class TracePlot(TimePlot):
    def __init__(self) -> None:
        super().__init__()
        self._legend = self.addLegend(offset=(5, 1), colCount=5, verSpacing=-6, horSpacing=8)
        self.band, self.unreliable = QGraphicsPathItem(), QGraphicsPathItem()
        for area, name, colour in (
            (self.band, "90% band", CALIPER_COLOUR + "50"),
            (self.unreliable, "Unreliable", "#88888850"),
        ):
            area.setBrush(pg.mkBrush(colour))
            area.setPen(pg.mkPen(None))
            self.addItem(area, ignoreBounds=True)
            self._legend.addItem(
                pg.BarGraphItem(x=[0], height=1, width=1, brush=colour, pen=pg.mkPen(None)), name
            )
        self.estimate = self.plot(name="Estimate", pen=pg.mkPen(CALIPER_COLOUR, width=2), connect="finite")
        self.dots = self.plot(pen=None, symbol="o", symbolSize=5, symbolPen=None, symbolBrush=CALIPER_COLOUR)
        dashed = pg.mkPen(LINE_COLOUR, width=1.5, style=Qt.PenStyle.DashLine)
        self.reference = self.plot(name="Full scan", pen=dashed, connect="finite")
        self.beats = self.plot(name="ED, ES", pen=None, symbol="o", symbolSize=7, symbolBrush="#009e73")
        cross = {"symbol": "x", "symbolSize": 9, "symbolPen": None, "symbolBrush": HANDLE_COLOUR}
        self.corrected = self.plot(pen=None, **cross)

    def start(self, run: Run) -> None:
        super().start(run)
        self.setLabel("left", axis_label(run))
        self._legend.items[0][1].setText(band_name(run.settings))
        self._legend.removeItem(self.reference)
        if not run.is_live:
            self._legend.addItem(self.reference, "Full scan")

    def draw(self, run: Run, frames: range, marks: Sequence[int]) -> None:
        trace, x = run.modality.plotted(run, frames)[0], self.places[frames.start : frames.stop]
        self.estimate.setData(x, trace.trusted(trace.estimate))
        # A curve needs two points, so a reliable frame between unreliable ones is a dot.
        alone = [part.start for part in _stretches(trace.reliable) if part.stop - part.start == 1]
        self.dots.setData(x[alone], trace.estimate[alone])
        self.reference.setData(x, trace.reference)
        marks = [frame for frame in marks if frame in frames]
        values = np.where(np.isfinite(trace.reference), trace.reference, trace.trusted(trace.estimate))
        placed = [frame for frame in run.corrections.calipers if frame in frames]
        for dots, at in ((self.beats, marks), (self.corrected, placed)):
            dots.setData(self.places[at], values[np.array(at, int) - frames.start])

        shown = np.concatenate(
            [*map(trace.trusted, (trace.low, trace.estimate, trace.high)), trace.reference]
        )
        low, high = (np.nanmin(shown), np.nanmax(shown)) if np.isfinite(shown).any() else (0, 1)
        self._legend.setVisible(bool(np.isfinite(trace.low).any()))
        # The legend takes the top of the plot.
        low, high = low - 0.05 * (high - low), high + 0.3 * (high - low)
        self.setYRange(low, high, padding=0)

        band, greyed = QPainterPath(), QPainterPath()
        for part in _stretches(trace.reliable & np.isfinite(trace.low)):
            band.addPath(
                pg.arrayToQPath(np.r_[x[part], x[part][::-1]], np.r_[trace.low[part], trace.high[part][::-1]])
            )
        near = np.arange(max(frames.start - 1, 0), min(frames.stop + 1, len(self.places)))
        for part in _stretches(~trace.reliable):
            ends = np.array([part.start, part.stop]) + frames.start - 0.5
            left, right = np.interp(ends, near, self.places[near])
            greyed.addRect(left, low, right - left, high - low)
        self.band.setPath(band)
        self.unreliable.setPath(greyed)
