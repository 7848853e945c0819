"""A dialog around the scanner's whole screen. That picture may name the patient, and goes no further."""

import numpy as np
import pyqtgraph as pg
from qtpy.QtWidgets import QDialog, QDialogButtonBox, QFormLayout, QLabel, QWidget


class ScreenDialog(QDialog):
    def __init__(self, title: str, advice: str, screen: np.ndarray, aspect: float, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.resize(760, 640)
        picture = pg.GraphicsLayoutWidget()
        self.view = picture.addViewBox(lockAspect=aspect, invertY=True, enableMenu=False)
        self.view.addItem(pg.ImageItem(screen, axisOrder="row-major"))
        buttons = QDialogButtonBox(
            QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel
        )
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self._form = QFormLayout(self)
        for part in (QLabel(advice), picture, buttons):
            self._form.addRow(part)

    def add_control(self, label: str, control: QWidget) -> None:
        self._form.insertRow(self._form.rowCount() - 1, label, control)
