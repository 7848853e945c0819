import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from workbench.echo.beats import find_beats
from workbench.echo.contractions import find_takes
from workbench.echo.heart_rate import heart_rate

FOUR_SECONDS = np.arange(0, 4, 1 / 30)


def lvid(times, bpm, noise=0.0):
    """5 cm at phase 0, 3.2 cm at phase 0.38."""
    phase = (times * bpm / 60 + 0.8) % 1
    clean = np.interp(phase, [0, 0.05, 0.38, 0.6, 0.85, 1], [5, 4.9, 3.2, 4.5, 4.6, 5])
    return clean + noise * np.random.default_rng(0).standard_normal(len(times))


def sinus_rhythm(rng, times, kick):
    """The contraction and the mitral opening, from 0 to 1.

    The atrium does the share `kick` of the filling, and without it the full cavity is a long plateau.
    """
    period = rng.uniform(0.75, 1.2)
    since, systole = (times + rng.uniform(0, period)) % period, 0.36 * period**0.5

    def ramp(start, end):
        return (1 - np.cos(np.pi * ((since - start) / (end - start)).clip(0, 1))) / 2

    filling = (1 - kick) * ramp(systole, systole + 0.2) + kick * ramp(period - 0.16, period)
    opening = ramp(systole + 0.03, systole + 0.1) * (1 - ramp(period - 0.04, period))
    return ramp(0.01, systole) - filling, opening


def heart_rate_bpm(values, times):
    return heart_rate(find_takes(values, times)).bpm


def sound_beats(values, times):
    return find_beats(find_takes(values, times), values).sound


@given(bpm=st.floats(45, 160), fps=st.sampled_from([20, 30, 60, 120]), beats=st.floats(2.1, 12))
def test_heart_rate_is_found_at_any_frame_rate(bpm, fps, beats):
    times = np.arange(0, beats * 60 / bpm, 1 / fps)
    assert heart_rate_bpm(lvid(times, bpm, noise=0.07), times) == pytest.approx(bpm, rel=0.04)


def test_beats_are_found_in_seconds_on_an_uneven_clock():
    times = np.cumsum(np.tile([0.01, 0.02, 0.04], 43)) - 0.01
    found = times[np.array(sound_beats(lvid(times, 60), times))]
    np.testing.assert_allclose(found, [[0.2, 0.58], [1.2, 1.58], [2.2, 2.58]], atol=0.06)


def test_without_timing_there_are_beats_but_no_rate():
    values = lvid(np.arange(0, 3, 0.04), 60)
    assert len(sound_beats(values, None)) == 3
    assert heart_rate_bpm(values, None) is None


def test_a_beat_with_a_lost_systole_is_left_out():
    times = np.arange(0, 4, 1 / 30)
    values = np.where((times > 1.4) & (times < 1.75), np.nan, lvid(times, 60))
    assert [round(times[beat.end_systole], 1) for beat in sound_beats(values, times)] == [0.6, 2.6, 3.6]
    assert heart_rate_bpm(values, times) == pytest.approx(60, rel=0.02)


@pytest.mark.parametrize("kind", ["flat", "half a beat", "lost", "one frame"])
def test_no_rate_is_invented(kind):
    times = np.arange(0, 3, 1 / 30)
    values = {
        "flat": 4 + 0.03 * np.random.default_rng(0).standard_normal(90),
        "half a beat": lvid(times, 60)[5:20],
        "lost": np.full(90, np.nan),
        "one frame": np.ones(1),
    }[kind]
    assert heart_rate_bpm(values, times[: len(values)]) is None


def test_no_cycle_spans_a_cut():
    times, kept = np.arange(160) / 30, np.r_[:75, 85:170]
    values = lvid(kept / 30, 60)
    takes = find_takes(values, times, [np.arange(75), np.arange(75, 160)])
    assert heart_rate(takes).bpm == pytest.approx(60, rel=0.01)
    assert all(
        (beat.end_diastole < 75) == (beat.end_systole < 75) for beat in find_beats(takes, values).sound
    )


def test_a_cut_that_was_not_found_gives_the_true_rate_or_none():
    def rate(frames):
        return heart_rate_bpm(lvid(frames / 30, 60), np.arange(len(frames)) / 30)

    assert rate(np.r_[:55, 64:210]) == pytest.approx(60, rel=0.01)
    assert rate(np.r_[:55, 64:95]) is None


