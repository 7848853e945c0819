"""The pictures of a run as napari layers: four panes, each in the scan's own fan geometry."""

from collections.abc import Callable
from functools import lru_cache
from math import ceil, sqrt
from typing import Any

import napari
import numpy as np
from napari.layers import Layer
from napari.utils import Colormap

from napari_plugin.source import Source
from workbench import Run
from workbench.step import Belief

SOURCE_KEY = "linewise"
CALIPER_COLOUR, LINE_COLOUR = "#56b4e9", "#e69f00"
_TITLES = ("Full scan and chosen lines", "Posterior mean and saliency", "Posterior samples", "Uncertainty")
_MOST_SAMPLES_SHOWN = 16
_SALIENCY = Colormap([[0.8, 0.2, 0.6, 0], [0.9, 0.3, 0.55, 0.55], [1, 0.95, 0.4, 0.9]], "saliency")


class Frames:
    """A (frames, rows, columns) array whose frames are drawn when napari asks for them."""

    dtype = np.dtype(np.float32)
    ndim = 3

    def __init__(self, source: Source, draw: Callable[[int], np.ndarray]) -> None:
        self.shape = (len(source.recording.frames), *source.fan.shape)
        self.size = int(np.prod(self.shape))
        self._draw = draw

    def __getitem__(self, key: Any) -> np.ndarray:
        frames, *within = key if isinstance(key, tuple) else (key,)
        chosen = range(self.shape[0])[frames]
        if isinstance(chosen, int):
            return self._draw(chosen)[tuple(within)]
        return np.stack([self._draw(frame)[tuple(within)] for frame in chosen])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)


def placement(source: Source, ndim: int, corner: tuple[float, float] = (0, 0)) -> dict[str, Any]:
    """Layer options that put canvas pixels in the recording's unit, with the origin at `corner`."""
    pitch, unit = source.fan.unit_per_pixel, "cm" if source.recording.unit == "cm" else "pixel"
    return {
        "scale": (1, pitch, pitch)[-ndim:],
        "translate": (0, corner[0] * pitch, corner[1] * pitch)[-ndim:],
        "units": ("pixel", unit, unit)[-ndim:],
        "axis_labels": ("frame", "depth", "across")[-ndim:],
    }


def scan_layer(source: Source) -> tuple[Frames, dict[str, Any], str]:
    """The fully sampled frames, as napari layer data that carries its source."""
    data = Frames(source, lambda frame: source.fan.render(source.recording.frames[frame]))
    options = {
        "name": "Full scan",
        "contrast_limits": (0, 255),
        "rgb": False,
        "metadata": {SOURCE_KEY: source},
    }
    return data, options | placement(source, 3) | {"interpolation2d": "linear"}, "image"


class Overlays:
    """Layers are held by reference, so renaming one is harmless, and a deleted one stays deleted."""

    def __init__(self, viewer: napari.Viewer, source: Source, run: Run) -> None:
        self._viewer, self._source, self._run, self._fan = viewer, source, run, source.fan
        self._belief = lru_cache(maxsize=2)(run.beliefs.__getitem__)
        height, width = self._fan.shape
        self._corners = np.array([(0, 0), (0, 1), (1, 0), (1, 1)]) * (1.13 * height, 1.03 * width)
        render, overlay = self._fan.render, {"colormap": _SALIENCY, "blending": "translucent_no_depth"}
        self._images = [
            self._image("Posterior samples", 2, self._mosaic, 255),
            self._image("Uncertainty", 3, lambda belief: render(belief.deviation), 64, colormap="magma"),
            self._image("Posterior mean", 1, lambda belief: render(belief.mean), 255),
            # Saliency spans decades; its root shows more than the peak.
            self._image("Saliency", 1, lambda belief: np.sqrt(render(belief.saliency)), 0.8, **overlay),
        ]
        self._lines = self._strokes("Chosen lines", LINE_COLOUR, 2.2)
        self._calipers = self._strokes("Calipers", CALIPER_COLOUR, 3.5)
        self._titles = viewer.add_points(
            self._corners + np.array([-0.05 * height, width / 2]),
            name="Titles",
            text={"string": list(_TITLES), "size": 9, "color": "#dddddd", "anchor": "center"},
            face_color="transparent",
            border_color="transparent",
            **placement(source, 2),
        )
        self._titles.editable = False

    @property
    def layers(self) -> list[Layer]:
        """Those that the user has not deleted."""
        own = (*self._images, self._lines, self._calipers, self._titles)
        return [layer for layer in own if layer in self._viewer.layers]

    def _image(
        self, name: str, pane: int, draw: Callable[[Belief], np.ndarray], peak: float, **options: Any
    ) -> Layer:
        # napari asks for a frame twice each time the slider moves.
        scanned = lru_cache(maxsize=1)(lambda frame: draw(self._belief(frame)))

        def draw_frame(frame: int) -> np.ndarray:
            return scanned(frame) if frame < len(self._run.steps) else np.zeros(self._fan.shape, np.float32)

        options |= placement(self._source, 3, self._corners[pane]) | {"interpolation2d": "linear"}
        data = Frames(self._source, draw_frame)
        return self._viewer.add_image(data, name=name, contrast_limits=(0, peak), rgb=False, **options)

    def _strokes(self, name: str, colour: str, width: float) -> Layer:
        style = {"edge_color": colour, "edge_width": width, "vector_style": "line", "opacity": 0.9}
        return self._viewer.add_vectors(ndim=2, name=name, **style, **placement(self._source, 2))

    def _mosaic(self, belief: Belief) -> np.ndarray:
        samples = belief.samples[:_MOST_SAMPLES_SHOWN]
        across = ceil(sqrt(len(samples)))
        height, width = (size // across for size in self._fan.shape)
        mosaic = np.zeros(self._fan.shape, np.float32)
        for index, sample in enumerate(samples):
            top, left = index // across * height, index % across * width
            mosaic[top : top + height, left : left + width] = self._fan.render(sample)[::across, ::across][
                :height, :width
            ]
        return mosaic

    def redraw(self) -> None:
        """For when the frame on show has just been scanned."""
        for layer in self._images:
            layer.refresh()

    def show_strokes(self, frame: int) -> None:
        """The frame's lines and, if it is reliable, the calipers of the full scan and of the estimate."""
        rays, calipers = np.empty((0, 2, 2)), []
        if frame < len(self._run.steps):
            step = self._run.steps[frame]
            # Drawing every line of a full frame would hide it.
            rays = self._fan.rays(step.lines & ~step.lines.all())
            rays[:, 1] -= rays[:, 0]
            if not step.problem:
                calipers = self._caliper(step.reference_points, 0) + self._caliper(step.points, 1)
        self._lines.data = rays
        self._calipers.data = np.array(calipers).reshape(-1, 2, 2)

    def _caliper(self, points: np.ndarray, pane: int) -> list[tuple[np.ndarray, np.ndarray]]:
        """Starts and directions: the chord across the cavity, and a tick at each point."""
        ends = self._fan.to_canvas(points) + self._corners[pane]
        chord = ends[2] - ends[1]
        tick = 12 * np.array([-chord[1], chord[0]]) / np.hypot(*chord)
        return [(ends[1], chord), *((end - tick, 2 * tick) for end in ends)]

    def remove(self) -> None:
        for layer in self.layers:
            self._viewer.layers.remove(layer)
