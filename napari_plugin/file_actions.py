"""Opening, correcting, saving and exporting, all off the GUI thread."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from qtpy.QtWidgets import QApplication, QDialog, QFileDialog, QInputDialog

from napari_plugin.controller import Controller
from napari_plugin.dialogs.calibration import CalibrationDialog
from napari_plugin.dialogs.files import ask_for_file, ask_for_folder
from napari_plugin.dialogs.sector import SectorDialog
from napari_plugin.dialogs.study import StudyDialog
from napari_plugin.jobs import Jobs
from napari_plugin.panel import Panel
from napari_plugin.results import Results
from napari_plugin.source import Opened, Source, open_or_ask, open_source
from workbench import Recording, Run, command_line, export_comparison, export_run, save_run
from workbench.api.opening import InputOptions, format_sector
from workbench.export.exports import EXPORTS
from workbench.export.saved_run import is_saved_run
from workbench.io import Ambiguous, read_screen


class FileActions:
    def __init__(self, controller: Controller, panel: Panel, results: Results) -> None:
        self._controller, self._panel, self._results = controller, panel, results
        self.jobs = Jobs(panel.status)
        self.dialog: QDialog | None = None
        """The last one opened."""

    def _ask(self, dialog: QDialog) -> None:
        self.dialog = dialog
        dialog.open()

    def open(self, path: Path, options: InputOptions | None = None) -> None:
        """Open it and start scanning; a study or an ambiguous file asks first."""
        options = options or InputOptions()
        self.jobs.submit(
            lambda: open_or_ask(path, options), lambda result: self.show(result, path, options), "Opening…"
        )

    def show(self, result: Opened, path: Path, options: InputOptions) -> None:
        if isinstance(result, Source):
            self.begin(result)
        elif isinstance(result, Ambiguous):
            self._panel.status.value = str(result)
            question = QInputDialog(self._panel)
            question.setWindowTitle("How should this file be read?")
            question.setLabelText(f"Its {result.hint}, likeliest first:")
            question.setComboBoxItems(result.choices)
            question.textValueSelected.connect(
                lambda choice: self.open(path, replace(options, **{result.hint: choice}))
            )
            self._ask(question)
        else:
            self._panel.status.value = f"This folder holds {len(result)} clips."
            study = StudyDialog(result, self._panel)
            study.chosen.connect(self.open)
            self._ask(study)

    def begin(self, source: Source, **given: Any) -> None:
        """Show what the source is for at once: a cine's masks, a saved run as it was, or a scan under way.

        `given` settings replace the panel's, and ask for a scan.
        """
        if on_masks := source.opens_on_masks and not given:
            self._panel.show_masks(True)  # first, so that the run's panes are not made in vain
        self._controller.open(source)
        if not (source.saved or on_masks):
            self._panel.form.update(**given)
            self._panel.show_masks(False)
            self._controller.start()
            self._controller.play_when_scanned = True

    def _run_so_far(self) -> Run | None:
        """A copy, since a paused scan may go on while it is written."""
        run = self._controller.run
        return run and replace(
            run,
            steps=list(run.steps),
            excluded_beats=set(run.excluded_beats),
        )

    def save(self, folder: Path, overwrite: bool = False) -> None:
        """With the pinned runs of the same scan; another patient's never go along."""
        if run := self._run_so_far():
            pins, own = self._results.runs.pinned_like(run), self._controller.run
            others = [pin for pin in pins if pin is not own]
            view = self._controller.view.state() | {"pinned": own in pins}
            self.jobs.write(lambda: save_run(run, folder, overwrite, others, view), folder)

    def export(self, path: Path, what: str, overwrite: bool = False) -> None:
        """`what` is one of EXPORTS, or "comparison" for the pinned runs."""
        pinned = self._results.runs.pinned
        if what == "comparison":
            self.jobs.write(lambda: export_comparison(pinned, path, overwrite), path)
        elif run := self._run_so_far():
            frame = min(self._controller.view.navigator.frame, len(run.steps) - 1)
            self.jobs.write(lambda: export_run(run, path, what, frame=frame, overwrite=overwrite), path)

    def copy_command(self) -> None:
        source, run, clipboard = self._controller.source, self._controller.run, QApplication.clipboard()
        if source and run and clipboard:
            clipboard.setText(command_line(run, str(source.path), source.flags))
            self._panel.status.value = "Copied."

    def ask_to_open(self) -> None:
        if path := QFileDialog.getOpenFileName(self._panel, "Open a clip or a k-space file")[0]:
            self.open(Path(path))

    def ask_to_save(self) -> None:
        if answer := ask_for_folder(self._panel, "run", is_saved_run):
            self.save(*answer)

    def ask_to_export(self) -> None:
        run = self._controller.run
        kinds = {name: export.suffixes for name, export in EXPORTS.items() if run and export.suits(run)}
        kinds |= {"comparison": EXPORTS["figure"].suffixes} if self._results.runs.pinned else {}
        if answer := ask_for_file(self._panel, kinds):
            self.export(*answer)

    def _over_screen(
        self, make: Callable[[np.ndarray, Recording], QDialog], changes: Callable[[Any], dict[str, Any]]
    ) -> None:
        """Show a dialog on the clip's screen, then read the clip again with the options that it `changes`."""
        source = self._controller.source
        if (
            source is None
            or (clip := source.clip) is None
            or not isinstance(recording := source.recording, Recording)
        ):
            return

        def ask(screen: np.ndarray) -> None:
            dialog = make(screen, recording)
            dialog.accepted.connect(lambda: reopen(replace(source.options, **changes(dialog))))
            self._ask(dialog)

        def reopen(options: InputOptions) -> None:
            settings = self._panel.settings
            if options != source.options:
                self.jobs.submit(
                    lambda: open_source(clip, options),
                    lambda new: self.begin(new, **settings.as_dict()),
                    "Reading…",
                )

        self.jobs.submit(lambda: read_screen(clip, source.options, recording.typical_frame), ask)

    def ask_for_calibration(self) -> None:
        self._over_screen(
            lambda screen, recording: CalibrationDialog(screen, recording.sector.aspect, self._panel),
            lambda dialog: {
                name: value for name in ("cm_per_pixel", "fps") if (value := getattr(dialog, name))
            },
        )

    def ask_for_sector(self) -> None:
        self._over_screen(
            lambda screen, recording: SectorDialog(screen, recording.sector, self._panel),
            lambda dialog: {"sector": format_sector(dialog.sector)},
        )
