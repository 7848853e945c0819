"""Pictures as napari layers, in a grid of titled panes."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import napari
import numpy as np
from napari.layers import Layer
from napari.utils.theme import get_theme

from napari_plugin.source import Source

SOURCE_KEY, SCAN_NAME = "linewise", "Full scan"
SALIENCY_COLOURS = ((0.8, 0.2, 0.6, 0.0), (0.9, 0.3, 0.55, 0.55), (1.0, 0.95, 0.4, 0.9))
HANDLE_COLOUR = "#f0e442"
"""Of whatever the user drags."""
_PANES_ACROSS = 3


class Frames:
    """A (frames, rows, columns) array whose frames are drawn when napari asks for them."""

    dtype = np.dtype(np.float32)
    ndim = 3

    def __init__(self, shape: Sequence[int], draw: Callable[[int], np.ndarray]) -> None:
        self.shape, self.size = tuple(shape), int(np.prod(shape))
        self._draw = draw

    def __getitem__(self, key: Any) -> np.ndarray:
        frames, *within = key if isinstance(key, tuple) else (key,)
        chosen = range(self.shape[0])[frames]
        if isinstance(chosen, int):
            return self._draw(chosen)[tuple(within)]
        return np.stack([self._draw(frame)[tuple(within)] for frame in chosen])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)


def placement(source: Source, ndim: int, corner: Sequence[float] = (0, 0)) -> dict[str, Any]:
    """Layer options that put the pictures' pixels in the recording's unit, with the origin at `corner`."""
    (height, width), unit = source.pictures.pixel_size, "cm" if source.pictures.unit == "cm" else "pixel"
    return {
        "scale": (1, height, width)[-ndim:],
        "translate": (0, corner[0] * height, corner[1] * width)[-ndim:],
        "units": ("pixel", unit, unit)[-ndim:],
        "axis_labels": ("frame", "down", "across")[-ndim:],
    }


def scan_layer(source: Source) -> tuple[Frames, dict[str, Any], str]:
    """The fully sampled frames, as napari layer data that carries its source."""
    data = Frames((source.recording.frame_count, *source.pictures.shape), lru_cache(1)(source.pictures.full))
    options = {
        "name": SCAN_NAME,
        "contrast_limits": (0, 255),
        "rgb": False,
        "metadata": {SOURCE_KEY: source},
    }
    return data, options | placement(source, 3) | {"interpolation2d": "linear"}, "image"


def newest_scan(viewer: napari.Viewer) -> Layer | None:
    return next((layer for layer in reversed(viewer.layers) if SOURCE_KEY in layer.metadata), None)


def text_colour(viewer: napari.Viewer) -> str:
    return get_theme(viewer.theme).text.as_hex()


def remove_layers(viewer: napari.Viewer, layers: Sequence[Layer | None]) -> None:
    """Those that are still there, in one batch: napari collects all garbage after each, which is slow."""
    if present := [layer for layer in layers if layer in viewer.layers]:
        with viewer.layers.batched_update():
            for layer in present:
                viewer.layers.remove(layer)


class Panes:
    """Layers are held by reference, so renaming one is harmless, and a deleted one stays deleted."""

    def __init__(self, viewer: napari.Viewer, source: Source) -> None:
        self.viewer, self.source = viewer, source
        self.own: dict[str, Layer] = {}
        """By the name that each was given."""
        cells = np.divmod(np.arange(2 * _PANES_ACROSS), _PANES_ACROSS)
        (height, width), (down, across) = source.pictures.shape, source.pictures.pixel_size
        # Narrow pictures stand further apart, so that their titles do not collide.
        self.corners = np.transpose(cells) * (1.16 * height, max(1.03 * width, 1.15 * height * down / across))

    def add_titles(self, titles: Sequence[str]) -> None:
        height, width = self.source.pictures.shape
        layer = self.own["Titles"] = self.viewer.add_points(
            self.corners + np.array([-0.07 * height, width / 2]),
            name="Titles",
            text={"string": list(titles), "size": 9, "color": text_colour(self.viewer), "anchor": "center"},
            face_color="transparent",
            border_color="transparent",
            size=1,
            **placement(self.source, 2),
        )
        layer.editable = False

    def follow_theme(self) -> None:
        self.own["Titles"].text.color = text_colour(self.viewer)

    @property
    def layers(self) -> list[Layer]:
        """Those that the user has not deleted."""
        return [layer for layer in self.own.values() if layer in self.viewer.layers]

    @property
    def hidden(self) -> list[str]:
        """The names of those that the user has hidden or deleted."""
        return [name for name, layer in self.own.items() if not (layer.visible and layer in self.layers)]

    def remove(self) -> None:
        remove_layers(self.viewer, self.layers)
