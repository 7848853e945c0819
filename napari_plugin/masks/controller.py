"""Keeps the mask panes, the mask panel and the loss plot in step with a k-space source.

Whatever needs torch is imported inside a job, since that import would stall the window.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import napari

from napari_plugin.dialogs.files import ask_for_file, ask_for_folder
from napari_plugin.forms import report
from napari_plugin.masks.panes import MaskPanes
from napari_plugin.panel import Panel
from napari_plugin.results import Results
from napari_plugin.source import Source
from napari_plugin.worker import Jobs, Worker
from workbench import KSpace
from workbench.export.mask_files import MASK_SUFFIXES, export_mask
from workbench.mri.mask_settings import INDEX, TITLES

if TYPE_CHECKING:
    from napari_plugin.masks.training import Training
    from napari_plugin.masks.views import MaskView, Subject
    from workbench.mri.mask_model import MaskModel


class MaskController:
    def __init__(self, viewer: napari.Viewer, panel: Panel, results: Results) -> None:
        self._viewer, self._controls, self._status, self._results = viewer, panel.masks, panel.status, results
        self._parent = panel
        self._source: Source | None = None
        self.jobs = Jobs(self._failed)
        self.panes: MaskPanes | None = None
        self.view: MaskView | None = None
        self.model: MaskModel | None = None
        """The user's own masks, learned here or opened; the shipped ones stand in where these do not fit."""
        self.training: Training | None = None
        self.failure: BaseException | None = None
        self._worker: Worker | None = None
        self._stale, self._steps_shown = False, -1
        controls = self._controls
        controls.form.on_change = lambda _: self.refresh()
        controls.method.changed.connect(lambda _: self.refresh())
        for control, action in (
            (controls.learn, self.learn),
            (controls.stop, self.stop),
            (controls.compare, self.compare),
            (controls.save, self._ask_to_save),
            (controls.export, self._ask_to_export),
        ):
            control.clicked.connect(action)

    @property
    def busy(self) -> bool:
        return self.jobs.busy or self._stale or self._worker is not None

    def _failed(self, error: BaseException) -> None:
        self.failure = error
        report(error, self._status)

    def _capture(self) -> "Callable[[], Subject]":
        """What is on show now, to be made up later on any thread."""
        source, settings = self._source, self._controls.form.values

        def make() -> "Subject":
            from napari_plugin.masks.views import Subject

            assert source is not None
            assert isinstance(source.recording, KSpace)
            return Subject(source.recording, source.slice, settings)

        return make

    def _fitting_model(self, subject: "Subject") -> "MaskModel | None":
        from napari_plugin.masks.views import shipped_masks

        return next((model for model in (self.model, shipped_masks()) if model and subject.fits(model)), None)

    def refresh(self) -> None:
        """Show the trained masks that fit the settings, or else the closed-form preview."""
        self._stale = self._source is not None

    def _refresh_now(self) -> None:
        self._stale, method, source = False, self._controls.method.value, self._source

        subject_now = self._capture()

        def make() -> "tuple[MaskView, MaskModel | None]":
            subject = subject_now()
            if (model := self._fitting_model(subject)) is None:
                return subject.preview(), None
            shown = method if method in model.networks else "learned"
            chances = model.probabilities if shown == "learned" else model.masks[shown]
            return subject.view(TITLES[shown], model.masks[shown], chances, model.networks[shown]), model

        def show(made: "tuple[MaskView, MaskModel | None]") -> None:
            view, model = made
            if source is self._source:
                self._show(view)
                with self._controls.method.changed.blocked():
                    self._controls.method.choices = [
                        (TITLES[name], name) for name in (model.networks if model else ())
                    ]
                if not self.training:
                    self._results.losses.draw(model.losses if model else {})
                    origin = (
                        "No trained mask fits these settings"
                        if not model
                        else "Your masks"
                        if model is self.model
                        else "The shipped masks"
                    )
                    self._status.value = f"{origin}. Press Learn to train on this scan."

        self.jobs.submit(make, show)

    def _show(self, view: "MaskView") -> None:
        if self.panes and self.panes.grid == (view.reference.shape, view.lines):
            self.panes.show(view)
        elif self._source:
            self.clear()
            self.panes = MaskPanes(self._viewer, self._source, view)
            self._viewer.reset_view()
        self.view = view
        self._controls.reading.value = f"{view.title}: error {view.error:.2%}"

    def clear(self) -> None:
        if self.panes:
            self.panes.remove()
        self.panes = None

    def learn(self) -> None:
        """Resume the stopped training if nothing has changed, or else start one."""
        from napari_plugin.masks.training import Training

        if self._source is None or self._worker:
            return
        if not self._resumable:
            self.training = Training(self._capture()(), self._controls.baselines.value)
        assert self.training is not None
        self._worker = Worker(self.training.turns)
        self._worker.resume()
        self._results.losses.show_scores({})

    @property
    def _resumable(self) -> bool:
        training = self.training
        if training is None or self._source is None or training.complete:
            return False
        return (training.subject, training.baselines) == (self._capture()(), self._controls.baselines.value)

    def stop(self) -> None:
        if self._worker:
            self._worker.stop()

    def close(self) -> None:
        if self._worker:
            self._worker.close()

    def compare(self) -> None:
        subject_now = self._capture()

        def score() -> dict[str, dict[str, float]]:
            from workbench.mri.comparison import compare

            subject = subject_now()
            model = self._fitting_model(subject)
            return compare(model, subject.experiment).scores if model else {}

        def show(scores: dict[str, dict[str, float]]) -> None:
            self._results.losses.show_scores(scores)
            self._say("Scored.")

        self._say("Scoring each mask on every slice…")
        self.jobs.submit(score, show)

    def _say(self, message: str) -> None:
        self._status.value = message

    def open(self, folder: Path) -> None:
        """Saved masks, to apply to the scan on show."""

        def read() -> "MaskModel":
            from workbench.export.saved_masks import load_masks

            return load_masks(folder)

        def adopt(model: "MaskModel") -> None:
            self.model, self.training = model, None
            self._controls.form.show(replace(model.settings, device="auto"))
            self._say("These masks apply to the k-space scan that is open, or to the next one.")
            self.refresh()

        self.jobs.submit(read, adopt)

    def save(self, folder: Path, overwrite: bool = False) -> None:
        from workbench.export.saved_masks import save_masks

        if model := self.model:
            self.jobs.submit(
                lambda: save_masks(model, folder, overwrite), lambda _: self._say(f"Saved {folder.name}.")
            )

    def export(self, path: Path, what: str, overwrite: bool = False) -> None:
        """`what` is "mask" or "probabilities"."""
        if view := self.view:
            values = getattr(view, what)
            self.jobs.submit(
                lambda: export_mask(values, view.lines, path, overwrite),
                lambda _: self._say(f"Saved {path.name}."),
            )

    def _ask_to_save(self) -> None:
        if answer := ask_for_folder(self._parent, "masks", lambda folder: (folder / INDEX).exists()):
            self.save(*answer)

    def _ask_to_export(self) -> None:
        if answer := ask_for_file(self._parent, dict.fromkeys(("mask", "probabilities"), MASK_SUFFIXES)):
            self.export(*answer)

    def poll(self, source: Source | None) -> None:
        """`source` is None unless masks are on show."""
        if source is not self._source:
            self._source, self.view = source, None
            self.clear()
            self.refresh()
            self._results.setCurrentWidget(self._results.losses if source else self._results.trace)
            if source and self.training and self.training.subject.scan is not source.recording:
                self.stop()
                self.model, self.training = self.training.model or self.model, None
        self.jobs.poll()
        if self._worker:
            self._follow(self._worker)
        elif self._stale and not self.jobs.busy:
            self._refresh_now()
        controls, idle = self._controls, self._worker is None
        controls.learn.enabled, controls.stop.enabled = idle, not idle
        controls.learn.text = "Resume" if idle and self._resumable else "Learn"
        controls.compare.enabled = controls.method.enabled = idle and bool(controls.method.choices)
        controls.save.enabled, controls.export.enabled = self.model is not None, self.view is not None
        controls.progress.visible = not idle

    def _follow(self, worker: Worker) -> None:
        finished, training = worker.finished, self.training
        if training and (learner := training.learner) and self._source:
            if training.view is not None and training.view is not self.view:
                self._show(training.view)
            if learner.steps_done != self._steps_shown and self.panes and training.probabilities is not None:
                self._steps_shown = learner.steps_done
                self.panes.show_probabilities(training.probabilities)
                self._results.losses.draw(learner.model.losses)
            self._controls.progress.max, self._controls.progress.value = (
                learner.total_steps,
                learner.steps_done,
            )
            self._say(
                f"{learner.activity}…" if not finished else "Finished." if training.complete else "Stopped."
            )
        if training:
            self.model = training.model or self.model
        if finished:
            self._worker = None
            if worker.error:
                self._failed(worker.error)
            if training and training.model:
                self.refresh()
