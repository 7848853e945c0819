"""Shows one run: in the panes, on the plots and in the panel's words."""

from typing import Any

import napari
from magicgui.widgets import CheckBox
from napari.layers import Layer

from napari_plugin import layouts
from napari_plugin.case import Case
from napari_plugin.halves import half_of
from napari_plugin.labels import with_labels
from napari_plugin.layers import CASE_KEY, remove_layers
from napari_plugin.layouts import Layout
from napari_plugin.navigation import Navigator
from napari_plugin.overlays import Overlays
from napari_plugin.panel import Panel
from napari_plugin.results import Results
from napari_plugin.strokes import LINES
from workbench import Run, summarise
from workbench.echo.beat_table import beat_tables, count_beat
from workbench.echo.beats import Beat
from workbench.echo.correcting import current_marks
from workbench.echo.marks import Marks, beats_of
from workbench.export.summary import frame_reading, headline

_SCALE_BAR = {"position": "bottom_left", "box": False, "font_size": 8, "length": 2}


class RunView:
    def __init__(self, viewer: napari.Viewer, panel: Panel, results: Results) -> None:
        self._viewer, self._panel, self._results = viewer, panel, results
        self.navigator, self._controls = Navigator(viewer), panel.view
        self.run: Run | None = None
        self.scan_layer: Layer | None = None
        self.overlays: Overlays | None = None
        self._beats: list[Beat] = []
        self._marks: Marks = {}
        self._shown, self._doubted = 0, False
        viewer.dims.events.current_step.connect(self._show_frame)
        self._controls.sample.changed.connect(lambda _: self.redraw())
        for box in (self._controls.layout, self._controls.picture):
            box.changed.connect(lambda _: self.lay_out())
        for switch in (self._controls.lines, self._controls.saliency, self._controls.marks):
            switch.changed.connect(lambda on, switch=switch: self._switched(switch, on))

    def close(self) -> None:
        self._viewer.dims.events.current_step.disconnect(self._show_frame)

    def clear(self) -> None:
        self._viewer.canvas.overlays.text.visible = False
        remove_layers(self._viewer, [*(self.overlays.layers if self.overlays else ()), self.scan_layer])
        self.overlays = self.scan_layer = None

    def open(self, scan_layer: Layer, run: Run, state: dict[str, Any]) -> None:
        """A new case's layer, with the run that was saved with it or an empty one."""
        self.scan_layer, has_scale = scan_layer, run.recording.cm_per_pixel is not None
        self.show(run)
        self._viewer.canvas.overlays.scale_bar.update({"visible": has_scale, **_SCALE_BAR})
        self.navigator.go_to(0)
        self.show_outcome()
        if run.steps:
            self._restore(state)

    def show(self, run: Run) -> None:
        self.run, self._shown, self._doubted = run, len(run.steps), False
        self._beats, self._marks = [], {}
        self._results.start(run)
        self._arrange()

    def follow_tab(self) -> None:
        if self._panel.shows_masks != (self.overlays is None):
            self._arrange()

    def follow_canvas(self) -> None:
        """Keep up with what the user does in napari itself: resizing, zooming and hiding layers."""
        if overlays := self.overlays:
            overlays.follow_canvas()
            hidden = overlays.hidden
            for switch, name in self._switches(overlays.case).items():
                with switch.changed.blocked():
                    switch.value = name not in hidden

    def _switches(self, case: Case) -> dict[CheckBox, str]:
        controls = self._controls
        return {
            controls.lines: LINES,
            controls.saliency: layouts.SALIENCY,
            controls.marks: case.pictures.marks_title,
        }

    def _switched(self, switch: CheckBox, on: bool) -> None:
        if self.overlays:
            self.overlays.hide(self._switches(self.overlays.case)[switch], not on)

    def lay_out(self) -> None:
        layout = self._controls.layout.value
        self._controls.picture.enabled = layout is Layout.LARGE
        if self.overlays:
            self.overlays.lay_out(layout, self._controls.picture.value)

    def redraw(self) -> None:
        if self.overlays and self.run:
            self.overlays.show(self.run, self._controls.sample.value, self._beats)
        self._show_frame()

    def show_progress(self) -> None:
        """Draws the newest step alone, however many have come since the last call."""
        if (run := self.run) is None or (done := len(run.steps)) == self._shown:
            return
        self._shown = done
        if self.overlays:
            self.overlays.make_room(done, growing=True)
        if self.navigator.frame == done - 1:
            self.redraw()
        self.navigator.go_to(done - 1)
        self._results.show_run(run)
        speed, planned = (
            1 / run.steps[done - 1].seconds,
            f" of {run.planned_frames}" * bool(run.planned_frames),
        )
        self._panel.status.value = (
            f"Scanned {done}{planned} frames, {speed:.{0 if speed >= 1 else 2}f} a second."
        )

    def show_outcome(self) -> None:
        if (run := self.run) is None or not run.steps:
            self._panel.status.value = "Press Run to scan."
            return
        summary, tables = summarise(run), beat_tables(run) if run.quantity.is_length else {}
        self._doubted = not summary["reliable"]
        advice = half_of(run.recording).advice if self._doubted and not run.is_live else ()
        self._panel.status.value = with_labels(
            "\n".join([headline(run, summary), *summary["warnings"], *advice])
        )
        self._marks = current_marks(run) if run.quantity.is_length else {}
        self._beats = [beat for beat in beats_of(self._marks) if beat.end_systole < len(run.steps)]
        self.navigator.marks = [frame for frame in self._marks if frame < len(run.steps)]
        self._results.show_run(run, tables, self.navigator.marks)
        self._results.runs.update_row(run)
        if self.overlays:
            self.overlays.make_room(len(run.steps), growing=False)
        self.redraw()

    def count_beat(self, beat: Beat, counts: bool) -> None:
        if self.run:
            count_beat(self.run, beat, counts)
            self.show_outcome()

    def state(self) -> dict[str, Any]:
        """What a saved run stores as its `view`."""
        return {
            "frame": self.navigator.frame,
            "sample": self._controls.sample.value,
            "tab": self._results.tabText(self._results.currentIndex()),
            "hidden": self.overlays.hidden if self.overlays else [],
            "layout": self._controls.layout.value.name,
            "picture": self._controls.picture.value,
            "close_up": self.overlays.close_up if self.overlays else None,
        }

    def _restore(self, state: dict[str, Any]) -> None:
        controls = self._controls
        controls.layout.value = Layout.__members__.get(state.get("layout", ""), controls.layout.value)
        if state.get("picture") in controls.picture.choices:
            controls.picture.value = state["picture"]
        self.navigator.go_to(state.get("frame", 0))
        controls.sample.value = state.get("sample", 0)
        titles = list(map(self._results.tabText, range(self._results.count())))
        self._results.setCurrentIndex(titles.index(state["tab"]) if state.get("tab") in titles else 0)
        if self.overlays:
            for name in list(self.overlays.own) if "hidden" in state else ():
                self.overlays.hide(name, name in state["hidden"])
            if state.get("close_up"):
                self.overlays.show_close_up(state["close_up"])

    def _arrange(self) -> None:
        """The run's panes, unless the masks' are on show. Any that the user deleted come back."""
        wanted, overlays = not self._panel.shows_masks, self.overlays
        if overlays and not (wanted and len(overlays.layers) == len(overlays.own)):
            overlays.remove()
            self.overlays = None
        if self.scan_layer is None or self.run is None:
            return
        if not wanted:
            self.scan_layer.visible, self._panel.reading.value = False, ""
        elif self.overlays is None:
            self.overlays = Overlays(
                self._viewer, self.scan_layer.metadata[CASE_KEY], self.scan_layer, self.run
            )
            self.overlays.make_room(len(self.run.steps), growing=False)
            self.lay_out()
            self._viewer.layers.selection.active = self.scan_layer
        self.redraw()

    def _show_frame(self, _event: Any = None) -> None:
        if self.run is None or self.overlays is None:
            return
        frame = self.navigator.frame
        self.overlays.show_frame(frame)
        self._results.show_frame(frame)
        self._show_reading(self.run)

    def _show_reading(self, run: Run) -> None:
        frame, reading = self.navigator.frame, ""
        if frame < len(run.steps):
            doubted = self._doubted and not run.steps[frame].problem
            reading = frame_reading(run, frame) + (", in an unreliable run" if doubted else "")
            reading += f", at {self._marks[frame]}" if frame in self._marks else ""
        self._panel.reading.value = reading
