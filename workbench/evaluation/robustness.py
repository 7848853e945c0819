"""Does the measurement survive what happens to a clip on its way to a user?"""

from collections.abc import Callable, Iterator, Sequence
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from workbench import InputError, Settings
from workbench.evaluation.real import clip_paths, full_scan_lvid
from workbench.evaluation.scoring import Row
from workbench.io import opened
from workbench.io.clip import Clip, Layout
from workbench.io.convert import to_recording

Edit = Callable[[Image.Image], Image.Image]


def _recompress(image: Image.Image) -> Image.Image:
    stream = BytesIO()
    image.save(stream, "JPEG", quality=40)
    return Image.open(stream)


_EDITS: dict[str, tuple[Edit, float]] = {
    "half size": (lambda image: ImageOps.scale(image, 0.5), 0.5),
    "double size": (lambda image: ImageOps.scale(image, 2), 2),
    "mirrored": (ImageOps.mirror, 1),
    "JPEG 40": (_recompress, 1),
    "gain 0.7": (lambda image: image.point(lambda level: round(0.7 * level)), 1),
    "gain 1.3": (lambda image: image.point(lambda level: min(round(1.3 * level), 255)), 1),
    "8 greys": (lambda image: image.point(lambda level: round(level / 255 * 7) * 255 // 7), 1),
}
"""Each with the factor by which it scales lengths."""


def _lvid_in_pixels(screens: list[Image.Image], edit: Edit) -> np.ndarray:
    """As from a video export: the sector is found afresh, with no help from a header."""

    def frames(indices: Sequence[int]) -> Iterator[Image.Image]:
        return (edit(screens[index]) for index in indices)

    recording = to_recording(Clip(len(screens), frames, Layout()), None)
    return full_scan_lvid(recording, Settings())


def changes(data: Path) -> Iterator[Row]:
    """The change in % of the clip's mean full-scan LVID."""
    for path in clip_paths(data, "plax"):
        with opened(path) as clip:
            screens = [image.convert("RGB") for image in clip.frames(range(clip.count))]
        before = _lvid_in_pixels(screens, lambda image: image).mean()
        row: Row = {"clip": path.name}
        for name, (edit, factor) in _EDITS.items():
            try:
                row[name] = round(100 * (_lvid_in_pixels(screens, edit).mean() / factor / before - 1), 1)
            except InputError:
                row[name] = "refused"
        yield row
