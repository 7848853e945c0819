from functools import cache

import numpy as np
import pytest
from scipy import ndimage

from tests.io.writers import beamed_clip, burn, text_mask, to_rgb
from workbench.echo.resample import Resampler
from workbench.echo.sector import Sector
from workbench.io import read
from workbench.io.clip import Clip, Layout
from workbench.io.convert import to_recording
from workbench.io.screen import detector
from workbench.io.screen.inpaint import inpaint
from workbench.io.stack import as_pictures

SHAPE, COUNT = (340, 380), 24
SECTOR = Sector((5, 190), (-0.6, 0.6), (0, 330))
SCAN = beamed_clip(SECTOR, SHAPE, COUNT)
RESAMPLE = Resampler(SECTOR, SHAPE)


def name(row=200, column=110, size=15):
    return text_mask(SHAPE, "DOE JANE 1961", row, column, size)


def recorded(frames, limit=None):
    pictures = as_pictures(len(frames), lambda indices: (frames[index] for index in indices))
    return to_recording(Clip(len(frames), pictures, Layout(sector=SECTOR)), limit)


@cache
def clean():
    return recorded(SCAN)


def lettered(masks, colour):
    """`masks` by frame."""
    frames = to_rgb(SCAN)
    for index, mask in masks.items():
        frames[[index]] = burn(frames[[index]], mask, colour)
    return frames


def legibility(frame, mask):
    """The share of the letters' fine detail that a polar frame follows: 0.8 or more where they remain."""
    letters = RESAMPLE(mask)
    near = ndimage.maximum_filter(letters > 0.1 * letters.max(), 3)
    details = [(x - ndimage.uniform_filter1d(x, 7))[near] for x in (frame.astype(float), letters)]
    # Rounding gives a smooth patch some detail of its own.
    return (
        abs(details[0] @ details[1]) / np.linalg.norm(details[1]) / np.hypot(np.linalg.norm(details[0]), 50)
    )


def text_notes(recording):
    return [note for note in recording.notes if "text" in note]


ALWAYS = dict.fromkeys(range(COUNT), name())
CASES = {
    "black": (ALWAYS, 0),
    "grey": (ALWAYS, 150),
    "late": (dict.fromkeys(range(15, COUNT), name()), 255),
    "one frame, between those surveyed": ({3: name()}, 0),
    "fading in": ({index: name() * index / COUNT for index in range(2, COUNT)}, 255),
    "scrolling": ({index: name(column=90 + 3 * index) for index in range(COUNT)}, 255),
    "falling": ({index: name(row=170 + 9 * index) for index in range(6)}, 0),
    "small": ({4: name(size=10), 5: name(size=10)}, 255),
    "large": ({4: name(240, 50, 36), 5: name(240, 50, 36)}, 0),
    "upended": (dict.fromkeys(range(COUNT), text_mask(SHAPE[::-1], "DOE JANE", 180, 120, 18).T[:, ::-1]), 0),
    "blue": (dict.fromkeys(range(5), name(size=22)), (60, 70, 255)),
}


@pytest.mark.parametrize("case", CASES)
def test_a_name_is_gone_and_the_rest_is_as_it_was(case):
    masks, colour = CASES[case]
    frames = lettered(masks, colour)
    recording, last = recorded(frames), max(masks)
    assert legibility(RESAMPLE(frames[last, ..., 2]), masks[last]) > 0.5
    assert max(legibility(recording.frames[index], mask) for index, mask in masks.items()) < 0.2

    far_from_text = RESAMPLE(ndimage.maximum_filter(sum(masks.values()), (41, 121))) == 0
    other_frames = [index for index in range(COUNT) if all(abs(index - shown) > 2 for shown in masks)]
    change = np.abs(recording.frames - clean().frames.astype(int))
    assert change[:, far_from_text].max() <= 1
    assert change[other_frames].max(initial=0) <= 1
    assert recording.erased[last][RESAMPLE(masks[last]) > 0.5].mean() > 0.95
    assert not recording.erased[other_frames].any() and not recording.erased[:, far_from_text].any()
    assert f"in {COUNT - len(other_frames)} of the frames" in text_notes(recording)[0]


@pytest.mark.parametrize("colour", [0, 160, 255])
def test_a_name_is_gone_from_a_still(colour):
    assert legibility(recorded(burn(SCAN[:1], name(), colour)).frames[0], name()) < 0.2


def test_a_name_on_a_card_over_the_scan_is_gone():
    frames = SCAN.copy()
    frames[:3, 190:230, 100:240] = 200
    frames[:3] = burn(frames[:3], name(), 40)
    assert max(legibility(frame, name()) for frame in recorded(frames).frames[:3]) < 0.2


def test_the_note_speaks_only_of_the_frames_that_were_read():
    early, late = (recorded(lettered({index: name()}, 0), limit=1) for index in (0, COUNT - 1))
    assert legibility(early.frames[0], name()) < 0.2
    assert (len(text_notes(early)), text_notes(late), text_notes(clean())) == (1, [], [])


def test_a_server_without_the_detector_reads_clips_and_says_so(monkeypatch):
    monkeypatch.setattr(detector, "find_spec", lambda name: None)
    assert text_notes(recorded(SCAN[:2])) == ["The text detector is not installed, so text may remain."]


def test_filling_restores_a_slope_whatever_was_there():
    slope = np.add.outer(np.arange(20) * 3, np.arange(30) * 2).astype(np.uint8)
    lost = np.zeros(slope.shape, bool)
    lost[5:12, 4:25] = True
    frames = np.stack([np.where(lost, 255, slope)])
    inpaint(frames, [0], lost, np.ones_like(lost))
    np.testing.assert_array_equal(frames[0], slope)


@pytest.mark.parametrize("clip", ["pocus_dark.gif", "toshiba.dcm"])
def test_real_valves_and_traces_are_not_text(real_data, clip):
    assert text_notes(read(real_data / "echo/plax" / clip, limit=20)) == []
