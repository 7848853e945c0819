import numpy as np
import pytest

from tests.io.writers import SECTOR, SHAPE, beamed_clip, fan_clip, region, write_dicom, write_video
from workbench.core.errors import InputError
from workbench.echo.sector import Sector
from workbench.io import Ambiguous, Hints, open_input, read

ROWS, COLUMNS = SHAPE
DIM, BRIGHT = fan_clip(level=90, count=4), fan_clip(level=130, count=4, seed=1)


def level(recording):
    return recording.frames[:, 180:240, 20:-20].mean()


def panel_notes(recording):
    return [note for note in recording.notes if "panel" in note]


def test_the_note_names_the_panel_and_another_can_be_chosen(tmp_path):
    path = write_video(tmp_path / "dual.mp4", np.block([DIM, BRIGHT]))
    first, second = read(path), open_input(path, hints=Hints(panel=2))
    assert (level(first), level(second)) == pytest.approx((90, 130), abs=4)
    assert second.sector.apex == pytest.approx((10, COLUMNS + 120), abs=3)
    assert all(f"This is panel {n}" in panel_notes(r)[0] for n, r in ((1, first), (2, second)))
    with pytest.raises(InputError, match="no panel 3: the screen shows 2"):
        read(path, panel=3)
    with pytest.raises(Ambiguous) as question:
        read(path, panel=0)
    assert (question.value.hint, question.value.choices) == ("panel", ("1", "2"))


def test_four_panels_are_counted_in_rows():
    recording = read(np.block([[DIM, DIM], [BRIGHT, DIM]]), panel=3)
    assert "shows 4 panels" in panel_notes(recording)[0]
    assert recording.sector.apex == pytest.approx((ROWS + 10, 120), abs=3)
    assert level(recording) == pytest.approx(130, abs=4)


def test_panels_that_touch_are_parted(tmp_path):
    path = write_dicom(tmp_path / "a.dcm", np.block([DIM[..., 50:190], BRIGHT[..., 50:190]]))
    assert read(path, panel=2).sector.apex == pytest.approx((10, 210), abs=3)


def test_a_frozen_panel_is_passed_over_unless_the_users_sector_lies_on_it(tmp_path):
    path = write_dicom(tmp_path / "a.dcm", np.block([DIM[[0] * 4], BRIGHT]))
    assert "This is panel 2" in panel_notes(read(path))[0]
    assert level(read(path, sector=SECTOR)) == pytest.approx(90, abs=4)


def test_each_dicom_region_has_its_own_scale(tmp_path):
    regions = [
        region((COLUMNS, 0, 2 * COLUMNS - 1, ROWS - 1), (0.05, 0.05)),
        region(),
        region((90, 60, 150, 120)),
    ]
    path = write_dicom(tmp_path / "a.dcm", np.block([DIM, BRIGHT]), regions)
    first, second = read(path), read(path, panel=2)
    assert (first.unit_per_pixel, second.unit_per_pixel) == (0.03, 0.05)
    assert (level(first), level(second)) == pytest.approx((90, 130), abs=4)
    assert "shows 2 panels" in panel_notes(first)[0]


DEPTH, LINE = SECTOR.from_pixels(*np.indices(SHAPE))
PARTED = {
    "a rib's shadow": DIM * (abs(LINE - 128) > 20),
    "a dark band": DIM * (abs(DEPTH - 150) > 20),
    "a vessel": beamed_clip(Sector.linear(10, 50, 170, 190)) * (abs(np.arange(ROWS) - 90) > 8)[:, None],
}


@pytest.mark.parametrize("cause", PARTED)
def test_one_scan_in_two_parts_is_one_panel(tmp_path, cause):
    assert panel_notes(read(write_dicom(tmp_path / "a.dcm", PARTED[cause]), panel=0)) == []
