"""A TIFF stack, a page a frame. The resolution tag is a printer's setting, and gives no scale."""

import logging
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

from workbench.errors import InputError
from workbench.io.clip import NO_SCALE, NO_TIMES, Clip, Layout
from workbench.io.failures import damage_reported
from workbench.io.limits import require_sides
from workbench.io.pictures import values_of
from workbench.io.stack import Arrays, as_pictures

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
        arrays: Arrays = partial(_pages, path)
        # ImageJ writes a large stack as one page with the other frames behind it.
        if count == 1 and file.series[0].is_truncated:
            stack = tifffile.memmap(path, mode="r").reshape(-1, *first.shape)
            count, arrays = len(stack), lambda indices: (stack[index] for index in indices)
    return Clip(count, as_pictures(count, arrays), Layout(notes=(NO_SCALE,)), notes=(NO_TIMES,))


def _pages(path: Path, indices: Sequence[int]) -> Iterator[np.ndarray]:
    with damage_reported("TIFF"), tifffile.TiffFile(path) as file:
        first = file.pages.first
        is_plain = first.photometric in (tifffile.PHOTOMETRIC.MINISBLACK, tifffile.PHOTOMETRIC.RGB)
        if is_plain and first.compression in tifffile.TIFF.DECOMPRESSORS:
            for index in indices:
                values = file.pages[index].asarray()
                yield np.moveaxis(values, 0, -1) if first.axes.startswith("S") else values
            return
    # Pillow applies palettes, and decodes LZW and JPEG without a further library.
    with damage_reported("TIFF"), Image.open(path) as image:
        for index in indices:
            image.seek(index)
            yield values_of(image)
