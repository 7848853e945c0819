"""The user's own calipers or region: from an editor on the full scan into the settings, and out again."""

import napari

from napari_plugin.case import Case
from napari_plugin.forms import Form
from napari_plugin.half import Editor
from napari_plugin.halves import half_of
from workbench import Run, Settings


class Placing:
    def __init__(self, viewer: napari.Viewer, form: Form[Settings]) -> None:
        self._viewer, self._form = viewer, form
        self._editor: Editor | None = None

    @property
    def placed(self) -> bool:
        """Whether anything is being dragged, or has been accepted."""
        settings = self._form.values
        return bool((self._editor and self._editor.active) or settings.calipers or settings.region)

    def toggle(self, case: Case, run: Run, frame: int) -> None:
        """Offer calipers or a region to drag on this frame, or do without them again."""
        if self.placed:
            self.drop()
        else:
            self._editor = half_of(case.recording).editor(self._viewer, case, run, frame)

    def accept(self) -> None:
        if self._editor and self._editor.active:
            placed = self._editor.settings
            self.drop()
            self._form.update(**placed)

    def drop(self) -> None:
        if self._editor:
            self._editor.remove()
        self._editor, settings = None, self._form.values
        self._form.update(
            task=Settings.task if settings.calipers else settings.task,
            calipers=None,
            caliper_frame=0,
            region=None,
        )
