"""Opens the workbench as an application."""

import time
from pathlib import Path

# On Windows, torch's libraries fail to load once Qt's have.
import torch  # noqa: F401

# isort: split
import napari
from napari.qt import QtViewer
from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QApplication

from napari_plugin.drops import DropFilter
from napari_plugin.source import Source
from napari_plugin.workbench_widget import Workbench
from workbench import InputError, Settings


def open_window(source: Source, settings: Settings) -> tuple[napari.Viewer, Workbench]:
    """A viewer with the workbench docked and the scan under way; a saved run is shown as it is."""
    viewer = napari.Viewer(title="Linewise")
    viewer.window.resize(1366, 768)
    dock, workbench = viewer.window.add_plugin_dock_widget("napari-linewise", "Workbench")
    window = dock.parent()
    # The trace lies under the pictures alone, which leaves room for the layer list and the panel.
    window.setCorner(Qt.Corner.BottomLeftCorner, Qt.DockWidgetArea.LeftDockWidgetArea)
    window.setCorner(Qt.Corner.BottomRightCorner, Qt.DockWidgetArea.RightDockWidgetArea)
    window.resizeDocks([workbench.results.parent()], [215], Qt.Orientation.Vertical)
    window.findChild(QtViewer).installEventFilter(DropFilter(workbench))
    QApplication.processEvents()
    workbench.panel.show_settings(settings)
    workbench.controller.open(source)
    if source.saved is None:
        workbench.controller.start()
    return viewer, workbench


def replay_when_scanned(workbench: Workbench) -> None:
    """Once the run under way is complete, play it in a loop until the user takes over."""
    controller, timer = workbench.controller, QTimer(workbench)
    run = controller.run
    if run is None:
        return
    expected = run.planned_frames - 1

    def advance() -> None:
        nonlocal expected
        if controller.run is run and controller.scanning:
            return
        if controller.run is not run or controller.frame != expected or controller.editor:
            timer.stop()
            return
        expected = (expected + 1) % len(run.steps)
        controller.go_to(expected)

    timer.timeout.connect(advance)
    timer.start(round(1000 / (run.recording.fps or 30)))


def show(source: Source, settings: Settings, keep_playing: bool) -> None:
    """Returns when the user closes the window."""
    _viewer, workbench = open_window(source, settings)
    if keep_playing:
        replay_when_scanned(workbench)
    napari.run()


def screenshot(source: Source, settings: Settings, path: Path) -> None:
    """Scan to the end, then save a picture of the window."""
    viewer, workbench = open_window(source, settings)
    try:
        while workbench.busy:
            QApplication.processEvents()
            time.sleep(0.01)
        if workbench.controller.failure:
            raise workbench.controller.failure
        if run := workbench.controller.run:
            reliable = [frame for frame, step in enumerate(run.steps) if not step.problem]
            workbench.controller.go_to(reliable[-1] if reliable else len(run.steps) - 1)
        QApplication.processEvents()
        viewer.screenshot(str(path), canvas_only=False, flash=False)
    except OSError as error:
        raise InputError(f"{path}: cannot save the screenshot: {error.strerror or error}") from error
    finally:
        viewer.close()
