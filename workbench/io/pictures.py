"""A picture, or a folder of numbered pictures that are the frames of a clip, through Pillow."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from workbench.core.errors import InputError
from workbench.io.clip import NO_SCALE, NO_TIMES, Clip, Layout
from workbench.io.failures import damage_reported, named
from workbench.io.formats import pictures_in
from workbench.io.limits import require_sides
from workbench.io.stack import as_pictures

PICTURE_FORMATS = ("BMP", "JPEG", "PNG", "TIFF", "WEBP")


def open_picture(path: Path) -> Clip:
    """A still has one frame. A PNG or WebP file may be an animation, whose delays are a playback speed."""
    with _opened(path) as image:
        count = _frame_count(image)

    def arrays(indices: Sequence[int]) -> Iterator[np.ndarray]:
        with _opened(path) as image:
            for index in indices:
                image.seek(index)
                yield values_of(image)

    return Clip(count, as_pictures(count, arrays), Layout(notes=(NO_SCALE,)), notes=(NO_TIMES,) * (count > 1))


def open_pictures(folder: Path) -> Clip:
    paths = pictures_in(folder)
    _require_one_series(paths)

    def arrays(indices: Sequence[int]) -> Iterator[np.ndarray]:
        return (_load(paths[index]) for index in indices)

    return Clip(len(paths), as_pictures(len(paths), arrays), Layout(notes=(NO_SCALE,)), notes=(NO_TIMES,))


def _require_one_series(paths: list[Path]) -> None:
    """Masks or a second clip must not pass for frames. A few frames may carry a tag, such as _ED."""
    by_pattern = defaultdict(list)
    for path in paths:
        by_pattern[re.sub(r"\d+", "0", path.name.lower())].append(path.name)
    series = [names for names in by_pattern.values() if len(names) > max(len(paths) // 10, 1)]
    if len(series) > 1:
        error = InputError("the pictures form more than one series; give each clip a folder of its own")
        raise error.at(f"{series[0][0]} and {series[1][0]}")


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    with (
        damage_reported("picture"),
        path.open("rb") as file,
        Image.open(file, formats=PICTURE_FORMATS) as image,
    ):
        require_sides(image.height, image.width)
        yield image


def _frame_count(image: Image.Image) -> int:
    """The further pictures in a phone's JPEG are previews and depth maps."""
    return 1 if image.format == "MPO" else getattr(image, "n_frames", 1)


def _load(path: Path) -> np.ndarray:
    with named(path.name), _opened(path) as image:
        if _frame_count(image) > 1:
            raise InputError("holds several frames itself; open it and not its folder")
        return values_of(image)


def values_of(image: Image.Image) -> np.ndarray:
    """The picture as a viewer shows it: turned as its EXIF tag says, and black where it is transparent.

    (rows, columns) at the stored depth for grey, else uint8 (rows, columns, 3).
    """
    image = ImageOps.exif_transpose(image)
    if image.mode[0] in "LIF" and len(image.getbands()) == 1:
        return np.asarray(image)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    return np.asarray(image.convert("RGB"))
