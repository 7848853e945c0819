"""The user's corrections of the open run, with undo and redo."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from qtpy.QtCore import QSignalBlocker
from qtpy.QtWidgets import QFileDialog

from napari_plugin.controller import Controller
from napari_plugin.halves import half_of
from napari_plugin.messages import report
from napari_plugin.panel import Panel
from workbench import InputError, Run
from workbench.api.corrections import corrections_from, labels_for
from workbench.core.corrections import Corrections, Phase, Remarks
from workbench.echo.correcting import with_calipers, with_phase


class Correcting:
    def __init__(self, controller: Controller, panel: Panel) -> None:
        self._controller, self._status, self._controls = controller, panel.status, panel.corrections
        self._done: list[tuple[Corrections, int]] = []
        """What each edit replaced, and the frame that it was made on."""
        self._undone: list[tuple[Corrections, int]] = []
        self._run_seen: Run | None = None
        controls = self._controls
        self.keys: dict[str, Callable[[], None]] = {
            "D": lambda: self.mark("ED"),
            "S": lambda: self.mark("ES"),
            "X": lambda: self.mark(None),
            "Control-Z": lambda: self._move(self._done, self._undone),
            "Control-Shift-Z": lambda: self._move(self._undone, self._done),
        }
        buttons = controls.diastole, controls.systole, controls.drop, controls.undo, controls.redo
        for control, action in zip(buttons, self.keys.values(), strict=True):
            control.clicked.connect(action)
        controls.reset.clicked.connect(
            lambda: self._edit(lambda run: run.corrections.without_calipers(self._frame))
        )
        controls.read.clicked.connect(self._ask_for_table)
        # Qt's own signals, since magicgui's text box does not pass its changes on.
        for box in (controls.label, controls.comment):
            box.native.textChanged.connect(lambda *_: self._typed())

    @property
    def run(self) -> Run | None:
        """The open run, if it can be corrected now."""
        run = self._controller.run
        return run if run and run.steps and run.quantity.is_length and not self._controller.running else None

    @property
    def _frame(self) -> int:
        return self._controller.view.navigator.frame

    def place(self, frame: int, points: np.ndarray) -> None:
        self._edit(lambda run: with_calipers(run, frame, points), frame)

    def mark(self, phase: Phase | None) -> None:
        self._edit(lambda run: with_phase(run, self._frame, phase))

    def read_table(self, table: Path) -> None:
        case = self._controller.case
        clip = half_of(case.recording).screen_file(case) if case else None
        self._edit(lambda run: corrections_from(run, labels_for(table, run.recording, clip)))

    def _ask_for_table(self) -> None:
        if name := QFileDialog.getOpenFileName(self._controls.page.native, "Read a label table", "", "*.csv")[
            0
        ]:
            self.read_table(Path(name))

    def _edit(self, edited: Callable[[Run], Corrections], frame: int | None = None) -> None:
        if (run := self.run) is None:
            return
        self._controller.view.navigator.play(None)
        try:
            corrections = edited(run)
        except InputError as error:
            report(error, self._status)
            return
        if corrections != run.corrections:
            self._done.append((run.corrections, self._frame if frame is None else frame))
            self._undone.clear()
            self._use(run, corrections)

    def _move(self, source: list[tuple[Corrections, int]], target: list[tuple[Corrections, int]]) -> None:
        """Undo or redo, and show the frame that changes."""
        if (run := self.run) and source:
            corrections, frame = source.pop()
            target.append((run.corrections, frame))
            self._controller.view.navigator.go_to(frame)
            self._use(run, corrections)

    def _use(self, run: Run, corrections: Corrections) -> None:
        run.correct(corrections)
        self._controller.view.show_outcome()

    def _typed(self) -> None:
        if run := self._controller.run:
            run.remarks = Remarks(self._controls.label.value, self._controls.comment.value)

    def poll(self) -> None:
        controls, run, seen = self._controls, self._controller.run, self._run_seen
        if run is not seen:
            self._run_seen = run
            if not (run and seen and run.corrections is seen.corrections):
                self._done, self._undone = [], []
            label, comment = run.remarks if run else Remarks()
            with QSignalBlocker(controls.label.native), QSignalBlocker(controls.comment.native):
                controls.label.value = label
                controls.comment.native.setPlainText(comment)
        run = self.run
        controls.diastole.enabled = controls.systole.enabled = bool(run and len(run.steps) > 1)
        controls.report.enabled = bool(run)
        controls.read.enabled = bool(run and not run.is_live)
        controls.drop.enabled = bool(run) and self._frame in self._controller.view.navigator.marks
        controls.reset.enabled = bool(run and self._frame in run.corrections.calipers)
        controls.undo.enabled, controls.redo.enabled = bool(run and self._done), bool(run and self._undone)
