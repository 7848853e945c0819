"""Frames that a program hands over as an array."""

import numpy as np
import pytest
import scipy.io
import torch
from PIL import Image

from tests.io.writers import SECTOR, SHAPE, beamed_clip, fan_clip, to_rgb, write_dicom
from workbench import Hints, InputError, read, read_kspace
from workbench.echo.sector import Sector
from workbench.io import Ambiguous, open_input

FRAMES = fan_clip(count=5)
POLAR = np.random.default_rng(0).integers(0, 256, (3, 400, 128), dtype=np.uint8)
ANGLES = (-0.6, 0.7)


@pytest.fixture(scope="module")
def from_file(tmp_path_factory):
    return read(write_dicom(tmp_path_factory.mktemp("clip") / "a.dcm", FRAMES))


SCREENS = {
    "bytes": lambda: FRAMES,
    "half precision": lambda: (FRAMES / 255).astype(np.float16),
    "colour": lambda: to_rgb(FRAMES).astype(int),
    "signed": lambda: FRAMES / 127.5 - 1,
    "pictures": lambda: [Image.fromarray(frame).convert("P") for frame in FRAMES],
    "tensor": lambda: torch.tensor(FRAMES[:, None] / 255, requires_grad=True),
}


@pytest.mark.parametrize("kind", SCREENS)
def test_screens_read_as_they_do_from_a_file(from_file, kind):
    recording = read(SCREENS[kind]())
    np.testing.assert_allclose(recording.frames.astype(int), from_file.frames, atol=1)  # Luma is truncated.
    assert (recording.sector, recording.unit, recording.fps) == (from_file.sector, "px", None)


def test_one_float_colour_picture_is_one_frame():
    recording = read(to_rgb(FRAMES[0]) / 255, cm_per_pixel=0.04)
    assert (recording.frame_count, recording.cm_per_pixel) == (1, (0.04, 0.04))


def test_as_many_frames_as_rows_are_still_frames():
    recording = read(np.resize(FRAMES, (SHAPE[0], *SHAPE)), limit=1)
    assert recording.shape == SHAPE
    assert recording.sector.angles == pytest.approx(SECTOR.angles, abs=0.02)


def test_polar_frames_keep_their_samples_and_take_the_given_geometry():
    recording = read(POLAR / 255, limit=2, angles=ANGLES, depth_cm=(1, 15), fps=50)
    np.testing.assert_array_equal(recording.frames, POLAR[:2])
    assert (recording.sector.angles, recording.times_s.tolist()) == (ANGLES, [0, 0.02])
    assert np.multiply(recording.sector.radii, recording.cm_per_pixel) == pytest.approx((1, 15))


def test_one_polar_frame_without_a_depth_has_no_scale():
    recording = read(POLAR[0], angles=np.array(ANGLES))
    assert (recording.frames.shape, recording.unit, recording.times_s) == ((1, 400, 128), "px", None)


def test_decibels_that_were_never_clipped_show_their_top_sixty():
    decibels = POLAR / 255 * 60 - 60
    decibels[POLAR == 0] = -np.inf
    decibels[0][POLAR[0] == 0] = -240
    np.testing.assert_array_equal(read(decibels, angles=ANGLES).frames, POLAR)


def test_polar_file_takes_the_same_geometry_on_the_usual_grid(tmp_path):
    ramp = np.broadcast_to(np.linspace(0, 1, 400)[:, None, None], (400, 128, 5))
    scipy.io.savemat(tmp_path / "a.mat", {"beams": ramp})
    recording = open_input(tmp_path / "a.mat", hints=Hints(angles="-0.6,0.7", depth_cm="0,16"))
    assert (recording.frames.shape, recording.cm_per_pixel) == ((5, 256, 256), (0.04, 0.04))
    assert recording.frames[4, :, 9] == pytest.approx(np.arange(256), abs=1)


def test_polar_frames_without_angles_do_not_pass_for_a_linear_probe():
    whole = Sector.linear(-0.5, -0.5, SHAPE[0] - 0.5, SHAPE[1] - 0.5)
    with pytest.raises(InputError, match="give the angles"):
        read(beamed_clip(whole))
    assert read(beamed_clip(whole), sector=whole).sector == whole


def test_kspace_may_be_an_array_too():
    images = np.random.default_rng(0).random((4, 32, 32)) + 0j
    scan = read_kspace(images, Hints(axes="frame,y,x", domain="image"))
    assert np.corrcoef(np.abs(scan.images).ravel(), images.real.ravel())[0, 1] == pytest.approx(1)


@pytest.mark.parametrize(
    ("frames", "keywords", "cause"),
    [
        (POLAR, {"angles": (-40, 40)}, "in radians"),
        (POLAR, {"angles": 0.7}, "two rising numbers"),
        (POLAR, {"angles": (0.7, -0.7)}, "two rising numbers"),
        (POLAR, {"angles": ANGLES, "depth_cm": (0, np.nan)}, "two rising numbers"),
        (POLAR, {"angles": ANGLES, "depth_cm": (-1, 9)}, "from the apex"),
        (POLAR, {"depth_cm": (0, 15)}, "needs their angles"),
        (POLAR * 1j, {"angles": ANGLES}, "envelope"),
        (to_rgb(POLAR), {"angles": ANGLES}, "must be grey"),
        (POLAR[:0], {"angles": ANGLES}, "not that of an image"),
        ([FRAMES[0], FRAMES[1, 1:]], {}, "all of one size"),
        (None, {}, "does not hold numbers"),
    ],
)
def test_unusable_array_gets_its_cause(frames, keywords, cause):
    with pytest.raises(InputError, match=cause):
        read(frames, **keywords)


def test_a_file_of_polar_frames_is_a_question(tmp_path):
    np.save(tmp_path / "a.npy", beamed_clip(Sector.linear(-0.5, -0.5, SHAPE[0] - 0.5, SHAPE[1] - 0.5)))
    with pytest.raises(Ambiguous, match="may hold polar frames"):
        open_input(tmp_path / "a.npy")
    assert open_input(tmp_path / "a.npy", hints=Hints(kind="echo")).sector.is_linear
