from dataclasses import replace

import numpy as np
import pytest
import torch

from workbench import InputError, Settings, measure, summarise
from workbench.core.policies import POLICIES
from workbench.core.source import scan
from workbench.core.step import LoopProblem
from workbench.echo.caliper_points import calipers_in_pixels
from workbench.echo.problems import EchoProblem
from workbench.export.provenance import caption


def run_loop(recording, live=None, **settings):
    frames = scan(recording, Settings(**{"frames": 6, "device": "cpu"} | settings), live)
    return [(step, belief()) for step, belief in frames]


@pytest.mark.parametrize("variant", [*POLICIES, "calipers"])
def test_lines_that_were_not_acquired_change_no_estimate(clip, variant):
    recording, settings = clip.recording, {"policy": variant}
    if variant == "calipers":
        settings = {"task": "calipers", "calipers": calipers_in_pixels(clip.landmarks[0], recording)}
    before = run_loop(recording, **settings)
    acquired = np.array([step.lines for step, _ in before])[:, None]
    noise = np.random.default_rng(0).integers(0, 256, (6, 256, 256), np.uint8)
    after = run_loop(replace(recording, frames=np.where(acquired, recording.frames[:6], noise)), **settings)

    for (step, belief), (other, other_belief) in zip(before, after, strict=True):
        for name in ("lines", "scores", "estimate", "margin", "points", "deviation"):
            np.testing.assert_array_equal(getattr(step, name), getattr(other, name))
        for name, image in vars(belief).items():
            np.testing.assert_array_equal(image, getattr(other_belief, name))
    assert before[-1][0].reference[0] != after[-1][0].reference[0]


def test_an_acquired_line_does_change_the_estimate(clip):
    step, _ = run_loop(clip.recording, frames=1)[0]
    frames = clip.recording.frames[:1].copy()
    frames[..., np.flatnonzero(step.lines)[2]] = 255
    assert run_loop(replace(clip.recording, frames=frames))[0][0].estimate[0] != step.estimate[0]


def test_samples_hold_the_acquired_lines_exactly_and_differ_elsewhere(clip):
    for frame, (step, belief) in zip(clip.recording.frames, run_loop(clip.recording), strict=False):
        belief = belief.enlarged()
        assert belief.samples.shape == (4, 256, 256)
        assert (belief.samples[..., step.lines] == frame[:, step.lines]).all()
        assert belief.samples[..., ~step.lines].std(axis=0).mean() > 1


def test_a_full_budget_gives_the_reference(clip):
    step, _ = run_loop(clip.recording, lines=256, frames=2)[-1]
    np.testing.assert_allclose(step.estimate, step.reference, rtol=1e-4)


def test_a_seed_reproduces_a_run_and_leaves_global_state_alone(clip):
    state = torch.get_rng_state()
    first, again, other = (run_loop(clip.recording, policy="random", seed=seed)[-1] for seed in (3, 3, 4))
    np.testing.assert_array_equal(first[1].samples, again[1].samples)
    assert (first[0].lines != other[0].lines).any()
    assert torch.equal(state, torch.get_rng_state())


def test_live_settings_apply_from_the_next_frame(clip):
    wanted = iter([Settings(), Settings(lines=9, samples=1, steps=4, policy="gig", seed=7)])
    (first, _), (second, belief) = run_loop(clip.recording, lambda: next(wanted), frames=2)
    assert (first.lines.sum(), second.lines.sum(), len(belief.samples)) == (5, 9, 1)
    assert (second.settings.policy, second.settings.seed) == ("gig", 0)
    assert belief.saliency.max() == 1


def test_blank_frames_are_unreliable_and_leave_the_loop_working(clip):
    frames = clip.recording.frames[:24].copy()
    frames[:4] = 0
    steps = measure(replace(clip.recording, frames=frames)).steps
    assert all(step.problem and step.lines.sum() == 5 for step in steps[:4])
    assert not any(step.problem for step in steps[-8:])


@pytest.mark.parametrize("calibration", [0, 4])
def test_a_clip_is_measured_on_the_frames_after_its_title_card(clip, calibration):
    frames = np.concatenate([0 * clip.recording.frames[:6], clip.recording.frames[:12]])
    run, clean = (
        measure(replace(clip.recording, frames=part, times_s=None), calibration_frames=calibration)
        for part in (frames, frames[6:])
    )
    np.testing.assert_array_equal(run.trace().estimate[6:], clean.trace().estimate)
    assert run.trace().mae == clean.trace().mae
    assert {step.problem for step in run.steps[:6]} == {LoopProblem.BLANK}
    assert run.trace().mostly_reliable
    assert run.trace().reliable_share == run.trace().reliable[6:].mean()


def test_the_estimate_follows_the_reference_better_than_blind_policies(clip, finished_run):
    trace = finished_run.trace()
    assert trace.reliable.mean() > 0.9
    assert trace.mae < 0.3 * trace.constant_mae
    assert trace.mae < 0.75 * measure(clip.recording, policy="random").trace().mae
    assert trace.coverage > 0.85


def test_lines_forced_away_from_the_ventricle_are_no_measurement_and_are_counted(clip):
    run = measure(clip.recording, frames=14, changes={8: {"force": "245-255"}})
    assert run.trace().reliable[3:8].all()
    assert {step.problem for step in run.steps[9:]} <= {EchoProblem.OFF_TARGET, EchoProblem.UNSEEN}
    assert run.steps[9].problem is EchoProblem.OFF_TARGET
    unseen = run.steps[8]
    assert unseen.problem or abs(unseen.estimate[0] - unseen.reference[0]) < unseen.margin[0]
    assert unseen.margin[0] > 1.5 * run.steps[7].margin[0]
    assert "5 to 11 lines" in caption(run)
    assert "In 6 frames the forced lines exceed the budget: 11 for 5." in summarise(run)["warnings"]


def test_every_policy_is_scored_on_the_same_frames(clip):
    good, poor = (measure(clip.recording, frames=8, force=force).trace() for force in ("", "0-4"))
    assert not poor.reliable.any()
    np.testing.assert_array_equal(poor.sound, good.sound)
    assert poor.mae_all == pytest.approx(np.abs(poor.estimate - good.reference).mean())
    assert poor.mae_all > good.mae_all


def test_a_dead_line_does_not_hold_the_loop(clip):
    frames = clip.recording.frames[:6].copy()
    frames[..., measure(clip.recording, frames=2, lines=1).lines[1]] = 0
    run = measure(replace(clip.recording, frames=frames), lines=1)
    assert run.steps[1].problem is EchoProblem.UNSEEN
    assert np.isfinite(run.trace().estimate[2:]).all()


@pytest.mark.parametrize(
    "unused",
    [
        {"omega": 2},
        {"spread": 3, "selection": "paper"},
        {"caliper_frame": 1},
        {"target": "ivs", "task": torch.mean},
        {"region": "1,1 5,5"},
        {"slice": 0},
    ],
)
def test_a_setting_that_does_not_apply_is_refused(clip, unused):
    with pytest.raises(InputError, match=f"{next(iter(unused))}.* appl"):
        measure(clip.recording, **unused)
