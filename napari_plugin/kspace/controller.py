"""Keeps the masks on show in step with a k-space case, the mask panel and the training.

Whatever needs torch is imported inside a job, since that import would stall the window.
"""

from pathlib import Path
from typing import TYPE_CHECKING

import napari
from qtpy.QtWidgets import QFileDialog

from napari_plugin.case import Case
from napari_plugin.forms import show_progress
from napari_plugin.jobs import Jobs
from napari_plugin.kspace.display import MaskDisplay
from napari_plugin.kspace.files import MaskFiles
from napari_plugin.kspace.learning import Learning
from napari_plugin.kspace.subject import Subject
from napari_plugin.labels import with_labels
from napari_plugin.panel import Panel
from napari_plugin.results import Results
from napari_plugin.torch_setup import prepare_torch
from napari_plugin.worker import Worker
from workbench import InputError, KSpace

if TYPE_CHECKING:
    from napari_plugin.kspace.views import MaskView
    from workbench.mri.masks.comparison import Comparison
    from workbench.mri.masks.model import MaskModel

_INVITATION = "Press Learn to train on this scan."


class MaskController:
    def __init__(self, viewer: napari.Viewer, panel: Panel, results: Results) -> None:
        self._controls, self._status, self._results = panel.masks, panel.status, results
        self.jobs, self.learning = Jobs(panel.status, prepare_torch), Learning()
        self.display = MaskDisplay(viewer, panel.masks)
        self.files = MaskFiles(panel, self.jobs, self.learning, self.display, self.refresh)
        self._case: Case | None = None
        self._stale, self._steps_shown = False, -1
        self._scored: tuple | None = None
        """What the scores on show are of, as `_scorable` gave it."""
        self._outcome = ""
        """How the last training ended."""
        controls = self._controls
        controls.form.on_change = lambda _: self.refresh()
        controls.method.changed.connect(lambda _: self.refresh())
        for control, action in (
            (controls.learn, self.learn),
            (controls.stop, self.learning.stop),
            (controls.compare, lambda: self.compare()),
            (controls.hold_out, self.ask_to_hold_out),
            (controls.save, self.files.ask_to_save),
            (controls.export, self.files.ask_to_export),
        ):
            control.clicked.connect(action)

    @property
    def busy(self) -> bool:
        return self.jobs.busy or self._stale or self.learning.worker is not None

    @property
    def _subject(self) -> Subject | None:
        if self._case is None or not isinstance(self._case.recording, KSpace):
            return None
        return Subject(self._case.recording, self._case.slice, self._controls.form.values)

    @property
    def _scorable(self) -> tuple | None:
        """All that scores depend on. They cover every slice."""
        subject = self._subject
        return (subject.scan, subject.settings, self.learning.model) if subject else None

    def refresh(self) -> None:
        """Soon show the trained masks that fit the settings, or else the closed-form preview."""
        self._stale = self._subject is not None

    def learn(self) -> None:
        if (subject := self._subject) and not self.learning.worker:
            self.learning.start(subject, self._controls.baselines.value)
            self._clear_scores()

    def _clear_scores(self) -> None:
        self._scored = None
        self._results.losses.show_scores({}, {})

    def ask_to_hold_out(self) -> None:
        if name := QFileDialog.getOpenFileName(self._controls.page.native, "Choose a held-out scan")[0]:
            self.compare(Path(name))

    def compare(self, other: Path | None = None) -> None:
        """On the scan on show, or on an `other` one."""
        subject, own, scorable = self._subject, self.learning.model, self._scorable
        training = self.learning.training
        if other:
            outcome = "Scored on the held-out scan."
        elif training and subject and training.subject.scan is subject.scan and training.model:
            outcome = "Scored on the scan that masks were learned on. Use Score on… for a held-out one."
        else:
            outcome = "Scored."

        def score() -> "Comparison | None":
            from napari_plugin.kspace.views import comparison_of

            comparison = comparison_of(subject, own, other) if subject else None
            return comparison if comparison and comparison.scores else None  # scored off the window's thread

        def show(comparison: "Comparison | None") -> None:
            if comparison and scorable == self._scorable:
                self._scored = scorable
                self._results.losses.show_scores(comparison.scores, comparison.titles)
                self._status.value = outcome

        self.jobs.submit(score, show, "Scoring each mask on every slice…")

    def poll(self, case: Case | None, draw: bool) -> None:
        """`case` is None unless masks are on show."""
        learning, controls = self.learning, self._controls
        if case is not self._case:
            self._case = case
            self._show_nothing()
            self.refresh()
            self._results.setCurrentWidget(self._results.losses if case else self._results.trace)
            if case and learning.training and learning.training.subject.scan is not case.recording:
                learning.abandon()
        self.jobs.poll()
        if self._scored and self._scored != self._scorable:
            self._clear_scores()
        if self.display.panes:
            self.display.panes.follow_canvas()
            self.display.panes.limit_slider()
        if learning.worker:
            if draw or learning.worker.finished:
                self._follow(learning.worker)
        elif self._stale and not self.jobs.busy and case and (subject := self._subject):
            self._refresh_now(case, subject)
        idle, resumes = learning.worker is None, learning.can_resume(self._subject, controls.baselines.value)
        controls.learn.enabled, controls.stop.enabled, controls.progress.visible = idle, not idle, not idle
        controls.learn.text = "Resume" if idle and resumes else "Learn"
        controls.compare.enabled = controls.method.enabled = idle and bool(controls.method.choices)
        controls.hold_out.enabled = controls.compare.enabled
        controls.save.enabled, controls.export.enabled = bool(learning.model), bool(self.display.view)

    def _show_nothing(self) -> None:
        self.display.clear()
        self.display.offer(None)
        self._results.losses.draw({})

    def _refresh_now(self, case: Case, subject: Subject) -> None:
        self._stale, method, own = False, self._controls.method.value, self.learning.model

        def make() -> "tuple[MaskView, MaskModel | None] | InputError":
            from napari_plugin.kspace.views import best_view

            try:
                return best_view(subject, own, method)
            except InputError as misfit:
                return misfit

        def show(made: "tuple[MaskView, MaskModel | None] | InputError") -> None:
            if case is not self._case:
                return
            self.jobs.failure = made if isinstance(made, InputError) else None
            if isinstance(made, InputError):
                # Said only where the next view will replace it, since the user is still choosing.
                self._show_nothing()
                self._status.value = with_labels(str(made))
                return
            view, model = made
            self.display.show(case, view)
            self.display.offer(model)
            training = self.learning.training
            if training and training.learner and training.subject == subject:
                losses, words = training.learner.model.losses, [self._outcome]
                words += [model.account] if model and model is training.model else []
            elif model:
                losses, origin = model.losses, "Your masks." if model is own else "The shipped masks."
                words = [origin, model.account, _INVITATION]
            else:
                losses, words = {}, ["No trained mask fits these settings.", _INVITATION]
            self._results.losses.draw(losses)
            self._status.value = " ".join(words)

        self.jobs.submit(make, show)

    def _follow(self, worker: Worker) -> None:
        finished, training, display = worker.finished, self.learning.training, self.display
        if training and (learner := training.learner) and self._case:
            if training.view is not None and training.view is not display.view:
                display.show(self._case, training.view)
            done = learner.steps_done
            if done != self._steps_shown and display.panes and training.probabilities is not None:
                self._steps_shown = done
                display.panes.show_probabilities(training.probabilities)
                self._results.losses.draw(learner.model.losses)
            show_progress(self._controls.progress, done, learner.total_steps)
            ending = "Finished." if training.complete else "Stopped."
            self._status.value = ending if finished else f"{learner.activity}…"
        self.learning.keep_finished()
        if finished:
            self.learning.worker = None
            if worker.error:
                self.jobs.fail(worker.error)
            self._outcome = self._status.value
            if training and training.model:
                self.refresh()
