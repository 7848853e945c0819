"""Layers in a grid of titled panes that fills the canvas."""

from collections.abc import Mapping, Sequence

import napari
import numpy as np
from napari.layers import Image, Layer

from napari_plugin.case import Case
from napari_plugin.layers import placement, remove_layers, text_colour

TITLES = "Titles"
_TITLE_PIXELS = 20
"""Of the screen, for each line of the titles above a row of panes."""
_NARROWEST_PIXELS = 150
"""Narrow pictures stand further apart, so that their titles do not collide."""
_GAP = 1.02


class Panes:
    """Layers are held by reference, so renaming one is harmless, and a deleted one stays deleted."""

    def __init__(self, viewer: napari.Viewer, case: Case) -> None:
        self.viewer, self.case = viewer, case
        self.own: dict[str, Layer] = {}
        """By the name that each was given."""
        self.corners = np.zeros((1, 2))
        """(panes, 2): where each pane starts, in pixels of the pictures."""
        self._titles: Sequence[str] = ()
        self._pane_of: Mapping[Layer, int] = {}
        self._origins: dict[Layer, np.ndarray] = {}
        self._fitted: tuple | None = None
        """The canvas's size and the camera, as they were last fitted to each other."""
        self._untouched = True

    @property
    def layers(self) -> list[Layer]:
        """Those that the user has not deleted."""
        return [layer for layer in self.own.values() if layer in self.viewer.layers]

    @property
    def screen_pixel(self) -> float:
        """The height of a pixel of the screen, in pixels of the pictures."""
        return 1 / (self.viewer.scene.camera.zoom * self.case.pictures.pixel_size[0])

    @property
    def close_up(self) -> list[float] | None:
        """The user's own zoom and centre, in pixels of the pictures; None while the panes fill the canvas."""
        if self._fitted is None or np.allclose(self._camera, self._fitted[1], rtol=1e-3, atol=1e-3):
            return None
        return [self.screen_pixel, *np.divide(self._camera[1:], self.case.pictures.pixel_size).tolist()]

    def show_close_up(self, close_up: Sequence[float]) -> None:
        camera, pixel_size = self.viewer.scene.camera, self.case.pictures.pixel_size
        camera.zoom = 1 / (close_up[0] * pixel_size[0])
        camera.center = (0, *np.multiply(close_up[1:], pixel_size))

    @property
    def _camera(self) -> tuple[float, ...]:
        return (self.viewer.scene.camera.zoom, *self.viewer.scene.camera.center[-2:])

    def arrange(self, titles: Sequence[str], pane_of: Mapping[Layer, int]) -> None:
        """A pane for each title. A single pane needs the room more than the title, and gets none."""
        if TITLES not in self.own and len(titles) > 1:
            self._add_titles()
        self._titles, self._pane_of = titles, pane_of
        for layer in pane_of:
            self._origins.setdefault(layer, np.array(layer.translate[-2:]))
        self.fit()

    def retitle(self, titles: Sequence[str]) -> None:
        if list(titles) != list(self._titles):
            self._titles = titles
            self._write_titles()

    def _add_titles(self) -> None:
        style = {"size": 9, "color": text_colour(self.viewer), "anchor": "center"}
        unseen = {"face_color": "transparent", "border_color": "transparent", "size": 1}
        active = self.viewer.layers.selection.active
        self.own[TITLES] = self.viewer.add_points(
            [(0, 0)], name=TITLES, text={"string": [""], **style}, **unseen, **placement(self.case, 2)
        )
        self.own[TITLES].editable, self.viewer.layers.selection.active = False, active

    def _write_titles(self) -> None:
        if TITLES in self.own:
            self.own[TITLES].text.string = list(self._titles) if len(self._titles) > 1 else [""]

    def fit(self) -> None:
        """In as many columns as make the pictures largest."""
        count, canvas = len(self._titles), np.array(self.viewer.canvas.size, float)
        pixel_size = np.array(self.case.pictures.pixel_size)
        title_lines = 0 if count == 1 else 1 + self._titles[0].count("\n")
        picture, title = pixel_size * self.case.pictures.shape, _TITLE_PIXELS * title_lines

        def zoom_with(across: int) -> float:
            room = canvas / (-(-count // across), across) - (title, 0)
            crowded = across > 1 and room[1] < _NARROWEST_PIXELS
            return 0.0 if crowded else float((room.clip(1) / (_GAP * picture)).min())

        across = max(range(1, count + 1), key=zoom_with)
        zoom, cells = zoom_with(across), np.transpose(np.divmod(np.arange(count), across))
        pitch = np.maximum(_GAP * picture + (title / zoom, 0), (0, _NARROWEST_PIXELS / zoom))
        self.corners = cells * pitch / pixel_size
        for layer, pane in self._pane_of.items():
            place = self._origins[layer] + cells[pane] * pitch
            if not np.array_equal(place, layer.translate[-2:]):
                layer.translate = (*layer.translate[:-2], *place)
        if TITLES in self.own:
            self.own[TITLES].data = self.corners + (-title / zoom / 2, picture[1] / 2) / pixel_size
        self._write_titles()
        low, high = np.array([-title / zoom, 0]), cells.max(axis=0) * pitch + picture
        for layer in (
            each for each in self._pane_of if count == 1 and isinstance(each, Image) and each.visible
        ):
            # The file's own pixels reach beyond the sector.
            low, high = (
                np.minimum(low, layer.extent.world[0, -2:]),
                np.maximum(high, layer.extent.world[1, -2:]),
            )
        camera = self.viewer.scene.camera
        camera.zoom = min(zoom, float((canvas / (high - low)).min()))
        camera.center = (0, *(low + high - pixel_size) / 2)
        self._fitted, self._untouched = (tuple(canvas), self._camera), True

    def follow_canvas(self) -> bool:
        """Fit again if the canvas has another size, unless the user has zoomed or panned. Says if it did."""
        if self._fitted is None:
            return False
        if tuple(self.viewer.canvas.size) == self._fitted[0]:
            self._untouched = self.close_up is None
            return False
        # Resizing changes napari's zoom by itself, so the camera is judged as it was before.
        if self._untouched:
            self.fit()
            return True
        self._fitted = (tuple(self.viewer.canvas.size), self._fitted[1])
        return False

    def follow_theme(self) -> None:
        if TITLES in self.own:
            self.own[TITLES].text.color = text_colour(self.viewer)

    def remove(self) -> None:
        remove_layers(self.viewer, self.layers)
