"""What the user drags on the full scan: calipers for echo, and a region for k-space."""

from typing import Any

import napari
import numpy as np
from napari.layers import Layer

from napari_plugin.layers import HANDLE_COLOUR, placement, remove_layers
from napari_plugin.source import Source
from workbench import Recording
from workbench.echo.caliper_points import MID_SECTOR, calipers_in_pixels
from workbench.echo.pictures import EchoPictures


class Editor:
    layer: Layer

    def __init__(self, viewer: napari.Viewer) -> None:
        self._viewer = viewer

    @property
    def active(self) -> bool:
        return self.layer in self._viewer.layers

    @property
    def settings(self) -> dict[str, Any]:
        """The fields of `Settings` that say what was placed."""
        raise NotImplementedError

    def remove(self) -> None:
        remove_layers(self._viewer, [self.layer])


class CaliperEditor(Editor):
    def __init__(self, viewer: napari.Viewer, source: Source, frame: int, points: np.ndarray | None) -> None:
        """`points` (4, 2) in depths and lines are a first guess; without one, two start mid-sector."""
        super().__init__(viewer)
        assert isinstance(source.recording, Recording)
        assert isinstance(source.pictures, EchoPictures)
        self._recording, self._fan, self._frame = source.recording, source.pictures.fan, frame
        start = np.unique(points, axis=0) if points is not None and np.isfinite(points).all() else MID_SECTOR
        style = {"symbol": "cross", "size": 26, "face_color": HANDLE_COLOUR, "border_width": 0}
        self.layer = viewer.add_points(
            self._fan.to_canvas(start), name="Your calipers", **style, **placement(source, 2)
        )
        self.layer.mode = "select"

    @property
    def settings(self) -> dict[str, Any]:
        points = self._fan.from_canvas(self.layer.data)
        calipers = calipers_in_pixels(points[points[:, 0].argsort()], self._recording)
        return {"task": "calipers", "calipers": calipers, "caliper_frame": self._frame}


class RegionEditor(Editor):
    def __init__(self, viewer: napari.Viewer, source: Source) -> None:
        super().__init__(viewer)
        shape = source.pictures.shape
        style = {"edge_color": HANDLE_COLOUR, "face_color": "transparent", "edge_width": shape[0] / 100}
        box = np.outer([0.35, 0.65], shape)
        self.layer = viewer.add_shapes(
            [box], shape_type="rectangle", name="Your region", **style, **placement(source, 2)
        )
        self.layer.mode = "select"

    @property
    def settings(self) -> dict[str, Any]:
        """The box around the newest shape."""
        if not self.layer.data:
            return {"region": None}
        corners = self.layer.data[-1].min(axis=0), self.layer.data[-1].max(axis=0)
        return {"region": np.round(corners)}
