"""Which case is open, and the life of its run: starting, following, branching and ending."""

from collections.abc import Callable
from dataclasses import replace

import napari
from napari.layers import Layer

from napari_plugin.case import Case
from napari_plugin.halves import half_of
from napari_plugin.layers import CASE_KEY, newest_scan, scan_layer
from napari_plugin.layouts import FULL_SCAN, Layout
from napari_plugin.messages import report
from napari_plugin.panel import Panel
from napari_plugin.placing import Placing
from napari_plugin.results import Results
from napari_plugin.run_view import RunView
from napari_plugin.starting_settings import starting_settings, without_foreign_code
from napari_plugin.worker import ScanWorker
from workbench import InputError, Run, Settings

_WELCOME = "Drop a clip, a study folder, k-space or a saved run on the window, or choose File > Open Sample."


class Controller:
    def __init__(self, viewer: napari.Viewer, panel: Panel, results: Results) -> None:
        self._viewer, self._panel, self._runs = viewer, panel, results.runs
        self.view, self.placing = RunView(viewer, panel, results), Placing(viewer, panel.form)
        self.case: Case | None = None
        self._worker: ScanWorker | None = None
        self._last_worker: ScanWorker | None = None
        self.failure: Exception | None = None
        """What ended the last scan, if it failed."""
        self.play_when_scanned = False
        self.on_clear: Callable[[], None] = lambda: None
        """Removes the layers that others drew for the last case."""
        panel.status.value = _WELCOME

    @property
    def run(self) -> Run | None:
        return self.view.run

    @property
    def scanning(self) -> bool:
        """From the start of a run until its end has been shown."""
        return self._worker is not None

    @property
    def scanning_here(self) -> bool:
        """On a thread, rather than in the second process."""
        return bool(self._worker and not self._worker.is_remote)

    @property
    def running(self) -> bool:
        """Scanning, and not paused."""
        return bool(self._worker and self._worker.running)

    def open(self, case: Case, settings: Settings | None = None) -> None:
        self._clear_layers()
        self._viewer.add_layer(Layer.create(*scan_layer(case)))
        self.poll()
        if settings:
            self._panel.form.show(settings)

    def start(self) -> None:
        if worker := self._ready_worker():
            worker.resume()

    def step(self) -> None:
        if worker := self._ready_worker():
            worker.step()

    def rerun(self) -> None:
        """Repeat the run up to the frame on show, and go on from there with the panel's settings."""
        if self.run and self.case:
            frame = min(self.view.navigator.frame, len(self.run.steps))
            settings = Settings(**self.run.settings_until(frame).given())
            if self.run is self.case.saved:
                settings = without_foreign_code(settings, self._panel.settings)
            self._begin(Run(self.run.recording, settings), frame).resume()

    def pause(self) -> None:
        if self._worker:
            self._worker.pause()

    def stop(self) -> None:
        if self._worker:
            self._worker.stop()

    def pin(self) -> None:
        if self.case and self.run:
            self._runs.keep(self.case, self.run, pinned=True)

    def toggle_play(self) -> None:
        self.view.navigator.play(None if self.view.navigator.playing or self.scanning else self.run)

    def toggle_editor(self) -> None:
        self.stop()
        self.view.navigator.play(None)
        if self.case and self.run:
            if self._panel.view.layout.value is Layout.PAIR:
                self._panel.view.layout.value = Layout.LARGE
            self.placing.toggle(self.case, self.run, self.view.navigator.frame)

    def setting_edited(self, name: str) -> None:
        if name in self._panel.settings.live_values():
            # A reopened run's own changes would otherwise undo the edit part of the way through.
            self._panel.form.values = replace(self._panel.settings, changes={})
        settings, case = self._panel.settings, self.case
        if case and (other := half_of(case.recording).reopened(case, settings)):
            self.open(other, settings)

    def convert(self, case: Case, converted: Callable[[Run], Run]) -> None:
        """Show `case` in place of the open one, with every run of it `converted`, and the view as it is."""
        if self.case and self.run:
            self._retire()
            view, settings = self.view.state(), self._panel.settings
            run = self._runs.convert(self.case, case, converted).get(self.run)
            self.view.run = None
            self.open(replace(case, saved=run, pinned=(), view=view), settings)

    def follow_tab(self) -> None:
        if self._panel.shows_masks:
            self.pause()
        self.view.follow_tab()

    def close(self) -> None:
        """Touches no widget, so it is safe while the window is being destroyed."""
        self.view.close()
        if self._worker:
            self._worker.close()

    def poll(self, draw: bool = True) -> None:
        """Catch up with the layer list and the scanning thread; cheap when nothing has changed."""
        if (newest := newest_scan(self._viewer)) is not self.view.scan_layer:
            self._adopt(newest)
        self.view.follow_canvas()
        if self._worker:
            self._follow(self._worker, draw)
        elif draw:
            self.view.navigator.advance()

    def _clear_layers(self) -> None:
        """The last case's go before the next one's come, since napari cannot show both in their units."""
        self.on_clear()
        self.placing.drop()
        self.view.clear()

    def _retire(self) -> None:
        """End the scan, and keep its frames among the earlier runs."""
        self.stop()
        self._worker = None
        self.view.navigator.reset()
        if self.case and self.run:
            self._runs.keep(self.case, self.run)

    def _adopt(self, layer: Layer | None) -> None:
        self._retire()
        if layer is None:
            # The user deleted the scan; the run's finished frames can still be saved.
            self.view.scan_layer = self.case = None
            self._panel.status.value = _WELCOME
            return
        self._clear_layers()
        layer.name = FULL_SCAN if layer.name.startswith(f"{FULL_SCAN} [") else layer.name
        case: Case = layer.metadata[CASE_KEY]
        same_kind = self.run is None or self.run.modality is case.recording.modality
        self.case = case
        self._panel.show_case(case, starting_settings(case, self._panel.settings, same_kind))
        for run in case.pinned:
            self._runs.keep(case, run, pinned=True)
        self.view.open(layer, case.saved or Run(case.recording, self._panel.settings), case.view)

    def _begin(self, run: Run, steered_from: int) -> ScanWorker:
        self._retire()
        if earlier := self._runs.latest_like(run):
            # They belong to the clip, whatever lines it is scanned with.
            run.corrections, run.remarks = earlier.corrections, earlier.remarks
            run.excluded_beats = set(earlier.excluded_beats)
        self.view.show(run)
        self._worker = self._last_worker = ScanWorker(
            run, steered_from, self.case.scanner if self.case else None, self._last_worker
        )
        self._worker.settings = self._panel.settings
        self._panel.status.value = "Scanning the first frame…"
        return self._worker

    def _ready_worker(self) -> ScanWorker | None:
        """The scan under way, or a new one."""
        self.poll()
        if self.case is None or not self.case.can_scan or (self._worker and not self._worker.stopping):
            return self._worker
        try:
            self.placing.accept()
            run: Run = Run(self.case.recording, self._panel.settings)
        except InputError as error:
            report(error, self._panel.status)
            return None
        # Planned changes hold for this run, and live ones take over after the last.
        last = max(run.settings.changes, default=0)
        self._panel.form.show(self._panel.settings.changed_at(last))
        return self._begin(run, last)

    def _follow(self, worker: ScanWorker, draw: bool) -> None:
        # Asked before the steps are counted, so that the last of them is not missed.
        finished, worker.settings = worker.finished, self._panel.settings
        if draw or finished:
            self.view.show_progress()
        if finished:
            self._worker, self.failure = None, worker.error
            worker.run.correct(worker.run.corrections)
            self.view.show_outcome()
            if worker.error:
                report(worker.error, self._panel.status)
            elif not (worker.run.steps or worker.stopping):
                self._panel.status.value = "The scanner gives no more frames; open it again."
            elif self.play_when_scanned and not worker.stopping:
                self.view.navigator.play(worker.run)
            self.play_when_scanned = False
