"""A first look at a clip: a few frames spread over it, and where the echoes lie in them."""

from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from workbench.core.errors import InputError
from workbench.echo.sector import Sector
from workbench.io.clip import Clip, spread
from workbench.io.limits import require_frames
from workbench.io.screen.cards import CardDetector
from workbench.io.screen.find_sector import find_sector
from workbench.io.screen.footprint import NoSector, find_footprint

SURVEY_FRAMES = 20
SMALLEST_SIDE = 32
# A screen is shrunk by a whole factor while this many rows remain, about two for each depth of the grid.
ENOUGH_ROWS = 512


@dataclass(frozen=True)
class Window:
    """The part of each frame that is looked at. No pixel outside it goes any further."""

    size: tuple[int, int]
    box: tuple[int, int, int, int]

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
    def __init__(self, clip: Clip, most: int = SURVEY_FRAMES) -> None:
        require_frames(clip.count)
        self._layout = clip.layout
        indices = spread(clip.count, most)
        images = clip.frames(indices)
        first = next(images, None)
        if first is None:
            raise InputError("no frame can be decoded")
        self.window = Window(first.size, clip.layout.box or (0, 0, *first.size))
        frame = self.window.cut(first)
        if min(frame.shape[1:]) < SMALLEST_SIDE:
            raise NoSector(
                f"the image is too small to hold a sector ({frame.shape[2]} x {frame.shape[1]} pixels)"
            )
        frames = np.stack([frame, *map(self.window.cut, images)])
        self.cards = CardDetector(frames[:, 0])
        # A long title card would leave too few frames of the scan, so the rest is surveyed afresh.
        if self.cards.opening and clip.count > most:
            start = indices[self.cards.opening]
            later = [start + index for index in spread(clip.count - start, most)]
            frames = np.stack([self.window.cut(image) for image in clip.frames(later)])
            self.cards = CardDetector(frames[:, 0])
        self.frames = frames[[not self.cards.is_card(frame[0]) for frame in frames]]
        """uint8 (frames, 3, rows, columns) of the window, without title cards."""
        self.footprint = find_footprint(self.frames[:, 0], clip.layout.aspect)

    def sector(self) -> Sector:
        """In pixels of the window."""
        layout = self._layout
        if layout.sector:
            return self.window.from_file(layout.sector)
        hint = layout.apex and self.window.point_from_file(layout.apex)
        return find_sector(self.footprint, hint, layout.is_ultrasound)


def sector_of(clip: Clip) -> Sector | None:
    """In pixels of the file; None where the frames show none."""
    try:
        survey = Survey(clip)
        return survey.window.to_file(survey.sector())
    except NoSector:
        return None
