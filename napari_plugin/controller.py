"""Keeps the viewer, the panel and the plots in step with one source and its run."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import napari
from napari.layers import Layer

from napari_plugin.editors import CaliperEditor, Editor, RegionEditor
from napari_plugin.forms import report
from napari_plugin.layers import SCAN_NAME, SOURCE_KEY, scan_layer
from napari_plugin.navigation import Navigator
from napari_plugin.overlays import Overlays
from napari_plugin.panel import Panel
from napari_plugin.results import Results
from napari_plugin.source import Source
from napari_plugin.starting_settings import starting_settings, without_foreign_code
from napari_plugin.worker import Scanner
from workbench import KSpace, Run, Settings, summarise
from workbench.echo.beat_table import beat_table
from workbench.export.summary import headline
from workbench.settings import LIVE_FIELDS, format_lines, parse_lines

_WELCOME = "Drop a clip, a study folder, k-space or a saved run on the window, or choose File > Open Sample."


class Controller:
    def __init__(self, viewer: napari.Viewer, panel: Panel, results: Results) -> None:
        self._viewer, self._panel, self._results = viewer, panel, results
        self.navigator = Navigator(viewer)
        self.source: Source | None = None
        self.run: Run | None = None
        self.editor: Editor | None = None
        self.scan_layer: Layer | None = None
        self.overlays: Overlays | None = None
        self._scanner: Scanner | None = None
        self._shown = 0
        self.failure: Exception | None = None
        """What ended the last scan, if it failed."""
        self.play_when_scanned = False
        self.on_clear: Callable[[], None] = lambda: None
        """Removes the layers that others drew for the last source."""
        panel.status.value = _WELCOME
        viewer.dims.events.current_step.connect(self._show_frame)

    @property
    def scanning(self) -> bool:
        """From the start of a run until its end has been shown."""
        return self._scanner is not None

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
            branch = self.run.branch(self.navigator.frame)
            if self.run is self.source.saved:
                branch.settings = without_foreign_code(branch.settings, self._panel.settings)
            self._begin(self.source, branch).resume()

    def pause(self) -> None:
        if self._scanner:
            self._scanner.pause()

    def stop(self) -> None:
        if self._scanner:
            self._scanner.stop()

    def pin(self) -> None:
        if self.source and self.run:
            self._results.runs.keep(self.source, self.run, pinned=True)
            self._results.setCurrentWidget(self._results.runs)

    def toggle_play(self) -> None:
        self.navigator.play(None if self.navigator.playing or self.scanning else self.run)

    def count_beat(self, end_diastole: int, counts: bool) -> None:
        if self.run:
            (self.run.excluded_beats.discard if counts else self.run.excluded_beats.add)(end_diastole)
            self._show_outcome(self.run)

    def rule_lines(self, rule: str, lines: range) -> None:
        """Force or forbid `lines`, or "free" them all."""
        ruled = {
            name: set(parse_lines(getattr(self._panel.settings, name))) - set(lines)
            for name in ("force", "forbid")
        }
        ruled = (
            {name: set() for name in ruled} if rule == "free" else ruled | {rule: ruled[rule] | set(lines)}
        )
        self._panel.form.update(**{name: format_lines(chosen) for name, chosen in ruled.items()})
        when = "the next frame" if self.scanning else "the next run"
        settings = self._panel.settings
        self._panel.status.value = (
            f"From {when}, forced: {settings.force or 'none'}; forbidden: {settings.forbid or 'none'}."
        )

    def setting_edited(self, name: str) -> None:
        if name in LIVE_FIELDS:
            # A reopened run's own changes would otherwise undo the edit part of the way through.
            self._panel.form.values = replace(self._panel.settings, changes=None)
        settings, source = self._panel.settings, self.source
        if source and isinstance(source.recording, KSpace) and settings.slice not in (None, source.slice):
            self.open(replace(source, saved=None, slice=settings.slice), settings)

    def view_state(self) -> dict[str, Any]:
        """What `Run.view` stores."""
        own = self.overlays.own if self.overlays else {}
        return {
            "frame": self.navigator.frame,
            "sample": self._panel.sample.value,
            "tab": self._results.tabText(self._results.currentIndex()),
            "hidden": [
                name for name, layer in own.items() if not layer.visible or layer not in self._viewer.layers
            ],
        }

    def close(self) -> None:
        """Touches no widget, so it is safe while the window is being destroyed."""
        self._viewer.dims.events.current_step.disconnect(self._show_frame)
        if self._scanner:
            self._scanner.close()

    def toggle_editor(self) -> None:
        """Offer calipers or a region to drag on this frame, or do without them again."""
        self.stop()
        self.navigator.play(None)
        if self.editor or self._panel.settings.calipers or self._panel.settings.region:
            self._drop_editor()
        elif self.source and isinstance(self.source.recording, KSpace):
            self.editor = RegionEditor(self._viewer, self.source)
        elif self.source:
            steps, frame = self.run.steps if self.run else [], self.navigator.frame
            guess = steps[frame].reference_points if frame < len(steps) else None
            self.editor = CaliperEditor(self._viewer, self.source, frame, guess)

    def poll(self) -> None:
        """Catch up with the layer list and the scanning thread; cheap when nothing has changed."""
        newest = next(
            (layer for layer in reversed(self._viewer.layers) if SOURCE_KEY in layer.metadata), None
        )
        if newest is not self.scan_layer:
            self._adopt(newest)
        if self.editor and not self.editor.active:
            self.editor = None
        if self._scanner:
            self._follow(self._scanner)
        elif self.run:
            self.navigator.advance(self.run)
        self._enable_buttons()

    def follow_tab(self) -> None:
        if self._panel.shows_masks:
            self.pause()
        if self._panel.shows_masks != (self.overlays is None):
            self._show_overlays()

    def _show_overlays(self) -> None:
        """The run's panes, unless the masks' are on show.

        Any that the user deleted come back with a new run.
        """
        wanted = not self._panel.shows_masks
        overlays = self.overlays
        if overlays and not (
            wanted and overlays.source is self.source and len(overlays.layers) == len(overlays.own)
        ):
            overlays.remove()
            self.overlays = None
        if self.scan_layer is None or self.source is None or self.run is None:
            return
        self.scan_layer.visible = wanted
        if wanted and self.overlays is None:
            self.overlays = Overlays(self._viewer, self.source, self.run)
            self._viewer.layers.selection.active = self.scan_layer
            self._viewer.reset_view()
        self.redraw()

    def redraw(self) -> None:
        if self.overlays and self.run:
            self.overlays.show(self.run, self._panel.sample.value)
        self._show_frame()

    def _drop_editor(self) -> None:
        if self.editor:
            self.editor.remove()
        self.editor, settings = None, self._panel.settings
        self._panel.form.update(
            task=Settings.task if settings.calipers else settings.task, calipers=None, region=None
        )

    def _clear_layers(self) -> None:
        """The last source's go before the next one's come, since napari cannot show both in their units."""
        self.on_clear()
        self._drop_editor()
        if self.overlays:
            self.overlays.remove()
        self.overlays = None
        if self.scan_layer in self._viewer.layers:
            self._viewer.layers.remove(self.scan_layer)

    def _retire(self) -> None:
        """End the scan, and keep its frames among the earlier runs."""
        if self._scanner:
            self._scanner.stop()
        self._scanner, self.navigator.marks = None, []
        self.navigator.play(None)
        if self.source and self.run:
            self._results.runs.keep(self.source, self.run)

    def _adopt(self, layer: Layer | None) -> None:
        self._retire()
        if layer is None:
            # The user deleted the scan; the run's finished frames can still be saved.
            self.scan_layer = self.source = None
            self._panel.status.value = _WELCOME
            return
        self._clear_layers()
        layer.name = SCAN_NAME if layer.name.startswith(f"{SCAN_NAME} [") else layer.name
        source: Source = layer.metadata[SOURCE_KEY]
        same_kind = self.run is None or isinstance(self.run.recording, type(source.recording))
        self.scan_layer, self.source = layer, source
        self._panel.notes.value = " ".join(source.recording.notes)
        self._panel.status.value = "Press Run to scan."
        self._panel.show_source(source, starting_settings(source, self._panel.settings, same_kind))
        self._show_run(source.saved or Run(source.recording, self._panel.settings))
        bar = {"position": "bottom_left", "box": False, "font_size": 8, "length": 2}
        self._viewer.canvas.overlays.scale_bar.update({"visible": source.pictures.unit == "cm", **bar})
        self.navigator.go_to(0)
        if source.saved:
            self._show_outcome(source.saved)
            self._restore_view(source.saved.view)

    def _restore_view(self, view: dict[str, Any]) -> None:
        self.navigator.go_to(view.get("frame", 0))
        self._panel.sample.value = view.get("sample", 0)
        titles = list(map(self._results.tabText, range(self._results.count())))
        self._results.setCurrentIndex(titles.index(view["tab"]) if view.get("tab") in titles else 0)
        for name, layer in self.overlays.own.items() if self.overlays else ():
            layer.visible = name not in view.get("hidden", ())

    def _show_run(self, run: Run) -> None:
        self.run, self._shown = run, len(run.steps)
        self._results.start(run)
        self._show_overlays()

    def _begin(self, source: Source, run: Run) -> Scanner:
        self._retire()
        self._show_run(run)
        self._scanner = Scanner(run)
        self._scanner.settings = self._panel.settings
        self._panel.status.value = "Scanning the first frame…"
        return self._scanner

    def _ready_scanner(self) -> Scanner | None:
        """The scan under way, or a new one."""
        self.poll()
        if self.source is None or (self._scanner and not self._scanner.stopping):
            return self._scanner
        if self.editor:
            placed = self.editor.settings
            self._drop_editor()
            self._panel.form.update(**placed)
        run: Run = Run(self.source.recording, self._panel.settings)
        # Planned changes hold for this run, and live ones take over after the last.
        run.replayed = max(run.settings.schedule, default=0)
        self._panel.form.show(run.settings.changed_at(run.replayed))
        return self._begin(self.source, run)

    def _follow(self, scanner: Scanner) -> None:
        scanner.settings = self._panel.settings
        run, finished = scanner.run, scanner.finished
        if len(run.steps) > self._shown:
            self._shown = len(run.steps)
            if self.navigator.frame == self._shown - 1:
                self.redraw()
            self.navigator.go_to(self._shown - 1)
            self._results.show_run(run)
            speed = 1 / run.steps[-1].seconds
            self._panel.status.value = (
                f"Scanned {self._shown} of {run.planned_frames} frames, {speed:.2g} a second."
            )
        if finished:
            self._scanner, self.failure = None, scanner.error
            self._show_outcome(run)
            if scanner.error:
                report(scanner.error, self._panel.status)
            elif self.play_when_scanned and not scanner.stopping:
                self.navigator.play(run)
            self.play_when_scanned = False

    def _show_outcome(self, run: Run) -> None:
        if not run.steps:
            self._panel.status.value = "Press Run to scan."
            return
        summary, beats = summarise(run), beat_table(run)
        advice = [] if summary["reliable"] else ["Use Place calipers to measure a distance yourself."]
        self._panel.status.value = "\n".join([headline(summary), *summary["warnings"], *advice])
        self.navigator.marks = [int(frame) for beat in beats.beats for frame in beat]
        self._results.show_run(run, beats)

    def _show_frame(self, _event: Any = None) -> None:
        if self.run is None or self.overlays is None:
            return
        frame = self.navigator.frame
        self.overlays.show_strokes(frame)
        self._results.show_frame(frame)
        self._panel.reading.value = self.run.reading(frame) if frame < len(self.run.steps) else ""

    def _enable_buttons(self) -> None:
        panel, running = self._panel, bool(self._scanner and self._scanner.running)
        scanned, opened = bool(self.run and self.run.steps) and not running, self.source is not None
        panel.run.enabled = panel.step.enabled = opened and not running
        panel.pause.enabled, panel.stop.enabled, panel.place.enabled = running, self.scanning, opened
        panel.save.enabled = panel.export.enabled = scanned and not panel.shows_masks
        panel.rerun.enabled = panel.pin.enabled = panel.command.enabled = scanned and opened
        panel.play.enabled = scanned and not self.scanning
        panel.earlier.enabled = panel.later.enabled = bool(self.navigator.marks)
        panel.calibrate.enabled = panel.sector.enabled = bool(self.source and self.source.clip)
        panel.play.text = "Hold" if self.navigator.playing else "Play"
        placed = bool(self.editor or panel.settings.calipers or panel.settings.region)
        on_kspace = bool(self.source and isinstance(self.source.recording, KSpace))
        panel.place.text = (("Place calipers", "Use the model"), ("Draw a region", "Whole image"))[on_kspace][
            placed
        ]
