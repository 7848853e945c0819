from dataclasses import replace

import numpy as np
import pytest

from sample_data.echo import simulate
from workbench import Settings, measure, summarise
from workbench.evaluation.calibration import quantile_regression
from workbench.evaluation.policies import Case, compare_policies, scores
from workbench.evaluation.real import clip_paths


def test_quantile_regression_recovers_a_known_law():
    rng = np.random.default_rng(0)
    x = rng.random(3000)
    values = 2 * x + rng.random(3000)
    assert quantile_regression(np.c_[np.ones(3000), x], values, 0.9) == pytest.approx([0.9, 2], abs=0.04)


@pytest.mark.slow
def test_tbig_meets_its_target_on_twenty_simulated_patients():
    cases = [Case.simulated(seed, Settings(frames=100)) for seed in range(1000, 1020)]
    tbig, gig, random = (
        row["error, cm"] for row in compare_policies(cases, ["tbig", "gig", "random"], [5], [0])
    )
    assert tbig <= 0.07
    assert tbig <= 0.75 * min(gig, random)


def test_the_comparison_scores_what_a_run_gives():
    (row,) = compare_policies([Case.simulated(910, Settings(frames=6))], ["gig"], [3], [1])
    steps = measure(simulate(910, 6).recording, policy="gig", lines=3, seed=1).steps
    error = np.mean([abs(step.estimate[0] - step.reference[0]) for step in steps])
    assert row["error, cm"] == pytest.approx(error, abs=1e-3)
    # Six frames hold no beat. The cell must stay, or the printed columns after it would shift.
    assert row["FS bias, points"] is None


def test_a_flattened_trace_shows_as_lost_shortening(finished_run):
    case, steps = Case.of(finished_run.recording, Settings()), finished_run.steps
    mean = np.mean([step.reference for step in steps], axis=0)
    exact, flattened = (
        scores(case, [replace(step, estimate=mean + share * (step.reference - mean)) for step in steps])
        for share in (1.0, 0.5)
    )
    assert exact["FS bias, points"] == pytest.approx(0, abs=0.01)
    assert flattened["FS bias, points"] < -5


@pytest.mark.parametrize(("first", "calibration"), [(6, 0), (0, 6)])
def test_frames_before_the_first_and_calibration_frames_are_not_scored(finished_run, first, calibration):
    settings = replace(finished_run.settings, calibration_frames=calibration)
    steps = [
        replace(step, settings=settings, estimate=step.reference * (2 if frame < 6 else 1.03))
        for frame, step in enumerate(finished_run.steps)
    ]
    assert scores(Case.of(finished_run.recording, Settings()), steps, first) == {
        "error, %": pytest.approx(3, abs=1e-4)
    }


def test_the_oracle_knows_where_the_ventricle_is_from_the_first_frame(clip):
    first = Case.of(clip.recording, Settings(frames=1)).steps("oracle")[0]
    assert np.abs(np.flatnonzero(first.lines) - clip.landmarks[0, 1:3, 1].mean()).mean() < 30


@pytest.fixture(scope="module")
def real_runs(real_data):
    return {path.name: measure(path) for path in clip_paths(real_data, "plax")}


def test_every_real_long_axis_clip_runs_unaided(real_runs):
    assert len(real_runs) == 10
    for name, run in real_runs.items():
        assert (run.lines.sum(axis=1) == 5).all()
        assert summarise(run)["reliable"] or name == "pocus_dropout.gif", name
    assert np.concatenate([run.trace().reliable for run in real_runs.values()]).mean() >= 0.85


def test_toshiba_agrees_with_its_known_values(real_runs):
    run = real_runs["toshiba.dcm"]
    trace = run.trace()
    assert run.recording.unit == "cm"
    assert 4.0 <= np.nanmax(trace.reference) <= 5.3
    assert 2.2 <= np.nanmin(trace.reference) <= 3.4
    assert abs(np.nanargmin(trace.reference[:32]) - 11) <= 3
    assert abs(32 + np.nanargmin(trace.reference[32:]) - 44) <= 3
    assert trace.mae < 0.5 * trace.constant_mae


@pytest.mark.parametrize(("name", "bpm"), [("toshiba.dcm", 56), ("takotsubo.mp4", 76)])
def test_heart_rate_on_real_clips(real_runs, name, bpm):
    assert summarise(real_runs[name])["heart_rate_bpm"] == pytest.approx(bpm, rel=0.05)


def test_frames_where_the_ventricle_vanishes_are_flagged(real_runs):
    assert not real_runs["pocus_dropout.gif"].trace().reliable[[0, 1, 2, 22, 23, 24]].any()


@pytest.mark.parametrize(
    "name",
    ["acuson_apical.dcm", "echopedia_a4c.mp4", "hp_psax.dcm", "toshiba_psax.dcm", "toshiba_colour_plax.dcm"],
)
def test_other_real_views_give_no_reliable_frame(real_data, name):
    assert not measure(real_data / "echo" / "other" / name, frames=40).trace().reliable.any()
