"""Asks how to read a file that does not describe itself."""

from qtpy.QtWidgets import QDialog, QDialogButtonBox, QVBoxLayout, QWidget

from napari_plugin.forms import Form
from napari_plugin.labels import READING
from workbench.api.opening import InputOptions


class ReadingDialog(QDialog):
    def __init__(self, options: InputOptions, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Read as")
        self.form = Form(options)
        self._section = self.form.section(READING)
        buttons = QDialogButtonBox(
            QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel
        )
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        layout = QVBoxLayout(self)
        for part in (self._section.native, self.form.problem.native, buttons):
            layout.addWidget(part)
        self.setMinimumWidth(380)

    def accept(self) -> None:
        if self.form.is_valid:
            super().accept()
