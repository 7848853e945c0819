"""The file's own frames, with its ECG and lettering. They may name the patient, so they stay on screen."""

from functools import lru_cache
from io import BytesIO
from pathlib import Path

import numpy as np
from napari.layers import Image
from PIL import Image as Picture

from napari_plugin.case import Case
from napari_plugin.halves import half_of
from napari_plugin.jobs import Jobs
from napari_plugin.layers import Frames, placement
from napari_plugin.layouts import SCREEN, Layout
from napari_plugin.overlays import Overlays
from napari_plugin.run_view import RunView
from workbench import Recording
from workbench.echo.pictures import EchoPictures
from workbench.io.inputs import read_screens


def _packed(path: Path, case: Case) -> list[bytes]:
    """Lossless and in memory: a long clip would not fit unpacked, and a disk would keep the name."""
    packed = []
    for screen in read_screens(path, case.options, case.recording.frame_count):
        screen.save(buffer := BytesIO(), "PNG", compress_level=1)
        packed.append(buffer.getvalue())
    return packed


def _layer(case: Case, packed: list[bytes]) -> Image:
    """Placed so that the sector lies where it does in the other pictures."""
    recording, pictures = case.recording, case.pictures
    assert isinstance(recording, Recording)
    assert isinstance(pictures, EchoPictures)
    first_two = np.stack(recording.sector.from_pixels(np.arange(2), np.arange(2)), axis=-1)
    origin, beside = pictures.fan.to_canvas(first_two) * pictures.pixel_size
    draw = lru_cache(1)(lambda frame: np.asarray(Picture.open(BytesIO(packed[frame]))))
    place = placement(case, 3) | {"scale": (1, *(beside - origin)), "translate": (0, *origin)}
    data = Frames((len(packed), *draw(0).shape), draw, np.uint8)
    return Image(data, name=SCREEN, rgb=True, interpolation2d="linear", visible=False, **place)


class FilePixels:
    """Reads them when the large picture first asks for them."""

    def __init__(self, view: RunView, jobs: Jobs) -> None:
        self._view, self._jobs = view, jobs
        self._read_for: Overlays | None = None

    def poll(self) -> None:
        overlays = self._view.overlays
        if overlays is None or overlays is self._read_for:
            return
        case = overlays.case
        is_wanted = (overlays.layout, overlays.picture) == (Layout.LARGE, SCREEN)
        if is_wanted and (path := half_of(case.recording).screen_file(case)):
            self._read_for = overlays
            self._jobs.submit(lambda: _packed(path, case), lambda packed: self._show(overlays, packed))

    def _show(self, overlays: Overlays, packed: list[bytes]) -> None:
        if overlays is self._view.overlays:
            overlays.add_under(SCREEN, _layer(overlays.case, packed))
            self._view.lay_out()
