"""What the window's shell needs of echo and of k-space, so that it never asks which of them is open."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar

import napari
from napari.layers import Layer

from napari_plugin.case import Case
from napari_plugin.layers import remove_layers
from napari_plugin.layouts import Layout
from workbench import Run, Settings


class Editor(ABC):
    """A layer in which the user marks what a scan is to measure."""

    def __init__(self, viewer: napari.Viewer, layer: Layer) -> None:
        self._viewer, self.layer = viewer, layer
        layer.mode = "select"

    @property
    def active(self) -> bool:
        return self.layer in self._viewer.layers

    @property
    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """The fields of `Settings` that say what was placed."""

    def remove(self) -> None:
        remove_layers(self._viewer, [self.layer])


class Half(ABC):
    """Holds no state."""

    place_words: ClassVar[tuple[str, str]]
    """What the button says that opens the editor, and what it says to undo that."""
    advice: ClassVar[tuple[str, ...]] = ()
    """What to try after an unreliable run."""
    first_layout: ClassVar[Layout]
    has_masks: ClassVar[bool] = False
    has_beats: ClassVar[bool] = False

    @abstractmethod
    def editor(self, viewer: napari.Viewer, case: Case, run: Run, frame: int) -> Editor: ...

    @abstractmethod
    def starting_settings(self, case: Case, current: Settings) -> Settings:
        """For a new input: those of the `current` settings that carry over, and values that suit it."""

    def limits(self, case: Case) -> dict[str, int]:
        """The highest values that this input allows, by setting."""
        return {"lines": case.recording.line_count}

    def reopened(self, case: Case, settings: Settings) -> Case | None:
        """The case again, where the `settings` ask for other pictures than it has."""
        return None

    def opens_on_masks(self, case: Case) -> bool:
        return False

    def screen_file(self, case: Case) -> Path | None:
        """The file, if it holds a scanner's screen."""
        return None
