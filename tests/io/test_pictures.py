"""A single picture as a recording of one frame."""

import numpy as np
import pytest
from PIL import ExifTags, Image

from tests.io.writers import SECTOR, SHAPE, fan_clip, to_rgb, write_dicom
from workbench.io import can_read, read, read_screen

FRAMES = fan_clip(count=3)
STILL = Image.fromarray(FRAMES[0])


def save_turned(path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    STILL.transpose(Image.Transpose.ROTATE_90).save(path, exif=exif, quality=98)


def save_cut_out(path):
    """White under a transparent background, as picture editors leave it."""
    is_lit = FRAMES[0] > 0
    Image.fromarray(np.dstack([to_rgb(np.where(is_lit, FRAMES[0], 255)), np.uint8(255) * is_lit])).save(path)


STILLS = {
    "grey.PNG": STILL.save,
    "a.bmp": STILL.convert("P").save,
    "turned.jpg": save_turned,
    "turned.tif": save_turned,
    "cut_out.png": save_cut_out,
    "phone.jpeg": lambda path: STILL.save(path, "MPO", append_images=[STILL], save_all=True, quality=98),
    "IM1": lambda path: write_dicom(path, FRAMES[:1], NumberOfFrames=None),
}


@pytest.mark.parametrize("name", STILLS)
def test_a_still_is_one_upright_frame_with_no_scale(tmp_path, name):
    STILLS[name](tmp_path / name)
    assert can_read(tmp_path / name)
    assert np.abs(read_screen(tmp_path / name)[..., 0] - FRAMES[0].astype(int)).max() <= 4
    recording = read(tmp_path / name)
    assert (recording.frame_count, recording.shape, recording.unit, recording.fps) == (1, SHAPE, "px", None)
    assert recording.sector.angles == pytest.approx(SECTOR.angles, abs=0.02)


def test_an_animated_png_keeps_its_frames(tmp_path):
    STILL.save(tmp_path / "a.png", save_all=True, append_images=list(map(Image.fromarray, FRAMES[1:])))
    np.testing.assert_array_equal(read(tmp_path / "a.png").frames, read(FRAMES).frames)
