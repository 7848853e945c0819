"""A run's layers around the full scan, in the layout that the user chose."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import napari
import numpy as np
from napari.layers import Image, Layer
from napari.utils import Colormap

from napari_plugin import layouts
from napari_plugin.case import Case
from napari_plugin.layers import SALIENCY_COLOURS, Frames, placement
from napari_plugin.layouts import Layout, Pane, Subjects
from napari_plugin.panes import Panes
from napari_plugin.run_images import RunImages
from napari_plugin.strokes import Strokes
from workbench import Run
from workbench.core.step import Step

_GREY = {"contrast_limits": (0, 255)}
_HEAT = {"contrast_limits": (0, 64), "colormap": "magma"}
_GLOW = {"contrast_limits": (0, 0.8), "colormap": Colormap(list(SALIENCY_COLOURS), "saliency")}
_STYLES: dict[str, dict[str, Any]] = {
    layouts.ERROR: _HEAT,
    layouts.UNCERTAINTY: _HEAT,
    layouts.SALIENCY: _GLOW | {"blending": "translucent_no_depth"},
}
"""Of the pictures that are not grey."""
_LIVE_PAGE = 150
"""A live scan's slider grows by this many frames at a time, since each change rebuilds every layer."""


class Overlays(Panes):
    def __init__(self, viewer: napari.Viewer, case: Case, scan: Layer, run: Run) -> None:
        super().__init__(viewer, case)
        self.images, self._scan = RunImages(case.pictures, run), scan
        self.layout, self.picture = Layout.PANES, layouts.FULL_SCAN
        self.panes: Sequence[Pane] = ()
        self.preview: dict[int, Step] = {}
        """By frame: what to draw in place of its step, while a caliper is dragged."""
        # Saliency would hide the borders that the large picture is for.
        self._hidden_in = {
            layout: {layouts.SALIENCY} if layout is Layout.LARGE else set() for layout in Layout
        }
        self._frames, self._frame = max(case.recording.frame_count, 1), 0
        # napari takes a tenth of a second to add a layer, so the others wait for a layout or for a lull.
        self.own[layouts.SALIENCY] = viewer.add_layer(self._image(layouts.SALIENCY))
        self.strokes = Strokes(viewer, case)
        self.own |= self.strokes.layers

    @property
    def subjects(self) -> Subjects:
        pictures, images = self.case.pictures, self.images
        return Subjects(
            images.run.is_live, bool(images.beats), pictures.acquired_title, pictures.lines_cross_image
        )

    @property
    def hidden(self) -> list[str]:
        """The names of the layers that the user has hidden in this layout, or deleted."""
        self._note_hidden()
        return [name for name, layer in self.own.items() if name in self._hidden or layer not in self.layers]

    @property
    def _hidden(self) -> set[str]:
        return self._hidden_in[self.layout]

    def hide(self, name: str, hidden: bool) -> None:
        (self._hidden.add if hidden else self._hidden.discard)(name)
        if name in self.own and self._in_layout(name):
            self.own[name].visible = not hidden

    def _in_layout(self, name: str) -> bool:
        return not isinstance(self.own[name], Image) or any(name in pane.layers for pane in self.panes)

    def _note_hidden(self) -> None:
        shown = {name: layer.visible for name, layer in self.own.items() if self._in_layout(name)}
        self._hidden_in[self.layout] = self._hidden - shown.keys() | {
            name for name in shown if not shown[name]
        }

    def _data(self, name: str) -> Frames:
        return Frames((self._frames, *self.case.pictures.shape), partial(self.images.draw, name))

    def _image(self, name: str) -> Image:
        options = _STYLES.get(name, _GREY) | placement(self.case, 3) | {"interpolation2d": "linear"}
        return Image(self._data(name), name=name, rgb=False, visible=False, **options)

    def add_remaining_layers(self) -> None:
        """The pictures that no layout has shown yet, so that napari's list of layers has them all."""
        for name in self.subjects.pictures():
            if name not in (*self.own, layouts.FULL_SCAN):
                self.add_under(name, self._image(name))

    def add_under(self, name: str, layer: Layer) -> None:
        """A picture that saliency and strokes are drawn over."""
        layers, active = self.viewer.layers, self.viewer.layers.selection.active
        layers.append(layer)
        layers.move(len(layers) - 1, layers.index(self._scan) + 1)
        self.own[name], layers.selection.active = layer, active

    def lay_out(self, layout: Layout, picture: str) -> None:
        """`picture` is the layer that the large layout shows."""
        is_ready = picture != layouts.SCREEN or picture in self.own
        panes = self.subjects.panes(layout, picture if is_ready else layouts.FULL_SCAN)
        self.picture = picture
        if panes == self.panes:
            return
        self._note_hidden()
        self.layout = layout
        self.panes, pane_of = panes, {name: at for at, pane in enumerate(panes) for name in pane.layers}
        for name in [name for name in pane_of if name not in (*self.own, layouts.FULL_SCAN)]:
            self.add_under(name, self._image(name))
        images = {name: layer for name, layer in self.own.items() if isinstance(layer, Image)}
        images[layouts.FULL_SCAN] = self._scan
        for name, layer in images.items():
            layer.visible = name in pane_of and name not in self._hidden
        for name, layer in self.strokes.layers.items():
            layer.visible = name not in self._hidden
        titles = [pane.title + "\n" * (pane.beat_end is not None) for pane in panes]
        self.arrange(titles, {images[name]: pane_of.get(name, 0) for name in images})
        self.show_frame(self._frame)

    def show(self, run: Run, sample: int, beats: Sequence[tuple[int, int]] = ()) -> None:
        """Draw afresh. `sample` counts from 1; 0 shows them all."""
        self.images.run, self.images.sample, self.images.beats = run, sample, beats
        self.images.forget()
        self.lay_out(self.layout, self.picture)
        for layer in (*self.layers, *[self._scan] * run.is_live):
            if isinstance(layer, Image):
                layer.refresh()

    def make_room(self, frames: int, growing: bool) -> None:
        """Give a live scan's layers this many frames, or some more while it is `growing`."""
        wanted = max(-(-frames // _LIVE_PAGE) * _LIVE_PAGE if growing else frames, 1)
        if self.images.run.is_live and (wanted != self._frames or wanted == 1):
            self._frames = wanted
            for name, layer in (*self.own.items(), (layouts.FULL_SCAN, self._scan)):
                if isinstance(layer, Image):
                    layer.data = self._data(name)

    def steps_on_show(self) -> list[tuple[Pane, np.ndarray, int, Step]]:
        """Each pane that shows a scanned frame, with its corner, that frame and its step."""
        steps, frames = (
            self.images.run.steps,
            (self.images.frame_for(self._frame, p.beat_end) for p in self.panes),
        )
        return [
            (pane, corner, frame, self.preview.get(frame, steps[frame]))
            for pane, corner, frame in zip(self.panes, self.corners, frames, strict=True)
            if frame < len(steps)
        ]

    def show_frame(self, frame: int | None = None) -> None:
        """The lines, calipers and words of a frame; by default the one on show."""
        self._frame = self._frame if frame is None else frame
        shown, caption, corrected = (
            self.steps_on_show(),
            self.case.pictures.caption,
            self.images.run.uncorrected,
        )
        self.strokes.draw([(pane, corner, step) for pane, corner, _, step in shown], self.screen_pixel)
        words = {
            pane: (at, caption(step, pane.reference) + ", corrected" * (pane.reference and at in corrected))
            for pane, _, at, step in shown
            if pane.reference is not None
        }
        self.retitle(
            [
                pane.title if pane.beat_end is None else "{}, frame {}\n{}".format(pane.title, *words[pane])
                for pane in self.panes
            ]
        )
        if self.preview:
            lines = [text for pane, (at, text) in words.items() if pane.reference and at in self.preview]
        elif len(self.panes) == 1:
            lines = [self.panes[0].title, *(text for _, text in words.values())]
        else:
            lines = []
        self._write("\n".join(lines))

    def _write(self, text: str) -> None:
        overlay = self.viewer.canvas.overlays.text
        if (overlay.text, overlay.visible) != (text, bool(text)):
            overlay.update({"text": text, "visible": bool(text), "position": "top_left", "font_size": 9})

    def follow_canvas(self) -> bool:
        """Strokes keep their width on the screen, so they follow the zoom too."""
        refitted = super().follow_canvas()
        if refitted or self.screen_pixel != self.strokes.screen_pixel:
            self.show_frame()
        return refitted

    def remove(self) -> None:
        self._write("")
        super().remove()
