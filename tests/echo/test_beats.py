import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from workbench.echo.beat_table import beat_table, fractional_shortening, lv_mass, teichholz_ef
from workbench.echo.beats import find_beats, heart_rate_bpm


def lvid(times, bpm, noise=0.0):
    """5 cm at phase 0, 3.2 cm at phase 0.38."""
    phase = (times * bpm / 60 + 0.8) % 1
    clean = np.interp(phase, [0, 0.05, 0.38, 0.6, 0.85, 1], [5, 4.9, 3.2, 4.5, 4.6, 5])
    return clean + noise * np.random.default_rng(0).standard_normal(len(times))


@given(bpm=st.floats(45, 160), fps=st.sampled_from([20, 30, 60, 120]), beats=st.floats(2.1, 12))
def test_heart_rate_is_found_at_any_frame_rate(bpm, fps, beats):
    times = np.arange(0, beats * 60 / bpm, 1 / fps)
    assert heart_rate_bpm(lvid(times, bpm, noise=0.07), times) == pytest.approx(bpm, rel=0.04)


def test_beats_are_found_in_seconds_on_an_uneven_clock():
    times = np.cumsum(np.tile([0.01, 0.02, 0.04], 43)) - 0.01
    found = times[np.array(find_beats(lvid(times, 60), times))]
    np.testing.assert_allclose(found, [[0.2, 0.58], [1.2, 1.58], [2.2, 2.58]], atol=0.06)


def test_without_timing_there_are_beats_but_no_rate():
    values = lvid(np.arange(0, 3, 0.04), 60)
    assert len(find_beats(values, None)) == 3
    assert heart_rate_bpm(values, None) is None


def test_a_beat_with_a_lost_systole_is_left_out():
    times = np.arange(0, 4, 1 / 30)
    values = np.where((times > 1.4) & (times < 1.75), np.nan, lvid(times, 60))
    assert [round(times[beat.end_systole], 1) for beat in find_beats(values, times)] == [0.6, 2.6, 3.6]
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


def test_formulae_give_the_guideline_values():
    assert fractional_shortening(5, 3.2) == pytest.approx(36)
    assert teichholz_ef(5, 3.2) == pytest.approx(65.36, abs=0.01)
    assert lv_mass(1, 5, 1) == pytest.approx(181.98, abs=0.01)


def test_the_table_spans_the_reference_trace(finished_run):
    average, reference = beat_table(finished_run).average, finished_run.trace().reference
    assert average["lvidd"].value == pytest.approx(np.nanmax(reference), rel=0.05)
    assert average["lvids"].value == pytest.approx(np.nanmin(reference), rel=0.08)
    assert len(average) == 7
    assert all(value.low < value.value < value.high for value in average.values())
