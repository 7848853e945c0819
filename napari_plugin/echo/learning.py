"""Fine-tuning the task model on the corrected clips, beside the window."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from napari_plugin.controller import Controller
from napari_plugin.dialogs.files import ask_for_file
from napari_plugin.forms import show_progress
from napari_plugin.messages import report
from napari_plugin.panel import Panel
from napari_plugin.results import Results
from napari_plugin.worker import Worker
from workbench import Run

if TYPE_CHECKING:
    from workbench.training.fine_tuning import FineTuning


class LearningFromCorrections:
    def __init__(self, controller: Controller, panel: Panel, results: Results) -> None:
        self._controller, self._panel, self._results = controller, panel, results
        self._controls = panel.corrections
        self.worker: Worker | None = None
        self._tuning: FineTuning | None = None
        self._out = Path()
        self._controls.learn.clicked.connect(self._toggle)

    @property
    def _corrected(self) -> list[Run]:
        runs = [*(kept.run for kept in self._results.runs.kept), self._controller.run]
        return [run for run in runs if run and run.uncorrected]

    def _toggle(self) -> None:
        if self.worker:
            self.worker.stop()
        elif len({run.recording for run in self._corrected}) < 2:
            self._controls.learned.value = (
                "Correct calipers on two clips or more first; five is a good start."
            )
        elif answer := ask_for_file(self._panel, {"model": (".safetensors",)}):
            self.start(answer[0], answer[2])

    def start(self, out: Path, overwrite: bool = False) -> None:
        # Copies, since the user may go on correcting.
        runs, settings = (
            [replace(run, steps=list(run.steps)) for run in self._corrected],
            self._panel.settings,
        )

        def turns() -> Iterator[None]:
            from workbench.training import fine_tuning  # needs torch, which is slow to import

            self._tuning = fine_tuning.FineTuning(runs, out, settings, fine_tuning.STEPS, overwrite)
            return self._tuning.turns()

        # Cleared first, since the worker's thread sets it as soon as it starts.
        self._tuning, self._out = None, out
        self.worker = Worker(turns)
        self._controls.learned.value = "Learning…"
        self.worker.resume()

    def close(self) -> None:
        if self.worker:
            self.worker.close()

    def poll(self) -> None:
        controls, worker, tuning = self._controls, self.worker, self._tuning
        if worker and tuning:
            show_progress(controls.progress, tuning.done, tuning.steps)
        if worker and worker.finished:
            self.worker = None
            self._finish(worker.error)
        controls.learn.text, controls.progress.visible = (
            "Stop" if self.worker else "Learn…",
            bool(self.worker),
        )

    def _finish(self, error: Exception | None) -> None:
        words, outcome = self._controls.learned, self._tuning.outcome if self._tuning else None
        if error:
            report(error, words)
        elif outcome is None:
            words.value = "Stopped; no model was saved."
        elif outcome.after < outcome.before and self._panel.offers("task"):
            self._controller.placing.drop()
            self._panel.form.update(task=str(self._out))
            words.value = f"{outcome} {self._out.name} is now the task: press Run to use it."
        else:
            words.value = f"{outcome} It is saved as {self._out.name}, and the task is unchanged."
