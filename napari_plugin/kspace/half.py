"""k-space as the window's shell sees it."""

from dataclasses import replace
from typing import Any

import napari
import numpy as np

from napari_plugin.case import Case
from napari_plugin.half import Editor, Half
from napari_plugin.layers import HANDLE_COLOUR, placement
from napari_plugin.layouts import Layout
from workbench import KSpace, Run, Settings

_USUAL_RATE = 0.2


class RegionEditor(Editor):
    def __init__(self, viewer: napari.Viewer, case: Case) -> None:
        shape = case.pictures.shape
        style = {"edge_color": HANDLE_COLOUR, "face_color": "transparent", "edge_width": shape[0] / 100}
        box = [np.outer([0.35, 0.65], shape)]
        layer = viewer.add_shapes(
            box, shape_type="rectangle", name="Your region", **style, **placement(case, 2)
        )
        super().__init__(viewer, layer)

    @property
    def settings(self) -> dict[str, Any]:
        """The box around the newest shape."""
        if not self.layer.data:
            return {"region": None}
        corners = self.layer.data[-1].min(axis=0), self.layer.data[-1].max(axis=0)
        return {"region": np.round(corners)}


def _scan(case: Case) -> KSpace:
    assert isinstance(case.recording, KSpace)
    return case.recording


def _slice_on_show(case: Case) -> int:
    return len(_scan(case).images) // 2 if case.slice is None else case.slice


class KSpaceHalf(Half):
    place_words = ("Draw a region", "Whole image")
    first_layout, has_masks = Layout.PANES, True

    def editor(self, viewer: napari.Viewer, case: Case, run: Run, frame: int) -> Editor:
        return RegionEditor(viewer, case)

    def starting_settings(self, case: Case, current: Settings) -> Settings:
        scan = _scan(case)
        lines = scan.available.sum(axis=1).min(initial=round(_USUAL_RATE * scan.line_count))
        return Settings(
            lines=max(1, int(lines)), slice=_slice_on_show(case), seed=current.seed, device=current.device
        )

    def limits(self, case: Case) -> dict[str, int]:
        return super().limits(case) | {"slice": len(_scan(case).images) - 1}

    def reopened(self, case: Case, settings: Settings) -> Case | None:
        if settings.slice in (None, _slice_on_show(case)):
            return None
        return replace(case, saved=None, pinned=(), slice=settings.slice)

    def opens_on_masks(self, case: Case) -> bool:
        return case.recording.frame_count > 1 and not case.saved
