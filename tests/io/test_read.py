import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from tests.io.writers import SECTOR, SHAPE, burn, cut, fan_clip, text_mask, write_dicom, write_video
from workbench.core.errors import InputError
from workbench.echo.sector import Sector
from workbench.io import can_read, read
from workbench.io.dicom import open_dicom


def test_limit_keeps_the_first_frames_and_the_same_sector(tmp_path):
    path = write_dicom(tmp_path / "a.dcm", fan_clip(), FrameTime=20)
    whole, start = read(path), read(str(path), limit=2)
    assert (whole.frames.shape, whole.frames.dtype) == ((6, 256, 256), np.uint8)
    assert start.sector == whole.sector
    assert start.times_s.tolist() == [0, 0.02]
    np.testing.assert_array_equal(start.frames, whole.frames[:2])
    with pytest.raises(InputError, match="at least 1"):
        read(path, limit=0)


def test_large_screen_is_measured_in_its_own_pixels(tmp_path):
    sector = replace(SECTOR, apex=(60.0, 600.0), radii=(0.0, 900.0))
    recording = read(write_dicom(tmp_path / "a.dcm", fan_clip(sector, (1040, 1200), count=2)))
    assert recording.sector.apex == pytest.approx(sector.apex, abs=6)
    assert recording.sector.radii == pytest.approx(sector.radii, abs=9)


NOISE = np.random.default_rng(0).integers(0, 255, (3, *SHAPE, 3), dtype=np.uint8)
BAD_INPUTS = {
    "missing.dcm": (lambda path: None, "no such file"),
    "folder.mp4": (lambda path: path.mkdir(), "is a folder"),
    "empty.avi": (lambda path: path.touch(), "is empty"),
    "text.dcm": (lambda path: path.write_text("notes\n" * 99), "not a DICOM file"),
    "text.mp4": (lambda path: path.write_text("notes\n" * 99), "not a readable video"),
    "ct.dcm": (lambda path: write_dicom(path, fan_clip(), Modality="CT"), "not ultrasound.*CT"),
    "cut.dcm": (lambda path: cut(write_dicom(path, fan_clip()), 0.5), "truncated"),
    "cut_header.dcm": (lambda path: cut(write_dicom(path, fan_clip()), 0.001), "truncated"),
    "cut_jpeg.dcm": (lambda path: cut(write_dicom(path, fan_clip(), jpeg={}), 0.5), "truncated"),
    "cut.mp4": (lambda path: cut(write_video(path, fan_clip()), 0.5), "truncated"),
    "tiny.dcm": (lambda path: write_dicom(path, NOISE[:, :8, :8]), "too small"),
    "blank.mp4": (lambda path: write_video(path, NOISE * 0), "is blank"),
    "noise.mp4": (lambda path: write_video(path, NOISE), "no ultrasound sector"),
}


@pytest.mark.parametrize("name", BAD_INPUTS)
def test_bad_input_gets_one_line_and_nothing_else(tmp_path, capfd, recwarn, name):
    make, cause = BAD_INPUTS[name]
    make(tmp_path / name)
    with pytest.raises(InputError, match=f"{name}: .*{cause}") as error:
        read(tmp_path / name)
    assert "\n" not in str(error.value)
    assert capfd.readouterr() == ("", "")
    assert not recwarn.list


def test_user_sector_replaces_the_found_one(tmp_path):
    path = write_dicom(tmp_path / "a.dcm", fan_clip())
    found = read(path)
    np.testing.assert_array_equal(read(path, sector=found.sector).frames, found.frames)
    narrow = replace(SECTOR, angles=(-0.1, 0.1))
    recording = read(path, sector=narrow)
    assert recording.sector == narrow
    assert recording.frames[:, 140].max() == 0  # Every line now crosses the cavity.


def test_user_sector_cannot_take_in_the_text_around_the_scan(tmp_path):
    plain = fan_clip()
    wide = replace(SECTOR, angles=(-1.5, 1.5))
    named = burn(plain, text_mask(SHAPE, "DOE JANE", 14, 20, 14))
    named[:, 35:50, 170:215:3] = np.arange(0, 240, 40)[:, None, None]  # A clock: it does not stand still.
    first, second = (read(write_dicom(tmp_path / "a.dcm", clip), sector=wide) for clip in (named, plain))
    assert second.frames[:, 200, 128].all()
    assert not first.frames[:, 20:, :55].any()
    assert not first.frames[:, 20:, -55:].any()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"angles": (0.5, -0.5)}, "left edge before"),
        ({"apex": (np.nan, 0)}, "left edge before"),
        ({"radii": (0, 1e6)}, "far larger"),
        ({"apex": (900, 900)}, "does not lie on the scan"),
    ],
)
def test_unusable_user_sector(tmp_path, change, cause):
    with pytest.raises(InputError, match=cause):
        read(write_dicom(tmp_path / "a.dcm", fan_clip(count=2)), sector=replace(SECTOR, **change))


