"""Which source is open, and the life of its run: starting, following, branching and ending."""

from collections.abc import Callable
from dataclasses import replace

import napari
from napari.layers import Layer

from napari_plugin.layers import SCAN_NAME, SOURCE_KEY, newest_scan, scan_layer
from napari_plugin.messages import report
from napari_plugin.panel import Panel
from napari_plugin.placing import Placing
from napari_plugin.results import Results
from napari_plugin.run_view import RunView
from napari_plugin.source import Source
from napari_plugin.starting_settings import starting_settings, without_foreign_code
from napari_plugin.worker import Scanner
from workbench import Run, Settings

_WELCOME = "Drop a clip, a study folder, k-space or a saved run on the window, or choose File > Open Sample."


class Controller:
    def __init__(self, viewer: napari.Viewer, panel: Panel, results: Results) -> None:
        self._viewer, self._panel, self._runs = viewer, panel, results.runs
        self.view, self.placing = RunView(viewer, panel, results), Placing(viewer, panel.form)
        self.source: Source | None = None
        self._scanner: Scanner | None = None
        self.failure: Exception | None = None
        """What ended the last scan, if it failed."""
        self.play_when_scanned = False
        self.on_clear: Callable[[], None] = lambda: None
        """Removes the layers that others drew for the last source."""
        panel.status.value = _WELCOME

    @property
    def run(self) -> Run | None:
        return self.view.run

    @property
    def scanning(self) -> bool:
        """From the start of a run until its end has been shown."""
        return self._scanner is not None

    @property
    def running(self) -> bool:
        """Scanning, and not paused."""
        return bool(self._scanner and self._scanner.running)

    def open(self, source: Source, settings: Settings | None = None) -> None:
        self._clear_layers()
        self._viewer.add_layer(Layer.create(*scan_layer(source)))
        self.poll()
        if settings:
            self._panel.form.show(settings)

    def start(self) -> None:
        if scanner := self._ready_scanner():
            scanner.resume()

    def step(self) -> None:
        if scanner := self._ready_scanner():
            scanner.step()

    def rerun(self) -> None:
        """Repeat the run up to the frame on show, and go on from there with the panel's settings."""
        if self.run and self.source:
            frame = min(self.view.navigator.frame, len(self.run.steps))
            settings = Settings(**self.run.settings_until(frame).given())
            if self.run is self.source.saved:
                settings = without_foreign_code(settings, self._panel.settings)
            self._begin(Run(self.run.recording, settings), frame).resume()

    def pause(self) -> None:
        if self._scanner:
            self._scanner.pause()

    def stop(self) -> None:
        if self._scanner:
            self._scanner.stop()

    def pin(self) -> None:
        if self.source and self.run:
            self._runs.keep(self.source, self.run, pinned=True)

    def toggle_play(self) -> None:
        self.view.navigator.play(None if self.view.navigator.playing or self.scanning else self.run)

    def toggle_editor(self) -> None:
        self.stop()
        self.view.navigator.play(None)
        if self.source and self.run:
            self.placing.toggle(self.source, self.run, self.view.navigator.frame)

    def setting_edited(self, name: str) -> None:
        if name in self._panel.settings.live_values():
            # A reopened run's own changes would otherwise undo the edit part of the way through.
            self._panel.form.values = replace(self._panel.settings, changes={})
        settings, source = self._panel.settings, self.source
        if source and source.is_kspace and settings.slice not in (None, source.slice):
            self.open(replace(source, saved=None, pinned=(), slice=settings.slice), settings)

    def follow_tab(self) -> None:
        if self._panel.shows_masks:
            self.pause()
        self.view.follow_tab()

    def close(self) -> None:
        """Touches no widget, so it is safe while the window is being destroyed."""
        self.view.close()
        if self._scanner:
            self._scanner.close()

    def poll(self, draw: bool = True) -> None:
        """Catch up with the layer list and the scanning thread; cheap when nothing has changed."""
        if (newest := newest_scan(self._viewer)) is not self.view.scan_layer:
            self._adopt(newest)
        if self._scanner:
            self._follow(self._scanner, draw)
        elif draw:
            self.view.navigator.advance()

    def _clear_layers(self) -> None:
        """The last source's go before the next one's come, since napari cannot show both in their units."""
        self.on_clear()
        self.placing.drop()
        self.view.clear()

    def _retire(self) -> None:
        """End the scan, and keep its frames among the earlier runs."""
        self.stop()
        self._scanner = None
        self.view.navigator.reset()
        if self.source and self.run:
            self._runs.keep(self.source, self.run)

    def _adopt(self, layer: Layer | None) -> None:
        self._retire()
        if layer is None:
            # The user deleted the scan; the run's finished frames can still be saved.
            self.view.scan_layer = self.source = None
            self._panel.status.value = _WELCOME
            return
        self._clear_layers()
        layer.name = SCAN_NAME if layer.name.startswith(f"{SCAN_NAME} [") else layer.name
        source: Source = layer.metadata[SOURCE_KEY]
        same_kind = self.run is None or isinstance(self.run.recording, type(source.recording))
        self.source = source
        self._panel.show_source(source, starting_settings(source, self._panel.settings, same_kind))
        for run in source.pinned:
            self._runs.keep(source, run, pinned=True)
        self.view.open(layer, source.saved or Run(source.recording, self._panel.settings), source.view)

    def _begin(self, run: Run, steered_from: int) -> Scanner:
        self._retire()
        self.view.show(run)
        self._scanner = Scanner(run, steered_from)
        self._scanner.settings = self._panel.settings
        self._panel.status.value = "Scanning the first frame…"
        return self._scanner

    def _ready_scanner(self) -> Scanner | None:
        """The scan under way, or a new one."""
        self.poll()
        if self.source is None or (self._scanner and not self._scanner.stopping):
            return self._scanner
        self.placing.accept()
        run: Run = Run(self.source.recording, self._panel.settings)
        # Planned changes hold for this run, and live ones take over after the last.
        last = max(run.settings.changes, default=0)
        self._panel.form.show(self._panel.settings.changed_at(last))
        return self._begin(run, last)

    def _follow(self, scanner: Scanner, draw: bool) -> None:
        # Asked before the steps are counted, so that the last of them is not missed.
        finished, scanner.settings = scanner.finished, self._panel.settings
        if draw or finished:
            self.view.show_progress()
        if finished:
            self._scanner, self.failure = None, scanner.error
            self.view.show_outcome()
            if scanner.error:
                report(scanner.error, self._panel.status)
            elif self.play_when_scanned and not scanner.stopping:
                self.view.navigator.play(scanner.run)
            self.play_when_scanned = False
