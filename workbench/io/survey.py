"""A first look at a clip: a few frames spread over it, and where the echoes lie in them."""

from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from workbench.core.errors import InputError
from workbench.echo.sector import DEPTHS, LINES, Sector
from workbench.io.clip import Clip, Layout, spread
from workbench.io.hints import ASK_FOR_PANEL, Ambiguous
from workbench.io.limits import require_frames
from workbench.io.screen.cards import CardDetector
from workbench.io.screen.find_sector import find_sector
from workbench.io.screen.footprint import NoSector, find_footprint
from workbench.io.screen.panels import Box, find_panels, liveliest, reading_order

SURVEY_FRAMES = 20
SMALLEST_SIDE = 32
# A screen is shrunk by a whole factor while this many rows remain, about two for each depth of the grid.
ENOUGH_ROWS = 512


@dataclass(frozen=True)
class Window:
    """The part of each frame that is looked at. No pixel outside it goes any further."""

    size: tuple[int, int]
    box: Box

    @property
    def factor(self) -> int:
        return max((self.box[3] - self.box[1]) // ENOUGH_ROWS, 1)

    @property
    def origin(self) -> np.ndarray:
        """Row and column in the file of the centre of the window's first pixel."""
        return np.array([self.box[1], self.box[0]]) + (self.factor - 1) / 2

    def cut(self, image: Image.Image) -> np.ndarray:
        """uint8 (3, rows, columns): luma, blue chroma, red chroma."""
        if image.size != self.size:
            raise InputError("the frames change size part of the way through")
        return np.array(image.reduce(self.factor, self.box).convert("YCbCr").split())

    def point_from_file(self, point: tuple[float, float]) -> tuple[float, float]:
        row, column = ((point - self.origin) / self.factor).tolist()
        return row, column

    def box_from_file(self, box: Box) -> Box:
        left, top, right, bottom = (np.subtract(box, self.box[:2] * 2) // self.factor).tolist()
        return left, top, right, bottom

    def box_to_file(self, box: Box) -> Box:
        corners = np.multiply(box, self.factor) + self.box[:2] * 2
        left, top, right, bottom = np.minimum(corners, self.box[2:] * 2).tolist()
        return left, top, right, bottom

    def from_file(self, sector: Sector) -> Sector:
        near, far = sector.radii
        return replace(
            sector, apex=self.point_from_file(sector.apex), radii=(near / self.factor, far / self.factor)
        )

    def to_file(self, sector: Sector) -> Sector:
        row, column = (np.array(sector.apex) * self.factor + self.origin).tolist()
        near, far = sector.radii
        return replace(sector, apex=(row, column), radii=(near * self.factor, far * self.factor))


class Survey:
    def __init__(self, clip: Clip, most: int = SURVEY_FRAMES, panel: int | Sector | None = None) -> None:
        """Of several scans on the screen, `panel` gives one's number from 1, or a sector that lies on it."""
        require_frames(clip.count)
        self._clip, self._most = clip, most
        self._look_at(_around_panels(clip.layout))
        panels = self._panels()
        number = self._choose(panels, panel)
        if len(panels) > 1:
            note = (
                f"The screen shows {len(panels)} panels, counted in rows from the top left. "
                f"This is panel {number}; the panel option chooses another."
            )
            self._look_at(replace(panels[number - 1], notes=(*panels[number - 1].notes, note)))

    def sector(self) -> Sector:
        """In pixels of the window."""
        layout = self.layout
        if layout.sector:
            return self.window.from_file(layout.sector)
        hint = layout.apex and self.window.point_from_file(layout.apex)
        return find_sector(self.footprint, hint, self._clip.layout.is_ultrasound)

    def _look_at(self, layout: Layout) -> None:
        clip = self._clip
        self.layout = layout
        indices = spread(clip.count, self._most)
        images = clip.frames(indices)
        first = next(images, None)
        if first is None:
            raise InputError("no frame can be decoded")
        self.window = Window(first.size, layout.box or (0, 0, *first.size))
        frame = self.window.cut(first)
        if min(frame.shape[1:]) < SMALLEST_SIDE:
            raise NoSector(
                f"the image is too small to hold a sector ({frame.shape[2]} x {frame.shape[1]} pixels)"
            )
        frames = np.stack([frame, *map(self.window.cut, images)])
        self.cards = CardDetector(frames[:, 0])
        # A long title card would leave too few frames of the scan, so the rest is surveyed afresh.
        if self.cards.span != [0, len(frames) - 1] and clip.count > self._most:
            start, end = (indices[index] for index in self.cards.span)
            later = [start + index for index in spread(end + 1 - start, self._most)]
            frames = np.stack([self.window.cut(image) for image in clip.frames(later)])
            self.cards = CardDetector(frames[:, 0])
        self.frames = frames[self.cards.is_clean]
        """uint8 (frames, 3, rows, columns) of the window, without title cards."""
        self.footprint = find_footprint(self.frames[:, 0], layout.aspect)

    def _panels(self) -> list[Layout]:
        """In reading order: those that the file declares, or else those that its pictures show."""
        panels = list(self.layout.panels) or [
            replace(self.layout, box=self.window.box_to_file(box), sector=None)
            for box in find_panels(self.frames[:, 0], self.footprint)
        ]
        return [panels[index] for index in reading_order(self._boxes(panels))] or [self.layout]

    def _boxes(self, panels: list[Layout]) -> list[Box]:
        return [self.window.box_from_file(panel.box or self.window.box) for panel in panels]

    def _choose(self, panels: list[Layout], wanted: int | Sector | None) -> int:
        numbers = range(1, len(panels) + 1)
        usual = numbers[liveliest(self._boxes(panels), self.footprint)]
        if isinstance(wanted, Sector):
            middle = wanted.to_pixels(DEPTHS / 2, LINES / 2)
            return next((number for number in numbers if panels[number - 1].shows(*middle)), usual)
        if wanted == ASK_FOR_PANEL and len(panels) > 1:
            choices = tuple(str(number) for number in sorted(numbers, key=lambda number: number != usual))
            doubt = f"shows {len(panels)} panels, counted in rows from the top left"
            raise Ambiguous.asking(doubt, "panel", choices)
        if wanted and wanted not in numbers:
            raise InputError(f"there is no panel {wanted}: the screen shows {len(panels)}")
        return int(wanted or usual)


def _around_panels(layout: Layout) -> Layout:
    """With a box that holds every declared panel, but not the header, whose text can outshine dim scans."""
    if not layout.panels:
        return layout
    lefts, tops, rights, bottoms = zip(*(panel.box for panel in layout.panels if panel.box), strict=True)
    return replace(layout, box=(min(lefts), min(tops), max(rights), max(bottoms)))


def sector_of(clip: Clip) -> Sector | None:
    """In pixels of the file; None where the frames show none."""
    try:
        survey = Survey(clip)
        return survey.window.to_file(survey.sector())
    except NoSector:
        return None
