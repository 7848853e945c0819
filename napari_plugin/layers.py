"""Pictures as napari layers."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import napari
import numpy as np
from napari.layers import Layer
from napari.utils.theme import get_theme

from napari_plugin.case import Case
from napari_plugin.layouts import FULL_SCAN

CASE_KEY = "linewise"
SALIENCY_COLOURS = ((0.8, 0.2, 0.6, 0.0), (0.9, 0.3, 0.55, 0.55), (1.0, 0.95, 0.4, 0.9))
HANDLE_COLOUR = "#f0e442"
"""Of whatever the user drags."""


class Frames:
    """A (frames, rows, columns) array, or one with colours last, whose frames are drawn when asked for."""

    def __init__(
        self, shape: Sequence[int], draw: Callable[[int], np.ndarray], dtype: type = np.float32
    ) -> None:
        self.shape, self.size, self.ndim = tuple(shape), int(np.prod(shape)), len(shape)
        self.dtype: np.dtype = np.dtype(dtype)
        self._draw = draw

    def __getitem__(self, key: Any) -> np.ndarray:
        frames, *within = key if isinstance(key, tuple) else (key,)
        chosen = range(self.shape[0])[frames]
        if isinstance(chosen, int):
            return self._draw(chosen)[tuple(within)]
        return np.stack([self._draw(frame)[tuple(within)] for frame in chosen])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)


def placement(case: Case, ndim: int) -> dict[str, Any]:
    """Layer options that put the pictures' pixels in the recording's unit."""
    (height, width), unit = case.pictures.pixel_size, "cm" if case.pictures.unit == "cm" else "pixel"
    return {
        "scale": (1, height, width)[-ndim:],
        "units": ("pixel", unit, unit)[-ndim:],
        "axis_labels": ("frame", "down", "across")[-ndim:],
    }


def scan_layer(case: Case) -> tuple[Frames, dict[str, Any], str]:
    """The fully sampled frames, as napari layer data that carries its case. A live scan has none yet."""
    count, pictures = case.recording.frame_count, case.pictures
    draw = lru_cache(1)(pictures.full) if count else lambda _: np.zeros(pictures.shape, np.float32)
    data = Frames((max(count, 1), *pictures.shape), draw)
    options = {
        "name": FULL_SCAN if count else "Live scan",
        "contrast_limits": (0, 255),
        "rgb": False,
        "metadata": {CASE_KEY: case},
    }
    return data, options | placement(case, 3) | {"interpolation2d": "linear"}, "image"


def newest_scan(viewer: napari.Viewer) -> Layer | None:
    return next((layer for layer in reversed(viewer.layers) if CASE_KEY in layer.metadata), None)


def text_colour(viewer: napari.Viewer) -> str:
    return get_theme(viewer.theme).text.as_hex()


def remove_layers(viewer: napari.Viewer, layers: Sequence[Layer | None]) -> None:
    """Those that are still there, in one batch: napari collects all garbage after each, which is slow."""
    if present := [layer for layer in layers if layer in viewer.layers]:
        with viewer.layers.batched_update():
            for layer in present:
                viewer.layers.remove(layer)
