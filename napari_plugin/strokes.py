"""The chosen lines and the calipers, which keep their width on the screen at any zoom."""

from collections.abc import Sequence

import napari
import numpy as np
from napari.layers import Vectors

from napari_plugin.case import Case
from napari_plugin.layers import placement
from napari_plugin.layouts import Pane
from workbench.core.pictures import LINE_COLOUR, NO_STROKES
from workbench.core.step import Step

LINES = "Chosen lines"
_WIDTH_PIXELS = 1.5
_BRIGHT_COLOUR = "#00d8ff"
"""Of calipers. The plots' paler blue is lost on bright tissue."""
_GUESS_COLOUR = "#999999"


class Strokes:
    def __init__(self, viewer: napari.Viewer, case: Case) -> None:
        self._pictures, self.screen_pixel = case.pictures, 0.0
        self.layers: dict[str, Vectors] = {
            name: viewer.add_vectors(
                ndim=2,
                name=name,
                opacity=opacity,
                edge_color=colour,
                vector_style="line",
                **placement(case, 2),
            )
            for name, colour, opacity in (
                (LINES, LINE_COLOUR, 0.8),
                (case.pictures.marks_title, _BRIGHT_COLOUR, 1),
            )
        }
        self._guessing = False

    def draw(self, shown: Sequence[tuple[Pane, np.ndarray, Step]], screen_pixel: float) -> None:
        """Each pane comes with its corner and its step. `screen_pixel` is in pixels of the pictures."""
        pictures, rays, marks, guesses = self._pictures, [NO_STROKES], [NO_STROKES], [NO_STROKES]
        for pane, corner, step in shown:
            if pane.lines:
                # Drawing every line of a full frame would hide it.
                rays.append(pictures.rays(step.lines & ~step.lines.all()) + corner)
            if pane.reference is not None:
                marks.append(pictures.marks(step, pane.reference, screen_pixel) + corner)
            if pane.reference:
                guesses.append(pictures.guesses(step, screen_pixel) + corner)
        for layer, parts in zip(self.layers.values(), (rays, marks + guesses), strict=True):
            strokes = np.concatenate(parts)
            if screen_pixel != self.screen_pixel:
                layer.edge_width = _WIDTH_PIXELS * screen_pixel
            vectors = np.stack([strokes[:, 0], strokes[:, 1] - strokes[:, 0]], axis=1)
            if not np.array_equal(vectors, layer.data):
                # On this event napari measures every layer again, though strokes lie within the pictures.
                with layer.events.data.blocker():
                    layer.data = vectors
        measured, guessed = (sum(map(len, parts)) for parts in (marks, guesses))
        if (guessed or self._guessing) and measured + guessed:
            layer.edge_color = [_BRIGHT_COLOUR] * measured + [_GUESS_COLOUR] * guessed
            self._guessing = bool(guessed)
        self.screen_pixel = screen_pixel
