"""Which pictures of a run each layout shows, pane by pane."""

from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

FULL_SCAN, ACQUIRED, MEAN, SALIENCY = "Full scan", "Acquired lines", "Posterior mean", "Saliency"
SAMPLES, UNCERTAINTY, ERROR = "Posterior samples", "Uncertainty", "Error"
DIASTOLE, SYSTOLE, SCREEN = "End-diastole", "End-systole", "File's own pixels"
"""The names of the image layers. In a live run, FULL_SCAN is the reconstruction."""


class Layout(Enum):
    LARGE = "Large"
    PAIR = "Side by side"
    PANES = "Six panes"

    @property
    def following(self) -> "Layout":
        layouts = list(Layout)
        return layouts[(layouts.index(self) + 1) % len(layouts)]


class Pane(NamedTuple):
    title: str
    layers: tuple[str, ...]
    reference: bool | None = None
    """Whether its calipers or region are the full scan's or the estimate's; None if it has none."""
    lines: bool = False
    """Whether the chosen lines are drawn on it."""
    beat_end: int | None = None
    """0 if it shows the beat's end-diastole and 1 for its end-systole, whatever frame the slider is on."""


class Subjects(NamedTuple):
    """What there is to show."""

    live: bool
    has_beats: bool
    acquired_title: str
    lines_cross_image: bool

    def pictures(self) -> dict[str, Pane]:
        """By the name of its layer, in the order of the six panes."""
        crossing, first = self.lines_cross_image, "Reconstruction" if self.live else FULL_SCAN
        panes = [
            Pane(first, (FULL_SCAN,), not self.live, crossing),
            Pane(self.acquired_title, (ACQUIRED,), lines=not crossing),
            Pane("Reconstruction, saliency", (MEAN, SALIENCY), False),
            Pane(SAMPLES, (SAMPLES,)),
            Pane(UNCERTAINTY, (UNCERTAINTY,)),
            *([] if self.live else [Pane(ERROR, (ERROR,))]),
        ]
        return {pane.layers[0]: pane for pane in panes}

    def panes(self, layout: Layout, picture: str) -> Sequence[Pane]:
        """`picture` is the layer that the large layout shows."""
        pictures = self.pictures()
        if layout is Layout.PANES:
            return list(pictures.values())
        if layout is Layout.PAIR and self.has_beats:
            ends = enumerate((DIASTOLE, SYSTOLE))
            return [Pane(name, (name,), not self.live, beat_end=end) for end, name in ends]
        if layout is Layout.PAIR:
            return [pictures[FULL_SCAN], pictures[UNCERTAINTY if self.live else MEAN]]
        pane = pictures.get(picture, pictures[FULL_SCAN])
        if pane.reference is None:
            return [pane]
        layer = SCREEN if picture == SCREEN else pane.layers[0]
        title = {MEAN: "Reconstruction", SCREEN: SCREEN}.get(layer, pane.title)
        return [Pane(title, (layer, SALIENCY), pane.reference, self.lines_cross_image)]
