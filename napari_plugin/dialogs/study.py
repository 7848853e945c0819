"""Choosing a clip of a study by its thumbnail."""

from qtpy.QtCore import QSize, Signal
from qtpy.QtGui import QIcon, QImage, QPixmap
from qtpy.QtWidgets import QDialog, QLabel, QListWidget, QListWidgetItem, QVBoxLayout, QWidget

from workbench.io.study import THUMBNAIL_SIDE, StudyClip


class StudyDialog(QDialog):
    chosen = Signal(object)

    def __init__(self, clips: list[StudyClip], parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Choose a clip")
        self.resize(820, 520)
        self._clips, self.thumbnails = clips, QListWidget()
        self.thumbnails.setViewMode(QListWidget.ViewMode.IconMode)
        self.thumbnails.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.thumbnails.setMovement(QListWidget.Movement.Static)
        self.thumbnails.setIconSize(QSize(THUMBNAIL_SIDE, THUMBNAIL_SIDE))
        self.thumbnails.setGridSize(QSize(THUMBNAIL_SIDE + 26, THUMBNAIL_SIDE + 50))
        for clip in clips:
            rows, columns = clip.thumbnail.shape
            pixels = clip.thumbnail.tobytes()
            icon = QIcon(
                QPixmap.fromImage(QImage(pixels, columns, rows, columns, QImage.Format.Format_Grayscale8))
            )
            length = "a still" if clip.frames == 1 else f"{clip.frames} frames"
            self.thumbnails.addItem(QListWidgetItem(icon, f"{clip.path.name}\n{length}"))
        self.thumbnails.itemClicked.connect(self._choose)
        self.thumbnails.itemActivated.connect(self._choose)
        layout = QVBoxLayout(self)
        layout.addWidget(QLabel("Click a clip to open it. LVID needs a parasternal long axis."))
        layout.addWidget(self.thumbnails)

    def _choose(self, item: QListWidgetItem) -> None:
        if self.isVisible():
            self.accept()
            self.chosen.emit(self._clips[self.thumbnails.row(item)].path)
