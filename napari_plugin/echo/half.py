"""Echo as the window's shell sees it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import napari
import numpy as np

from napari_plugin.case import Case
from napari_plugin.half import Editor, Half
from napari_plugin.layers import HANDLE_COLOUR, placement
from napari_plugin.layouts import Layout
from sample_data.samples import SAMPLES
from workbench import Recording, Run, Settings
from workbench.echo.caliper_points import MID_SECTOR, calipers_in_pixels
from workbench.echo.pictures import EchoPictures
from workbench.echo.settings import EchoSettings
from workbench.export.saved_run import is_saved_run

_RING = {"size": 14, "face_color": "transparent", "border_color": HANDLE_COLOUR, "border_width": 0.08}
"""Open, so that the border under it stays in sight."""


class CaliperEditor(Editor):
    def __init__(self, viewer: napari.Viewer, case: Case, frame: int, points: np.ndarray | None) -> None:
        """`points` (4, 2) in depths and lines are a first guess; without one, two start mid-sector."""
        assert isinstance(case.recording, Recording)
        assert isinstance(case.pictures, EchoPictures)
        self._recording, self._fan, self._frame = case.recording, case.pictures.fan, frame
        start = np.unique(points, axis=0) if points is not None and np.isfinite(points).all() else MID_SECTOR
        rings = viewer.add_points(
            self._fan.to_canvas(start), name="Your calipers", **_RING, **placement(case, 2)
        )
        super().__init__(viewer, rings)

    @property
    def settings(self) -> dict[str, Any]:
        points = self._fan.from_canvas(self.layer.data)
        calipers = calipers_in_pixels(points[points[:, 0].argsort()], self._recording)
        return {"task": "calipers", "calipers": calipers, "caliper_frame": self._frame}


class EchoHalf(Half):
    place_words = ("Place calipers", "Use the model")
    advice = ("Drag the calipers onto the walls, or use Place calipers to track a distance of your own.",)
    first_layout, has_beats = Layout.LARGE, True

    def editor(self, viewer: napari.Viewer, case: Case, run: Run, frame: int) -> Editor:
        guess = run.steps[frame].reference_points if frame < len(run.steps) else None
        return CaliperEditor(viewer, case, frame if case.recording.frame_count else 0, guess)

    def starting_settings(self, case: Case, current: Settings) -> Settings:
        own = EchoSettings().as_dict().keys() - {"force", "forbid", "changes"}
        kept = {name: value for name, value in current.given().items() if name in own}
        return replace(Settings(**kept), lines=min(current.lines, case.recording.line_count))

    def screen_file(self, case: Case) -> Path | None:
        is_file = case.recording.frame_count and case.path not in SAMPLES and not is_saved_run(case.path)
        return case.path if is_file else None
