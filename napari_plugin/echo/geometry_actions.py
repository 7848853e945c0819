"""Correcting a clip's sector and scale on its own screen."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from qtpy.QtWidgets import QDialog

from napari_plugin.case import Case, open_case
from napari_plugin.controller import Controller
from napari_plugin.echo.scale_dialog import ScaleDialog
from napari_plugin.echo.sector_dialog import SectorDialog
from napari_plugin.file_actions import FileActions
from napari_plugin.halves import half_of
from napari_plugin.panel import Panel
from workbench import Recording
from workbench.api.opening import format_sector
from workbench.echo.rescale import in_sector, rescaled
from workbench.io import read_screen


class GeometryActions:
    def __init__(self, controller: Controller, panel: Panel, files: FileActions) -> None:
        self._controller, self._panel, self._files = controller, panel, files
        panel.calibrate.clicked.connect(self.ask_for_scale)
        panel.sector.clicked.connect(self.ask_for_sector)

    def _over_screen(
        self, make: Callable[[np.ndarray, Recording], QDialog], then: Callable[[Case, Any], None]
    ) -> None:
        """Show a dialog on the clip's screen, and hand it on once it is accepted."""
        case = self._controller.case
        if case is None or (path := half_of(case.recording).screen_file(case)) is None:
            return

        recording = case.recording
        assert isinstance(recording, Recording)

        def ask(screen: np.ndarray) -> None:
            dialog = make(screen, recording)
            dialog.accepted.connect(lambda: then(case, dialog))
            self._files.ask(dialog)

        self._files.jobs.submit(lambda: read_screen(path, case.options, recording.typical_frame), ask)

    def ask_for_scale(self) -> None:
        self._over_screen(
            lambda screen, recording: ScaleDialog(screen, recording.sector.aspect, self._panel), self._rescale
        )

    def _rescale(self, case: Case, dialog: ScaleDialog) -> None:
        """The lines and calipers are the same at any scale, so nothing is scanned again."""
        given = {name: value for name in ("cm_per_pixel", "fps") if (value := getattr(dialog, name))}
        if given and case is self._controller.case:
            assert isinstance(case.recording, Recording)
            recording = case.recording.calibrated(**given)
            scaled = replace(case, recording=recording, options=replace(case.options, **given))
            self._controller.convert(scaled, lambda run: rescaled(run, recording))

    def ask_for_sector(self) -> None:
        self._over_screen(
            lambda screen, recording: SectorDialog(screen, recording.sector, self._panel),
            self._reread,
        )

    def _reread(self, case: Case, dialog: SectorDialog) -> None:
        """Read the clip in the new sector, and scan it with the panel's settings."""
        options = replace(case.options, sector=format_sector(dialog.sector))
        earlier, settings = self._controller.run, self._panel.settings.as_dict()

        def scan(new: Case) -> None:
            self._files.begin(new, **settings)
            if earlier and (run := self._controller.run) and run.quantity == earlier.quantity:
                run.corrections = in_sector(
                    earlier.corrections, earlier.recording.sector, run.recording.sector
                )
                run.remarks, run.excluded_beats = earlier.remarks, set(earlier.excluded_beats)

        if options != case.options and case is self._controller.case:
            self._files.jobs.submit(lambda: open_case(case.path, options), scan, "Reading…")
