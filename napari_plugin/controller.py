"""Keeps the viewer, the panel and the trace in step with one source and its run."""

from dataclasses import replace
from typing import Any

import napari
from napari.layers import Layer
from napari.utils.notifications import show_error

from napari_plugin.caliper_editor import CaliperEditor
from napari_plugin.layers import SOURCE_KEY, Overlays, scan_layer
from napari_plugin.panel import Panel
from napari_plugin.results import Results
from napari_plugin.scanner import Scanner
from napari_plugin.source import Source
from workbench import InputError, Run, Settings, summarise
from workbench.echo.beat_table import beat_table
from workbench.export.summary import headline

_WELCOME = "Drop a DICOM file, a video or a saved run on the window, or choose File > Open Sample."


class Controller:
    def __init__(self, viewer: napari.Viewer, panel: Panel, results: Results) -> None:
        self._viewer, self._panel, self._results = viewer, panel, results
        self.source: Source | None = None
        self.run: Run | None = None
        self.editor: CaliperEditor | None = None
        self._scan_layer: Layer | None = None
        self._overlays: Overlays | None = None
        self._scanner: Scanner | None = None
        self._shown = 0
        self.failure: Exception | None = None
        """What ended the last scan, if it failed."""
        panel.status.value = _WELCOME
        panel.run.clicked.connect(self.start)
        panel.step.clicked.connect(self.step)
        panel.pause.clicked.connect(self.pause)
        panel.stop.clicked.connect(self.stop)
        panel.calipers.clicked.connect(self.toggle_calipers)
        results.trace.frame_chosen.connect(self.go_to)
        viewer.dims.events.current_step.connect(self._show_frame)

    @property
    def scanning(self) -> bool:
        """From the start of a run until its end has been shown."""
        return self._scanner is not None

    @property
    def frame(self) -> int:
        return max(0, round(self._viewer.dims.point[-3])) if self._viewer.dims.ndim >= 3 else 0

    def go_to(self, frame: int) -> None:
        if self._viewer.dims.ndim >= 3:
            self._viewer.dims.set_point(-3, frame)

    def open(self, source: Source) -> None:
        self._viewer.add_layer(Layer.create(*scan_layer(source)))
        self.poll()

    def start(self) -> None:
        if scanner := self._ready_scanner():
            scanner.resume()

    def step(self) -> None:
        if scanner := self._ready_scanner():
            scanner.step()

    def pause(self) -> None:
        if self._scanner:
            self._scanner.pause()

    def stop(self) -> None:
        if self._scanner:
            self._scanner.stop()

    def close(self) -> None:
        """Touches no widget, so it is safe while the window is being destroyed."""
        self._viewer.dims.events.current_step.disconnect(self._show_frame)
        if self._scanner:
            self._scanner.close()

    def toggle_calipers(self) -> None:
        """Offer calipers to drag on this frame, or go back to the landmark model."""
        self.stop()
        if self.editor or self._panel.settings.calipers:
            self._drop_calipers()
        elif self.source:
            steps = self.run.steps if self.run else []
            guess = steps[self.frame].reference_points if self.frame < len(steps) else None
            self.editor = CaliperEditor(self._viewer, self.source, self.frame, guess)

    def poll(self) -> None:
        """Catch up with the layer list and the scanning thread; cheap when nothing has changed."""
        newest = next(
            (layer for layer in reversed(self._viewer.layers) if SOURCE_KEY in layer.metadata), None
        )
        if newest is not self._scan_layer:
            self._adopt(newest)
        if self.editor and not self.editor.active:
            self.editor = None
        if self._scanner:
            self._follow(self._scanner)
        self._enable_buttons()

    def _drop_calipers(self) -> None:
        if self.editor:
            self.editor.remove()
        self.editor = None
        if self._panel.settings.calipers:
            self._panel.show_settings(replace(self._panel.settings, task=Settings.task, calipers=None))

    def _adopt(self, layer: Layer | None) -> None:
        self.stop()
        self._scanner = None
        if layer is None:
            # The user deleted the scan; the run's finished frames can still be saved.
            self._scan_layer = self.source = None
            self._panel.status.value = _WELCOME
            return
        if self._scan_layer in self._viewer.layers:
            self._viewer.layers.remove(self._scan_layer)
        self._drop_calipers()
        source: Source = layer.metadata[SOURCE_KEY]
        self._scan_layer, self.source = layer, source
        self._panel.notes.value = " ".join(source.recording.notes)
        self._panel.status.value = "Press Run to scan."
        if source.saved:
            self._panel.show_settings(source.saved.settings)
        self._show_run(source, source.saved or Run(source.recording, self._panel.settings))
        bar = {"position": "bottom_left", "box": False, "font_size": 8, "length": 2}
        self._viewer.canvas.overlays.scale_bar.update({"visible": source.recording.unit == "cm", **bar})
        self._viewer.reset_view()
        self.go_to(0)
        if source.saved:
            self._show_outcome(source.saved)

    def _show_run(self, source: Source, run: Run) -> None:
        self.run, self._shown = run, len(run.steps)
        if self._overlays:
            self._overlays.remove()
        self._overlays = Overlays(self._viewer, source, run)
        self._viewer.layers.selection.active = self._scan_layer
        self._results.trace.start(run)
        self._results.show_run(run)
        self._show_frame()

    def _ready_scanner(self) -> Scanner | None:
        """The scan under way, or a new one."""
        self.poll()
        if self._scanner and self._scanner.stopping:
            self._scanner = None
        if self._scanner is None and self.source is not None:
            if self.editor:
                placed: dict[str, Any] = {
                    "task": "calipers",
                    "calipers": self.editor.calipers,
                    "caliper_frame": self.editor.frame,
                }
                self._drop_calipers()
                self._panel.show_settings(replace(self._panel.settings, **placed))
            run = Run(self.source.recording, self._panel.settings)
            self._show_run(self.source, run)
            self._scanner = Scanner(run)
            self._panel.status.value = "Loading the models…"
        return self._scanner

    def _follow(self, scanner: Scanner) -> None:
        scanner.settings = self._panel.settings
        run, finished = scanner.run, scanner.finished
        if len(run.steps) > self._shown:
            self._shown = len(run.steps)
            if self.frame == self._shown - 1 and self._overlays:
                self._overlays.redraw()
                self._show_frame()
            self.go_to(self._shown - 1)
            self._results.show_run(run)
            speed = 1 / run.steps[-1].seconds
            self._panel.status.value = (
                f"Scanned {self._shown} of {run.planned_frames} frames, {speed:.0f} a second."
            )
        if finished:
            self._scanner, self.failure = None, scanner.error
            self._show_outcome(run)
            if scanner.error:
                report(scanner.error, self._panel)

    def _show_outcome(self, run: Run) -> None:
        if not run.steps:
            self._panel.status.value = "Press Run to scan."
            return
        summary = summarise(run)
        advice = [] if summary["reliable"] else ["Use Place calipers to measure a distance yourself."]
        self._panel.status.value = "\n".join([headline(summary), *summary["warnings"], *advice])
        self._results.show_run(run, beat_table(run))

    def _show_frame(self, _event: Any = None) -> None:
        if self.run is None or self._overlays is None:
            return
        frame, text = self.frame, ""
        self._overlays.show_strokes(frame)
        self._results.trace.show_frame(frame)
        if frame < len(self.run.steps):
            step = self.run.steps[frame]
            name, unit = "Distance" if step.settings.calipers else "LVID", self.run.recording.unit
            digits = 2 if unit == "cm" else 0
            value = f"{name} {step.estimate[0]:.{digits}f} ± {step.margin[0]:.{digits}f} {unit}"
            text = f"Unreliable: {step.problem}" if step.problem else value
        self._panel.reading.value = text

    def _enable_buttons(self) -> None:
        panel, running = self._panel, bool(self._scanner and self._scanner.running)
        panel.run.enabled = panel.step.enabled = self.source is not None and not running
        panel.pause.enabled = running
        panel.stop.enabled = self.scanning
        panel.save.enabled = bool(self.run and self.run.steps) and not running
        panel.calipers.enabled = self.source is not None
        panel.calibrate.enabled = bool(self.source and self.source.clip)
        panel.calipers.text = "Use the model" if self.editor or panel.settings.calipers else "Place calipers"


def report(error: BaseException, panel: Panel) -> None:
    message = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    panel.status.value = message
    show_error(message)