def test_linear_probe_that_fills_its_dicom_image(tmp_path):
    whole = Sector.linear(-0.5, -0.5, SHAPE[0] - 0.5, SHAPE[1] - 0.5)
    recording = read(write_dicom(tmp_path / "IM é 1", fan_clip(whole)))
    assert recording.sector.to_pixels(255.5, 255.5) == pytest.approx(SHAPE, abs=2)
    assert recording.frames[:, 20].mean() == pytest.approx(110, abs=8)


def test_can_read(tmp_path):
    (tmp_path / "notes.txt").write_text("notes")
    (tmp_path / "clip.MP4").write_text("only the name is looked at")
    write_dicom(tmp_path / "IM_0001", NOISE)
    (tmp_path / "empty").mkdir()
    assert can_read(tmp_path)
    names = ["IM_0001", "clip.MP4", "notes.txt", "missing.dcm", "empty"]
    assert [can_read(tmp_path / name) for name in names] == [True, True, False, False, False]


def test_importing_needs_no_reader_library():
    libraries = {"av", "h5py", "nibabel", "pydicom", "tifffile", "torch"}
    code = f"import sys, workbench.io; print({libraries} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


# Edge angles in degrees and far radius in pixels, model-labelled from the sector drawn on each clip.
REAL_SECTORS = {
    "plax/acuson_rest.dcm": (-45, 45, 428),
    "plax/pocus_dark.gif": (-37.5, 37.5, 316),
    "plax/pocus_dropout.gif": (-43, 43, 302),
    "plax/takotsubo.mp4": (-41.5, 41.5, 504),
    "plax/teaching_1.mp4": (-33, 45.5, 367),
    "plax/teaching_2.mp4": (-40, 40, 683),
    "plax/unity_2.gif": (-41, 30, 496),
    "other/hp_psax.dcm": (-45, 45, 350),
}


@pytest.mark.parametrize("name", REAL_SECTORS)
def test_real_sectors(real_data, name):
    recording = read(real_data / "echo" / name, limit=3)
    left, right, radius = REAL_SECTORS[name]
    assert np.degrees(recording.sector.angles) == pytest.approx((left, right), abs=1)
    assert recording.sector.radii[1] == pytest.approx(radius, rel=0.02)
    assert recording.frames.any(axis=(1, 2)).all()
    assert recording.doppler is None


def test_real_scale_rate_and_apex(real_data):
    recording = read(real_data / "echo/plax/toshiba.dcm")
    assert (len(recording.frames), recording.fps) == (64, pytest.approx(30, abs=0.01))
    assert recording.cm_per_pixel == pytest.approx((0.03241, 0.03241), abs=1e-5)
    assert (*recording.sector.apex, recording.sector.radii[0]) == pytest.approx((76, 401, 0))
    assert recording.doppler is None


def test_real_colour_flow(real_data):
    assert 0.03 < read(real_data / "echo/other/toshiba_colour_plax.dcm", limit=1).doppler.mean() < 0.25


@pytest.mark.parametrize(("name", "cause"), [("mmode", "M-mode"), ("spectral", "spectral Doppler")])
def test_real_strips_are_refused(real_data, name, cause):
    with pytest.raises(InputError, match=cause):
        read(real_data / f"echo/other/toshiba_{name}.dcm")


# Model-labelled: row and column of the first line's near end, and of the last line's far end.
REAL_PROBES = {
    "jpeg2000.dcm": (107, 12, 336, 622),
    "palette_big_endian.dcm": (66, 363, 413, 795),
    "palette_rle_2frame.dcm": (66, 363, 413, 795),
    "segmented_palette_16bit.dcm": (26, 109, 368, 448),
}


@pytest.mark.parametrize("name", REAL_PROBES)
def test_real_linear_and_curved_probes(real_data, name):
    recording = read(real_data / "formats/dicom" / name, limit=1)
    corners = (*recording.sector.to_pixels(-0.5, -0.5), *recording.sector.to_pixels(255.5, 255.5))
    assert corners == pytest.approx(REAL_PROBES[name], abs=6)
    assert recording.frames[0, :4, 100:156].max(axis=0).mean() > 30  # The grid starts at the probe's face.


def test_real_encodings_decode_to_a_mostly_dark_screen(real_data):
    for path in (real_data / "formats/dicom").iterdir():
        grey = np.asarray(next(open_dicom(path).frames([0])).convert("L"))
        assert np.median(grey) < 60, path.name
        assert grey.max() > 200, path.name
