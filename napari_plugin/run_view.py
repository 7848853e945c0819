"""Shows one run: in the panes, on the plots and in the panel's words."""

from typing import Any

import napari
from napari.layers import Layer

from napari_plugin.layers import SOURCE_KEY, remove_layers
from napari_plugin.navigation import Navigator
from napari_plugin.overlays import Overlays
from napari_plugin.panel import Panel
from napari_plugin.results import Results
from workbench import Run, summarise
from workbench.echo.beat_table import beat_table, count_beat
from workbench.echo.beats import Beat
from workbench.export.summary import frame_reading, headline

_SCALE_BAR = {"position": "bottom_left", "box": False, "font_size": 8, "length": 2}


class RunView:
    def __init__(self, viewer: napari.Viewer, panel: Panel, results: Results) -> None:
        self._viewer, self._panel, self._results = viewer, panel, results
        self.navigator = Navigator(viewer)
        self.run: Run | None = None
        self.scan_layer: Layer | None = None
        self.overlays: Overlays | None = None
        self._shown, self._doubted = 0, False
        viewer.dims.events.current_step.connect(self._show_frame)

    def close(self) -> None:
        self._viewer.dims.events.current_step.disconnect(self._show_frame)

    def clear(self) -> None:
        remove_layers(self._viewer, [*(self.overlays.layers if self.overlays else ()), self.scan_layer])
        self.overlays = self.scan_layer = None

    def open(self, scan_layer: Layer, run: Run, state: dict[str, Any]) -> None:
        """A new source's layer, with the run that was saved with it or an empty one."""
        self.scan_layer, has_scale = scan_layer, run.recording.cm_per_pixel is not None
        self.show(run)
        self._viewer.canvas.overlays.scale_bar.update({"visible": has_scale, **_SCALE_BAR})
        self.navigator.go_to(0)
        self.show_outcome()
        if run.steps:
            self._restore(state)

    def show(self, run: Run) -> None:
        self.run, self._shown, self._doubted = run, len(run.steps), False
        self._results.start(run)
        self._arrange()

    def follow_tab(self) -> None:
        if self._panel.shows_masks != (self.overlays is None):
            self._arrange()

    def redraw(self) -> None:
        if self.overlays and self.run:
            self.overlays.show(self.run, self._panel.sample.value)
        self._show_frame()

    def show_progress(self) -> None:
        """Draws the newest step alone, however many have come since the last call."""
        if (run := self.run) is None or (done := len(run.steps)) == self._shown:
            return
        self._shown = done
        if self.navigator.frame == done - 1:
            self.redraw()
        self.navigator.go_to(done - 1)
        self._results.show_run(run)
        speed = 1 / run.steps[done - 1].seconds
        self._panel.status.value = (
            f"Scanned {done} of {run.planned_frames} frames, {speed:.{0 if speed >= 1 else 2}f} a second."
        )

    def show_outcome(self) -> None:
        if (run := self.run) is None or not run.steps:
            self._panel.status.value = "Press Run to scan."
            return
        summary, beats = summarise(run), beat_table(run)
        self._doubted = not summary["reliable"]
        advice = ["Use Place calipers to measure a distance yourself."] if self._doubted else []
        self._panel.status.value = "\n".join([headline(run, summary), *summary["warnings"], *advice])
        self.navigator.marks = [int(frame) for beat in beats.beats for frame in beat]
        self._results.show_run(run, beats)
        self._show_reading(run)

    def count_beat(self, beat: Beat, counts: bool) -> None:
        if self.run:
            count_beat(self.run, beat, counts)
            self.show_outcome()

    def state(self) -> dict[str, Any]:
        """What a saved run stores as its `view`."""
        return {
            "frame": self.navigator.frame,
            "sample": self._panel.sample.value,
            "tab": self._results.tabText(self._results.currentIndex()),
            "hidden": self.overlays.hidden if self.overlays else [],
        }

    def _restore(self, state: dict[str, Any]) -> None:
        self.navigator.go_to(state.get("frame", 0))
        self._panel.sample.value = state.get("sample", 0)
        titles = list(map(self._results.tabText, range(self._results.count())))
        self._results.setCurrentIndex(titles.index(state["tab"]) if state.get("tab") in titles else 0)
        for name, layer in self.overlays.own.items() if self.overlays else ():
            layer.visible = name not in state.get("hidden", ())

    def _arrange(self) -> None:
        """The run's panes, unless the masks' are on show. Any that the user deleted come back."""
        wanted, overlays = not self._panel.shows_masks, self.overlays
        if overlays and not (wanted and len(overlays.layers) == len(overlays.own)):
            overlays.remove()
            self.overlays = None
        if self.scan_layer is None or self.run is None:
            return
        self.scan_layer.visible = wanted
        if wanted and self.overlays is None:
            self.overlays = Overlays(self._viewer, self.scan_layer.metadata[SOURCE_KEY], self.run)
            self._viewer.layers.selection.active = self.scan_layer
            self._viewer.reset_view()
        self.redraw()

    def _show_frame(self, _event: Any = None) -> None:
        if self.run is None or self.overlays is None:
            return
        frame = self.navigator.frame
        self.overlays.show_strokes(frame)
        self._results.show_frame(frame)
        self._show_reading(self.run)

    def _show_reading(self, run: Run) -> None:
        frame, reading = self.navigator.frame, ""
        if frame < len(run.steps):
            doubted = self._doubted and not run.steps[frame].problem
            reading = frame_reading(run, frame) + (", in an unreliable run" if doubted else "")
        self._panel.reading.value = reading
