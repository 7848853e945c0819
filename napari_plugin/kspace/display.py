"""Puts a mask on show, in the panes and in the panel."""

from typing import TYPE_CHECKING

import napari

from napari_plugin.case import Case
from napari_plugin.kspace.panel import MaskPanel
from napari_plugin.kspace.panes import MaskPanes

if TYPE_CHECKING:
    from napari_plugin.kspace.views import MaskView
    from workbench.mri.masks.model import MaskModel


class MaskDisplay:
    def __init__(self, viewer: napari.Viewer, controls: MaskPanel) -> None:
        self._viewer, self._controls = viewer, controls
        self.panes: MaskPanes | None = None
        self.view: MaskView | None = None

    def show(self, case: Case, view: "MaskView") -> None:
        if self.panes and self.panes.grid == (view.reference.shape, view.lines):
            self.panes.show(view)
        else:
            self.clear()
            self.panes = MaskPanes(self._viewer, case, view)
        self.view = view
        self._controls.reading.value = f"{view.title}: error {view.error:.2%}"

    def offer(self, model: "MaskModel | None") -> None:
        """List the model's masks to choose from."""
        method = self._controls.method
        with method.changed.blocked():
            method.choices = [(model.titles[name], name) for name in model.networks] if model else []

    def clear(self) -> None:
        if self.panes:
            self.panes.remove()
        self.panes = self.view = None
        self._controls.reading.value = ""
