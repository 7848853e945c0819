"""Error against a setting, and the controls that ask for it."""

from html import escape

import numpy as np
import pyqtgraph as pg
from magicgui.widgets import CheckBox, ComboBox, LineEdit
from qtpy.QtWidgets import QHBoxLayout, QWidget

from napari_plugin.forms import button, column, row
from napari_plugin.labels import MAIN
from napari_plugin.plots.base import Plot
from workbench.cohort.design import USUAL
from workbench.cohort.sweep import Sweep
from workbench.core.pictures import series_colours
from workbench.core.policies import POLICIES

_USUAL_VALUES = {"lines": "2,5,10", "samples": "1,4,16", "steps": "1,2,8"}
_POLICIES_A_ROW = 3


class SweepTab(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setting = ComboBox(
            choices=[(MAIN[name], name) for name in _USUAL_VALUES], tooltip="What to vary."
        )
        self.values = LineEdit(value=_USUAL_VALUES["lines"], tooltip="Its values, with commas.")
        self.policies = {name: CheckBox(text=name, value=name in USUAL["policy"]) for name in POLICIES}
        self.start = button("Sweep", "Scan the open input with each value and each ticked policy.")
        self.export = button("Export…", "The plot as PNG, SVG or PDF, or its numbers as CSV.")
        self.plot, ticks = Plot(), list(self.policies.values())
        self.plot.addLegend(offset=(-5, 1), verSpacing=-6)
        self._controls = column(
            row(self.setting, self.values),
            *(row(*ticks[at : at + _POLICIES_A_ROW]) for at in range(0, len(ticks), _POLICIES_A_ROW)),
            row(self.start, self.export),
        )
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self._controls.native, 0)
        layout.addWidget(self.plot, 1)
        self.setting.changed.connect(lambda name: setattr(self.values, "value", _USUAL_VALUES[name]))

    def draw(self, sweep: Sweep) -> None:
        self.plot.clear()
        curves = sweep.curves
        for (policy, name), colour in zip(curves, series_colours([each for each, _ in curves]), strict=True):
            values, errors, low, high = curves[policy, name]
            style = {"symbol": "o", "symbolSize": 6, "symbolPen": None, "symbolBrush": colour}
            self.plot.plot(
                values, errors, name=escape(name), pen=pg.mkPen(colour, width=2), connect="finite", **style
            )
            if (spread := np.isfinite(low)).any():
                middle, height = (low + high)[spread] / 2, (high - low)[spread]
                self.plot.addItem(pg.ErrorBarItem(x=values[spread], y=middle, height=height, pen=colour))
        across, up = map(escape, sweep.axis_titles)
        self.plot.setLabels(bottom=across, left=up)
        self.plot.getAxis("bottom").setTicks([[(point.value, f"{point.value:g}") for point in sweep.points]])
        self.plot.setLimits(yMin=0)
        self.plot.enableAutoRange()
