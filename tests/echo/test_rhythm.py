"""Edited clips, from the frames to the summary. The readings are the truth, so any error is the rhythm's."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from sample_data.echo import simulate
from tests.echo.test_continuity import zoomed
from workbench import Run, Settings, load_run, measure, save_run, summarise
from workbench.core.step import LoopProblem
from workbench.echo import full_scan
from workbench.echo.beat_table import beat_table
from workbench.echo.landmarks import Ruler
from workbench.echo.recording import PLAYBACK_TIMES
from workbench.echo.step import EchoStep
from workbench.export.summary import headline

COUNT, FPS = 90, 30
WHOLE = np.arange(COUNT)


@pytest.fixture(scope="module")
def patient():
    return simulate(115065, frames=COUNT, fps=FPS)


def video(patient, order=WHOLE, fps=FPS, frames=None):
    """The patient's frames in this `order`, as a video that was read without error."""
    lengths = Ruler(patient.recording).lengths(torch.from_numpy(patient.landmarks)).numpy()[order]
    frames = patient.recording.frames[order] if frames is None else frames
    times_s = np.arange(len(order)) / fps
    recording = replace(patient.recording, frames=frames, times_s=times_s, notes=(PLAYBACK_TIMES,))
    run, lines = Run(recording, Settings()), np.arange(256) < 5
    run.steps = [
        EchoStep(
            settings=run.settings, lines=lines, scores=lines, estimate=true, margin=0 * true, reference=true
        )
        for true in lengths
    ]
    return run


@pytest.fixture(scope="module")
def clean(patient):
    summary = summarise(video(patient))
    assert summary["heart_rate_bpm"]
    assert summary["warnings"] == []
    return summary


def test_a_videos_rate_says_that_it_rests_on_playback(patient, clean):
    run = video(patient)
    assert "if the video plays at true speed" in headline(run, clean)
    run.recording = run.recording.calibrated(fps=FPS)
    assert headline(run, summarise(run)).endswith(f"{clean['heart_rate_bpm']:.0f} bpm.")


@pytest.mark.parametrize(
    ("order", "left_out", "words"),
    [
        (np.r_[:70, [70] * 30, 70:COUNT], range(72, 99), "frozen"),
        (np.r_[:75, :75], range(76, 150), "replays itself"),
        (np.r_[:75, 73:-1:-1], range(76, 149), "replays itself"),
    ],
    ids=["freeze", "loop", "back and forth"],
)
def test_repeated_frames_are_in_no_beat_and_leave_the_rate_true(patient, clean, order, left_out, words):
    run = video(patient, order)
    summary, beats = summarise(run), beat_table(run).beats
    assert summary["heart_rate_bpm"] == pytest.approx(clean["heart_rate_bpm"], rel=0.05)
    assert beats
    assert all(set(range(start, end + 1)).isdisjoint(left_out) for start, end in beats)
    assert words in " ".join(summary["warnings"])


@pytest.mark.parametrize("length", [20, 28, 36])
def test_the_period_of_a_short_loop_is_never_the_rate(patient, clean, length):
    rate = summarise(video(patient, np.tile(np.arange(length), 4)))["heart_rate_bpm"]
    assert rate is None or rate == pytest.approx(clean["heart_rate_bpm"], rel=0.05)


@pytest.mark.parametrize(
    ("order", "fps"),
    [(WHOLE, FPS / 2), (np.repeat(WHOLE, 2), FPS), (WHOLE, 3 * FPS), (WHOLE, 0.01), (WHOLE, 1e5)],
)
def test_a_video_at_the_wrong_speed_has_no_rate(patient, order, fps):
    assert summarise(video(patient, order, fps))["heart_rate_bpm"] is None


@pytest.mark.parametrize("fps", [1e-12, 1e12])
def test_a_files_absurd_clock_gives_no_rate_even_across_a_cut(patient, fps):
    assert summarise(video(patient, np.r_[:30, 42:COUNT], fps))["heart_rate_bpm"] is None


def test_no_value_spans_a_change_of_depth_in_a_run_that_did_not_flag_it(patient, clean):
    frames = patient.recording.frames.copy()
    frames[45:] = zoomed(frames[45:], 1.25)
    run = video(patient, frames=frames)
    run.steps[45:] = [replace(step, estimate=step.estimate / 1.25) for step in run.steps[45:]]
    summary, true = summarise(run), clean["beat_average"]["lvidd"]["value"]
    assert summary["beat_average"]["lvidd"]["value"] == pytest.approx(true, rel=0.02)
    assert "another depth, zoom or view at frames 45 to 89" in summary["warnings"][0]


@pytest.mark.usefixtures("no_figures")
def test_frames_at_another_depth_are_no_measurement_even_once_saved(patient, tmp_path):
    frames = patient.recording.frames[:66:3].copy()
    frames[14:] = zoomed(frames[14:], 1.25)
    save_run(measure(replace(patient.recording, frames=frames), fps=FPS / 3), tmp_path / "run")
    run = load_run(tmp_path / "run")
    assert [step.problem is LoopProblem.OTHER_VIEW for step in run.steps] == [False] * 14 + [True] * 8
    assert np.isnan(run.trace().reference[14:]).all()
    assert run.trace().reliable_share == run.trace().reliable[:14].mean()
    assert all(end < 14 for _, end in beat_table(run).beats)


def test_the_valve_of_the_steps_places_end_diastole(patient):
    run = video(patient)
    start, end = beat_table(run).beats[-1]
    shut = range(start - 1, end + 2)
    run.steps = [replace(step, mitral_opening=float(at not in shut)) for at, step in enumerate(run.steps)]
    assert beat_table(run).beats[-1] == (start - 1, end)


@pytest.mark.usefixtures("no_figures")
def test_the_valve_is_read_on_the_full_frame_and_saved(patient, monkeypatch, tmp_path):
    def make_task(*given, **options):
        task = original(*given, **options)
        return lambda images: task(images)._replace(mitral_opening=images.mean())

    original = full_scan.make_task
    monkeypatch.setattr(full_scan, "make_task", make_task)
    save_run(measure(patient.recording, frames=2), tmp_path / "run")
    openings = [step.mitral_opening for step in load_run(tmp_path / "run").steps]
    assert openings == pytest.approx(patient.recording.frames[:2].mean(axis=(1, 2)) / 255, rel=1e-4)
