"""From the frames of a screen to a `Recording`: survey a few frames, then resample them all in turn."""

from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from workbench.echo.cards import CardDetector
from workbench.echo.find_sector import find_sector
from workbench.echo.footprint import find_footprint
from workbench.echo.overlays import Cleaner
from workbench.echo.sector import DEPTHS, LINES, Sector
from workbench.errors import InputError
from workbench.io.clip import Clip
from workbench.recording import Recording

SURVEY_FRAMES = 20
SMALLEST_SIDE = 32
# A screen is shrunk by a whole factor while this many rows remain, about two for each depth of the grid.
ENOUGH_ROWS = 512


@dataclass(frozen=True)
class _Window:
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

    def from_file(self, point: tuple[float, float]) -> tuple[float, float]:
        row, column = (point - self.origin) / self.factor
        return row, column

    def to_file(self, sector: Sector) -> Sector:
        row, column = (np.array(sector.apex) * self.factor + self.origin).tolist()
        near, far = sector.radii
        return replace(sector, apex=(row, column), radii=(near * self.factor, far * self.factor))


def to_recording(clip: Clip, limit: int | None) -> Recording:
    layout = clip.layout
    window, survey = _survey(clip)
    cards = CardDetector(survey[:, 0])
    survey = survey[[not cards.is_card(frame[0]) for frame in survey]]
    footprint = find_footprint(survey[:, 0], layout.aspect)
    sector = find_sector(footprint, layout.apex and window.from_file(layout.apex))
    cleaner = Cleaner(survey, sector, footprint)

    frames = np.zeros((min(clip.count, limit or clip.count), DEPTHS, LINES), np.uint8)
    decoded = blanked = 0
    for image in clip.frames(range(len(frames))):
        frame = window.cut(image)
        if cards.is_card(frame[0]):
            blanked += 1
        else:
            frames[decoded] = cleaner.to_polar(frame)
        decoded += 1

    notes = layout.notes + clip.notes + cleaner.notes
    if blanked:
        notes += (
            f"{blanked} of the frames show no scan (a title card or a black screen) and are left blank.",
        )
    times_s = clip.times_s
    if decoded < len(frames):
        # Which frames went missing is not known, so the times no longer line up.
        times_s = None
        notes += (f"Only {decoded} of {len(frames)} frames could be decoded, so the frames have no times.",)
    return Recording(
        frames=frames[:decoded],
        sector=window.to_file(sector),
        shape=(window.size[1], window.size[0]),
        times_s=None if times_s is None else times_s[:decoded],
        cm_per_pixel=layout.cm_per_pixel,
        doppler=cleaner.doppler,
        notes=notes,
    )


def _survey(clip: Clip) -> tuple[_Window, np.ndarray]:
    """The window, and uint8 (frames, 3, rows, columns) spread over the whole clip."""
    indices = np.linspace(0, clip.count - 1, min(clip.count, SURVEY_FRAMES)).round().astype(int).tolist()
    images = clip.frames(indices)
    first = next(images, None)
    if first is None:
        raise InputError("no frame can be decoded")
    window = _Window(first.size, clip.layout.box or (0, 0, *first.size))
    frame = window.cut(first)
    if min(frame.shape[1:]) < SMALLEST_SIDE:
        raise InputError(
            f"the image is too small to hold a sector ({frame.shape[2]} x {frame.shape[1]} pixels)"
        )
    return window, np.stack([frame, *map(window.cut, images)])
