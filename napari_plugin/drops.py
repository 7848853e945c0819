"""Sends files dropped on the window straight to the workbench."""

from pathlib import Path
from typing import Any

from qtpy.QtCore import QEvent, QObject

from napari_plugin.workbench_widget import Workbench
from workbench.io.listing import common_input


class DropFilter(QObject):
    """napari would ask which reader to use for each video, and then read it on the GUI thread."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__(workbench)
        self._workbench = workbench

    def eventFilter(self, _watched: Any, event: Any) -> bool:
        if event.type() != QEvent.Type.Drop:
            return False
        paths = [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
        if paths:
            self._workbench.open(common_input(paths) or paths[0])
        return bool(paths)
