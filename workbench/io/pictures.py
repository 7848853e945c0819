"""A folder of numbered pictures, one a frame, through Pillow."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from workbench.core.errors import InputError
from workbench.io.clip import NO_SCALE, NO_TIMES, Clip, Layout
from workbench.io.failures import damage_reported, named
from workbench.io.formats import pictures_in
from workbench.io.limits import require_sides
from workbench.io.stack import as_pictures

PICTURE_FORMATS = ("BMP", "JPEG", "PNG", "TIFF")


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


def _load(path: Path) -> np.ndarray:
    with named(path.name), damage_reported("picture"), Image.open(path, formats=PICTURE_FORMATS) as image:
        require_sides(image.height, image.width)
        if getattr(image, "is_animated", False):
            raise InputError("holds several frames itself; open it and not its folder")
        return values_of(image)


def values_of(image: Image.Image) -> np.ndarray:
    """(rows, columns) at the stored depth for grey, else uint8 (rows, columns, 3)."""
    return np.asarray(
        image if image.mode[0] in "LIF" and len(image.getbands()) == 1 else image.convert("RGB")
    )
