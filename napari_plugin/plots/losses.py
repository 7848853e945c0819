"""The training loss of each mask's network, and the masks' scores."""

import numpy as np
import pyqtgraph as pg
import scipy  # loads scipy.ndimage only when it is used
from qtpy.QtWidgets import QHBoxLayout, QWidget

from napari_plugin.plots.base import Plot
from napari_plugin.plots.tables import TickTable
from workbench.core.pictures import SERIES_COLOURS
from workbench.mri.mask_settings import METHODS

_MOST_POINTS = 400
_MORE_COLOURS = ("#f0e442", "#882255")


class LossTab(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.plot, self.table = Plot(), TickTable("Means over the slices of the scan that was scored.")
        self.plot.setLabels(left="L1 loss", bottom="Step")
        self.plot.addLegend(offset=(-1, 1), colCount=4, verSpacing=-8, horSpacing=0, labelTextSize="7pt")
        self.curves = {
            method: self.plot.plot(name=method.replace("_", " "), pen=pg.mkPen(colour, width=1.5))
            for method, colour in zip((*METHODS, "shared"), (*SERIES_COLOURS, *_MORE_COLOURS), strict=True)
        }
        self.table.hide()
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.plot, 6)
        layout.addWidget(self.table, 5)

    def draw(self, losses: dict[str, list[float]]) -> None:
        for method, curve in self.curves.items():
            values = np.array(losses.get(method, []))
            every = len(values) // _MOST_POINTS + 1
            smooth = scipy.ndimage.median_filter(values, 25 * every) if len(values) else values
            curve.setData(np.arange(0, len(values), every), smooth[::every])
        # A far worse mask would flatten the others, and the legend takes the top.
        levels = [np.median(values) for values in list(losses.values()) if values]
        if levels:
            self.plot.setYRange(0, 3 * min(levels), padding=0)

    def show_scores(self, scores: dict[str, dict[str, float]], titles: dict[str, str]) -> None:
        rows = [
            [titles[name], f"{error:.4f}", f"{scores['psnr'][name]:.1f}", f"{scores['ssim'][name]:.4f}"]
            for name, error in scores.get("error", {}).items()
        ]
        self.table.fill(["Mask", "NRMSE", "PSNR (dB)", "SSIM"], rows)
        self.table.setVisible(bool(rows))
