"""A mask, its probabilities and what it reconstructs, as napari layers."""

from typing import TYPE_CHECKING

import napari
import numpy as np

from napari_plugin.case import Case
from napari_plugin.layers import placement
from napari_plugin.panes import Panes

if TYPE_CHECKING:
    from napari_plugin.kspace.views import MaskView

_STYLES = {
    "k-space": ("gray", 1),
    "Mask probabilities": ("viridis", 1),
    "Drawn mask": ("gray", 1),
    "Reference": ("gray", 1),
    "Reconstruction": ("gray", 1),
    "Reconstruction error": ("magma", 0.05),
}


class MaskPanes(Panes):
    """Each picture fills one pane, whatever its own grid."""

    def __init__(self, viewer: napari.Viewer, case: Case, view: "MaskView") -> None:
        super().__init__(viewer, case)
        self.grid = view.reference.shape, view.lines
        extent = np.multiply(case.pictures.shape, case.pictures.pixel_size)
        for name, picture in self._pictures(view).items():
            # An image keeps its proportions, and a mask is drawn square.
            sides = np.array(view.field_cm or picture.shape[1:]) if picture.ndim == 3 else np.ones(2)
            sides = sides * (extent / sides).min()
            place, cell = placement(case, picture.ndim), sides / picture.shape[-2:]
            place["scale"] = (1, *cell)[-picture.ndim :]
            place["translate"] = (0, *(extent - sides + cell) / 2)[-picture.ndim :]
            colormap, peak = _STYLES[name]
            self.own[name] = viewer.add_image(
                picture, name=name, colormap=colormap, contrast_limits=(0, peak), rgb=False, **place
            )
        axes = ", ky x t" if view.lines and len(view.reference) > 1 else ""
        titles = ["k-space", f"Probabilities{axes}", f"Mask{axes}", "Reference", "Reconstruction", "Error"]
        self.arrange(titles, {layer: pane for pane, layer in enumerate(self.own.values())})
        viewer.layers.selection.active = self.own["Reconstruction"]
        self.limit_slider()

    def limit_slider(self) -> None:
        """To the grid's frames. Whenever a layer changes, napari widens it again to the hidden scan's."""
        dims, frames = self.viewer.dims, (0, self.grid[0][0] - 1, 1)
        if dims.ndim >= 3 and dims.range[-3] != frames:
            dims.set_range(-3, frames)

    @staticmethod
    def _pictures(view: "MaskView") -> dict[str, np.ndarray]:
        """ky runs down every picture of k-space."""
        probabilities, mask = (each.T if view.lines else each for each in (view.probabilities, view.mask))
        error = np.abs(view.reconstruction - view.reference)
        pictures = (
            view.spectrum,
            probabilities,
            mask.astype(np.float32),
            view.reference,
            view.reconstruction,
            error,
        )
        return dict(zip(_STYLES, pictures, strict=True))

    def show(self, view: "MaskView") -> None:
        for name, picture in self._pictures(view).items():
            self.own[name].data = picture
        self.limit_slider()

    def show_probabilities(self, probabilities: np.ndarray) -> None:
        self.own["Mask probabilities"].data = probabilities.T if self.grid[1] else probabilities
        self.limit_slider()
