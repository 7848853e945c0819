"""Calipers that the user drags on the full scan."""

import napari
import numpy as np

from napari_plugin.layers import placement
from napari_plugin.source import Source
from workbench.echo.caliper_points import format_calipers

_MIDDLE = np.array([[105.0, 115.0], [170.0, 110.0]])


class CaliperEditor:
    def __init__(self, viewer: napari.Viewer, source: Source, frame: int, points: np.ndarray | None) -> None:
        """`points` (4, 2) in depths and lines are a first guess; without one, two start mid-sector."""
        self._viewer, self._source, self.frame = viewer, source, frame
        start = _MIDDLE if points is None else np.unique(points, axis=0)
        self.layer = viewer.add_points(
            source.fan.to_canvas(start),
            name="Your calipers",
            symbol="cross",
            size=22,
            face_color="#f0e442",
            border_width=0,
            **placement(source, 2),
        )
        self.layer.mode = "select"

    @property
    def active(self) -> bool:
        return self.layer in self._viewer.layers

    @property
    def calipers(self) -> str:
        """As `Settings.calipers`, nearest the probe first."""
        points = self._source.fan.from_canvas(self.layer.data)
        return format_calipers(points[points[:, 0].argsort()], self._source.recording)

    def remove(self) -> None:
        if self.active:
            self._viewer.layers.remove(self.layer)
