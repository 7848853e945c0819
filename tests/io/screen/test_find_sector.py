from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from skimage import data

from tests.io.writers import SECTOR, SHAPE, beamed_clip, burn, fan_clip, text_mask
from workbench.core.errors import InputError
from workbench.echo.sector import Sector
from workbench.io.dicom import open_dicom
from workbench.io.screen.find_sector import find_sector
from workbench.io.screen.footprint import find_footprint
from workbench.io.video import open_video


def found(frames, aspect=1.0, hint=None):
    return find_sector(find_footprint(frames, aspect), hint)


def assert_close(sector, expected, degrees=1.0, share=0.02):
    reach = share * expected.radii[1]
    assert np.degrees(sector.angles) == pytest.approx(np.degrees(expected.angles), abs=degrees)
    assert sector.radii == pytest.approx(expected.radii, abs=reach)
    assert sector.apex == pytest.approx(expected.apex, abs=reach)


@settings(max_examples=15)
@given(
    row=st.floats(0, 20),
    column=st.floats(105, 135),
    half_angle=st.floats(0.3, 0.8),
    tilt=st.sampled_from([0, -0.15, 0.1]),
    radius=st.floats(120, 175),
    aspect=st.sampled_from([1.0, 0.9, 1.25]),
    level=st.integers(20, 200),
    background=st.integers(0, 20),
)
def test_finds_any_fan(row, column, half_angle, tilt, radius, aspect, level, background):
    sector = Sector((row, column), (tilt - half_angle, tilt + half_angle), (0, radius), aspect)
    assert_close(
        found(fan_clip(sector, level=max(level, 2 * background), background=background), aspect), sector
    )


def test_zoom_with_the_apex_off_the_image():
    sector = Sector((-40, 120), (-0.6, 0.6), (40, 210))
    assert_close(found(fan_clip(sector)), sector)


def test_curved_probe_starts_at_its_face():
    sector = Sector((-30, 120), (-0.5, 0.5), (60, 200))
    assert_close(found(fan_clip(sector)), sector)


def test_dark_near_field_still_starts_at_the_apex():
    depth, _ = SECTOR.from_pixels(*np.indices(SHAPE))
    assert_close(found((fan_clip() * ((depth - 40) / 80).clip(0, 1)).astype(np.uint8)), SECTOR)


@pytest.mark.parametrize("bar", [0, 20])
def test_faint_far_field_of_a_still_is_inside_and_a_status_bar_below_it_is_not(bar):
    depth, line = SECTOR.from_pixels(*np.indices(SHAPE))
    # The bright tissue ends in a slope, and only a narrow streak of faint echoes shows the full depth.
    gain = np.maximum(((215 - 0.25 * line - depth) / 30).clip(0, 1), 0.03 * (abs(line - 150) < 25))
    still = np.pad(fan_clip(count=1) * gain, [(0, 0), (0, 30), (0, 0)]).astype(np.uint8)
    still[:, 170:] = bar
    assert_close(found(still), SECTOR, share=0.04)


def test_the_header_of_a_still_is_outside():
    still = np.pad(fan_clip(count=1), [(0, 0), (30, 0), (0, 0)])
    still[:, :20] = 70
    still = burn(still, text_mask(still.shape[1:], "DOE JANE 1961", 2, 75, 12))
    assert_close(found(still), replace(SECTOR, apex=(40.0, 120.0)))


def test_dark_side_is_mirrored_from_the_visible_one():
    _, line = SECTOR.from_pixels(*np.indices(SHAPE))
    assert_close(found((fan_clip() * ((230 - line) / 80).clip(0, 1)).astype(np.uint8)), SECTOR)


def test_cut_sides_and_bottom_in_a_grey_letterbox():
    frames = fan_clip()
    frames[:, 160:] = 0
    frames[..., :40] = frames[..., 200:] = 25
    assert_close(found(frames), SECTOR)


def test_screen_furniture_is_ignored():
    frames = burn(fan_clip(), text_mask(SHAPE, "DOE JANE", 8, 50) + text_mask(SHAPE, "MI 1.4", 60, 175))
    frames[:, :7] = 70
    frames[:, 20:80, 5:15] = np.linspace(255, 0, 60)[:, None]
    frames[:, 165, 20:220] = 200
    for index, frame in enumerate(frames):
        frame[150:178, 30 + 30 * index] = 255
    assert_close(found(frames), SECTOR)


