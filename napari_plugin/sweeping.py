"""Runs a sweep of the open input, or opens a cohort's, and exports it."""

from dataclasses import replace
from pathlib import Path

from napari_plugin.controller import Controller
from napari_plugin.dialogs.files import ask_for_file
from napari_plugin.jobs import Jobs
from napari_plugin.panel import Panel
from napari_plugin.results import Results
from napari_plugin.worker import Worker
from workbench import InputError
from workbench.cohort.design import parse_sweep
from workbench.cohort.sweep import InputSweep, Sweep, cohort_sweep
from workbench.cohort.sweep_export import SUFFIXES, export_sweep


class Sweeping:
    def __init__(self, controller: Controller, panel: Panel, results: Results, jobs: Jobs) -> None:
        self._controller, self._panel, self._results, self._jobs = controller, panel, results, jobs
        self._tab = results.sweep
        self.sweep: Sweep | None = None
        self.worker: Worker | None = None
        self._planned = self._drawn = 0
        self._subject: object = None
        """The case that the sweep on show is of; None for a cohort's."""
        self._tab.start.clicked.connect(self.toggle)
        self._tab.export.clicked.connect(self.ask_to_export)

    def toggle(self) -> None:
        """Start a sweep with the panel's settings, or stop the one under way and keep its points."""
        tab, run = self._tab, self._controller.run
        if self.worker:
            self.worker.stop()
        elif run:
            try:
                setting, values = parse_sweep(f"{tab.setting.value}={tab.values.value}")
                policies: list = [name for name, tick in tab.policies.items() if tick.value]
                if (own := self._panel.settings.policy) not in tab.policies:
                    policies.append(own)
                plan = InputSweep(replace(run, settings=self._panel.settings), setting, values, policies)
            except InputError as error:
                self._jobs.fail(error)
                return
            self._show(plan.sweep, self._controller.case)
            self._planned, self.worker = len(plan.arms), Worker(plan.scan)
            self.worker.resume()

    def open_cohort(self, folder: Path) -> None:
        def show(sweep: Sweep) -> None:
            self.close()
            self.worker = None
            self._show(sweep, None)
            self._panel.status.value = "The cohort's mean errors, with their 95% intervals."

        self._jobs.submit(lambda: cohort_sweep(folder), show, "Opening…")

    def _show(self, sweep: Sweep | None, subject: object) -> None:
        self.sweep, self._subject, self._drawn = sweep, subject, -1
        self._tab.plot.clear()
        if sweep:
            self._results.setCurrentWidget(self._tab)

    def poll(self) -> None:
        case, worker = self._controller.case, self.worker
        if self._subject not in (None, case):
            self._show(None, None)
            if worker:
                worker.stop()
        finished = worker and worker.finished
        if self.sweep and self._drawn != (done := len(self.sweep.points)):
            self._drawn = done
            self._tab.draw(self.sweep)
            if worker:
                self._panel.status.value = f"Swept {done} of {self._planned} scans."
        if worker and finished:
            self.worker = None
            if worker.error:
                self._jobs.fail(worker.error)
        self._tab.start.text = "Stop" if self.worker else "Sweep"
        self._tab.start.enabled = bool(self.worker or (case and case.recording.frame_count))
        self._tab.export.enabled = bool(self.sweep and self.sweep.points)

    def close(self) -> None:
        if self.worker:
            self.worker.close()

    def ask_to_export(self) -> None:
        if self.sweep and (answer := ask_for_file(self._panel, {"sweep": SUFFIXES})):
            sweep, (path, _, overwrite) = replace(self.sweep, points=list(self.sweep.points)), answer
            self._jobs.write(lambda: export_sweep(sweep, path, overwrite), path)
