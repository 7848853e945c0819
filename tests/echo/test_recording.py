from dataclasses import replace

import numpy as np
import pytest

from workbench import InputError
from workbench.echo.recording import PLAYBACK_TIMES, Recording
from workbench.echo.sector import Sector

BARE = Recording(np.zeros((3, 8, 8), np.uint8), Sector((0, 50), (-0.7, 0.7), (0, 80)), (90, 100))
NO_SCALE = "Video has no physical scale, so lengths are in pixels."
VIDEO = replace(BARE, times_s=np.arange(3) / 25, notes=(NO_SCALE, PLAYBACK_TIMES))


def test_notes_follow_the_latest_scale_and_rate():
    scaled = VIDEO.calibrated(0.02).calibrated(0.03).calibrated(0.02)
    assert scaled.notes == (
        "Video has no physical scale.",
        PLAYBACK_TIMES,
        "The user set the scale to 0.02 cm a pixel.",
    )
    timed = VIDEO.calibrated(fps=50).calibrated(fps=60)
    assert timed.notes == (NO_SCALE, "The user set the rate to 60 frames a second.")
    assert (scaled.timed_by_playback, timed.timed_by_playback) == (True, False)


def test_a_rate_keeps_the_reason_why_the_file_had_none():
    damaged = replace(BARE, notes=("Only 3 of 9 frames could be decoded, so the frames have no times.",))
    assert damaged.calibrated(fps=30).notes[0] == "Only 3 of 9 frames could be decoded."


def test_outdated_notes_of_a_saved_run_are_dropped():
    given = [f"The user set the scale to {scale} cm a pixel." for scale in (0.01, 0.03)]
    stored = replace(BARE, cm_per_pixel=(0.03, 0.03), notes=(NO_SCALE, *given))
    assert stored.notes == ("Video has no physical scale.", given[1])


@pytest.mark.parametrize("value", [0, -1, 1e-300, 1e300, np.inf, np.nan])
@pytest.mark.parametrize("name", ["cm_per_pixel", "fps"])
def test_an_impossible_scale_or_rate_is_refused(name, value):
    with pytest.raises(InputError, match="must be a positive number from"):
        BARE.calibrated(**{name: value})


@pytest.mark.parametrize("cm_per_pixel", [1e-4, 3])
def test_a_scale_is_judged_by_the_depth_that_it_gives(cm_per_pixel):
    with pytest.raises(InputError, match=r"from 0\.00125 to 1\.25"):
        BARE.calibrated(cm_per_pixel)


@pytest.mark.parametrize("flag", ["--fps", "--cm-per-pixel"])
def test_the_command_line_refuses_them_in_one_line(linewise, clip_file, tmp_path, flag):
    status, _, error = linewise("run", clip_file, "--out", tmp_path / "run", flag, "1e-300")
    assert (status, error.count("\n")) == (2, 1)
    assert error.startswith(f"linewise: {flag} must be")
