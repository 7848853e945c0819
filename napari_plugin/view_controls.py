"""The controls that choose a layout, its picture and its overlays."""

from collections.abc import Sequence

from magicgui.widgets import CheckBox, ComboBox, SpinBox
from qtpy.QtWidgets import QSizePolicy

from napari_plugin.forms import row
from napari_plugin.layouts import FULL_SCAN, Layout


class ViewControls:
    def __init__(self) -> None:
        layouts = [(layout.value, layout) for layout in Layout]
        self.layout = ComboBox(
            choices=layouts,
            tooltip="One large picture, end-diastole beside end-systole, or all six pictures (L).",
        )
        self.picture = ComboBox(choices=(FULL_SCAN,), tooltip="What the large picture shows.")
        self.lines, self.saliency, self.marks = (
            CheckBox(text=text, value=True) for text in ("Lines", "Saliency", "Calipers")
        )
        self.sample = SpinBox(min=0, max=64, tooltip="Which posterior sample to show ([ and ]).")
        for box in (self.layout, self.picture):
            box.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.rows = row(self.layout, self.picture), row(self.lines, self.saliency, self.marks)

    def offer(self, pictures: Sequence[tuple[str, str]], marks_title: str) -> None:
        """`pictures` are each one's title and layer. The first is chosen."""
        with self.picture.changed.blocked():
            # magicgui would keep an entry whose title stays, in its old place and with its old value.
            self.picture.choices = ()
            self.picture.choices = pictures
            self.picture.value = pictures[0][1]
        self.marks.text = marks_title
