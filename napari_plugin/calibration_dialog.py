"""Asks for the scale and the frame rate that a file lacks."""

import numpy as np
from qtpy.QtWidgets import QDialog, QDialogButtonBox, QDoubleSpinBox, QFormLayout, QLabel, QWidget

# isort: split
import pyqtgraph as pg  # after qtpy, so that both use the same Qt binding


def _optional_number(suffix: str, largest: float) -> QDoubleSpinBox:
    box = QDoubleSpinBox()
    box.setRange(0, largest)
    box.setSuffix(suffix)
    box.setSpecialValueText("leave as it is")
    return box


class CalibrationDialog(QDialog):
    """Shows the scanner's whole screen, for its depth marks. That picture goes no further than here."""

    def __init__(self, screen: np.ndarray, aspect: float, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Scale and rate")
        self.resize(760, 640)
        self._aspect = aspect
        height, width = screen.shape[:2]
        self.line = pg.LineSegmentROI(
            [(0.5 * width, 0.25 * height), (0.5 * width, 0.75 * height)], pen="#f0e442"
        )
        picture = pg.GraphicsLayoutWidget()
        view = picture.addViewBox(lockAspect=aspect, invertY=True, enableMenu=False)
        view.addItem(pg.ImageItem(screen, axisOrder="row-major"))
        view.addItem(self.line)
        self.length, self.rate = _optional_number(" cm", 50), _optional_number(" frames/s", 2000)
        buttons = QDialogButtonBox(
            QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel
        )
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        form = QFormLayout(self)
        form.addRow(
            QLabel("Drag the ends of the line onto two depth marks, and give the distance between them.")
        )
        form.addRow(picture)
        form.addRow("Length of the line", self.length)
        form.addRow("Acquisition rate", self.rate)
        form.addRow(buttons)

    @property
    def cm_per_pixel(self) -> float | None:
        start, end = self.line.listPoints()
        pixels = float(np.hypot((end.x() - start.x()) * self._aspect, end.y() - start.y()))
        return self.length.value() / pixels if self.length.value() and pixels else None

    @property
    def fps(self) -> float | None:
        return self.rate.value() or None
