import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from tests.io.writers import SECTOR, SHAPE, burn, fan_clip, text_mask, to_rgb
from workbench.echo.resample import Resampler
from workbench.io import read
from workbench.io.screen.footprint import find_footprint
from workbench.io.screen.overlays import Cleaner

RESAMPLE = Resampler(SECTOR, SHAPE)
NAME = text_mask(SHAPE, "DOE JANE", 64, 92)


def cleaned(frames):
    """Polar frames as floats, and the cleaner, from grey or RGB frames with the true sector."""
    rgb = frames if frames.ndim == 4 else to_rgb(frames)
    survey = np.stack([np.stack(Image.fromarray(frame).convert("YCbCr").split()) for frame in rgb])
    cleaner = Cleaner(survey, SECTOR, find_footprint(survey[:, 0]))
    polar = np.stack([cleaner.to_polar(index, frame) for index, frame in enumerate(survey)])
    cleaner.erase_text(polar)
    return polar.astype(float), cleaner


def untouched(frames):
    return np.stack([RESAMPLE(frame) for frame in frames])


def trace_left(polar, clean, mask):
    """Mean grey levels that remain where `mask` was drawn."""
    return abs((polar - untouched(clean))[:, RESAMPLE(mask) > 0.5].mean())


def test_plain_tissue_is_unchanged():
    polar, cleaner = cleaned(fan_clip())
    assert np.abs(polar - untouched(fan_clip()))[:, 20:-2, 3:-3].max() < 2
    assert cleaner.doppler is None
    assert cleaner.notes == ()


@pytest.mark.parametrize("count", [1, 6])
@pytest.mark.parametrize("colour", [(255, 255, 255), (255, 255, 0)])
def test_burned_in_name_is_removed(colour, count):
    clean = fan_clip(count=count, level=70)
    polar, cleaner = cleaned(burn(to_rgb(clean), NAME, colour))
    assert trace_left(polar, clean, NAME) < 6
    assert cleaner.doppler is None


def test_dim_name_in_a_cavity_is_removed():
    name = text_mask(SHAPE, "DOE", 91, 108)
    polar, _ = cleaned(burn(fan_clip(), name, 120))
    assert np.median(polar[:, RESAMPLE(name) > 0.5]) < 3


def test_label_with_dark_text_is_removed():
    label = np.zeros(SHAPE)
    label[125:143, 90:150] = 1
    polar, _ = cleaned(burn(burn(fan_clip(), label, 235), text_mask(SHAPE, "ID 1234", 127, 97), 0))
    assert trace_left(polar, fan_clip(), label) < 6
    assert polar.mean(axis=0)[RESAMPLE(label) > 0.5].std() < 10


def test_moving_ecg_is_removed_and_is_not_flow():
    frames = to_rgb(fan_clip(level=60))
    for index, frame in enumerate(frames):
        frame[130 + 3 * index : 132 + 3 * index] = (60, 255, 60)
    polar, cleaner = cleaned(frames)
    assert np.abs(polar - untouched(fan_clip(level=60)))[:, 20:-2, 3:-3].max() < 60
    assert cleaner.doppler is None


def test_saturated_and_still_tissue_is_kept():
    frames = fan_clip()
    frames[:, :60] = frames[0, :60]
    wall = np.zeros((len(frames), *SHAPE))
    for index, frame in enumerate(wall):
        frame[130 + index : 142 + index, 80:160] = 400
    frames = (frames + ndimage.gaussian_filter(wall, (0, 2, 2))).clip(0, 255).astype(np.uint8)
    polar, _ = cleaned(frames)
    assert np.mean(np.abs(polar - untouched(frames))[:, 20:-2, 8:-8] > 2) < 0.002


@pytest.mark.parametrize("tint", [(1, 0.75, 0.4), (0.6, 0.7, 1)])
def test_tint_becomes_grey_at_full_brightness(tint):
    polar, cleaner = cleaned(to_rgb(fan_clip(), tint))
    assert np.abs(polar - untouched(fan_clip()))[:, 20:-2, 3:-3].mean() < 3
    assert cleaner.doppler is None


def test_grey_background_becomes_zero():
    polar, _ = cleaned(fan_clip(background=16))
    assert polar[:, 140, 128].max() == 0
    assert polar[:, 200].mean() == pytest.approx(110 * 255 / 239, abs=5)


def test_colour_flow_is_marked_and_shown_as_blood():
    frames = to_rgb(fan_clip())
    frames[:2, 88:108, 105:135], frames[4:, 88:108, 105:135] = (220, 30, 0), (0, 80, 230)
    polar, cleaner = cleaned(frames)
    assert cleaner.doppler[140, 128]
    assert cleaner.doppler.mean() < 0.1
    assert polar[:, 140, 128].max() == 0


def test_text_beyond_a_cut_side_never_reaches_the_frames():
    frames = fan_clip()
    frames[..., :70] = 0
    name = text_mask(SHAPE, "DOE", 118, 35)
    polar, _ = cleaned(burn(frames, name, 35))
    assert not polar[:, RESAMPLE(name) > 0].any()


def test_bold_coloured_labels_that_come_and_go_are_not_flow():
    frames, label = to_rgb(fan_clip()), ndimage.grey_dilation(text_mask(SHAPE, "LVOT", 110, 80, 30), 4)
    frames[:3] = burn(frames[:3], label, (0, 170, 190))
    polar, cleaner = cleaned(frames)
    assert cleaner.doppler is None
    assert polar[:3, RESAMPLE(label) > 0.5].min() > 0


def test_flow_in_one_direction_is_still_flow():
    frames = to_rgb(fan_clip())
    frames[:3, 85:111, 100:140] = np.linspace((120, 0, 0), (250, 30, 0), 40)
    assert cleaned(frames)[1].doppler[140, 128]


@pytest.mark.parametrize(
    ("name", "has_flow"), [("plax_more/iheartecho.mp4", False), ("other/toshiba_colour_plax.dcm", True)]
)
def test_real_flow_is_told_from_coloured_lettering(real_data, name, has_flow):
    assert (read(real_data / "echo" / name, limit=1).doppler is not None) == has_flow
