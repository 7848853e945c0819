"""The docked workbench: builds the parts, and handles files and dialogs off the GUI thread."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import napari
import numpy as np
from qtpy.QtCore import QSize, QTimer
from qtpy.QtWidgets import QFileDialog, QMessageBox, QScrollArea

from napari_plugin.calibration_dialog import CalibrationDialog
from napari_plugin.controller import Controller, report
from napari_plugin.panel import Panel
from napari_plugin.results import Results
from napari_plugin.source import Source, open_source
from workbench import save_run
from workbench.export.saved_run import is_saved_run
from workbench.io import read_screen

_POLL_MS = (25, 500)
_PERIOD_PER_WORK = 2.5
_TALLER_THAN_ANY_SCREEN = 4000


class Workbench(QScrollArea):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        self.panel, self.results = Panel(), Results()
        self.controller = Controller(napari_viewer, self.panel, self.results)
        self.calibration: CalibrationDialog | None = None
        self._polled_at, self._period_ms = time.thread_time(), 0.0
        self._files = ThreadPoolExecutor(1, "linewise-files")
        self._jobs: list[tuple[Future, Callable[[Any], None]]] = []
        self.setWidget(self.panel.container.native)
        self.setWidgetResizable(True)
        self.setMinimumWidth(280)
        napari_viewer.window.add_dock_widget(self.results, name="LVID", area="bottom")
        self.panel.open.clicked.connect(self._ask_to_open)
        self.panel.save.clicked.connect(self._ask_to_save)
        self.panel.calibrate.clicked.connect(self._ask_for_calibration)

        # A docked widget gets no close event. The timer dies with it, and `destroyed` stops the scan.
        controller = self.controller
        self.destroyed.connect(lambda: controller.close())
        self._timer = QTimer(self)
        self._timer.setSingleShot(True)
        self._timer.timeout.connect(self._poll)
        self._poll()

    def sizeHint(self) -> QSize:
        """napari lets a dock grow only to this, and messages of any length need the room."""
        return QSize(self.minimumWidth(), _TALLER_THAN_ANY_SCREEN)

    @property
    def busy(self) -> bool:
        return bool(self._jobs) or self.controller.scanning

    def open(self, path: Path) -> None:
        self._in_background("Opening…", lambda: open_source(path), self.controller.open)

    def save(self, folder: Path, overwrite: bool = False) -> None:
        if (run := self.controller.run) is not None:
            # A paused scan may go on while this is written.
            so_far = replace(run, steps=list(run.steps))
            self._in_background(
                "Saving…", lambda: save_run(so_far, folder, overwrite), lambda _: self._say("Saved.")
            )

    def _say(self, message: str) -> None:
        self.panel.status.value = message

    def _in_background(self, message: str, job: Callable[[], Any], then: Callable[[Any], None]) -> None:
        self._say(message)
        self._jobs.append((self._files.submit(job), then))

    def _poll(self) -> None:
        # Drawing holds the interpreter's lock. Where it is slow, polls are spaced out, so that the
        # window skips frames rather than slowing the scan.
        now = time.thread_time()
        worked_ms, self._polled_at = 1000 * (now - self._polled_at), now
        self._period_ms = 0.7 * self._period_ms + 0.3 * _PERIOD_PER_WORK * worked_ms
        self._timer.start(int(np.clip(self._period_ms, *_POLL_MS)))
        if self._jobs and self._jobs[0][0].done():
            job, then = self._jobs.pop(0)
            if error := job.exception():
                report(error, self.panel)
            else:
                then(job.result())
        self.controller.poll()

    def _ask_to_open(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "Open a DICOM file or a video")[0]:
            self.open(Path(path))

    def _ask_to_save(self) -> None:
        if not (name := QFileDialog.getExistingDirectory(self, "Choose or make a folder for the run")):
            return
        taken = is_saved_run(Path(name))
        question = "This folder already holds a run. Replace it?"
        if not taken or QMessageBox.question(self, "Save run", question) == QMessageBox.StandardButton.Yes:
            self.save(Path(name), overwrite=taken)

    def _ask_for_calibration(self) -> None:
        if (source := self.controller.source) and (clip := source.clip):
            self._in_background("", lambda: read_screen(clip), lambda screen: self._calibrate(source, screen))

    def _calibrate(self, source: Source, screen: np.ndarray) -> None:
        dialog = self.calibration = CalibrationDialog(screen, source.recording.sector.aspect, self)

        def apply() -> None:
            if dialog.cm_per_pixel or dialog.fps:
                settings = self.panel.settings
                recording = source.recording.calibrated(dialog.cm_per_pixel, dialog.fps)
                self.controller.open(replace(source, recording=recording))
                self.panel.show_settings(settings)
                self.controller.start()

        dialog.accepted.connect(apply)
        dialog.open()
