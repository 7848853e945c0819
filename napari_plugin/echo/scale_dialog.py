"""Asks for the scale and the frame rate that a file lacks."""

import numpy as np
import pyqtgraph as pg
from qtpy.QtWidgets import QDoubleSpinBox, QWidget

from napari_plugin.echo.screen_dialog import ScreenDialog
from napari_plugin.layers import HANDLE_COLOUR


def _optional_number(suffix: str, largest: float) -> QDoubleSpinBox:
    box = QDoubleSpinBox()
    box.setRange(0, largest)
    box.setSuffix(suffix)
    box.setSpecialValueText("leave as it is")
    return box


class ScaleDialog(ScreenDialog):
    def __init__(self, screen: np.ndarray, aspect: float, parent: QWidget) -> None:
        advice = "Drag the ends of the line onto two depth marks, and give the distance between them."
        super().__init__("Scale and rate", advice, screen, aspect, parent)
        self._aspect = aspect
        height, width = screen.shape[:2]
        self.line = pg.LineSegmentROI(
            [(0.5 * width, 0.25 * height), (0.5 * width, 0.75 * height)], pen=HANDLE_COLOUR
        )
        self.view.addItem(self.line)
        self.length, self.rate = _optional_number(" cm", 50), _optional_number(" frames/s", 2000)
        self.add_control("Length of the line", self.length)
        self.add_control("Acquisition rate", self.rate)

    @property
    def cm_per_pixel(self) -> float | None:
        start, end = self.line.listPoints()
        pixels = float(np.hypot((end.x() - start.x()) * self._aspect, end.y() - start.y()))
        return self.length.value() / pixels if self.length.value() and pixels else None

    @property
    def fps(self) -> float | None:
        return self.rate.value() or None
