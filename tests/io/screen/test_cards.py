import numpy as np
import pytest
from scipy import ndimage

from tests.io.writers import SECTOR, SHAPE, burn, fan_clip, text_mask, write_dicom
from workbench.io import read

NAME = text_mask(SHAPE, "DOE JANE", 64, 92)
ROWS, COLUMNS = np.indices(SHAPE)


@pytest.mark.parametrize("paper", [0, 200])
def test_title_cards_are_blanked_and_leave_the_sector_alone(tmp_path, paper):
    cards = burn(np.full((9, *SHAPE), paper), NAME, 255 - paper)
    recording = read(write_dicom(tmp_path / "titled.dcm", np.concatenate([cards, fan_clip()])))
    assert recording.frames.any(axis=(1, 2)).tolist() == [False] * 9 + [True] * 6
    assert recording.sector.angles == pytest.approx(SECTOR.angles, abs=0.02)
    assert any(note.startswith("9 of the frames show no scan") for note in recording.notes)


def test_a_title_card_far_longer_than_the_clip_changes_none_of_its_frames(tmp_path):
    scan = burn(fan_clip(count=12), NAME)
    cards = burn(np.full((150, *SHAPE), 60), NAME)
    plain, titled = (
        read(write_dicom(tmp_path / "a.dcm", frames)) for frames in (scan, np.concatenate([cards, scan]))
    )
    assert not titled.frames[:150].any()
    assert np.abs(titled.frames[150:] - plain.frames.astype(int)).mean() < 1


def logo_card(shades, shift=0):
    logo = np.hypot(ROWS - 60, COLUMNS - 60 - shift) < 22
    return burn(burn(np.broadcast_to(shades, SHAPE), logo, 220), text_mask(SHAPE, "ECHO SCHOOL", 100, 60, 18))


DITHER = np.random.default_rng(0).integers(0, 12, SHAPE)
CARDS = {
    "dim gradient": [logo_card(np.linspace(5, 45, SHAPE[1]))] * 9,
    "glow on black": [logo_card(120 * np.exp(-(np.hypot(ROWS - 100, COLUMNS - 120) ** 2) / 3000))] * 9,
    "dithered": [logo_card(DITHER + np.linspace(8, 25, SHAPE[0])[:, None])] * 9,
    "animated": [logo_card(np.linspace(5, 45, SHAPE[1]), 3 * shift) for shift in range(40)],
}


@pytest.mark.parametrize("kind", CARDS)
@pytest.mark.parametrize("order", [1, -1])
def test_a_shaded_card_with_a_logo_is_blanked_and_the_watermark_stays_outside(tmp_path, kind, order):
    watermark = ndimage.grey_dilation(text_mask(SHAPE, "ECHO.ORG", 160, 150, 16), 5)
    frames = np.concatenate([CARDS[kind], burn(fan_clip(count=8), watermark, 160)])[::order]
    recording = read(write_dicom(tmp_path / "a.dcm", frames))
    assert recording.frames.any(axis=(1, 2)).tolist()[::order] == [False] * len(CARDS[kind]) + [True] * 8
    assert recording.sector.angles == pytest.approx(SECTOR.angles, abs=0.02)
    assert recording.sector.radii == pytest.approx(SECTOR.radii, abs=3)
