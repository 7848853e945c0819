"""Dragging a caliper of the full scan with the mouse."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import napari
import numpy as np

from napari_plugin.echo.correcting import Correcting
from napari_plugin.overlays import Overlays
from napari_plugin.run_view import RunView
from workbench.echo.correcting import with_points
from workbench.echo.pictures import EchoPictures
from workbench.echo.step import EchoStep

_REACH_PIXELS = 12
"""Of the screen: how near a caliper the mouse must be pressed."""


class Grip(NamedTuple):
    distance: float
    """From the mouse to the caliper, in pixels of the pictures."""
    frame: int
    step: EchoStep
    caliper: int


class Dragging:
    def __init__(self, viewer: napari.Viewer, view: RunView, correcting: Correcting) -> None:
        self._viewer, self._view, self._correcting = viewer, view, correcting
        viewer.mouse_drag_callbacks.append(self._drag)

    def close(self) -> None:
        self._viewer.mouse_drag_callbacks.remove(self._drag)

    def _nearest(self, overlays: Overlays, pictures: EchoPictures, mouse: np.ndarray) -> Grip | None:
        grips = [
            Grip(float(distance), frame, step, caliper)
            for pane, corner, frame, step in overlays.steps_on_show()
            if pane.reference and isinstance(step, EchoStep)
            for caliper, distance in enumerate(
                np.linalg.norm(pictures.fan.to_canvas(step.reference_points) + corner - mouse, axis=1)
            )
            if distance < _REACH_PIXELS * overlays.screen_pixel
        ]
        return min(grips, key=lambda grip: grip.distance, default=None)

    def _drag(self, viewer: napari.Viewer, event: Any) -> Iterator[None]:
        overlays, run, active = self._view.overlays, self._correcting.run, viewer.layers.selection.active
        if not (overlays and run and event.button == 1 and (active is None or active.mode == "pan_zoom")):
            return
        pictures, camera = overlays.case.pictures, viewer.scene.camera
        assert isinstance(pictures, EchoPictures)
        pressed = np.divide(event.position[-2:], pictures.pixel_size)
        if pictures.marks_title in overlays.hidden or not (
            grip := self._nearest(overlays, pictures, pressed)
        ):
            return
        self._view.navigator.play(None)
        points = start = grip.step.reference_points.astype(float)
        # With two calipers, each stands for two of the four points.
        held = (start == start[grip.caliper]).all(axis=1, keepdims=True)
        pans, camera.mouse_pan = camera.mouse_pan, False
        try:
            yield
            while event.type == "mouse_move":
                # By the mouse's motion, so that a press beside the caliper does not make it jump.
                motion = np.divide(event.position[-2:], pictures.pixel_size) - pressed
                points = np.where(
                    held, pictures.fan.from_canvas(pictures.fan.to_canvas(start) + motion), start
                )
                overlays.preview = {grip.frame: with_points(grip.step, points, run.recording)}
                overlays.show_frame()
                yield
        finally:
            camera.mouse_pan, overlays.preview = pans, {}
        if points is not start and run is self._correcting.run:
            self._correcting.place(grip.frame, points)
        if overlays is self._view.overlays:
            overlays.show_frame()
