"""The full scan along the calipers, over time."""

import numpy as np
import pyqtgraph as pg
from qtpy.QtCore import QRectF

from napari_plugin.plots.base import TimePlot
from workbench import Run
from workbench.core.pictures import CALIPER_COLOUR


class MModePlot(TimePlot):
    def __init__(self) -> None:
        super().__init__()
        self.setToolTip("The full scan along the calipers' median line, with the estimated walls in blue.")
        self.strip = pg.ImageItem(axisOrder="row-major")
        self.addItem(self.strip)
        self.invertY(True)
        self.hideAxis("left")
        self.walls = [self.plot(pen=pg.mkPen(CALIPER_COLOUR, width=1.5), connect="finite") for _ in range(2)]

    def start(self, run: Run) -> None:
        super().start(run)
        self._pictures = run.modality.pictures(run.recording, run.settings)

    def draw(self, run: Run, frames: range) -> None:
        x = self.places[frames.start : frames.stop]
        if len(x) < 2:
            for item in (self.strip, *self.walls):
                item.clear()
            return
        strip, walls = self._pictures.m_mode(run, frames)
        # An image has even columns, and frames need not come evenly.
        even = np.interp(np.linspace(x[0], x[-1], len(x)), x, np.arange(len(x))).round().astype(int)
        pitch = (x[-1] - x[0]) / (len(x) - 1)
        self.strip.setImage(strip[:, even], levels=(0, max(strip.max(), 1e-30)))
        self.strip.setRect(QRectF(x[0] - pitch / 2, -0.5, pitch * len(x), len(strip)))
        self.setYRange(0, len(strip), padding=0)
        for curve, places in zip(self.walls, walls.T, strict=True):
            curve.setData(x, places)