@pytest.mark.parametrize("box", [(20, 50, 150, 190), (-0.5, -0.5, 179.5, 239.5)])
def test_linear_probe(box):
    frames = beamed_clip(Sector.linear(*box))
    sector = found(burn(frames, text_mask(SHAPE, "DOE", 2, 2)))
    assert (*sector.to_pixels(-0.5, -0.5), *sector.to_pixels(255.5, 255.5)) == pytest.approx(box, abs=2.5)


def test_speckle_places_the_apex_where_no_side_shows():
    frames = beamed_clip(Sector((-60, 150), (-0.8, 0.8), (0, 290)))[:, 70:, 60:200]
    assert frames.all()
    rows, columns = np.indices(frames.shape[1:])
    beams = [np.arctan2(columns - column, rows - row) for row, column in (found(frames).apex, (-130, 90))]
    assert np.degrees(np.abs(beams[0] - beams[1])).mean() < 3  # Parallel beams would be 11 degrees off.


def test_hint_on_the_face_of_a_curved_probe_outweighs_a_bar_beside_it():
    sector = Sector((-70, 120), (-0.45, 0.45), (90, 245))
    frames = fan_clip(sector, count=1)
    frames[:, 15:110, 30:75] = np.random.default_rng(0).integers(150, 255, (95, 45))
    assert_close(found(frames, hint=(20, 120)), sector, degrees=2, share=0.03)


def test_single_frame():
    assert_close(found(fan_clip(count=1)), SECTOR)


def test_hint_is_used_only_where_the_outline_agrees():
    assert found(fan_clip(), hint=(10.3, 120.2)).apex == pytest.approx((10.3, 120.2))
    assert_close(found(fan_clip(), hint=(30, 100)), SECTOR)


NOISE = np.random.default_rng(0).integers(60, 200, (6, *SHAPE), dtype=np.uint8)
ROWS, COLUMNS = np.indices(SHAPE)
NOT_SCANS = {
    "noise": NOISE,
    "disc": NOISE * (np.hypot(ROWS - 90, COLUMNS - 120) < 75),
    "rectangle": NOISE * ((abs(ROWS - 90) < 60) & (abs(COLUMNS - 120) < 80)),
    "bars": np.stack([np.roll(COLUMNS // 30 * 36, 4 * shift, axis=1) for shift in range(6)]),
    "ball": np.stack([200 * (np.hypot(ROWS - 40 - 9 * t, COLUMNS - 40 - 15 * t) < 30) for t in range(10)]),
    "streaked photograph": np.stack([np.pad(data.clock()[shift:][:280], 40) for shift in range(0, 12, 2)]),
    "photograph": np.stack([data.camera()[shift : shift + 480 : 2, ::2] for shift in range(0, 12, 2)]),
}


@pytest.mark.parametrize("name", NOT_SCANS)
def test_other_pictures_are_refused(name):
    with pytest.raises(InputError, match="no ultrasound sector"):
        found(NOT_SCANS[name].astype(np.uint8))


@cache
def real_clip(path):
    clip = open_video(path)
    frames = np.stack([image.convert("L") for image in clip.frames(range(0, clip.count, clip.count // 12))])
    return frames, found(frames)


@pytest.mark.parametrize("name", ["pocus_dark.gif", "teaching_1.mp4"])
@pytest.mark.parametrize("change", ["half", "mirror", "dim", "bright", "eight levels"])
def test_real_sector_survives_edits(real_data, name, change):
    frames, sector = real_clip(real_data / "echo/plax" / name)
    (row, column), (left, right), (near, far) = sector.apex, sector.angles, sector.radii
    if change == "half":
        frames = np.stack([Image.fromarray(frame).reduce(2) for frame in frames])
        sector = replace(sector, apex=(row / 2, column / 2), radii=(near / 2, far / 2))
    elif change == "mirror":
        frames = frames[..., ::-1]
        sector = replace(sector, apex=(row, frames.shape[2] - 1 - column), angles=(-right, -left))
    elif change == "eight levels":
        frames = frames // 32 * 32
    else:
        frames = (frames * (0.7 if change == "dim" else 1.3)).clip(0, 255).astype(np.uint8)
    assert_close(found(frames), sector)


def test_real_zoomed_clip_whose_dark_sides_are_lost_to_eight_greys(real_data):
    images = [
        image.convert("RGB")
        for image in open_dicom(real_data / "echo/plax/acuson_rest.dcm").frames(range(10))
    ]
    coarse = [image.point(lambda level: round(level / 255 * 7) * 255 // 7) for image in images]
    sector, expected = (found(np.stack([image.convert("L") for image in clip])) for clip in (coarse, images))
    assert_close(sector, expected, degrees=8, share=0.07)
