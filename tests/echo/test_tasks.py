from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sample_data.echo import simulate
from workbench import InputError, Settings, measure, summarise
from workbench.echo.beat_table import beat_table
from workbench.echo.caliper_points import calipers_in_pixels, calipers_on_grid
from workbench.echo.fan import Fan
from workbench.echo.landmarks import Ruler
from workbench.echo.problems import EchoProblem
from workbench.echo.sector import Sector
from workbench.evaluation.real import full_scan_lvid
from workbench.evaluation.scoring import full_scan_steps


def parse_calipers(text, recording):
    return calipers_on_grid(Settings(task="calipers", calipers=text).calipers, recording)


def true_lengths(clip):
    return Ruler(clip.recording).lengths(torch.from_numpy(clip.landmarks)).numpy()


def test_lengths_respect_pixels_that_are_not_square(clip):
    sector = Sector((0, 200), (-0.7, 0.7), (0, 400), aspect=1.25)
    recording = replace(clip.recording, sector=sector, cm_per_pixel=(0.04, 0.05))
    points = parse_calipers("100,200 125,200 200,280 230,280", recording)
    np.testing.assert_allclose(Ruler(recording).lengths(torch.tensor(points)), [5, 1, 1.2])


@given(depth=st.integers(60, 250), line=st.integers(5, 250))
def test_the_fan_draws_a_cell_where_it_says(clip, depth, line):
    fan, polar = Fan(clip.recording), np.zeros((256, 256))
    polar[depth - 2 : depth + 3, line - 4 : line + 5] = 1
    place = fan.to_canvas(np.array([depth, line]))
    np.testing.assert_allclose(np.argwhere(fan.render(polar) > 0.5).mean(axis=0), place, atol=0.7)
    np.testing.assert_allclose(fan.from_canvas(place), [depth, line], atol=1e-6)


def test_the_full_scan_matches_the_simulated_truth(clip, finished_run):
    errors = np.abs([step.reference for step in finished_run.steps] - true_lengths(clip)).mean(axis=0)
    assert (errors < 0.2).all()


def test_a_mirrored_view_is_recognised_and_measured_alike(clip, finished_run):
    left, right = clip.recording.sector.angles
    sector = replace(clip.recording.sector, angles=(-right, -left))
    mirrored = measure(replace(clip.recording, frames=clip.recording.frames[:20, :, ::-1], sector=sector))
    assert (summarise(mirrored)["mirrored"], summarise(finished_run)["mirrored"]) == (True, False)
    assert mirrored.trace().reference.mean() == pytest.approx(
        finished_run.trace().reference[:20].mean(), rel=0.03
    )


@pytest.mark.parametrize("view", ["psax", "apical", "hidden"])
def test_other_views_are_never_a_measurement(view):
    summary = summarise(measure(simulate(901, 10, view).recording))
    assert (summary["reliable"], summary["mae"], summary["beat_average"]) == (False, None, {})
    assert str(EchoProblem.NOT_LONG_AXIS) in summary["warnings"][0]


def test_doppler_counts_only_over_the_ventricle(clip):
    depth, line = clip.landmarks[3, 1:3].mean(axis=0).astype(int)
    over, beside = np.zeros((2, 256, 256), bool)
    over[depth - 10 : depth + 10, line - 20 : line + 20] = beside[-20:, -20:] = True
    problems = [
        measure(replace(clip.recording, doppler=box), frames=6).steps[-1].problem for box in (over, beside)
    ]
    assert problems == [EchoProblem.DOPPLER, None]


def test_values_that_need_a_scale_or_a_rate_are_absent_without_one(clip, finished_run):
    run = measure(replace(clip.recording, cm_per_pixel=None, times_s=None), device="cpu")
    average = beat_table(run).average
    assert set(average) == {
        "lvidd",
        "lvids",
        "ivsd",
        "lvpwd",
        "fractional_shortening",
        "relative_wall_thickness",
    }
    assert average["lvidd"].unit == "px"
    assert summarise(run)["heart_rate_bpm"] is None
    # The full scan is smoothed over a time, so only a clip with the same rate reads exactly alike.
    unscaled = full_scan_steps(replace(clip.recording, cm_per_pixel=None), Settings(device="cpu"))
    lvid = np.array([step.reference[0] for step in unscaled])
    np.testing.assert_allclose(lvid * 0.03, finished_run.trace().reference, rtol=1e-4)
    np.testing.assert_allclose(run.trace().reference, lvid, rtol=0.01)


def test_bands_widen_as_lines_get_fewer(clip):
    margins = [
        np.mean([s.margin[0] for s in measure(clip.recording, lines=k, frames=12).steps]) for k in (1, 5, 64)
    ]
    assert margins == sorted(margins, reverse=True)


def test_calipers_follow_the_walls_and_count_their_full_frame(clip):
    points = calipers_in_pixels(clip.landmarks[2, 1:3], clip.recording)
    run = measure(clip.recording, task="calipers", calipers=points, caliper_frame=2, frames=45)
    truth = true_lengths(clip)[:45, 0]
    assert np.abs(run.trace().estimate - truth).mean() < 0.5 * np.abs(truth - np.median(truth)).mean()
    assert run.lines.sum(axis=1).tolist() == [5, 5, 256] + [5] * 42
    assert np.isnan(run.trace("ivs").estimate).all()


def test_calipers_report_a_lost_track(clip):
    frames = clip.recording.frames[:12].copy()
    frames[6:] = np.random.default_rng(0).integers(0, 40, frames[6:].shape)
    points = calipers_in_pixels(clip.landmarks[0], clip.recording)
    run = measure(replace(clip.recording, frames=frames), task="calipers", calipers=points)
    assert run.trace().reliable.tolist() == [True] * 6 + [False] * 6


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,2", "two or four"),
        ("a,b c,d", "two or four"),
        ("0,0 200,300", "0,0 lies outside"),
        ("200,300 200,300", "same point"),
    ],
)
def test_bad_calipers_are_named(clip, text, cause):
    with pytest.raises(InputError, match=cause):
        parse_calipers(text, clip.recording)


def test_after_its_first_frame_a_mirrored_clip_measures_as_its_original(clip):
    recording = replace(clip.recording, frames=clip.recording.frames[:6])
    mirrored = replace(recording, frames=recording.frames[..., ::-1].copy())
    np.testing.assert_allclose(
        *(full_scan_lvid(each, Settings())[3:] for each in (mirrored, recording)), rtol=3e-3
    )
