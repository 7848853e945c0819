"""What a run adds around the full scan: its lines, posterior, saliency and calipers."""

from collections.abc import Callable
from functools import lru_cache
from math import ceil, sqrt
from typing import Any

import napari
import numpy as np
from napari.layers import Image
from napari.utils import Colormap

from napari_plugin.layers import SALIENCY_COLOURS, Frames, Panes, placement
from napari_plugin.source import Source
from workbench import Run
from workbench.core.pictures import CALIPER_COLOUR, LINE_COLOUR

_MOST_SAMPLES_SHOWN = 16
_QUARTER_WHITE = 64


class Overlays(Panes):
    def __init__(self, viewer: napari.Viewer, source: Source, run: Run) -> None:
        super().__init__(viewer, source)
        self._run, self._pictures, self._sample = run, source.pictures, 0
        self._belief = lru_cache(maxsize=1)(lambda frame: self._run.beliefs[frame])
        render = self._pictures.render
        self._mean = lru_cache(maxsize=1)(lambda frame: render(self._belief(frame).mean))
        self._caches = [self._belief, self._mean]
        heat, glow = {"colormap": "magma"}, {"colormap": Colormap(list(SALIENCY_COLOURS), "saliency")}
        self._image(
            "Error",
            5,
            lambda frame: np.abs(self._mean(frame) - self._pictures.full(frame)),
            _QUARTER_WHITE,
            **heat,
        )
        self._image(
            "Uncertainty", 4, lambda frame: render(self._belief(frame).deviation), _QUARTER_WHITE, **heat
        )
        self._image("Posterior samples", 3, self._samples, 255)
        self._image(
            "Acquired lines",
            1,
            lambda frame: self._pictures.acquired(frame, self._run.steps[frame].lines, self._belief(frame)),
            255,
        )
        self._image("Posterior mean", 2, self._mean, 255)
        self._image("Saliency", 2, self._saliency, 0.8, blending="translucent_no_depth", **glow)
        for name, colour in (
            ("Chosen lines", LINE_COLOUR),
            (self._pictures.marks_title, CALIPER_COLOUR),
        ):
            style = {
                "edge_color": colour,
                "edge_width": self._pictures.shape[0] / 140,
                "vector_style": "line",
            }
            self.own[name] = viewer.add_vectors(
                ndim=2, name=name, opacity=0.9, **style, **placement(source, 2)
            )
        self._rays, self._marks = list(self.own.values())[-2:]
        acquired = self._pictures.acquired_title
        self.add_titles(
            ["Full scan", acquired, "Reconstruction, saliency", "Posterior samples", "Uncertainty", "Error"]
        )

    def _image(
        self, name: str, pane: int, draw: Callable[[int], np.ndarray], peak: float, **options: Any
    ) -> None:
        # napari asks for a frame twice each time the slider moves.
        scanned = lru_cache(maxsize=1)(draw)
        self._caches.append(scanned)

        def draw_frame(frame: int) -> np.ndarray:
            return (
                scanned(frame) if frame < len(self._run.steps) else np.zeros(self._pictures.shape, np.float32)
            )

        options |= placement(self.source, 3, self.corners[pane]) | {"interpolation2d": "linear"}
        data = Frames((self.source.recording.frame_count, *self._pictures.shape), draw_frame)
        self.own[name] = self.viewer.add_image(
            data, name=name, contrast_limits=(0, peak), rgb=False, **options
        )

    def _saliency(self, frame: int) -> np.ndarray:
        return self._pictures.saliency(self._run.steps[frame], self._belief(frame))

    def _samples(self, frame: int) -> np.ndarray:
        samples = self._belief(frame).samples
        if self._sample:
            return self._pictures.render(samples[min(self._sample, len(samples)) - 1])
        across = ceil(sqrt(min(len(samples), _MOST_SAMPLES_SHOWN)))
        height, width = (size // across for size in self._pictures.shape)
        mosaic = np.zeros(self._pictures.shape, np.float32)
        for index, sample in enumerate(samples[:_MOST_SAMPLES_SHOWN]):
            top, left = index // across * height, index % across * width
            small = self._pictures.render(sample)[::across, ::across]
            mosaic[top : top + height, left : left + width] = small[:height, :width]
        return mosaic

    def show(self, run: Run, sample: int) -> None:
        """Draw afresh. `sample` counts from 1; 0 shows them all."""
        self._run, self._sample = run, sample
        for cache in self._caches:
            cache.cache_clear()
        for layer in self.layers:
            if isinstance(layer, Image):
                layer.refresh()

    def show_strokes(self, frame: int) -> None:
        """The frame's lines and, if it is reliable, the calipers of the full scan and of the estimate."""
        rays = marks = np.empty((0, 2, 2))
        if frame < len(self._run.steps):
            step = self._run.steps[frame]
            # Drawing every line of a full frame would hide it.
            rays = (
                self._pictures.rays(step.lines & ~step.lines.all())
                + self.corners[0 if self._pictures.lines_cross_image else 1]
            )
            marks = np.concatenate(
                [self._pictures.marks(step, True), self._pictures.marks(step, False) + self.corners[2]]
            )
        for layer, strokes in ((self._rays, rays), (self._marks, marks)):
            layer.data = np.stack([strokes[:, 0], strokes[:, 1] - strokes[:, 0]], axis=1)
