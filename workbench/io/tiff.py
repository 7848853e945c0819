"""A TIFF stack, a page a frame. The resolution tag is a printer's setting, and gives no scale."""

import logging
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

from workbench.core.errors import InputError
from workbench.io.clip import NO_SCALE, NO_TIMES, Clip, Layout
from workbench.io.failures import damage_reported
from workbench.io.limits import require_sides
from workbench.io.pictures import values_of
from workbench.io.stack import as_pictures

# tifffile logs the damage that is reported here as an error.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def open_tiff(path: Path) -> Clip:
    with damage_reported("TIFF"), tifffile.TiffFile(path) as file:
        first, count = file.pages.first, len(file.pages)
        require_sides(first.imagelength, first.imagewidth)
        # A broken chain of pages just ends, so its last link is checked.
        file.filehandle.seek(file.pages.next_page_offset or 0)
        if file.filehandle.read(file.tiff.offsetsize) != bytes(file.tiff.offsetsize):
            raise InputError("the TIFF file is truncated")
        # ImageJ writes a large stack as one page with the other frames behind it.
        if count == 1 and (count := (file.imagej_metadata or {}).get("images", 1)) > 1:
            stack = tifffile.memmap(path, mode="r").reshape(count, *first.shape)
            frames = as_pictures(count, lambda indices: (stack[index] for index in indices))
        else:
            frames = as_pictures(count, partial(_pages, path))
    return Clip(count, frames, Layout(notes=(NO_SCALE,)), notes=(NO_TIMES,))


def _pages(path: Path, indices: Sequence[int]) -> Iterator[np.ndarray]:
    with damage_reported("TIFF"), tifffile.TiffFile(path) as file:
        first = file.pages.first
        is_plain = first.photometric in (tifffile.PHOTOMETRIC.MINISBLACK, tifffile.PHOTOMETRIC.RGB)
        is_upright = first.tags.valueof("Orientation", 1) == 1
        if is_plain and is_upright and first.compression in tifffile.TIFF.DECOMPRESSORS:
            for index in indices:
                values = file.pages[index].asarray()
                yield np.moveaxis(values, 0, -1) if first.axes.startswith("S") else values
            return
    # Pillow applies palettes and rotation, and decodes LZW and JPEG without a further library.
    # Given a name, it would map the file, and scramble a page that is to be turned.
    with damage_reported("TIFF"), path.open("rb") as stream, Image.open(stream) as image:
        for index in indices:
            image.seek(index)
            yield values_of(image)
