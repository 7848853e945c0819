"""Opens the workbench as an application."""

import sys
import time
from pathlib import Path
from typing import Any

if sys.platform == "win32":
    # There, torch's libraries fail to load once Qt's have.
    import torch  # noqa: F401

# isort: split
import napari
import numpy as np
from napari.layers import Image, Vectors
from napari.qt import QtViewer
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QApplication, QDockWidget

from napari_plugin.drops import DropFilter
from napari_plugin.layers import CASE_KEY, newest_scan
from napari_plugin.workbench_widget import Workbench
from workbench import InputError

_TITLE = "Linewise"


def _name_the_window(viewer: napari.Viewer) -> None:
    """After the file on show. The title bar is in no screenshot, so a patient's name goes no further."""
    layer = newest_scan(viewer)
    viewer.title = f"{layer.metadata[CASE_KEY].path.name} - {_TITLE}" if layer else _TITLE


def open_window(show: bool = True) -> tuple[napari.Viewer, Workbench]:
    """A viewer with the workbench docked."""
    viewer = napari.Viewer(title=_TITLE, show=False)
    for event in (viewer.layers.events.inserted, viewer.layers.events.removed):
        event.connect(lambda _: _name_the_window(viewer))
    dock, workbench = viewer.window.add_plugin_dock_widget("napari-linewise", "Workbench")
    window = dock.parent()
    # The panel switches the overlays, and the picture needs the room. napari's Window menu brings these back.
    for other in window.findChildren(QDockWidget):
        if window.dockWidgetArea(other) == Qt.DockWidgetArea.LeftDockWidgetArea:
            other.hide()
    # The plots lie under the pictures alone, which leaves the panel its height.
    window.setCorner(Qt.Corner.BottomLeftCorner, Qt.DockWidgetArea.LeftDockWidgetArea)
    window.setCorner(Qt.Corner.BottomRightCorner, Qt.DockWidgetArea.RightDockWidgetArea)
    window.findChild(QtViewer).installEventFilter(DropFilter(workbench))
    if show:
        show_window(viewer, workbench)
        QApplication.processEvents()
    return viewer, workbench


def show_window(viewer: napari.Viewer, workbench: Workbench) -> None:
    viewer.show()
    viewer.window.resize(1366, 768)
    dock: Any = workbench.results.parent()
    dock.parent().resizeDocks([dock], [235], Qt.Orientation.Vertical)


def load_what_layers_need() -> None:
    """napari's first layers import pandas and define every unit, which can be done while a file is read."""
    Image(np.zeros((2, 2)))
    Vectors(ndim=2)


def wait_until_idle(workbench: Workbench) -> None:
    workbench.catch_up()
    while workbench.busy:
        QApplication.processEvents()
        time.sleep(0.01)


def screenshot(viewer: napari.Viewer, workbench: Workbench, path: Path) -> None:
    """Let the work under way end, then save a picture of the window."""
    controller = workbench.controller
    controller.play_when_scanned = False
    try:
        wait_until_idle(workbench)
        if failure := controller.failure or workbench.masks.jobs.failure:
            raise failure
        if (
            (run := controller.run)
            and run.steps
            and not (controller.case and "frame" in controller.case.view)
        ):
            controller.view.navigator.go_to(run.last_reliable_frame)
        QApplication.processEvents()
        viewer.screenshot(str(path), canvas_only=False, flash=False)
    except OSError as error:
        raise InputError(f"{path}: cannot save the screenshot: {error.strerror or error}") from error
    finally:
        viewer.close()
