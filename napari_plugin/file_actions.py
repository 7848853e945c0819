"""Opening, saving and exporting, all off the GUI thread."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from qtpy.QtWidgets import QApplication, QDialog, QFileDialog, QInputDialog, QMenu

from napari_plugin.case import Case, Opened, open_or_ask
from napari_plugin.controller import Controller
from napari_plugin.dialogs.files import ask_for_file, ask_for_folder
from napari_plugin.dialogs.reading import ReadingDialog
from napari_plugin.dialogs.study import StudyDialog
from napari_plugin.halves import half_of
from napari_plugin.jobs import Jobs
from napari_plugin.labels import READING, with_labels
from napari_plugin.panel import Panel
from napari_plugin.results import Results
from sample_data.samples import SCANNER
from workbench import Run, command_line, export_comparison, export_run, save_run
from workbench.api.opening import InputOptions
from workbench.export.exports import EXPORTS
from workbench.export.saved_run import is_saved_run
from workbench.io import Ambiguous


class FileActions:
    def __init__(self, controller: Controller, panel: Panel, results: Results) -> None:
        self._controller, self._panel, self._results = controller, panel, results
        self.jobs, self.menu = Jobs(panel.status), QMenu(panel)
        self.dialog: QDialog | None = None
        """The last one opened."""
        self._unread: tuple[Path, InputOptions] | None = None

    def ask(self, dialog: QDialog) -> None:
        self.dialog = dialog
        dialog.open()

    def open(self, path: Path, options: InputOptions | None = None) -> None:
        """Open it and start scanning; a study or an ambiguous file asks first."""
        options = options or InputOptions()
        self._unread = path, options
        self.jobs.submit(
            lambda: open_or_ask(path, options), lambda result: self.show(result, path, options), "Opening…"
        )

    def show(self, result: Opened, path: Path, options: InputOptions) -> None:
        if isinstance(result, Case):
            self.begin(result)
        elif isinstance(result, Ambiguous):
            self._panel.status.value = with_labels(str(result))
            question = QInputDialog(self._panel)
            question.setWindowTitle("How should this file be read?")
            question.setLabelText(f"{READING.get(result.hint, result.hint)}, likeliest first:")
            question.setComboBoxItems(result.choices)
            question.textValueSelected.connect(
                lambda choice: self.open(path, replace(options, **{result.hint: choice}))
            )
            self.ask(question)
        else:
            self._panel.status.value = f"This folder holds {len(result)} clips."
            study = StudyDialog(result, self._panel)
            study.chosen.connect(self.open)
            self.ask(study)

    def begin(self, case: Case, **given: Any) -> None:
        """Show what the case is for at once: a cine's masks, a saved run as it was, or a scan under way.

        `given` settings replace the panel's, and ask for a scan.
        """
        self._unread = None
        if on_masks := half_of(case.recording).opens_on_masks(case) and not given:
            self._panel.show_masks(True)  # first, so that the run's panes are not made in vain
        self._controller.open(case)
        if not (case.saved or on_masks):
            self._panel.form.update(**given)
            self._panel.show_masks(False)
            self._controller.start()
            self._controller.play_when_scanned = True

    def _run_so_far(self) -> Run | None:
        """A copy, since a paused scan may go on while it is written."""
        if (run := self._controller.run) is None:
            return None
        copy = replace(run, steps=list(run.steps), excluded_beats=set(run.excluded_beats))
        copy.correct(copy.corrections)
        return copy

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
        case, run, clipboard = self._controller.case, self._controller.run, QApplication.clipboard()
        if case and run and clipboard:
            clipboard.setText(command_line(run, str(case.path), case.flags))
            self._panel.status.value = "Copied."

    def ask_to_open(self) -> None:
        if path := QFileDialog.getOpenFileName(self._panel, "Open a clip or a k-space file")[0]:
            self.open(Path(path))

    def ask_to_save(self) -> None:
        if answer := ask_for_folder(self._panel, "run", is_saved_run):
            self.save(*answer)

    def offer_exports(self) -> None:
        """As a menu under the button, since a file dialog hides its list of kinds."""
        run, button = self._controller.run, self._panel.export.native
        kinds = [name for name, export in EXPORTS.items() if run and export.suits(run)]
        self.menu.clear()
        for kind in kinds + ["comparison"] * bool(self._results.runs.pinned):
            self.menu.addAction(f"{kind.capitalize()}…", partial(self.ask_to_export, kind))
        self.menu.popup(button.mapToGlobal(button.rect().bottomLeft()))

    def ask_to_export(self, kind: str) -> None:
        if answer := ask_for_file(self._panel, {kind: EXPORTS.get(kind, EXPORTS["figure"]).suffixes}):
            self.export(*answer)

    def ask_for_scanner(self) -> None:
        question = QInputDialog(self._panel)
        question.setWindowTitle("Live scanner")
        question.setLabelText("Its import path, as package.module:name or file.py:name")
        question.setTextValue(str(SCANNER))
        question.textValueSelected.connect(lambda typed: self.open(Path(typed.strip())))
        self.ask(question)

    def ask_how_to_read(self) -> None:
        """About the file that failed to open, or else the open one."""
        case = self._controller.case
        if not (subject := self._unread or (case and (case.path, case.options))):
            self._panel.status.value = "Open a file first."
            return
        dialog = ReadingDialog(subject[1], self._panel)
        dialog.accepted.connect(lambda: self.open(subject[0], dialog.form.values))
        self.ask(dialog)