def test_one_beat_does_not_repeat_itself():
    for seed in range(30):
        times = np.arange(0, 6, 1 / 30)
        values = 5 - 1.8 * sinus_rhythm(np.random.default_rng(seed), times, kick=seed / 100)[0]
        first, second = (beat.end_systole for beat in sound_beats(values, times)[:2])
        start = second - (second - first) * 6 // 10
        assert heart_rate_bpm(values[start:][: second - first], times[: second - first]) is None


def test_an_ectopic_beat_does_not_halve_the_rate():
    starts = np.cumsum([0, 0.91, 0.61, 0.94, 0.61, 0.9])
    phase = np.interp(FOUR_SECONDS, starts, np.arange(6))
    assert heart_rate_bpm(lvid(phase, 60), FOUR_SECONDS) == pytest.approx(60 / 0.77, rel=0.1)


@pytest.mark.parametrize(
    ("speed", "is_video", "doubt"),
    [(0.5, True, "slowed down"), (0.3, False, "slowed down"), (2, True, "sped up"), (5, False, "times")],
)
def test_a_clip_at_the_wrong_speed_has_its_beats_but_no_rate(speed, is_video, doubt):
    values = np.interp(
        (FOUR_SECONDS - 0.2) % 1.2, [0, 0.05, 0.36, 0.55, 1.05, 1.2], [5, 4.9, 3.2, 4.5, 4.6, 5]
    )
    assert heart_rate(find_takes(values, FOUR_SECONDS), is_video).bpm == pytest.approx(50, rel=0.01)
    rate = heart_rate(find_takes(values, FOUR_SECONDS / speed), is_video)
    assert rate.bpm is None
    assert doubt in rate.doubt
    beats = np.array(sound_beats(values, FOUR_SECONDS / speed))
    np.testing.assert_allclose(values[beats], [[5, 3.2]] * 3, atol=0.3)


@pytest.mark.parametrize(
    "fault", ["one hidden frame", "a jump to the chordae", "another wall", "a weak beat"]
)
def test_a_beat_whose_end_systole_is_doubtful_is_set_apart(fault):
    times = np.arange(0, 4, 1 / 60)
    values, second = lvid(times, 60), (times > 1.2) & (times < 2.2)
    if fault == "one hidden frame":
        values[96] = np.nan
    elif fault == "a jump to the chordae":
        values, times = values[:130], times[:130]
        values[92:99] -= 1.1
    else:
        values[second] = 5 - (5 - values[second]) * (1.6 if fault == "another wall" else 0.42)
    sound, doubtful = find_beats(find_takes(values, times), values)
    assert [int(times[beat.end_systole]) for beat in doubtful] == [1]
    assert [int(times[beat.end_systole]) for beat in sound] == [0, 2, 3][: int(times[-1] - 0.8)]


@pytest.mark.parametrize("fps", [25, 60])
@pytest.mark.parametrize("kick", [0, 0.2])
def test_end_diastole_is_at_mitral_closure(fps, kick):
    times, late = np.arange(0, 4, 1 / fps), {True: [], False: []}
    for seed in range(20):
        rng = np.random.default_rng(seed)
        contraction, opening = sinus_rhythm(rng, times, kick)
        values = 5 - 1.6 * contraction + rng.normal(0, 0.06, len(times))
        # A model's reading neither reaches 0 nor 1.
        read = 0.1 + 0.7 * opening + rng.normal(0, 0.02, len(times))
        closures = np.flatnonzero((opening[:-1] > 0.2) & (opening[1:] <= 0.2)) + 1
        for with_valve, frames in late.items():
            beats = find_beats(find_takes(values, times), values, read if with_valve else None).sound
            frames += [min(start - closures, key=abs) for start, _ in beats if start > 0.2 * fps]
    assert len(late[True]) > 60
    assert np.abs(late[True]).max() <= 1
    assert np.mean(np.abs(late[False]) <= 0.08 * fps) > 0.8


def test_a_beat_is_not_trusted_where_nearly_all_others_are_doubtful():
    values = lvid(FOUR_SECONDS, 60)
    values[[17, 47]] = np.nan
    assert len(sound_beats(values, FOUR_SECONDS)) == 2
    values[77] = np.nan
    assert sound_beats(values, FOUR_SECONDS) == []


@pytest.mark.parametrize("reading", [0.0, 0.9, np.nan])
def test_a_valve_that_is_not_seen_to_close_leaves_end_diastole_at_the_largest_cavity(reading):
    values = lvid(FOUR_SECONDS, 60)
    found = find_beats(find_takes(values, FOUR_SECONDS), values, np.full(len(values), reading))
    assert found.sound == sound_beats(values, FOUR_SECONDS) != []
